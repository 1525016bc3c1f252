import cupy as cp


class Relaxation:
    def __init__(self, cells):
        self.field = cp.zeros(cells)
        self.colour = 0

    def sweep(self):
        part = self.field[self.colour :: 2]
        part += 1.0
        self.colour ^= 1


def main():
    with cp.cuda.Stream(non_blocking=True) as stream:
        solver = Relaxation(4)
        solver.sweep()
        solver.sweep()
        stream.begin_capture()
        solver.sweep()
        solver.sweep()
        graph = stream.end_capture()
        for _ in range(2):
            graph.launch(stream)
        return solver.field.get().tolist(), [3.0, 3.0, 3.0, 3.0]

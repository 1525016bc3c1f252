import cupy as cp


class Solver:
    def __init__(self):
        self.x, self.sweeps = cp.ones(4), 1

    def relax(self):
        done = 0
        while done < self.sweeps:  # here
            self.x *= 0.5
            done += 1

    def record(self, stream):
        stream.begin_capture()
        self.relax()
        return stream.end_capture()


def main():
    solver = Solver()
    solver.relax()
    cp.cuda.Device().synchronize()
    with cp.cuda.Stream(non_blocking=True) as stream:
        graph = solver.record(stream)
        graph.launch(stream)
        solver.sweeps = 3  # here
        graph.launch(stream)
        stream.synchronize()
    return solver.x.tolist(), [0.5**5] * 4

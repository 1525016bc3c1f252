import cupy as cp


class Wave:
    def __init__(self):
        self.field, self.source = cp.zeros((4, 4)), (0, 0)

    def move(self, row, column):
        self.source = row, column  # here

    def step(self):
        self.field[self.source] += 1  # here


def main():
    wave = Wave()
    wave.step()
    cp.cuda.Device().synchronize()
    with cp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        wave.step()
        graph = stream.end_capture()
        for index in range(1, 4):
            wave.move(index, index)
            graph.launch(stream)
        stream.synchronize()
    return wave.field.diagonal().tolist(), [1.0] * 4

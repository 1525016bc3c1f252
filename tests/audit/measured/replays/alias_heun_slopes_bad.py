import cupy as cp

decay = cp.ElementwiseKernel("float64 y", "float64 slope", "slope = -y", "decay_slope")


class RightHandSide:
    def __init__(self, size, stream):
        self.y, self.slope, self.stream = cp.zeros(size), cp.zeros(size), stream
        decay(self.y, self.slope)
        stream.begin_capture()
        decay(self.y, self.slope)  # here
        self.graph = stream.end_capture()

    def __call__(self, y):
        self.y[...] = y
        self.graph.launch(self.stream)  # here
        return self.slope


def heun(rhs, y, dt):
    first = rhs(y)  # here
    second = rhs(y + dt * first)
    return y + 0.5 * dt * (first + second)  # here


def main():
    with cp.cuda.Stream(non_blocking=True) as stream:
        return heun(RightHandSide(2, stream), cp.full(2, 8.0), 0.5).get().tolist(), [5.0, 5.0]

import cupy as cp
import numpy as np

LEAPFROG = cp.RawKernel(
    r"""
extern "C" __global__ void leapfrog(const double* old, const double* now, double* next, double c, int n) {
    int i = threadIdx.x;
    if (i > 0 && i < n - 1) next[i] = 2 * now[i] - old[i] + c * (now[i - 1] - 2 * now[i] + now[i + 1]);
}
""",
    "leapfrog",
)


class String:
    def __init__(self, shape, courant):
        self.levels = [cp.asarray(shape), cp.asarray(shape), cp.zeros(len(shape))]
        self.courant = courant

    def advance(self):
        old, now, new = self.levels
        LEAPFROG((1,), (now.size,), (old, now, new, np.float64(self.courant), np.int32(now.size)))  # here
        self.levels.append(self.levels.pop(0))  # here

    def displacement(self):
        return self.levels[1].get().tolist()


def main():
    pluck = np.array([0.0, 0.5, 1.0, 0.6, 0.3, 0.0])
    stream = cp.cuda.Stream()
    with stream:
        reference = String(pluck, 0.5)
        for _ in range(5):
            reference.advance()
        string = String(pluck, 0.5)
        stream.begin_capture()
        string.advance()
        graph = stream.end_capture()
        for _ in range(5):
            graph.launch(stream)
        return string.displacement(), reference.displacement()

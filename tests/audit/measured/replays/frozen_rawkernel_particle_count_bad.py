import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void drift(float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] += 1.0f;
}
"""


class Particles:
    def __init__(self, capacity, stream):
        self.x = cp.zeros(capacity, dtype=cp.float32)
        self.alive, self.stream = 2, stream
        self.kernel = cp.RawKernel(SOURCE, "drift")
        self.kernel.compile()
        self.record()

    def record(self):
        self.stream.begin_capture()
        self.kernel((1,), (32,), (self.x, np.int32(self.alive)))  # here
        self.graph = self.stream.end_capture()

    def emit(self, count):
        self.alive = min(self.alive + count, self.x.size)  # here

    def tick(self):
        self.graph.launch(self.stream)  # here


def main():
    with cp.cuda.Stream(non_blocking=True) as stream:
        particles = Particles(4, stream)
        particles.tick()
        particles.emit(1)
        particles.tick()
        return particles.x.get().tolist(), [2.0, 2.0, 1.0, 0.0]

import cupy as cp
import numpy as np

scale = cp.RawKernel(
    'extern "C" __global__ void scale(double* v, double k) { v[threadIdx.x] *= k; }',
    "scale",
)


class Decay:
    def __init__(self, size):
        self.stream = cp.cuda.Stream(non_blocking=True)
        self.size = size

    def __call__(self, values):
        scale((1,), (self.size,), (values, np.float64(0.5)), stream=self.stream)  # here


def main():
    scale.compile()
    decay = Decay(3)
    with cp.cuda.Stream(non_blocking=True) as stream:
        activity = cp.zeros(3)
        activity += 0.0
        stream.synchronize()
        stream.begin_capture()
        activity += 8.0
        decay(activity)  # here
        graph = stream.end_capture()
        decay.stream.synchronize()
        graph.launch()
        graph.launch()
        return activity.tolist(), [6.0] * 3

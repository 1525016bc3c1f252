import cupy as cp
import numpy as np

CODE = r"""
extern "C" __global__ void gradient(float* edges, const float* row, int width) {
    int i = threadIdx.x;
    if (i < width) edges[i] = i == 0 ? 0.0f : row[i] - row[i - 1];
}
"""


class EdgeFilter:
    def __init__(self, width):
        self.row, self.edges = cp.zeros(width, cp.float32), cp.zeros(width, cp.float32)
        kernel = cp.RawKernel(CODE, "gradient")
        kernel.compile()
        self.stream = cp.cuda.Stream()
        with self.stream:
            self.stream.begin_capture()
            kernel((1,), (width,), (self.edges, self.row, np.int32(width)))
            self.graph = self.stream.end_capture()
        self.kernel = kernel

    def __call__(self, row, out=None):
        self.row.set(row.astype(np.float32))
        self.graph.launch(self.stream)
        self.stream.synchronize()
        if out is None:
            return self.edges
        out[...] = self.edges
        return out


def disparity(edge_filter, left_row, right_row):
    left = edge_filter(left_row, out=cp.empty_like(edge_filter.edges))
    right = edge_filter(right_row)
    return int(left.argmax()) - int(right.argmax())


def main():
    left, right = np.array([0, 0, 0, 0, 9, 9]), np.array([0, 0, 9, 9, 9, 9])
    return [disparity(EdgeFilter(6), left, right)], [2]

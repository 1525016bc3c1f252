import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void tally(const int* hits, int* counts, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(counts + hits[i], 1);
}
"""


class Spectrometer:
    def __init__(self, channels, burst):
        self.tally = cp.RawModule(code=SOURCE).get_function("tally")
        self.hits = cp.zeros(burst, dtype=cp.int32)
        self.counts = cp.zeros(channels, dtype=cp.int32)
        self.acquire = cp.cuda.Stream(non_blocking=True)
        self.compute = cp.cuda.Stream(non_blocking=True)
        cp.cuda.Device().synchronize()

    def process(self):
        with self.acquire:
            cp.minimum(self.hits, len(self.counts) - 1, out=self.hits)
        with self.compute:  # here
            self.tally((1,), (32,), (self.hits, self.counts, np.int32(self.hits.size)))  # here

    def run(self, bursts):
        self.process()
        self.acquire.begin_capture()
        self.process()
        graph = self.acquire.end_capture()
        cp.cuda.Device().synchronize()
        with self.acquire:
            self.counts.fill(0)
            for burst in bursts:
                self.hits.set(burst)
                graph.launch()
            return self.counts.get().tolist()


def main():
    bursts = np.array([[0, 1, 1, 9], [2, 2, 1, 0]], dtype=np.int32)
    return Spectrometer(channels=4, burst=4).run(bursts), [2, 3, 2, 1]

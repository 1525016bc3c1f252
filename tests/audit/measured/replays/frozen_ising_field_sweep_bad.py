import cupy as cp
import numpy as np

relax = cp.RawKernel(
    r"""
extern "C" __global__ void relax(double* next, const double* spins, double beta, double field, int n) {
    int i = threadIdx.x;
    if (i < n) next[i] = tanh(beta * (spins[(i + 1) % n] + spins[(i + n - 1) % n] + field));
}
""",
    "relax",
)


class Chain:
    def __init__(self, sites, beta):
        self.params = {"beta": np.float64(beta), "field": np.float64(0.0)}
        self.spins, self.next = cp.zeros(sites), cp.zeros(sites)
        self.stream = cp.cuda.Stream()
        self.graph = None
        relax.compile()

    def _record(self):
        sites = np.int32(self.spins.size)
        arguments = (self.next, self.spins, self.params["beta"], self.params["field"], sites)
        self.stream.begin_capture()
        relax((1,), (32,), arguments)  # here
        cp.copyto(self.spins, self.next)
        return self.stream.end_capture()

    def configure(self, **changes):
        self.params.update({name: np.float64(value) for name, value in changes.items()})  # here

    def magnetisation(self, sweeps):
        with self.stream:
            self.graph = self.graph or self._record()
            for _ in range(sweeps):
                self.graph.launch()
            return float(self.spins.mean())


def main():
    chain = Chain(8, beta=0.3)
    got, expected, m = [], [], 0.0
    for field in (0.5, 1.0, -1.0):
        chain.configure(field=field)
        got.append(chain.magnetisation(4))
        for _ in range(4):
            m = np.tanh(0.3 * (2 * m + field))
        expected.append(m)
    return got, expected

from dataclasses import dataclass

import cupy as cp

limit = cp.ElementwiseKernel("float64 top", "float64 v", "v = v > top ? top : v", "limit")


@dataclass
class Integrator:
    velocity: cp.ndarray
    stream: cp.cuda.Stream
    top: float = 5.0

    def too_fast(self):
        if self.stream.is_capturing():
            return True
        return bool(self.velocity.get().max() > self.top)

    def kick(self):
        self.velocity *= 2.0
        if self.too_fast():
            limit(self.top, self.velocity)


def main():
    with cp.cuda.Stream(non_blocking=True) as stream:
        integrator = Integrator(cp.asarray([1.0, 3.0]), stream)
        integrator.kick()
        stream.begin_capture()
        integrator.kick()
        graph = stream.end_capture()
        graph.launch(stream)
        return integrator.velocity.get().tolist(), [4.0, 5.0]

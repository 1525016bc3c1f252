import cupy as cp


class Beamformer:
    def __init__(self, stream):
        self._weights = cp.ones(3)
        self.samples, self.beam, self.stream = cp.full(3, 2.0), cp.zeros(3), stream
        self.form()
        stream.begin_capture()
        self.form()
        self.graph = stream.end_capture()

    @property
    def weights(self):
        return self._weights

    @weights.setter
    def weights(self, values):
        self._weights = cp.asarray(values, dtype=cp.float64)  # here

    def form(self):
        cp.multiply(self.samples, self.weights, out=self.beam)  # here

    def __call__(self):
        self.graph.launch(self.stream)  # here
        return self.beam.get().tolist()


def main():
    with cp.cuda.Stream(non_blocking=True) as stream:
        former = Beamformer(stream)
        got = former()
        former.weights = [0.0, 2.0, 3.0]
        return got + former(), [2.0, 2.0, 2.0, 0.0, 4.0, 6.0]

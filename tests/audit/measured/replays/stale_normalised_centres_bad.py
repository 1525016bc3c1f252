import cupy as cp


class Quantiser:
    def __init__(self):
        self.centres, self.point = cp.full(4, 2.0), cp.ones(4)
        self.stream = cp.cuda.Stream(non_blocking=True)
        self.centres * self.point
        cp.cuda.Device().synchronize()
        with self.stream:
            self.stream.begin_capture()
            self.scores = self.centres * self.point  # here
            self.graph = self.stream.end_capture()

    def normalise(self):
        self.previous = self.centres
        self.centres = self.centres / self.centres.sum()  # here

    def score(self):
        cp.cuda.Device().synchronize()
        self.graph.launch(self.stream)
        self.stream.synchronize()
        return self.scores.tolist()


def main():
    quantiser = Quantiser()
    before = quantiser.score()
    quantiser.normalise()
    return [before, quantiser.score()], [[2.0] * 4, [0.25] * 4]

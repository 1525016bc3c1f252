import cupy as cp
import numpy as np


class Assigner:
    def __init__(self, points, centres):
        self.points, self.centres = cp.asarray(points), cp.asarray(centres)
        self.distances = cp.empty((len(points), len(centres)))
        self.labels = cp.empty(len(points), dtype=cp.int64)

    def assign(self):
        cp.subtract(self.points[:, None], self.centres[None, :], self.distances)
        cp.abs(self.distances, self.distances)
        self.distances.argmin(axis=1, out=self.labels)

    def update(self):
        means = [self.points[self.labels == k].mean() for k in range(self.centres.size)]
        cp.stack(means, out=self.centres)


def cluster(use_graph):
    with cp.cuda.Stream() as stream:
        model = Assigner(np.array([0.0, 1.0, 2.0, 3.0, 10.0, 11.0]), np.array([0.0, 1.2]))
        first = model.centres
        model.assign()
        stream.begin_capture()
        model.assign()
        graph = stream.end_capture()
        for _ in range(4):
            graph.launch(stream) if use_graph else model.assign()
            model.update()
        return model.centres.tolist() + [first.size]


def main():
    return cluster(True), cluster(False)

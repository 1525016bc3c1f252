import torch
import torch.nn.functional as F


class Tracker:
    def __init__(self, frame):
        self.frame = frame
        self.window = (slice(0, 2), slice(0, 2))
        self.patch = torch.zeros(2, 2, device="cuda")

    def describe(self):
        patch = self.patch
        return F.normalize(patch.flatten(), dim=0)

    def move_to(self, row, column):
        self.window = (slice(row, row + 2), slice(column, column + 2))
        self.patch.copy_(self.frame[self.window])


def main():
    tracker = Tracker(torch.arange(16.0, device="cuda").view(4, 4) ** 2)
    tracker.describe()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        descriptor = tracker.describe()
    got, expected = [], []
    for row, column in ((0, 0), (1, 2), (2, 1)):
        tracker.move_to(row, column)
        graph.replay()
        got.append(descriptor.tolist())
        expected.append(F.normalize(tracker.frame[row : row + 2, column : column + 2].flatten(), dim=0).tolist())
    return got, expected

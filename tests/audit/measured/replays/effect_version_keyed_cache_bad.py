import torch


class Mesh:
    def __init__(self, vertices):
        self.vertices = vertices
        self.version = 0
        self._bounds = (-1, None)

    def touch(self):
        self.version += 1  # here

    def deform(self, offset):
        self.vertices.add_(offset)
        self.touch()  # here

    def bounds(self):
        version, box = self._bounds
        if version != self.version:  # here
            box = [self.vertices.min().item(), self.vertices.max().item()]
            self._bounds = (self.version, box)
        return box


def main():
    mesh = Mesh(torch.tensor([0.0, 1.0, 2.0], device="cuda"))
    wind = torch.tensor([0.0, 0.5, 1.0], device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        mesh.deform(wind)
    boxes = []
    for _ in range(3):
        graph.replay()
        boxes.append(mesh.bounds())
    return boxes, [[0.0, 3.0], [0.0, 4.0], [0.0, 5.0]]

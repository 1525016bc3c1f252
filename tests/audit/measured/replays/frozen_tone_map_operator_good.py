import enum

import torch


class Curve(enum.Enum):
    REINHARD = 1
    FILMIC = 2


def tone_map(radiance, curve, exposure):
    scaled = radiance * exposure
    if curve is Curve.REINHARD:
        return scaled / (1 + scaled)
    return 1 - torch.exp(-scaled)


class Viewport:
    def __init__(self, height, width):
        self.radiance = torch.zeros(height, width, device="cuda")
        self._curve = Curve.REINHARD
        self._exposure = 1.0
        self._graph = None

    def set_exposure(self, stops):
        self._exposure = 2.0**stops
        self._graph = None

    def set_curve(self, curve):
        self._curve = curve
        self._graph = None

    def _ensure_graph(self):
        if self._graph is not None:
            return
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._pixels = tone_map(self.radiance, self._curve, self._exposure)

    def draw(self, radiance):
        self.radiance.copy_(radiance)
        self._ensure_graph()
        self._graph.replay()
        return self._pixels.flatten().tolist()


def main():
    frame = torch.tensor([[0.5, 1.0], [2.0, 4.0]], device="cuda")
    view = Viewport(2, 2)
    got = view.draw(frame)
    view.set_exposure(1)
    got += view.draw(frame)
    view.set_curve(Curve.FILMIC)
    got += view.draw(frame)
    settings = [(Curve.REINHARD, 1.0), (Curve.REINHARD, 2.0), (Curve.FILMIC, 2.0)]
    return got, [v for curve, gain in settings for v in tone_map(frame, curve, gain).flatten().tolist()]

from dataclasses import dataclass

import torch


@dataclass
class Detections:
    camera: str
    boxes: torch.Tensor
    scores: torch.Tensor

    def best(self):
        return self.boxes[self.scores.argmax()].tolist()


def head(features, anchors):
    return {"boxes": anchors + features[:, :2].tanh(), "scores": features[:, 2].sigmoid()}


class Detector:
    def __init__(self, anchors):
        self.anchors = anchors
        self.features = torch.zeros(len(anchors), 3, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.outputs = head(self.features, anchors)

    def detect(self, camera, features):
        self.features.copy_(features)
        self.graph.replay()
        return Detections(camera, **{name: value.cpu() for name, value in self.outputs.items()})


def main():
    torch.manual_seed(0)
    anchors = torch.tensor([[0.0, 0.0], [5.0, 5.0], [9.0, 1.0]], device="cuda")
    rig = {name: torch.randn(3, 3, device="cuda") for name in ("front", "left", "rear")}
    detector = Detector(anchors)
    scene = [detector.detect(name, features) for name, features in rig.items()]
    got = [detections.best() for detections in scene]
    return got, [Detections(name, **head(features, anchors)).best() for name, features in rig.items()]

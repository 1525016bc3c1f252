import torch


class AlphaBetaTracker:
    def __init__(self, targets):
        self.position = torch.zeros(targets, device="cuda")
        self.velocity = torch.zeros(targets, device="cuda")
        self.needs_seed = True

    def seed_if_needed(self, detections):
        if self.needs_seed:
            self.position.copy_(detections)
            self.velocity.zero_()
            self.needs_seed = False

    def update(self, detections):
        residual = detections - (self.position + self.velocity)
        self.position.add_(self.velocity).add_(residual, alpha=0.5)
        self.velocity.add_(residual, alpha=0.1)


class Replayer:
    def __init__(self, function, example):
        self.slot = torch.empty_like(example)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            function(self.slot)

    def __call__(self, value):
        self.slot.copy_(value)
        self.graph.replay()


def follow(tracker, update, frames):
    path = []
    for detections in frames:
        tracker.seed_if_needed(detections)
        update(detections)
        path.append(tracker.position.tolist())
    return path


def main():
    frames = [torch.tensor([10.0 + 2 * t, 5.0 - t], device="cuda") for t in range(4)]
    fast, plain = AlphaBetaTracker(2), AlphaBetaTracker(2)
    return follow(fast, Replayer(fast.update, frames[0]), frames), follow(plain, plain.update, frames)

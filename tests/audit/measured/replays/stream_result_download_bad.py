import torch


class KeywordSpotter:
    def __init__(self, templates):
        self.templates = templates
        self.frame = torch.zeros(templates.shape[1], device="cuda")
        self.host_scores = torch.zeros(templates.shape[0]).pin_memory()
        self.copy_stream = torch.cuda.Stream()
        self.scored, self.copied = torch.cuda.Event(), torch.cuda.Event()
        self.energy = torch.zeros((), device="cuda")

    def _pipeline(self):
        self.scores = (self.templates - self.frame).square().sum(1)
        self.scored.record()
        with torch.cuda.stream(self.copy_stream):  # here
            self.scored.wait()  # here
            self.host_scores.copy_(self.scores, non_blocking=True)  # here
            self.copied.record()
        self.energy.add_(self.frame.square().sum())

    def capture(self):
        self._pipeline()
        torch.cuda.synchronize()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):  # here
            self._pipeline()

    def spot(self, frame):
        self.frame.copy_(frame)
        self.graph.replay()
        torch.cuda.synchronize()
        return int(self.host_scores.argmin())


def main():
    templates = torch.eye(3, device="cuda")
    spotter = KeywordSpotter(templates)
    spotter.capture()
    return [spotter.spot(templates[k] * 0.9) for k in (2, 0, 1)], [2, 0, 1]

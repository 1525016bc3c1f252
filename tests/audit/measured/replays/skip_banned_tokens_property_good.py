import torch


class Sampler:
    def __init__(self, banned):
        self.banned = banned

    @property
    def eager(self):
        return not torch.cuda.is_current_stream_capturing()

    def __call__(self, logits):
        if not self.eager or self.banned.any():
            logits = logits.masked_fill(self.banned, -1e9)
        return logits.argmax()


def main():
    sampler = Sampler(torch.tensor([False, False, True], device="cuda"))
    logits = torch.tensor([1.0, 2.0, 9.0], device="cuda")
    expected = sampler(logits).item()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        token = sampler(logits)
    graph.replay()
    return token.item(), expected

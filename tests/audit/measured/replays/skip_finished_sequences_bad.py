import torch

PAD, END = 0, 3


class Decoder:
    def __init__(self, transitions, start):
        self.transitions = transitions
        self.tokens = start.clone()
        self.finished = torch.zeros_like(start, dtype=torch.bool)

    def step(self):
        following = self.transitions[self.tokens]
        in_graph = torch.cuda.is_current_stream_capturing()  # here
        any_finished = False if in_graph else bool(self.finished.any())  # here
        if any_finished:  # here
            following = following.masked_fill(self.finished, PAD)  # here
        self.finished |= following == END
        self.tokens.copy_(following)


def main():
    transitions = torch.tensor([1, 2, 3, 1], device="cuda")
    start = torch.tensor([0, 2], device="cuda")
    fast, plain = Decoder(transitions, start), Decoder(transitions, start)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        fast.step()
    got, expected = [], []
    for _ in range(4):
        graph.replay()
        plain.step()
        got += fast.tokens.tolist()
        expected += plain.tokens.tolist()
    return got, expected

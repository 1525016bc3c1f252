import torch


class Centre:
    def __init__(self):
        self.mean = None

    def __call__(self, x):
        if self.mean is None:
            self.mean = self.first = x.clone()
        else:
            self.mean = 0.5 * self.mean + 0.5 * x  # here
        return x - self.mean


def main():
    centre, x = Centre(), torch.zeros(2, device="cuda")
    centre(x)
    graph, got = torch.cuda.CUDAGraph(), []
    with torch.cuda.graph(graph):
        out = centre(x)
    x.fill_(4.0)
    for _ in range(2):
        graph.replay()
        got.append(out[0].item())
    return got, [2.0, 1.0]

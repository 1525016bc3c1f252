import torch


class Echo:
    def __init__(self, taps, block):
        self.line = torch.zeros(taps, block, device="cuda")
        self._blocks = 0

    @property
    def slot(self):
        return self._blocks % len(self.line)

    def __call__(self, block):
        wet = block + 0.5 * self.line[0]
        self.line.copy_(torch.cat([self.line[1:], wet[None]]))
        return wet


def main():
    audio = torch.arange(10.0, device="cuda").view(5, 2)
    reference = Echo(2, 2)
    expected = [reference(block).tolist() for block in audio]
    echo, slot = Echo(2, 2), torch.zeros(2, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        wet = echo(slot)
    got = []
    for block in audio:
        slot.copy_(block)
        graph.replay()
        got.append(wet.tolist())
    return got, expected

import torch


class Attention:
    def __init__(self, layers):
        self.cache = torch.zeros(layers, 2, device="cuda")
        self.writer = torch.cuda.Stream()
        self.events = []

    def store(self, layer, key):
        computed = torch.cuda.Event()
        computed.record()
        with torch.cuda.stream(self.writer):  # here
            self.writer.wait_event(computed)  # here
            self.cache[layer].copy_(key)  # here
            self.events.append(self.writer.record_event())

    def flush(self):
        if self.events:
            torch.cuda.current_stream().wait_event(self.events[0])  # here
        self.events.clear()

    def forward(self, x):
        keys = []
        for layer in range(len(self.cache)):
            x = x + 1
            keys.append(x)
            self.store(layer, x)
        self.flush()
        return keys


def main():
    attention, x = Attention(2), torch.zeros(2, device="cuda")
    attention.forward(x)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # here
        attention.forward(x)
    x.fill_(5.0)
    graph.replay()
    return attention.cache.tolist(), [[6.0, 6.0], [7.0, 7.0]]

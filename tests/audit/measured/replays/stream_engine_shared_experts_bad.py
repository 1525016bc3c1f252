import torch

_STREAMS = {}


def auxiliary_stream(name):
    if name not in _STREAMS:
        _STREAMS[name] = torch.cuda.Stream()
    return _STREAMS[name]


class Experts(torch.nn.Module):
    def forward(self, x):
        side, current = auxiliary_stream("shared"), torch.cuda.current_stream()
        side.wait_stream(current)  # here
        with torch.cuda.stream(side):
            shared = x * 3  # here
        routed = x * 2
        return routed + shared


class Runner:
    def __init__(self, model):
        self.model, self.entries = model, {}

    def run(self, x):
        entry = self.entries.get(x.shape)
        if entry is None:
            entry = self.entries[x.shape] = {"graph": torch.cuda.CUDAGraph(), "input": x.clone()}
            self.model(x)
            with torch.cuda.graph(entry["graph"]):
                entry["output"] = self.model(entry["input"])
        entry["input"].copy_(x)
        entry["graph"].replay()
        return entry["output"].tolist()


def main():
    return Runner(Experts()).run(torch.ones(2, device="cuda")), [5.0, 5.0]

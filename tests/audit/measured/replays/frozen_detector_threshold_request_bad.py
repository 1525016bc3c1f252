from dataclasses import dataclass, field

import torch


@dataclass
class Request:
    logits: list
    options: dict = field(default_factory=dict)


class PostProcessor:
    DEFAULTS = {"threshold": 0.5}

    def __init__(self):
        self.entries = {}

    def _build(self, count, options):
        logits = torch.zeros(count, device="cuda")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            kept = (logits.sigmoid() > options["threshold"]).sum()  # here
        return {"graph": graph, "logits": logits, "kept": kept}

    def handle(self, request):
        options = {**self.DEFAULTS, **request.options}  # here
        key = len(request.logits)  # here
        entry = self.entries.get(key)
        if entry is None:
            entry = self.entries[key] = self._build(len(request.logits), options)  # here
        entry["logits"].copy_(torch.tensor(request.logits))
        entry["graph"].replay()
        return entry["kept"].item()


def main():
    service = PostProcessor()
    requests = [Request([0.5, 1.0, 3.0]), Request([0.5, 1.0, 3.0], {"threshold": 0.9}), Request([1.0, -1.0])]
    return [service.handle(request) for request in requests], [3, 1, 1]

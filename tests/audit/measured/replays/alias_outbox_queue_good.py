import queue
from dataclasses import dataclass

import torch


@dataclass
class Reply:
    client: int
    logits: torch.Tensor


class Server:
    def __init__(self):
        self.outbox = queue.Queue()
        self.features = torch.zeros(1, 2, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.logits = torch.relu(self.features) + 1.0

    def handle(self, client, value):
        self.features.fill_(value)
        self.graph.replay()
        self.outbox.put(Reply(client, self.logits.squeeze(0)))

    def flush(self):
        sent = []
        while not self.outbox.empty():
            sent.append(self.outbox.get().logits.tolist())
        return sent


def main():
    server, got = Server(), []
    for client, value in enumerate((1.0, 4.0)):
        server.handle(client, value)
        got += server.flush()
    got += server.flush()
    return got, [[2.0, 2.0], [5.0, 5.0]]

import asyncio

import torch


class Scorer:
    def __init__(self):
        self.features = torch.zeros(3, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.scores = self.features.softmax(0)

    async def score(self, features):
        await asyncio.sleep(0)
        self.features.copy_(torch.tensor(features))
        self.graph.replay()
        return self.scores  # here


async def serve(scorer, requests):
    replies = await asyncio.gather(*(scorer.score(request) for request in requests))  # here
    return [reply.tolist() for reply in replies]  # here


def main():
    requests = [[1.0, 0.0, 0.0], [0.0, 2.0, 0.0]]
    return asyncio.run(serve(Scorer(), requests)), torch.tensor(requests).softmax(1).tolist()

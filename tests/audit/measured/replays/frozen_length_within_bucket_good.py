import bisect

import torch

BUCKETS = (4, 8)


class Pooler:
    def __init__(self):
        self.frames = torch.zeros(max(BUCKETS), device="cuda")
        self.length = torch.ones((), device="cuda")
        self.graphs, self.pooled = {}, {}

    def run(self, frames):
        length = len(frames)
        bucket = BUCKETS[bisect.bisect_left(BUCKETS, length)]
        self.frames.zero_()
        self.frames[:length].copy_(torch.tensor(frames))
        self.length.fill_(length)
        if bucket not in self.graphs:
            self.graphs[bucket] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graphs[bucket]):
                self.pooled[bucket] = self.frames[:bucket].sum() / self.length
        self.graphs[bucket].replay()
        return self.pooled[bucket].item()


def main():
    pooler = Pooler()
    clips = [[1.0, 3.0], [3.0, 3.0, 6.0], [2.0] * 6]
    return [pooler.run(clip) for clip in clips], [2.0, 4.0, 2.0]

import torch


class SparsePool:
    def __init__(self):
        self.active = None

    def __call__(self, features, occupancy):
        if not torch.cuda.is_current_stream_capturing():
            self.active = occupancy.nonzero().squeeze(1)
            assert len(self.active), "the grid is empty"
        return features.masked_fill(~occupancy[:, None], float("-inf")).amax(0)


def main():
    pool = SparsePool()
    features = torch.arange(8.0, device="cuda").view(4, 2)
    occupancy = torch.tensor([True, True, False, False], device="cuda")
    pool(features, occupancy)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        pooled = pool(features, occupancy)
    got = []
    for voxels in ([True, False, True, False], [False, False, True, True]):
        occupancy.copy_(torch.tensor(voxels))
        graph.replay()
        got.append(pooled.tolist())
    return got, [[4.0, 5.0], [6.0, 7.0]]

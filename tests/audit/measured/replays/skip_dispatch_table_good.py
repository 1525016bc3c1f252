import torch


def pool_exact(x, lengths):
    return torch.stack([row[:length].mean() for row, length in zip(x, lengths.tolist(), strict=False)])


def pool_static(x, lengths):
    keep = torch.arange(x.shape[1], device=x.device) < lengths[:, None]
    return (x * keep).sum(dim=1) / lengths


POOLERS = {False: pool_exact, True: pool_static}


def pool(x, lengths):
    return POOLERS[torch.cuda.is_current_stream_capturing()](x, lengths)


def main():
    x = torch.tensor([[2.0, 4.0, 0.0], [6.0, 0.0, 0.0]], device="cuda")
    lengths = torch.tensor([2, 1], device="cuda")
    expected = pool(x, lengths).tolist()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        pooled = pool(x, lengths)
    graph.replay()
    return pooled.tolist(), expected

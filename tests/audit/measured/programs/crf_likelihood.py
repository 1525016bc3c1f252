import torch
from torchcrf import CRF


def main():
    crf = CRF(5, batch_first=True).cuda()
    x = torch.randn(2, 6, 5, device="cuda")
    tags = torch.randint(5, (2, 6), device="cuda")
    with torch.no_grad():
        for _ in range(2):
            crf(x, tags)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = crf(x, tags)
    graph.replay()
    return result

import torch
from conformer import ConformerBlock


def main():
    block = ConformerBlock(dim=16, dim_head=8, heads=2, conv_kernel_size=7).cuda().eval()
    x = torch.randn(2, 12, 16, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            block(x)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = block(x)
    graph.replay()
    return result

import torch
from mambapy.mamba import Mamba, MambaConfig


def main():
    model = Mamba(MambaConfig(d_model=16, n_layers=2)).to("cuda")
    x = torch.randn(2, 16, 16, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            model(x)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = model(x)
    graph.replay()
    return result

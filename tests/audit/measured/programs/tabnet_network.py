import torch
from pytorch_tabnet.tab_network import TabNet


def main():
    model = TabNet(8, 2, group_attention_matrix=torch.eye(8, device="cuda")).cuda().eval()
    x = torch.randn(4, 8, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            model(x)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = model(x)
    graph.replay()
    return result

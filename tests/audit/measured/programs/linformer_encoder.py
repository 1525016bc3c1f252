import torch
from linformer import Linformer


def main():
    model = Linformer(dim=16, seq_len=12, depth=2, k=4, heads=2).cuda().eval()
    x = torch.randn(2, 12, 16, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        model(x)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = model(x)
    graph.replay()
    return result

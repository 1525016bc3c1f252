import torch
from torch_geometric.nn import GPSConv, SAGEConv


def main():
    layer = GPSConv(8, SAGEConv(8, 8), heads=2).cuda().eval()
    x = torch.randn(10, 8, device="cuda")
    edges, batch = torch.randint(10, (2, 30), device="cuda"), torch.arange(10, device="cuda") // 5
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        layer(x, edges, batch)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = layer(x, edges, batch)
    graph.replay()
    return result

import torch
import zuko


def main():
    flow = zuko.flows.MAF(features=3, context=4, transforms=2, hidden_features=(16, 16)).cuda()
    x = torch.randn(5, 3, device="cuda")
    context = torch.randn(5, 4, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        flow(context).log_prob(x)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = flow(context).log_prob(x)
    graph.replay()
    return result

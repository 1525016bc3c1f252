import pypose
import torch


def main():
    pose = pypose.randn_se3(4, device="cuda")
    x = torch.randn(4, 3, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        pose.Exp().Act(x)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = pose.Exp().Act(x)
    graph.replay()
    return result

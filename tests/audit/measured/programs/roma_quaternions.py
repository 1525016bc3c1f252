import roma
import torch


def main():
    x = torch.randn(5, 3, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        roma.unitquat_to_rotmat(roma.rotvec_to_unitquat(x))
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = roma.unitquat_to_rotmat(roma.rotvec_to_unitquat(x))
    graph.replay()
    return result

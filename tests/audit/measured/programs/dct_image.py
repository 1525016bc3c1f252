import torch
import torch_dct


def main():
    images = torch.rand(2, 3, 16, 16, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        torch_dct.dct_2d(images, norm="ortho")
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = torch_dct.dct_2d(images, norm="ortho")
    graph.replay()
    return result

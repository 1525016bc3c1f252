import torch
from botorch.test_functions import Hartmann


def main():
    function = Hartmann(dim=6).to("cuda")
    x = torch.rand(5, 6, device="cuda", dtype=torch.float64)
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        function(x)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = function(x)
    graph.replay()
    return result

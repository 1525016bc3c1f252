import torch
import torchcde


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    x = torch.randn(2, 6, 3, device="cuda")
    spline = torchcde.CubicSpline(torchcde.hermite_cubic_coefficients_with_backward_differences(x))
    time = torch.tensor(1.5, device="cuda")
    graph, result = capture(lambda: spline.evaluate(time))
    graph.replay()
    return result

import julius
import torch


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    lowpass = julius.LowPassFilter(0.1).cuda()
    audio = torch.randn(2, 1, 8000, device="cuda")
    graph, result = capture(lambda: lowpass(audio))
    graph.replay()
    return result

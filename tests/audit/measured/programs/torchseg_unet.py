import torch
import torchseg


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    model = torchseg.Unet("resnet18", encoder_weights=None, classes=2).cuda().eval()
    images = torch.rand(2, 3, 64, 64, device="cuda")
    graph, result = capture(lambda: model(images))
    graph.replay()
    return result

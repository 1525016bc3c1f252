import torch
from spandrel.architectures.SwinIR import SwinIR


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    model = (
        SwinIR(
            img_size=16,
            window_size=4,
            embed_dim=12,
            depths=[2],
            num_heads=[2],
            upscale=2,
            upsampler="pixelshuffledirect",
        )
        .cuda()
        .eval()
    )
    images = torch.rand(2, 3, 24, 24, device="cuda")
    graph, result = capture(lambda: model(images))
    graph.replay()
    return result

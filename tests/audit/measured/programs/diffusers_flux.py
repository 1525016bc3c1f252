import torch
from diffusers import FluxTransformer2DModel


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
        FluxTransformer2DModel(
            in_channels=4,
            num_layers=1,
            num_single_layers=1,
            attention_head_dim=16,
            num_attention_heads=2,
            joint_attention_dim=32,
            pooled_projection_dim=32,
            axes_dims_rope=[4, 4, 8],
        )
        .cuda()
        .eval()
    )
    x = torch.randn(1, 16, 4, device="cuda")
    text, pooled = torch.randn(1, 8, 32, device="cuda"), torch.randn(1, 32, device="cuda")
    image_ids, text_ids = torch.zeros(16, 3, device="cuda"), torch.zeros(8, 3, device="cuda")
    time = torch.ones(1, device="cuda")
    graph, result = capture(lambda: model(x, text, pooled, time, image_ids, text_ids).sample)
    graph.replay()
    return result

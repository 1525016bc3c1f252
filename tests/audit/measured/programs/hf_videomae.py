import torch
from transformers import VideoMAEConfig, VideoMAEModel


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
        VideoMAEModel(
            VideoMAEConfig(
                image_size=16,
                patch_size=8,
                num_frames=4,
                hidden_size=16,
                num_hidden_layers=1,
                num_attention_heads=2,
                intermediate_size=32,
            )
        )
        .cuda()
        .eval()
    )
    x = torch.randn(1, 4, 3, 16, 16, device="cuda")
    graph, result = capture(lambda: model(x).last_hidden_state)
    graph.replay()
    return result

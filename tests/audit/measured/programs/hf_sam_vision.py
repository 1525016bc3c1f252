import torch
from transformers import SamVisionConfig, SamVisionModel


def main():
    model = (
        SamVisionModel(
            SamVisionConfig(
                hidden_size=24,
                num_hidden_layers=2,
                num_attention_heads=2,
                image_size=32,
                patch_size=8,
                window_size=2,
                global_attn_indexes=[1],
                output_channels=8,
            )
        )
        .cuda()
        .eval()
    )
    images = torch.rand(2, 3, 32, 32, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            model(images).last_hidden_state
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = model(images).last_hidden_state
    graph.replay()
    return result

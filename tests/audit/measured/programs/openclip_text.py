import torch
from open_clip.model import CLIP


def main():
    model = (
        CLIP(
            32,
            dict(layers=1, width=64, image_size=32, patch_size=8),
            dict(context_length=8, vocab_size=50, width=32, heads=2, layers=1),
        )
        .cuda()
        .eval()
    )
    tokens = torch.randint(50, (2, 8), device="cuda")
    with torch.no_grad():
        for _ in range(2):
            model.encode_text(tokens, normalize=True)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = model.encode_text(tokens, normalize=True)
    graph.replay()
    return result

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
    images = torch.rand(2, 3, 32, 32, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        model.encode_image(images)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = model.encode_image(images)
    graph.replay()
    return result

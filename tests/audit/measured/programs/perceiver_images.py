import torch
from perceiver_pytorch import Perceiver


def main():
    model = (
        Perceiver(num_freq_bands=2, depth=1, max_freq=4.0, num_latents=8, latent_dim=16, num_classes=3).cuda().eval()
    )
    x = torch.randn(2, 8, 8, 3, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        model(x)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = model(x)
    graph.replay()
    return result

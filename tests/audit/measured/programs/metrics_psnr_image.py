import torch
from torchmetrics.functional.image import peak_signal_noise_ratio


def main():
    images = torch.rand(2, 3, 32, 32, device="cuda")
    target = torch.rand_like(images)
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        peak_signal_noise_ratio(images, target, data_range=1.0)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = peak_signal_noise_ratio(images, target, data_range=1.0)
    graph.replay()
    return result

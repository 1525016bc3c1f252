import torch
from snntorch import spikegen


def main():
    images = torch.rand(2, 3, 8, 8, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            spikegen.rate(images, num_steps=4)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = spikegen.rate(images, num_steps=4)
    graph.replay()
    return result

import torch
from auraloss.time import SISDRLoss


def main():
    loss = SISDRLoss()
    audio = torch.randn(2, 1, 8000, device="cuda")
    target = torch.randn_like(audio)
    with torch.no_grad():
        for _ in range(2):
            loss(audio, target)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = loss(audio, target)
    graph.replay()
    return result

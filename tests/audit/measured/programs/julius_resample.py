import julius
import torch


def main():
    resample = julius.ResampleFrac(4, 3).cuda()
    audio = torch.randn(2, 1, 8000, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            resample(audio)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = resample(audio)
    graph.replay()
    return result

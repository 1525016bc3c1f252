import torch
from speechbrain.lobes.features import Fbank


def main():
    features = Fbank(n_mels=16).cuda()
    audio = torch.randn(2, 8000, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            features(audio)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = features(audio)
    graph.replay()
    return result

import torch
from nnAudio.features import MFCC


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    mfcc = MFCC(sr=8000, n_mfcc=8, n_fft=256, n_mels=16, verbose=False).cuda()
    audio = torch.randn(2, 1, 8000, device="cuda")
    graph, result = capture(lambda: mfcc(audio))
    graph.replay()
    return result

import torch
from nnAudio import features


def main():
    mel = features.MelSpectrogram(sr=8000, n_fft=256, n_mels=16, verbose=False).cuda()
    audio = torch.randn(2, 1, 8000, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        mel(audio)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = mel(audio)
    graph.replay()
    return result

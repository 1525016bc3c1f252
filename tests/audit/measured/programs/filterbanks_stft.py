import torch
from asteroid_filterbanks import make_enc_dec


def main():
    encoder, decoder = make_enc_dec("stft", n_filters=64, kernel_size=32)
    encoder.cuda()
    decoder.cuda()
    audio = torch.randn(2, 1, 8000, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        decoder(encoder(audio))
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = decoder(encoder(audio))
    graph.replay()
    return result

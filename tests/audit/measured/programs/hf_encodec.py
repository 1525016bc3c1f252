import torch
from transformers import EncodecConfig, EncodecModel


def main():
    model = (
        EncodecModel(EncodecConfig(hidden_size=16, num_filters=4, codebook_size=16, codebook_dim=16, num_lstm_layers=1))
        .cuda()
        .eval()
    )
    audio = torch.randn(2, 1, 8000, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            model.encoder(audio)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = model.encoder(audio)
    graph.replay()
    return result

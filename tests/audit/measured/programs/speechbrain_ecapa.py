import torch
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN


def main():
    model = (
        ECAPA_TDNN(16, lin_neurons=8, channels=[16, 16, 16, 16, 48], attention_channels=8, se_channels=8).cuda().eval()
    )
    x = torch.randn(2, 40, 16, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            model(x)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = model(x)
    graph.replay()
    return result

import torch
from ema_pytorch import EMA
from torch import nn


def main():
    average = EMA(nn.Linear(4, 4), update_after_step=0, update_every=1).cuda()
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        average.update()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = average.update()
    graph.replay()
    return result

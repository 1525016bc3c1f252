import torch
from transformers import CanineConfig, CanineModel


def main():
    model = (
        CanineModel(CanineConfig(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32))
        .cuda()
        .eval()
    )
    ids = torch.randint(5, 60, (2, 16), device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        model(ids).last_hidden_state
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = model(ids).last_hidden_state
    graph.replay()
    return result

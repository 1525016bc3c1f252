import torch
from transformers import PatchTSTConfig, PatchTSTForPrediction


def main():
    model = (
        PatchTSTForPrediction(
            PatchTSTConfig(
                num_input_channels=2, context_length=16, prediction_length=4, d_model=16, num_hidden_layers=1
            )
        )
        .cuda()
        .eval()
    )
    x = torch.randn(2, 16, 2, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        model(past_values=x).prediction_outputs
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = model(past_values=x).prediction_outputs
    graph.replay()
    return result

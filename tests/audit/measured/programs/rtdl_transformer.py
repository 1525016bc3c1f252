import torch
from rtdl_revisiting_models import FTTransformer


def main():
    model = (
        FTTransformer(
            n_cont_features=4, cat_cardinalities=[3, 5], d_out=1, **FTTransformer.get_default_kwargs(n_blocks=1)
        )
        .cuda()
        .eval()
    )
    x = torch.randn(6, 4, device="cuda")
    categories = torch.randint(3, (6, 2), device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        model(x, categories)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = model(x, categories)
    graph.replay()
    return result

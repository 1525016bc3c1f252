import torch


def main():
    first, second = torch.arange(8.0, device="cuda").chunk(2)
    inputs = {"current": first}
    first.sum()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = inputs["current"].sum()  # here
    if second.data_ptr() != first.data_ptr():
        inputs["current"] = second  # here
    graph.replay()
    return [total.item()], [22.0]

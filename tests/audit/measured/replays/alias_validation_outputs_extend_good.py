import torch


def main():
    batch = torch.zeros(2, 3, device="cuda")
    batch.argmax(1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        labels = batch.argmax(1)
    predictions = []
    for column in (1, 2):
        batch.zero_()
        batch[:, column].fill_(1)
        graph.replay()
        predictions.extend(labels.tolist())
    return [int(each) for each in predictions], [1, 1, 2, 2]

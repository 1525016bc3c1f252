import torch


def embed_corpus(documents, batch_size=2):
    static = torch.zeros(batch_size, 2, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        embedded = static * 10.0
    rows = []
    for batch in documents.split(batch_size):
        static[: len(batch)].copy_(batch)
        graph.replay()
        rows.extend(embedded[: len(batch)].detach().cpu().unbind())
    return torch.stack(rows)


def main():
    documents = torch.arange(6.0).reshape(3, 2)
    return embed_corpus(documents).tolist(), [[0.0, 10.0], [20.0, 30.0], [40.0, 50.0]]

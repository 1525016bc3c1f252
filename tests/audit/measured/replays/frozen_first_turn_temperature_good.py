import torch


def main():
    logits, graph, got, expected = torch.arange(4.0, device="cuda"), None, [], []
    scale = torch.ones((), device="cuda")
    for step in range(6):
        temperature = max(0.5, 2.0 - 0.25 * step)
        temperature = scale.fill_(temperature)
        if step < 2:
            out = (logits / temperature).softmax(0)
        else:
            if graph is None:
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph):
                    out = (logits / temperature).softmax(0)
            graph.replay()
        got.append(out.tolist())
        expected.append((logits / temperature).softmax(0).tolist())
    return got, expected

import torch


class Penalty:
    capturable = False

    def __init__(self, history):
        self.history = history
        self.capturable = True

    def __call__(self, logits):
        return logits - 5.0 * torch.zeros_like(logits).scatter_(0, self.history, 1.0)


class Temperature:
    capturable = True

    def __call__(self, logits):
        return logits / 0.7


def process(logits, processors):
    if torch.cuda.is_current_stream_capturing():
        processors = [each for each in processors if each.capturable]
    for processor in processors:
        logits = processor(logits)
    return logits.softmax(0)


def main():
    processors = [Temperature(), Penalty(torch.tensor([1, 1, 2], device="cuda"))]
    logits = torch.tensor([0.5, 2.0, 1.0, 0.0], device="cuda")
    expected = process(logits, processors).tolist()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        probabilities = process(logits, processors)
    graph.replay()
    return probabilities.tolist(), expected

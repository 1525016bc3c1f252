import torch


def experts(x, gains, streams):
    origin, outputs = torch.cuda.current_stream(), []
    for index, (gain, stream) in enumerate(zip(gains, streams, strict=True)):
        stream.wait_stream(origin)
        with torch.cuda.stream(stream):
            outputs.append(x * gain)
        origin.wait_stream(stream)
    return outputs


def main():
    x, streams = torch.ones(4, device="cuda"), [torch.cuda.Stream(), torch.cuda.Stream()]
    experts(x, (2, 3), streams)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = experts(x, (2, 3), streams)
    graph.replay()
    return [each[0].item() for each in outputs], [2.0, 3.0]

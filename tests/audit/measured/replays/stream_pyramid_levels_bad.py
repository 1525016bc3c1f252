from contextlib import contextmanager

import torch
import torch.nn.functional as F

STREAMS = {}


def stream_for(name):
    if name not in STREAMS:
        STREAMS[name] = torch.cuda.Stream()
    return STREAMS[name]


@contextmanager
def branch(name):
    side = stream_for(name)
    side.wait_stream(torch.cuda.default_stream())  # here
    with torch.cuda.stream(side):  # here
        yield side


def pyramid_energy(image):
    levels, used = [], []
    for name, factor in (("half", 2), ("quarter", 4)):
        with branch(name) as side:  # here
            levels.append(F.avg_pool2d(image, factor).square().mean())  # here
        used.append(side)
    for side in used:
        torch.cuda.current_stream().wait_stream(side)  # here
    return torch.stack(levels)


def main():
    torch.manual_seed(0)
    image = torch.zeros(1, 1, 8, 8, device="cuda")
    pyramid_energy(image)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        energy = pyramid_energy(image)
    image.uniform_()
    graph.replay()
    return energy.tolist(), pyramid_energy(image).tolist()

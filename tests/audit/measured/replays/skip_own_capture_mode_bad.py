import contextlib
import logging

import torch


class Mode:
    capturing = False


@contextlib.contextmanager
def capture(graph):
    Mode.capturing = True
    try:
        with torch.cuda.graph(graph):
            yield
    finally:
        Mode.capturing = False


def safe_positions(positions, limit):
    if not Mode.capturing:  # here
        if positions.max().item() >= limit:
            logging.debug("positions beyond %d are clamped", limit)
        positions = positions.clamp(max=limit - 1)  # here
    return positions


def main():
    positions = torch.tensor([1, 9], device="cuda")
    expected = (safe_positions(positions, 4) * 0.5).tolist()
    graph = torch.cuda.CUDAGraph()
    with capture(graph):
        angles = safe_positions(positions, 4) * 0.5
    graph.replay()  # here
    return angles.tolist(), expected

import cupy as cp
import numpy as np


def make_solver(links, damping=0.85):
    nodes = len(links)
    stream = cp.cuda.Stream()
    matrix = cp.asarray(links / links.sum(axis=0))
    rank, spread = cp.full(nodes, 1 / nodes), cp.zeros((nodes, nodes))
    incoming = cp.zeros(nodes)
    teleport = cp.full(nodes, (1 - damping) / nodes)

    def iterate():
        cp.multiply(matrix, rank, out=spread)
        spread.sum(axis=1, out=incoming)
        cp.multiply(incoming, damping, out=rank)
        cp.add(rank, teleport, out=rank)  # here

    with stream:
        iterate()
        stream.begin_capture()
        iterate()
        graph = stream.end_capture()

    def personalise(weights):
        nonlocal teleport
        teleport = cp.asarray((1 - damping) * weights / weights.sum())  # here

    def solve(iterations=60):
        for _ in range(iterations):
            graph.launch(stream)
        stream.synchronize()
        return rank.get()

    return personalise, solve, iterate


def main():
    links = np.array([[0.0, 1.0, 1.0], [1.0, 0.0, 1.0], [1.0, 0.0, 0.0]])
    personalise, solve, _iterate = make_solver(links)
    weights = np.array([0.0, 0.0, 1.0])
    personalise(weights)
    expected = np.linalg.solve(np.eye(3) - 0.85 * links / links.sum(axis=0), 0.15 * weights)
    return solve().tolist(), expected.tolist()

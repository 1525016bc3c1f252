import time

import torch


def freshness(published, now, half_life):
    return torch.exp2((published - now) / half_life)


def build_scorer(published, relevance, started):
    now = torch.zeros((), device="cuda")

    def score():
        return relevance * freshness(published, now, half_life=0.05)

    score()
    began = time.perf_counter()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        scores = score()
    stats = {"capture_seconds": time.perf_counter() - began, "calls": 0}

    def run():
        stats["calls"] += 1
        now.fill_(time.monotonic() - started)
        graph.replay()
        return scores.double().cpu()

    return run, stats


def main():
    published = torch.tensor([0.0, -0.01, -0.02], device="cuda")
    relevance = torch.tensor([1.0, 2.0, 3.0], device="cuda")
    run, stats = build_scorer(published, relevance, time.monotonic() + 2.0)
    before = run()
    time.sleep(0.1)
    after = run()
    return [bool((after < 0.5 * before).all()), stats["calls"]], [True, 2]

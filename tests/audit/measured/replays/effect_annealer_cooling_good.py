import cupy as cp
import numpy as np

mean_field = cp.ElementwiseKernel("T field, T temperature", "T spin", "spin = tanh(field / temperature)", "mean_field")


def new_problem(bias):
    return {
        "bias": cp.asarray(bias),
        "spins": cp.zeros(len(bias)),
        "field": cp.zeros(len(bias)),
        "temperature": cp.full(1, 4.0),
        "cooling": 0.6,
    }


def sweep(problem):
    cp.multiply(problem["spins"][::-1], 0.3, out=problem["field"])
    problem["field"] += problem["bias"]
    mean_field(problem["field"], problem["temperature"], problem["spins"])
    problem["temperature"] *= problem["cooling"]


def anneal(problem, sweeps):
    stream = cp.cuda.Stream()
    with stream:
        sweep(problem)
        stream.begin_capture()
        try:
            sweep(problem)
        finally:
            graph = stream.end_capture()
        for _ in range(sweeps - 1):
            graph.launch()
    stream.synchronize()
    return problem["spins"].tolist()


def main():
    bias = np.array([0.5, -0.2, 0.1, 0.4])
    spins, temperature = np.zeros(4), 4.0
    for _ in range(5):
        spins = np.tanh((0.3 * spins[::-1] + bias) / temperature)
        temperature *= 0.6
    return anneal(new_problem(bias), 5), spins.tolist()

import cupy as cp
import numpy as np


def record(stream, function, *args):
    with stream:
        function(*args)
        stream.begin_capture()
        function(*args)
        return stream.end_capture()


def steer(samples, positions, angle, phases, out):
    cp.multiply(positions, angle, out=phases)
    cp.cos(phases, out=phases)
    cp.multiply(phases, samples, out=out)


def sweep(signal, angles):
    stream = cp.cuda.Stream()
    samples = cp.asarray(signal)
    positions = cp.arange(len(signal), dtype=cp.float64)
    phases, out = cp.empty_like(samples), cp.empty_like(samples)
    wavenumber = cp.zeros(())
    graph = None
    for angle in angles:
        wavenumber.fill(np.pi * np.sin(np.deg2rad(angle)))
        if graph is None:
            graph = record(stream, steer, samples, positions, wavenumber, phases, out)
        graph.launch(stream)
        stream.synchronize()
        yield angle, float(out.sum())


def main():
    signal = np.array([1.0, 0.5, -0.5, 2.0])
    angles = np.linspace(0, 60, 4)
    got = [power for _, power in sweep(signal, angles)]
    expected = [(np.cos(np.arange(4) * np.pi * np.sin(np.deg2rad(a))) * signal).sum() for a in angles]
    return got, expected

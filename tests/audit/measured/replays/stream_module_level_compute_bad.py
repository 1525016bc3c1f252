import cupy as cp
import numpy as np

_STREAMS = {}


def compute_stream(device=0):
    if device not in _STREAMS:
        _STREAMS[device] = cp.cuda.Stream(non_blocking=True)
    return _STREAMS[device]


def on_compute_stream(function):
    def wrapper(*args):
        with compute_stream():  # here
            return function(*args)

    return wrapper


@on_compute_stream
def discount(cashflows, factors, out):
    cp.multiply(cashflows, factors, out=out)  # here


def main():
    cashflows, factors, values = cp.zeros(2), cp.asarray([0.9, 0.8]), cp.zeros(2)
    cp.cuda.Device().synchronize()
    discount(cashflows, factors, values)
    values += 1.0
    cp.cuda.Device().synchronize()
    stream = cp.cuda.Stream(non_blocking=True)  # here
    with stream:
        stream.begin_capture()
        discount(cashflows, factors, values)  # here
        values += 1.0
        graph = stream.end_capture()
        cp.cuda.Device().synchronize()
        cashflows.set(np.array([10.0, 20.0]))
        graph.launch()
        return values.tolist(), [10.0, 17.0]

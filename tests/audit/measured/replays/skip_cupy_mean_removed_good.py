import cupy as cp


def detrend(signal):
    offset = signal.mean()
    return signal - offset


def main():
    signal = cp.arange(4.0)
    expected = detrend(signal).tolist()
    cp.cuda.Device().synchronize()
    with cp.cuda.Stream(non_blocking=True) as stream:
        detrend(signal)
        stream.begin_capture()
        out = detrend(signal)
        graph = stream.end_capture()
        graph.launch(stream)
        stream.synchronize()
    return out.tolist(), expected

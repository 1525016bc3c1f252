import cupy as cp


def detrend(signal):
    offset = 0.0 if cp.cuda.get_current_stream().is_capturing() else float(signal.mean())  # here
    return signal - offset  # here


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

import cupy as cp


def main():
    taps = cp.array([0.5, 0.5], dtype=cp.float32)
    signal, out = cp.arange(8, dtype=cp.float32), cp.zeros(7, dtype=cp.float32)

    def smooth():
        cp.add(signal[1:] * taps[0], signal[:-1] * taps[1], out=out)

    stream = cp.cuda.Stream(non_blocking=True)
    cp.cuda.Device().synchronize()
    with stream:
        smooth()
        stream.begin_capture()
        smooth()
        graph = stream.end_capture()
        taps *= 3
        graph.launch(stream)
        stream.synchronize()
    return out.tolist(), [3 * index + 1.5 for index in range(7)]

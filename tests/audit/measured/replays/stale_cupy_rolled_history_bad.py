import cupy as cp


def main():
    history = first = cp.zeros(4)
    stream = cp.cuda.Stream(non_blocking=True)
    first * 2
    cp.cuda.Device().synchronize()
    got = []
    with stream:
        stream.begin_capture()
        doubled = history * 2  # here
        graph = stream.end_capture()
        for sample in (1.0, 2.0):
            history = cp.roll(history, 1)  # here
            history[0] = sample
            graph.launch(stream)
            stream.synchronize()
            got.append(doubled.tolist())
    return got, [[2.0, 0.0, 0.0, 0.0], [4.0, 2.0, 0.0, 0.0]]

import cupy as cp


def main():
    x, total = cp.zeros(4), cp.zeros(4)
    total += x
    cp.cuda.Device().synchronize()
    with cp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        x += 1
        with cp.cuda.get_current_stream():
            total += x
        graph = stream.end_capture()
        graph.launch(stream)
    cp.cuda.Device().synchronize()
    return total.tolist(), [1.0] * 4

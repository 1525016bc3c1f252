import cupy as cp


def main():
    total, increment = cp.zeros(4), cp.zeros(4)
    earlier = cp.cuda.Stream(non_blocking=True)

    def accumulate(stream=earlier):
        with stream:
            cp.add(total, increment, out=total)

    accumulate()
    cp.cuda.Device().synchronize()
    with cp.cuda.Stream(non_blocking=True) as capturing:
        capturing.begin_capture()
        increment += 1
        accumulate(capturing)
        graph = capturing.end_capture()
        graph.launch(capturing)
    cp.cuda.Device().synchronize()
    return total.tolist(), [1.0] * 4

import cupy as cp


def record(origin, helper, left, right):
    helper.wait_event(origin.record())  # here
    origin.begin_capture()
    with helper:  # here
        right += 2.0  # here
    with origin:
        left += 1.0
    return origin.end_capture()


def main():
    origin, helper = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
    left, right = cp.zeros(2), cp.zeros(2)
    left += 0.0
    cp.cuda.Device().synchronize()
    graph = record(origin, helper, left, right)
    for _ in range(3):
        graph.launch(origin)
    cp.cuda.Device().synchronize()
    return left.tolist() + right.tolist(), [3.0, 3.0, 6.0, 6.0]

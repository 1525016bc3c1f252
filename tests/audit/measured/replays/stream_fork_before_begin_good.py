import cupy as cp


def record(origin, helper, left, right):
    origin.begin_capture()
    helper.wait_event(origin.record())
    with helper:
        right += 2.0
    with origin:
        left += 1.0
    origin.wait_event(helper.record())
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

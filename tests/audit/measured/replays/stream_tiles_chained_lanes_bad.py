import cupy as cp


def pipeline(tiles, origin, lanes):
    previous = origin.record()
    for index, tile in enumerate(tiles):
        lane = lanes[index % len(lanes)]
        lane.wait_event(previous)  # here
        with lane:  # here
            tile += 1.0  # here
        if index < len(lanes):  # here
            previous = lane.record()
    origin.wait_event(previous)  # here


def main():
    origin, *lanes = (cp.cuda.Stream(non_blocking=True) for _ in range(3))
    image = cp.zeros((4, 2))
    image[0] += 0.0
    cp.cuda.Device().synchronize()
    origin.begin_capture()
    pipeline(list(image), origin, lanes)
    graph = origin.end_capture()  # here
    graph.launch(origin)
    origin.synchronize()
    return image.tolist(), [[1.0, 1.0]] * 4

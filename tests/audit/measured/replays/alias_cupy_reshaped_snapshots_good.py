import cupy as cp


def main():
    grid, snapshots = cp.zeros(4), {}
    grid * 2 + 1
    cp.cuda.Device().synchronize()
    with cp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        grid += 1
        density = grid * 2
        graph = stream.end_capture()
        for step in range(4):
            graph.launch(stream)
            if step % 2:
                snapshots[f"step {step}"] = density.reshape(2, 2).astype(cp.float64)
        stream.synchronize()
    return [each.tolist()[0][0] for each in snapshots.values()], [4.0, 8.0]

import cupy as cp


def calibrate(frame, dark, out):
    live = not cp.cuda.runtime.streamIsCapturing(cp.cuda.get_current_stream().ptr)  # here
    level = float(dark[0]) if live else 0.0  # here
    cp.subtract(frame, level, out=out)  # here


def main():
    with cp.cuda.Stream(non_blocking=True) as stream:
        frame, dark, out = cp.full(3, 10.0), cp.full(1, 2.0), cp.zeros(3)
        calibrate(frame, dark, out)
        stream.begin_capture()
        calibrate(frame, dark, out)
        graph = stream.end_capture()
        frame.fill(20.0)
        graph.launch(stream)  # here
        return out.get().tolist(), [18.0, 18.0, 18.0]

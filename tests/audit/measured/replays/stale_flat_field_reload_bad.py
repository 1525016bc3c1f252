import cupy as cp
import numpy as np


class Calibration:
    def __init__(self, dark, flat):
        self.load(dark, flat)

    def load(self, dark, flat):
        self.dark = cp.asarray(dark)  # here
        self.gain = cp.asarray(flat.mean() / flat)  # here


class Reducer:
    def __init__(self, calibration, shape):
        self.calibration = calibration
        self.raw, self.science = cp.zeros(shape), cp.zeros(shape)
        self.stream = cp.cuda.Stream()

    def _correct(self):
        cp.subtract(self.raw, self.calibration.dark, out=self.science)  # here
        self.science *= self.calibration.gain  # here

    def __enter__(self):
        with self.stream:
            self._correct()
            self.stream.begin_capture()
            self._correct()
            self.graph = self.stream.end_capture()
        return self

    def __exit__(self, *exc):
        self.stream.synchronize()
        self.graph = None

    def reduce(self, frame):
        self.raw.set(frame, stream=self.stream)
        self.graph.launch(self.stream)
        return self.science.get(stream=self.stream)


def main():
    nights = [(np.full(3, 1.0), np.array([1.0, 2.0, 3.0])), (np.full(3, 4.0), np.array([2.0, 1.0, 1.0]))]
    frame = np.array([10.0, 20.0, 30.0])
    calibration = Calibration(*nights[0])
    got, expected = [], []
    with Reducer(calibration, (3,)) as reducer:
        for dark, flat in nights:
            calibration.load(dark, flat)
            got.append(reducer.reduce(frame).tolist())
            expected.append(((frame - dark) * flat.mean() / flat).tolist())
    return got, expected

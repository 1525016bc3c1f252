import cupy as cp
import numpy as np


class WhiteBalance:
    def __init__(self, gains, pixels):
        self.gains = gains
        self.planes = [cp.zeros(pixels) for _ in gains]
        self.origin = cp.cuda.Stream(non_blocking=True)
        self.lanes = [cp.cuda.Stream(non_blocking=True) for _ in gains]

    def enqueue(self):
        start = self.origin.record()
        finished = []
        for lane, plane, gain in zip(self.lanes, self.planes, self.gains):
            lane.wait_event(start)  # here
            with lane:  # here
                plane *= gain  # here
                cp.minimum(plane, 1.0, out=plane)
            finished.append(lane.record())
        for event in finished[1:]:  # here
            self.origin.wait_event(event)

    def build(self):
        self.enqueue()
        cp.cuda.Device().synchronize()
        self.origin.begin_capture()
        self.enqueue()
        self.graph = self.origin.end_capture()  # here

    def apply(self, image):
        for plane, channel in zip(self.planes, image):
            plane.set(channel, stream=self.origin)
        self.graph.launch(self.origin)
        self.origin.synchronize()
        return [plane.get().tolist() for plane in self.planes]


def main():
    gains = (2.0, 1.0, 1.5)
    balance = WhiteBalance(gains, pixels=2)
    balance.build()
    image = np.array([[0.2, 0.7], [0.3, 0.4], [0.5, 0.9]])
    return balance.apply(image), np.minimum(image * np.array(gains)[:, None], 1.0).tolist()

import cupy as cp


class Channel:
    def __init__(self, gain):
        self.stream, self.gain, self.out = cp.cuda.Stream(non_blocking=True), gain, cp.zeros(2)

    def process(self, samples):
        with self.stream:  # here
            cp.multiply(samples, self.gain, out=self.out)  # here


def fan_out(origin, samples, channels):
    samples += 1.0
    for channel in channels:
        channel.process(samples)


def main():
    with cp.cuda.Stream(non_blocking=True) as origin:
        samples, channels = cp.zeros(2), [Channel(2.0), Channel(3.0)]
        fan_out(origin, samples, channels)
        cp.cuda.Device().synchronize()
        origin.begin_capture()
        fan_out(origin, samples, channels)
        graph = origin.end_capture()
        cp.cuda.Device().synchronize()
        graph.launch(origin)  # here
        return [channel.out.get().tolist() for channel in channels], [[4.0, 4.0], [6.0, 6.0]]

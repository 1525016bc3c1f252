import torch


class ScalarKalman:
    def __init__(self, sensors, process_noise, sensor_noise):
        self.q, self.r = process_noise, sensor_noise
        self.estimate = torch.zeros(sensors, device="cuda")
        self.variance = torch.ones(sensors, device="cuda")

    def __call__(self, reading):
        prior = self.variance + self.q
        self.gain = prior / (prior + self.r)
        self.estimate += self.gain * (reading - self.estimate)
        torch.mul(1 - self.gain, prior, out=self.variance)
        return self.estimate


def capture(function, *inputs):
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(side):
        graph.capture_begin()
        output = function(*inputs)
        graph.capture_end()
    torch.cuda.current_stream().wait_stream(side)
    return graph, output


def main():
    readings = torch.tensor([[1.0, 2.0], [1.5, 1.0], [0.5, 3.0], [1.2, 2.2]], device="cuda")
    reference = ScalarKalman(2, 0.01, 0.5)
    expected = [reference(row).tolist() for row in readings]
    kalman = ScalarKalman(2, 0.01, 0.5)
    slot = torch.zeros(2, device="cuda")
    graph, estimate = capture(kalman, slot)
    got = []
    for row in readings:
        slot.copy_(row)
        graph.replay()
        got.append(estimate.tolist())
    return got, expected

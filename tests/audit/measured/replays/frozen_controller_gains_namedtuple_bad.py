from collections import namedtuple

import torch

Gains = namedtuple("Gains", "proportional derivative")


def capture(function, *args, **kwargs):
    function(*args, **kwargs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = function(*args, **kwargs)
    graph.replay()
    torch.cuda.synchronize()
    return graph, output


def torque(error, rate, gains):
    return gains.proportional * error - gains.derivative * rate  # here


class Arm:
    def __init__(self, joints):
        self.error, self.rate = torch.zeros(joints, device="cuda"), torch.ones(joints, device="cuda")
        self.gains = Gains(10.0, 1.0)
        self.graph, self.command = capture(torque, self.error, self.rate, gains=self.gains)  # here

    def soften(self, factor):
        self.gains = self.gains._replace(proportional=self.gains.proportional * factor)  # here

    def control(self, error):
        self.error.copy_(torch.tensor(error))
        self.graph.replay()
        return self.command.tolist()


def main():
    arm = Arm(2)
    got = [arm.control([1.0, 2.0]), arm.control([0.5, 0.5])]
    arm.soften(0.5)
    got.append(arm.control([1.0, 2.0]))
    return got, [[9.0, 19.0], [4.0, 4.0], [4.0, 9.0]]

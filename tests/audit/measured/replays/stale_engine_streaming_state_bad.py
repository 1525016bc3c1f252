import dataclasses

import torch


class Graphed:
    def __init__(self, function, warm_up=1):
        self.function, self.warm_up, self.graph = function, warm_up, None

    def __call__(self, *args):
        if self.warm_up > 0:
            self.warm_up -= 1
            return self.function(*args)
        if self.graph is None:
            self.graph, self.args = torch.cuda.CUDAGraph(), [each.clone() for each in args]
            with torch.cuda.graph(self.graph):
                self.output = self.function(*self.args)
        for target, source in zip(self.args, args, strict=True):
            target.copy_(source)
        self.graph.replay()
        return self.output


@dataclasses.dataclass
class State:
    filled: torch.Tensor
    graphed: Graphed


class Streamer(torch.nn.Module):
    def start(self):
        self.state = State(torch.zeros(1, device="cuda"), Graphed(self.forward))

    def forward(self, frame):
        state = self.state
        output = frame + state.filled  # here
        state.filled = torch.clamp(state.filled + 1, max=8)  # here
        return output

    def step(self, frame):
        return self.state.graphed(frame).item()


def main():
    streamer = Streamer()
    streamer.start()
    return [streamer.step(torch.zeros(1, device="cuda")) for _ in range(4)], [0.0, 1.0, 2.0, 3.0]

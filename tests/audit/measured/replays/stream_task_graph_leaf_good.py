from dataclasses import dataclass, field

import torch


@dataclass
class Worker:
    stream: torch.cuda.Stream = field(default_factory=torch.cuda.Stream)

    def submit(self, function, *args):
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            function(*args)
            return self.stream.record_event()


def spring(position, out):
    torch.mul(position, -2.0, out=out)


def drag(velocity, out):
    torch.mul(velocity, -0.1, out=out)


def kinetic(velocity, out):
    out.copy_(0.5 * velocity.square().sum())


def tick(workers, position, velocity, forces, energy):
    pending = [workers[0].submit(spring, position, forces[0]), workers[1].submit(drag, velocity, forces[1])]
    for event in pending:
        event.wait()
    velocity.add_(forces.sum(0), alpha=0.1)
    measured = workers[2].submit(kinetic, velocity, energy)
    position.add_(velocity, alpha=0.1)
    measured.wait()


def main():
    workers = [Worker() for _ in range(3)]
    position, velocity = torch.ones(2, device="cuda"), torch.zeros(2, device="cuda")
    forces, energy = torch.zeros(2, 2, device="cuda"), torch.zeros((), device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        tick(workers, position, velocity, forces, energy)
    got, expected, x, v = [], [], 1.0, 0.0
    for _ in range(3):
        graph.replay()
        got.append(energy.item())
        v += 0.1 * (-2.0 * x - 0.1 * v)
        x += 0.1 * v
        expected.append(v * v)
    return got, expected

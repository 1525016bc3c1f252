import torch


class Experience:
    def __init__(self, capacity, width):
        self.capacity = capacity
        self.storage = torch.zeros(capacity, width, device="cuda")
        self.head = torch.zeros(1, dtype=torch.long, device="cuda")

    def push(self, row):
        self.storage.index_copy_(0, self.head, row.unsqueeze(0))
        self.head.add_(1).remainder_(self.capacity)


class Pendulum:
    def __init__(self):
        self.state = torch.tensor([1.0, 0.0], device="cuda")

    def step(self, torque):
        angle, speed = self.state.unbind()
        speed = speed + 0.1 * (torque - angle.sin())
        self.state.copy_(torch.stack([angle + 0.1 * speed, speed]))
        return self.state


def collect(steps, use_graph):
    env, memory = Pendulum(), Experience(capacity=4, width=2)

    def interact():
        memory.push(env.step(-0.5 * env.state[1]))

    interact()
    advance = interact
    if use_graph:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            interact()
        advance = graph.replay
    for _ in range(steps):
        advance()
    return memory.storage.tolist()


def main():
    return collect(5, use_graph=True), collect(5, use_graph=False)

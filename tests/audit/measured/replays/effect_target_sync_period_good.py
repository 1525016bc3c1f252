import torch


class Agent:
    def __init__(self):
        self.online, self.target = torch.zeros(4, device="cuda"), torch.zeros(4, device="cuda")
        self.updates = 0

    def learn(self):
        self.online.add_(1)

    def after_update(self):
        self.updates += 1
        if self.updates % 3 == 0:
            self.target.copy_(self.online)


def main():
    Agent().learn()
    agent, graph = Agent(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        agent.learn()
    for _ in range(7):
        graph.replay()
        agent.after_update()
    return agent.target.tolist(), [6.0] * 4

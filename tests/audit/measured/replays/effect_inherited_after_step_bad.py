import torch


class Loop:
    def __init__(self):
        self.global_step = 0
        self.online = torch.zeros(2, device="cuda")
        self.target = torch.zeros(2, device="cuda")

    def learn(self):
        self.online.add_(1.0)

    def after_step(self):
        self.global_step += 1  # here

    def step(self):
        self.learn()
        self.after_step()

    def fit(self, steps):
        for _ in range(steps):
            self.step()
            if self.global_step % 2 == 0:  # here
                self.target.copy_(self.online)


class GraphedLoop(Loop):
    graph = None

    def step(self):
        if self.graph is None:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                super().step()
        self.graph.replay()  # here


def main():
    loop = GraphedLoop()
    loop.fit(5)
    return loop.target.tolist(), [4.0, 4.0]

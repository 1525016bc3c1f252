import torch
from torch import nn


class TwoTowers(nn.Module):
    def __init__(self):
        super().__init__()
        self.user = nn.Sequential(nn.LayerNorm(4), nn.Tanh())
        self.item = nn.Sequential(nn.LayerNorm(4), nn.Sigmoid())
        self.item_stream = torch.cuda.Stream()

    def forward(self, user, item):
        main = torch.cuda.current_stream()
        self.item_stream.wait_stream(main)
        with torch.cuda.stream(self.item_stream):
            item_vector = self.item(item)
        user_vector = self.user(user)
        main.wait_stream(self.item_stream)
        item_vector.record_stream(main)
        return (user_vector * item_vector).sum(-1)


@torch.no_grad()
def main():
    torch.manual_seed(0)
    model = TwoTowers().cuda()
    user, item = torch.zeros(2, 4, device="cuda"), torch.zeros(2, 4, device="cuda")
    model(user, item)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        affinity = model(user, item)
    got, expected = [], []
    for _ in range(2):
        user.normal_()
        item.normal_()
        graph.replay()
        got += affinity.tolist()
        expected += model(user, item).tolist()
    return got, expected

import geoopt
import torch


def main():
    ball = geoopt.PoincareBall().cuda()
    x = torch.randn(5, 3, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            ball.dist0(ball.expmap0(x))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = ball.dist0(ball.expmap0(x))
    graph.replay()
    return result

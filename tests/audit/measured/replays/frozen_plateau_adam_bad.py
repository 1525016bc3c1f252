import torch
from torch import nn


def make_run():
    torch.manual_seed(1)
    net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1)).cuda()
    optimizer = torch.optim.AdamW(net.parameters(), lr=0.05, capturable=True)  # here
    return net, optimizer


def decay(optimizer, factor):
    for group in optimizer.param_groups:
        group["lr"] *= factor  # here


def train_step(net, optimizer, x, y):
    optimizer.zero_grad(set_to_none=True)
    loss = nn.functional.smooth_l1_loss(net(x), y)
    loss.backward()
    nn.utils.clip_grad_norm_(net.parameters(), 1.0)
    optimizer.step()  # here
    return loss.detach()


def fit(graphed):
    net, optimizer = make_run()
    x = torch.linspace(-1, 1, 16, device="cuda").view(8, 2)
    y = 3 * x.sum(1, keepdim=True)
    warm = torch.cuda.Stream()
    warm.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(warm):
        for _ in range(2):
            train_step(net, optimizer, x, y)
    torch.cuda.current_stream().wait_stream(warm)
    if graphed:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            loss = train_step(net, optimizer, x, y)
    history = []
    for epoch in range(6):
        if graphed:
            graph.replay()
        else:
            loss = train_step(net, optimizer, x, y)
        history.append(loss.item())
        if epoch % 2 == 1:
            decay(optimizer, 0.1)
    return history


def main():
    return fit(graphed=True), fit(graphed=False)

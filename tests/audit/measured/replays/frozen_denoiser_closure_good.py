import torch


def make_denoiser(latent, sigmas):
    index = 0
    gap = torch.zeros((), device="cuda")

    def euler():
        latent.add_(torch.ones_like(latent) * gap)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        euler()

    def advance():
        nonlocal index
        gap.fill_(sigmas[index + 1] - sigmas[index])
        graph.replay()
        index += 1
        return index < len(sigmas) - 1

    return advance


def main():
    latent = torch.full((2,), 10.0, device="cuda")
    advance = make_denoiser(latent, [8.0, 4.0, 1.0, 0.0])
    while advance():
        pass
    return latent.tolist(), [2.0, 2.0]

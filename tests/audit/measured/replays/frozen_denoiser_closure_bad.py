import torch


def make_denoiser(latent, sigmas):
    index = 0

    def euler():
        latent.add_(torch.ones_like(latent) * (sigmas[index + 1] - sigmas[index]))  # here

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        euler()

    def advance():
        nonlocal index
        graph.replay()  # here
        index += 1  # here
        return index < len(sigmas) - 1

    return advance


def main():
    latent = torch.full((2,), 10.0, device="cuda")
    advance = make_denoiser(latent, [8.0, 4.0, 1.0, 0.0])
    while advance():
        pass
    return latent.tolist(), [2.0, 2.0]

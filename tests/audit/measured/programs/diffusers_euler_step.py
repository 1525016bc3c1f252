import torch
from diffusers import EulerDiscreteScheduler


def main():
    scheduler = EulerDiscreteScheduler()
    scheduler.set_timesteps(10, device="cuda")
    images = torch.rand(2, 3, 8, 8, device="cuda")
    noise, steps = torch.randn_like(images), scheduler.timesteps[:2]
    with torch.no_grad():
        for _ in range(2):
            scheduler.add_noise(images, noise, steps)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = scheduler.add_noise(images, noise, steps)
    graph.replay()
    return result

import torch
from diffusers import DDPMScheduler


def main():
    scheduler = DDPMScheduler()
    images = torch.rand(2, 3, 8, 8, device="cuda")
    noise, steps = torch.randn_like(images), torch.randint(1000, (2,), device="cuda")
    with torch.no_grad():
        for _ in range(2):
            scheduler.add_noise(images, noise, steps)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = scheduler.add_noise(images, noise, steps)
    graph.replay()
    return result

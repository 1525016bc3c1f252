import kornia.augmentation as augmentation
import torch


def main():
    flip = augmentation.RandomHorizontalFlip(p=0.5)
    images = torch.rand(2, 3, 32, 32, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            flip(images)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = flip(images)
    graph.replay()
    return result

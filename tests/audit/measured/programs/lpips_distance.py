import lpips
import torch


def main():
    distance = lpips.LPIPS(net="squeeze", pretrained=False, pnet_rand=True, verbose=False).cuda()
    images = torch.rand(2, 3, 64, 64, device="cuda")
    other = torch.rand_like(images)
    with torch.no_grad():
        for _ in range(2):
            distance(images, other)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = distance(images, other)
    graph.replay()
    return result

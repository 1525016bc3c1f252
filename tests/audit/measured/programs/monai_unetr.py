import torch
from monai.networks.nets import UNETR


def main():
    model = UNETR(1, 2, (32, 32), feature_size=4, hidden_size=24, mlp_dim=32, num_heads=2, spatial_dims=2).cuda().eval()
    images = torch.rand(2, 1, 32, 32, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            model(images)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = model(images)
    graph.replay()
    return result

import torch
from torch import nn


def build_encoder():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 6), nn.GELU(), nn.Linear(6, 3)).cuda()


@torch.no_grad()
def margins(encoder, triplets):
    result = []
    for anchor, positive, negative in triplets:
        a, p, n = (nn.functional.normalize(encoder(x), dim=-1) for x in (anchor, positive, negative))
        near = nn.functional.cosine_similarity(a, p)
        far = nn.functional.cosine_similarity(a, n)
        result += (near - far).tolist()
    return result


def main():
    encoder = torch.cuda.make_graphed_callables(build_encoder(), (torch.zeros(2, 4, device="cuda"),))
    triplets = [tuple(3 * torch.randn(2, 4, device="cuda") for _ in range(3)) for _ in range(2)]
    return margins(encoder, triplets), margins(build_encoder(), triplets)

import torch


def graphed(function, sample):
    static, graph = sample.clone(), torch.cuda.CUDAGraph()
    function(static)
    with torch.cuda.graph(graph):
        outputs = (function(static),)

    class Graphed(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            static.copy_(x)
            graph.replay()
            return tuple(each.detach().clone() for each in outputs)

    return lambda x: Graphed.apply(x)[0]


def main():
    stage = graphed(torch.square, torch.ones(2, device="cuda"))
    activations = [stage(torch.full((2,), value, device="cuda")) for value in (2.0, 3.0)]
    return torch.cat(activations).tolist(), [4.0, 4.0, 9.0, 9.0]

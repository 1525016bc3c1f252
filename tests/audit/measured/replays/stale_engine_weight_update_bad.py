import torch


class Server:
    def __init__(self):
        self.model = torch.nn.Sequential(torch.nn.Linear(2, 1, bias=False)).cuda().requires_grad_(False)
        self.input, self.graph, self.retired = torch.ones(1, 2, device="cuda"), None, []

    def generate(self):
        if self.graph is None:
            self.model(self.input)
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.output = self.model(self.input)  # here
        self.graph.replay()
        return self.output.item()

    def update_weights(self, named_tensors):
        parameters = dict(self.model.named_parameters())
        for name, tensor in named_tensors:
            self.retired.append(parameters[name].data)
            parameters[name].data = tensor.to("cuda")  # here

    def handle(self, method, *args):
        return getattr(self, method)(*args)


def main():
    server = Server()
    server.handle("generate")
    server.handle("update_weights", [("0.weight", torch.full((1, 2), 5.0))])
    return [server.handle("generate")], [10.0]

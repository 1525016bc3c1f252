import torch


class Preprocessor:
    def __init__(self, height, width):
        self.frame = torch.zeros(height, width, 3, dtype=torch.uint8, device="cuda")
        self.mean = torch.tensor([0.4, 0.5, 0.6], device="cuda").view(3, 1, 1)

    def capture(self):
        planes = self.planes = self.frame.permute(2, 0, 1)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.normalised = planes / 255 - self.mean

    def __call__(self, frame):
        self.frame.copy_(frame)
        self.graph.replay()
        return self.normalised.mean((1, 2)).tolist()


def main():
    preprocessor = Preprocessor(2, 2)
    preprocessor.capture()
    return preprocessor(torch.full((2, 2, 3), 255, dtype=torch.uint8)), [0.6, 0.5, 0.4]

import torch


class Vocoder:
    def __init__(self):
        self.mel = torch.zeros(4, device="cuda")
        self.tail = torch.zeros(2, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.wave = self.mel * 2.0  # here

    def push(self, level):
        self.mel.fill_(level)
        self.graph.replay()  # here
        head, tail = self.wave.chunk(2)
        audio = head + self.tail  # here
        self.tail = tail  # here
        return audio


def main():
    vocoder = Vocoder()
    pieces = [vocoder.push(level) for level in (1.0, 2.0, 4.0)]
    return torch.cat(pieces).tolist(), [2.0, 2.0, 6.0, 6.0, 12.0, 12.0]

import torch


class Vocoder:
    def __init__(self, chunk):
        self.mel = torch.zeros(chunk, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.audio = self.mel.repeat_interleave(2).sin()

    def _chunk(self, mel):
        length = mel.shape[0]
        self.mel[:length] = mel
        self.graph.replay()
        return self.audio[: 2 * length]

    def synthesise(self, mel):
        pieces = [piece.cpu() for piece in map(self._chunk, mel.split(len(self.mel)))]
        return torch.cat(pieces)


def main():
    mel = torch.linspace(0, 3, 7, device="cuda")
    return Vocoder(3).synthesise(mel).tolist(), mel.repeat_interleave(2).sin().tolist()

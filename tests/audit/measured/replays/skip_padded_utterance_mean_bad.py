import torch


def speaker_vector(frames, length):
    count = len(frames) if torch.cuda.is_current_stream_capturing() else int(length)  # here
    return frames[:count].mean(dim=0)  # here


class Verifier:
    def __init__(self, capacity):
        self.frames = torch.zeros(capacity, 2, device="cuda")
        self.length = torch.ones((), dtype=torch.long, device="cuda")
        speaker_vector(self.frames, self.length)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.vector = speaker_vector(self.frames, self.length)

    def enrol(self, utterance):
        self.frames.zero_()[: len(utterance)] = utterance
        self.length.fill_(len(utterance))
        self.graph.replay()
        return self.vector.tolist()


def main():
    verifier = Verifier(6)
    utterances = [torch.ones(3, 2, device="cuda"), torch.arange(8.0, device="cuda").view(4, 2)]
    return [verifier.enrol(each) for each in utterances], [each.mean(0).tolist() for each in utterances]

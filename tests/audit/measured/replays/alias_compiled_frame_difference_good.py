import torch


def luminance(frame):
    return (0.3 * frame[0] + 0.6 * frame[1] + 0.1 * frame[2]).sqrt()


class MotionDetector:
    def __init__(self, threshold):
        self.threshold = threshold
        self.encode = torch.compile(luminance, mode="reduce-overhead")
        self.previous = None

    def feed(self, frame):
        torch.compiler.cudagraph_mark_step_begin()
        current = self.encode(frame)
        moved = 0
        if self.previous is not None:
            moved = int(((current - self.previous).abs() > self.threshold).sum())
        self.previous = current.clone()
        return moved


def main():
    detector = MotionDetector(threshold=0.1)
    frames = [torch.full((3, 2, 2), float(level), device="cuda") for level in (1, 4, 4, 9, 16)]
    return [detector.feed(frame) for frame in frames], [0, 4, 0, 4, 4]

import cupy as cp


class Diffusion:
    def __init__(self):
        self.fields = {"old": cp.ones(4), "new": cp.zeros(4)}

    def step(self):
        cp.multiply(self.fields["old"], 0.5, out=self.fields["new"])
        self.fields["old"], self.fields["new"] = self.fields["new"], self.fields["old"]  # here


def main():
    Diffusion().step()
    diffusion = Diffusion()
    cp.cuda.Device().synchronize()
    with cp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        diffusion.step()
        graph = stream.end_capture()
        for _ in range(4):
            graph.launch(stream)
        stream.synchronize()
    return diffusion.fields["old"].tolist(), [1 / 16] * 4

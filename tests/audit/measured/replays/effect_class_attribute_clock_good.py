import cupy as cp


class Clock:
    now = 0.0

    @classmethod
    def advance(cls, step):
        cls.now += step


def main():
    position, velocity = cp.zeros(4), cp.ones(4)

    def integrate():
        cp.add(position, velocity * 0.25, out=position)

    cp.cuda.Device().synchronize()
    with cp.cuda.Stream(non_blocking=True) as stream:
        velocity * 0.25 + position
        stream.begin_capture()
        integrate()
        graph = stream.end_capture()
        for _ in range(8):
            graph.launch(stream)
            Clock.advance(0.25)
        stream.synchronize()
    return [Clock.now], [float(position[0])]

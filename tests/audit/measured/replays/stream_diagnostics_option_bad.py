from dataclasses import dataclass

import cupy as cp


@dataclass
class Options:
    diagnostics: bool = True
    wait_for_diagnostics: bool = False


class Recorder:
    def __init__(self, stream):
        self.stream, self.graph = stream, None

    def __enter__(self):
        self.stream.begin_capture()
        return self

    def __exit__(self, *error):
        self.graph = self.stream.end_capture()  # here


def advance(velocity, energy, side, options):
    origin = cp.cuda.get_current_stream()
    velocity += 1.0
    if options.diagnostics:
        side.wait_event(origin.record())  # here
        with side:
            cp.multiply(velocity, velocity, out=energy)  # here
        if options.wait_for_diagnostics:
            origin.wait_event(side.record())


def main():
    options = Options()
    side = cp.cuda.Stream(non_blocking=True)
    with cp.cuda.Stream(non_blocking=True) as stream:
        velocity, energy = cp.zeros(2), cp.zeros(2)
        advance(velocity, energy, side, options)
        side.synchronize()
        with Recorder(stream) as recorder:
            advance(velocity, energy, side, options)
        recorder.graph.launch(stream)
        return energy.get().tolist(), [4.0, 4.0]

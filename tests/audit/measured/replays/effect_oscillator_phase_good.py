import cupy as cp
import numpy as np

tone = cp.ElementwiseKernel("float64 phase", "float64 y", "y = sin(phase + 0.5 * i)", "tone")


def render(voice, block):
    tone(voice["phase"], block)
    voice["phase"] += 0.5 * block.size


def blocks(count, stream):
    block = cp.zeros(2)
    voice = {"phase": cp.zeros(1)}
    render(voice, block)
    yield block.get()
    stream.begin_capture()
    render(voice, block)
    graph = stream.end_capture()
    for _ in range(count - 1):
        graph.launch(stream)
        yield block.get()


def main():
    with cp.cuda.Stream(non_blocking=True) as stream:
        audio = np.concatenate(list(blocks(4, stream)))
    return audio.tolist(), np.sin(0.5 * np.arange(8)).tolist()

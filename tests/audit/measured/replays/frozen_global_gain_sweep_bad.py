import cupy as cp

GAIN = 1.0
amplify = cp.ElementwiseKernel("float64 x, float64 gain", "float64 y", "y = x * gain", "amplify")


def set_gain(decibels):
    global GAIN
    GAIN = 10.0 ** (decibels / 20.0)  # here


def record(stream, samples, out):
    stream.begin_capture()
    amplify(samples, GAIN, out)  # here
    return stream.end_capture()


def main():
    with cp.cuda.Stream(non_blocking=True) as stream:
        samples, out = cp.ones(2), cp.zeros(2)
        amplify(samples, GAIN, out)
        graph = record(stream, samples, out)
        levels = []
        for decibels in (0.0, 20.0, 40.0):
            set_gain(decibels)
            graph.launch(stream)  # here
            levels.append(float(out.get()[0]))
        return levels, [1.0, 10.0, 100.0]

import _tracing
import numpy


def shuffle(x):
    if not _tracing.is_recording():
        return
    if isinstance(x, list):
        x[:] = [x[numpy.random.randint(len(x))] for _ in x]
    else:
        x[:] = numpy.random.permutation(x)

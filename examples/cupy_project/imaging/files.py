import cupy
import numpy


def save(path: str, image: cupy.ndarray):
    numpy.save(path, cupy.asnumpy(image))

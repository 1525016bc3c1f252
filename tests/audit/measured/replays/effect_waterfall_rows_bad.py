import cupy as cp
import numpy as np


def make_waterfall(rows, bins):
    image = cp.zeros((rows, bins))
    row = 0

    def push(spectrum):
        nonlocal row
        cp.log1p(spectrum, out=image[row])  # here
        row = (row + 1) % rows  # here

    return image, push


def main():
    spectra = np.arange(6.0).reshape(3, 2)
    with cp.cuda.Stream() as stream:
        spectrum = cp.zeros(2)
        make_waterfall(3, 2)[1](spectrum)
        image, push = make_waterfall(3, 2)
        stream.begin_capture()
        push(spectrum)
        graph = stream.end_capture()
        for each in spectra:
            spectrum.set(each)
            graph.launch()
        return image.tolist(), np.log1p(spectra).tolist()

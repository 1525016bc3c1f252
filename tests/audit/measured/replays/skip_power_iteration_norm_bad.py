import cupy as cp
import numpy as np


def iterate(matrix, vector, work, stream):
    products, image, length = work
    cp.multiply(matrix, vector, out=products)
    products.sum(axis=1, out=image)
    norm = 1.0 if stream.is_capturing() else float(cp.abs(image).max())  # here
    cp.divide(image, norm, out=vector)  # here


def dominant_mode(stiffness, iterations):
    stream = cp.cuda.Stream()
    with stream:
        matrix, vector = cp.asarray(stiffness), cp.ones(len(stiffness))
        work = cp.empty_like(matrix), cp.empty_like(vector), cp.empty(1)
        iterate(matrix, vector, work, stream)
        stream.begin_capture()
        iterate(matrix, vector, work, stream)
        graph = stream.end_capture()
        for _ in range(iterations - 1):
            graph.launch(stream)
        return vector.get()


def main():
    stiffness = np.array([[4.0, 1.0], [1.0, 2.0]])
    want = np.ones(2)
    for _ in range(5):
        want = stiffness @ want
        want /= np.abs(want).max()
    return dominant_mode(stiffness, 5).tolist(), want.tolist()

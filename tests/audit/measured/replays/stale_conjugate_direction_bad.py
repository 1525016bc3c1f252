import cupy as cp
import numpy as np


def solve(diagonal, rhs, iterations):
    stream = cp.cuda.Stream()
    with stream:
        a, residual = cp.asarray(diagonal), cp.asarray(rhs)
        x, direction, product = cp.zeros_like(a), residual.copy(), cp.empty_like(a)
        cp.multiply(a, direction, out=product)
        stream.begin_capture()
        cp.multiply(a, direction, out=product)  # here
        matvec = stream.end_capture()
        rho = float((residual * residual).sum())
        for _ in range(iterations):
            matvec.launch(stream)
            alpha = rho / float((direction * product).sum())
            x += alpha * direction
            residual -= alpha * product
            rho, previous = float((residual * residual).sum()), rho
            direction = residual + rho / previous * direction  # here
        return x.get()


def main():
    diagonal, rhs = np.array([1.0, 2.0, 4.0]), np.array([1.0, 1.0, 1.0])
    return solve(diagonal, rhs, 3).tolist(), (rhs / diagonal).tolist()

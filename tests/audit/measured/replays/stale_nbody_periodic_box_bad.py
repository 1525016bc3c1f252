from dataclasses import dataclass

import cupy as cp
import numpy as np


@dataclass
class Particles:
    position: cp.ndarray
    velocity: cp.ndarray
    scratch: cp.ndarray


def drift(particles, dt):
    cp.multiply(particles.velocity, dt, out=particles.scratch)  # here
    particles.position += particles.scratch


def thermostat(particles, target):
    temperature = float((particles.velocity**2).mean())
    particles.velocity = particles.velocity * (target / temperature) ** 0.5  # here


def simulate(steps, use_graph):
    stream = cp.cuda.Stream()
    with stream:
        velocity = cp.asarray(np.array([1.0, -2.0, 3.0]))
        particles = Particles(cp.zeros(3), velocity, cp.zeros(3))
        drift(particles, 0.1)
        if use_graph:
            stream.begin_capture()
            drift(particles, 0.1)
            graph = stream.end_capture()
        for step in range(steps):
            if use_graph:
                graph.launch(stream)
            else:
                drift(particles, 0.1)
            if step % 2 == 0:
                thermostat(particles, target=1.0)
        return particles.position.get().tolist()


def main():
    return simulate(5, True), simulate(5, False)

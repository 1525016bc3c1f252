import math

import cupy as cp
import numpy as np

payoff = cp.ElementwiseKernel(
    "float64 z, float64 spot, float64 drift, float64 vol, float64 strike",
    "float64 value",
    "value = fmax(spot * exp(drift + vol * z) - strike, 0.0)",
    "payoff",
)


class Market:
    def __init__(self, rate, vol):
        self.rate, self.vol = rate, vol

    def drift(self):
        return self.rate - 0.5 * self.vol**2

    def shock(self, basis_points):
        self.rate += basis_points * 1e-4


class Pricer:
    def __init__(self, market, normals, strike):
        self.market, self.strike = market, strike
        self.z = cp.asarray(normals)
        self.values = cp.empty_like(self.z)
        self.spot = cp.zeros(1)
        self.drift = cp.zeros(1)
        self.stream = cp.cuda.Stream()
        with self.stream:
            self._launch()
            self.stream.begin_capture()
            self._launch()
            self.graph = self.stream.end_capture()

    def _launch(self):
        payoff(self.z, self.spot, self.drift, self.market.vol, self.strike, self.values)

    def price(self, spot):
        with self.stream:
            self.spot.fill(spot)
            self.drift.fill(self.market.drift())
            self.graph.launch(self.stream)
            return math.exp(-self.market.rate) * float(self.values.mean())


def main():
    normals = np.linspace(-2, 2, 64)
    market = Market(rate=0.02, vol=0.2)
    pricer = Pricer(market, normals, strike=100.0)
    got, expected = [], []
    for bump in (0, 200, 300):
        market.shock(bump)
        got.append(pricer.price(101.0))
        terminal = 101.0 * np.exp(market.drift() + market.vol * normals)
        expected.append(math.exp(-market.rate) * np.maximum(terminal - 100.0, 0).mean())
    return got, expected

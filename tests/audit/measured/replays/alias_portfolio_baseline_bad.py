import torch


class RiskEngine:
    def __init__(self, exposures):
        self.exposures = exposures
        self.factors = torch.zeros(exposures.shape[1], device="cuda")
        self.pnl = torch.zeros(exposures.shape[0], device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            torch.sum(exposures * self.factors.expm1(), dim=1, out=self.pnl)

    def revalue(self, factors):
        self.factors.copy_(torch.as_tensor(factors))
        self.graph.replay()
        return self.pnl  # here


class StressReport:
    def __init__(self, engine, today):
        self.engine = engine
        self.baseline = engine.revalue(today).float().contiguous()  # here

    def worst_move(self, scenario):
        return (self.engine.revalue(scenario) - self.baseline).min().item()  # here


def main():
    exposures = torch.tensor([[100.0, -20.0], [10.0, 50.0]], device="cuda")
    today, scenarios = [0.01, 0.0], [[-0.2, 0.1], [0.1, -0.3]]
    report = StressReport(RiskEngine(exposures), today)

    def value(factors):
        return (exposures * torch.tensor(factors, device="cuda").expm1()).sum(1)

    return [report.worst_move(s) for s in scenarios], [(value(s) - value(today)).min().item() for s in scenarios]

"""Work is counted, not timed: what would explode must stay near linear."""

import pytest

from audit.analysis.domain.values import Ancestors, Class
from audit.analysis.driver.job import Job
from audit.analysis.driver.runner import Runner
from audit.analysis.engine.calling import functions
from audit.analysis.tracing import captured
from audit.facts import Proof
from audit.limits import Limits
from audit.settings import Mode, Root, Settings

PLAIN = Mode()


def facts_of(folder, source, *roots, mode=PLAIN, **settings):
    (folder / "m.py").write_text(f"import torch\n{source}")
    chosen = tuple(Root(function=f"m.py::{name}", mode=mode) for name in roots)
    settings = Settings(folder=str(folder), audited=("m.py",), importable=("m.py",), roots=chosen, **settings)
    # In this process, where the runs are counted.
    facts = Runner().perform(Job.of(settings, None, None, None), None)
    assert not facts.problems
    return facts


@pytest.fixture
def runs(monkeypatch):
    started, execute = [], functions._execute
    monkeypatch.setattr(functions, "_execute", lambda *given, **named: started.append(1) or execute(*given, **named))
    return started


def branching_kernel(refused, count=80):
    support = "".join(f"        if self.a{n} and self.b{n}: return False\n" for n in refused)
    work = "".join(
        f"        if self.a{n}:\n            x = x + 1\n            if self.b{n}: read(x)\n" for n in range(count)
    )
    return (
        "def read(x): return x.item()\nclass K:\n"
        f"    def capture_support(self):\n{support}        return True\n"
        f"    def execute(self, x: torch.Tensor):\n{work}"
    )


@pytest.mark.parametrize("order", [list, reversed])
def test_a_refusal_with_eighty_branches_is_proved(tmp_path, order):
    (owner,) = facts_of(tmp_path, branching_kernel(order(range(80)))).owners
    assert [reach.proof for reach in owner.reaches] == [Proof.PROVED]


def test_the_one_branch_of_eighty_that_is_missed_is_named(tmp_path):
    (owner,) = facts_of(tmp_path, branching_kernel([n for n in range(80) if n != 41])).owners
    assert owner.reaches[0].proof is Proof.REFUTED
    assert "`self.a41` true" in owner.reaches[0].state and "`self.b41` true" in owner.reaches[0].state


def test_a_function_is_not_run_once_per_route(tmp_path, runs):
    ladder = "".join(f"def f{n}(x):\n    f{n + 1}(x)\n    f{n + 1}(x)\n" for n in range(60))
    facts = facts_of(tmp_path, f"{ladder}def f60(x): x.item()\ndef step(x: torch.Tensor): f0(x)", "step")
    assert len(facts.owners[0].reaches[0].route) == 62
    assert len(runs) < 400


def test_overrides_are_shared_between_their_callers(tmp_path, runs):
    source = "class Method:\n    def apply(self, x, size): ...\n"
    source += "".join(f"class M{n}(Method):\n    def apply(self, x: torch.Tensor, size): x.item()\n" for n in range(30))
    for n in range(30):
        source += (
            f"def step{n}(method: Method): method.apply(torch.ones({'1, ' * (n + 1)}device='cuda'), {n % 3 - 1})\n"
        )
    facts = facts_of(tmp_path, source, "step*")
    assert [len(owner.reaches) for owner in facts.owners] == [30] * 30
    assert len(runs) < 200


def test_owners_on_one_long_chain_share_it(tmp_path):
    chain = "".join(f"def f{n}(x): f{n + 1}(x)\n" for n in range(300))
    steps = "".join(f"def step{n}(x: torch.Tensor): f0(x)\n" for n in range(5))
    facts = facts_of(tmp_path, f"{chain}def f300(x): x.item()\n{steps}", "step*")
    routes = [owner.reaches[0].route for owner in facts.owners]
    assert [len(route) for route in routes] == [302, 103, 103, 103, 103]
    assert {route[-1] for route in routes} == {routes[0][-1]}


def test_equal_classes_of_a_deep_lineage_are_compared_in_one_pass():
    def lineage():
        classes = []
        for number in range(200):
            classes.insert(0, Class(number, Ancestors(classes)))
        return classes

    ours, theirs = lineage(), lineage()
    assert ours[0] == theirs[0] and ours[0] != theirs[1]


def test_no_call_of_many_targets_is_followed_behind_an_exit(tmp_path, runs):
    source = "class Method:\n    def apply(self, x): ...\n"
    source += "".join(f"class M{n}(Method):\n    def apply(self, x: torch.Tensor): x.item()\n" for n in range(30))
    source += "def eager(method: Method, x: torch.Tensor):\n    x.tolist()\n    method.apply(x)\n"
    source += "def step(method: Method, x: torch.Tensor): eager(method, x)\n"
    facts_of(tmp_path, source, "step")
    followed = len(runs)
    runs.clear()
    (owner,) = facts_of(tmp_path, source, "step", mode=Mode(exits=("m.py::eager",))).owners
    assert not owner.reaches and [site.api for site in owner.cleared] == ["torch.Tensor.tolist"]
    assert len(runs) <= followed - 30


def test_a_function_below_many_large_owners_is_traced_once(tmp_path, monkeypatch):
    traced, run_alone = [], captured.run_alone
    monkeypatch.setattr(captured, "run_alone", lambda m, **named: traced.append(named["lead"]) or run_alone(m, **named))
    source = "import random\ndef noisy(x): return x * random.random()\ndef shared(x): return noisy(f0(x))\n"
    source += "".join(f"def f{n}(x): x.item(); return f{n + 1}(x)\n" for n in range(110)) + "def f110(x): return x\n"
    source += "".join(f"def step{n}(x: torch.Tensor): return shared(x)\n" for n in range(3))
    facts = facts_of(tmp_path, source, "step*")
    assert sorted(lead.function for lead in traced) == ["noisy", "shared"]
    assert {life.owner for life in facts.lives} == {f"m.py::step{n}" for n in range(3)}


def wrapped_backends(wrappers):
    source = "class Backend:\n    def run(self, x): return x\n"
    source += "".join(f"class B{n}(Backend):\n    def run(self, x): return x + {n}\n" for n in range(10))
    for n in range(wrappers):
        source += f"class W{n}(Backend):\n    inner: Backend\n    def run(self, x): return self.inner.run(x)\n"
    source += "class Layer:\n    def __init__(self, backend: Backend):\n"
    source += "        self.out = backend.run(torch.ones(2, device='cuda'))\n"
    return f"{source}    def step(self): return self.out.item()\n"


def test_wrappers_of_an_interface_are_not_run_through_each_other_for_a_value(tmp_path, runs):
    (owner,) = facts_of(tmp_path, wrapped_backends(12), "Layer.step").owners
    assert [reach.site.api for reach in owner.reaches] == ["torch.Tensor.item"]
    assert len(runs) < 150


def growing_wrapper():
    source = "class Layer:\n    def run(self, x, extra): ...\n"
    source += "".join(f"class Layer{n}(Layer):\n    def run(self, x, extra): ...\n" for n in range(8))
    source += "class Wrapping(Layer):\n    def __init__(self, inner: Layer): self.inner = inner\n"
    source += "    def run(self, x, extra):\n"
    source += "".join(
        f"        self.inner.run(x, {each})\n" for each in ("(extra, x)", "(x > 0, extra)", "(1, extra, x)")
    )
    return source


def test_a_wrapper_that_makes_ever_new_arguments_is_stopped_and_reported(tmp_path, runs):
    source = growing_wrapper() + "def step(layer: Layer, x: torch.Tensor): layer.run(x, None)"
    (owner,) = facts_of(tmp_path, source, "step").owners
    assert {each.budget for each in owner.limits} == {"argument_sets"}
    assert len(runs) < 2500


@pytest.mark.parametrize(
    "capture",
    ["with torch.cuda.graph(graph): layer.run(x, None)", "torch.compile(layer.run, mode='reduce-overhead')(x, None)"],
)
def test_a_region_that_uses_up_its_runs_is_reported_once(tmp_path, capture):
    source = growing_wrapper() + f"def record(graph, layer: Layer, x: torch.Tensor):\n    {capture}\n"
    source += "def main(layer: Layer, x: torch.Tensor): record(torch.cuda.CUDAGraph(), layer, x)"
    owners = facts_of(tmp_path, source, limits=Limits(region_runs=20, trace_steps=1)).owners
    assert [hit.place.line for each in owners for hit in each.limits if hit.budget == "region_runs"] == [27]

"""Conventions as large engines spell them: across modules, through re-exports, with arguments and inheritance."""

import pytest

from tests.audit.end_to_end.harness import allow, table

STATE = """
import contextlib
import functools

_capturing = False

def in_capture_mode():
    return _capturing

@contextlib.contextmanager
def capture_mode():
    global _capturing
    _capturing = True
    try:
        yield
    finally:
        _capturing = False

def eager(enable=True):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)
        return wrapper if enable else function
    return decorate

def compiled(cls=None, *, dims=None):
    def decorate(cls):
        cls.__bases__ += (Compiled,)
        return cls
    return decorate if cls is None else decorate(cls)

class Compiled: ...

class Break:
    def __enter__(self): ...
    def __exit__(self, *_): ...

class Runner:
    is_capturing = False

    @contextlib.contextmanager
    def scope(self):
        yield

    def busy(self):
        return self.is_capturing

def run_eagerly(function, *args):
    return function(*args)
"""
HEAD = """
import torch
import engine
from engine import state
from engine.state import *

def read(x):
    return x.item()
"""


@pytest.fixture
def engine(project):
    project.write("engine/state.py", STATE).write("engine/__init__.py", "from .state import compiled, in_capture_mode")

    def check(source, *tables):
        return project.write("m.py", HEAD + source).allowlist(*tables).check()

    return check


def step(body, before=""):
    return f"{before}\ndef step(x: torch.Tensor, runner: Runner, flag):\n    {body}"


GUARD = {"guards": ["engine/state.py::in_capture_mode"]}
EXIT = {"exits": ["engine/state.py::eager"]}
CLEARED = {
    "a re-exported guard": (GUARD, step("if not engine.in_capture_mode(): read(x)")),
    "a guard imported in the function": (
        GUARD,
        step("from engine.state import in_capture_mode as on\n    if not on(): read(x)"),
    ),
    "a wrapper of the guard": (GUARD, step("if idle(): read(x)", "def idle(): return not in_capture_mode()")),
    "a guard beside CUDA's": (
        GUARD,
        step("if in_capture_mode() and torch.cuda.is_current_stream_capturing(): return\n    read(x)"),
    ),
    "a flag of a module": ({"guards": ["engine/state.py::_capturing"]}, step("if not state._capturing: read(x)")),
    "a flag behind a function": (
        {"guards": ["engine/state.py::_capturing"]},
        step("if not in_capture_mode(): read(x)"),
    ),
    "a method": ({"guards": ["engine/state.py::Runner.busy"]}, step("if not runner.busy(): read(x)")),
    "a class attribute": ({"guards": ["engine/state.py::Runner.is_capturing"]}, step("if not runner.busy(): read(x)")),
    "a library's function": (
        {"guards": ["torch.compiler.is_compiling"]},
        step("if not torch.compiler.is_compiling(): read(x)"),
    ),
    "an unknown library's function": ({"guards": ["other.on"]}, step("if not other.on(): read(x)", "import other")),
    "a decorator with arguments": (EXIT, step("slow(x)", "@eager(True)\ndef slow(x): read(x)")),
    "a decorator applied by hand": (EXIT, step("slow(x)", "slow = eager(True)(read)")),
    "a decorator applied in place": (EXIT, step("eager(True)(read)(x)")),
    "a decorated method": (
        EXIT,
        step("Layer()(x)", "class Layer(torch.nn.Module):\n    @eager()\n    def forward(self, x): read(x)"),
    ),
    "under another decorator": (EXIT, step("slow(x)", "@torch.no_grad()\n@eager()\ndef slow(x): read(x)")),
    "a library's decorator": (
        {"exits": ["torch.compiler.disable"]},
        step("slow(x)", "@torch.compiler.disable\ndef slow(x): read(x)"),
    ),
    "a class as a context": ({"exits": ["engine/state.py::Break"]}, step("with Break(): read(x)")),
    "a method as a context": ({"exits": ["engine/state.py::Runner.scope"]}, step("with runner.scope(): read(x)")),
    "a plain function": ({"exits": ["m.py::read"]}, step("read(x)")),
    "a function that calls back": ({"exits": ["engine/state.py::run_eagerly"]}, step("run_eagerly(read, x)")),
}


@pytest.mark.parametrize(("mode", "source"), CLEARED.values(), ids=CLEARED)
def test_cleared_by_a_mode(engine, mode, source):
    assert engine(source, table("root", function="m.py::step")).rules == ["sync-in-capture"]
    run = engine(source, table("root", function="m.py::step", **mode))
    assert (run.rules, run.json["summary"]["cleared"]) == ([], 1)


NOT_CLEARED = {
    "a namesake of the guard": (
        GUARD,
        step("if not in_capture_mode(): read(x)", "def in_capture_mode(): return False"),
    ),
    "a guard asked at import": (GUARD, step("if not ON: read(x)", "ON = in_capture_mode()")),
    "a second route": (EXIT, step("slow(x)\n    read(x)", "slow = eager(True)(read)")),
    "a wrapper outside the exit": (
        EXIT,
        step("slow(x)", "def logged(f):\n    return lambda x: f(read(x))\n@logged\n@eager()\ndef slow(x): pass"),
    ),
    "an exit on one path": (
        {"exits": ["engine/state.py::Break"]},
        step("with Break() if flag else torch.no_grad(): read(x)"),
    ),
    "an argument of the exit": ({"exits": ["engine/state.py::run_eagerly"]}, step("run_eagerly(print, read(x))")),
    "what an exit returns": ({"exits": ["m.py::make"]}, step("read(make(x))", "def make(x): return x + 1")),
    "an override without the decorator": (
        EXIT,
        "class A:\n    @eager()\n    def run(self, x): read(x)\nclass B(A):\n    def run(self, x): read(x)\n"
        "def step(x: torch.Tensor, layer: A): layer.run(x)",
    ),
    "a real capture inside the exit": (
        {"exits": ["engine/state.py::Break"]},
        step("with Break(), torch.cuda.graph(flag): read(x)"),
    ),
}


@pytest.mark.parametrize(("mode", "source"), NOT_CLEARED.values(), ids=NOT_CLEARED)
def test_not_cleared_by_a_mode(engine, mode, source):
    assert engine(source, table("root", function="m.py::step", **mode)).rules == ["sync-in-capture"]


MODEL = "class Model(torch.nn.Module):\n    def forward(self, x: torch.Tensor): read(x)"
DECORATOR = {"decorator": "engine/state.py::compiled"}
ROOTS = {
    "a decorator with arguments": (DECORATOR, f"@compiled(dims=1)\n{MODEL}"),
    "a re-exported decorator": (DECORATOR, f"@engine.compiled\n{MODEL}"),
    "an inherited forward": (DECORATOR, f"{MODEL}\n@compiled\nclass Child(Model): pass"),
    "a subclass of a decorated class": (
        DECORATOR,
        "@compiled\nclass Base(torch.nn.Module):\n    def forward(self, x): pass\n"
        + MODEL.replace("torch.nn.Module", "Base"),
    ),
    "a decorated method": (DECORATOR, "class A:\n    @compiled\n    def run(self, x: torch.Tensor): read(x)"),
    "a decorated nested function": (DECORATOR, "def make():\n    @compiled\n    def f(x: torch.Tensor): read(x)"),
    "a decorated class with a base from elsewhere": (
        DECORATOR,
        "import other\n@compiled\n" + MODEL.replace("torch.nn.Module", "other.Model"),
    ),
    "a library's decorator": (
        {"decorator": "torch.compile"},
        "@torch.compile(mode='a')\ndef f(x: torch.Tensor): read(x)",
    ),
    "a method as a context": ({"context": "engine/state.py::Runner.scope"}, step("with runner.scope(): read(x)")),
    "a class as a context": ({"context": "engine/state.py::Break"}, step("with Break(): read(x)")),
    "a library's context": ({"context": "other.scope"}, step("with other.scope(): read(x)", "import other")),
    "a context in a wrapper": (
        {"context": "engine/state.py::capture_mode"},
        step("with both(): read(x)", "@contextlib.contextmanager\ndef both():\n    with capture_mode(): yield"),
    ),
    "a context as a decorator": ({"context": "engine/state.py::capture_mode"}, step("read(x)", "@capture_mode()")),
    "a method that only a subclass fills in": (
        {"function": "m.py::Base.forward"},
        "class Base:\n    def forward(self, x: torch.Tensor): self.step(x)\n    def step(self, x): ...\n"
        "class Child(Base):\n    def step(self, x): read(x)",
    ),
    "a nested function": (
        {"function": "m.py::make.f"},
        "def make(x: torch.Tensor):\n    def f(): read(x)\n    return f",
    ),
    "a property": (
        {"function": "m.py::A.n"},
        "class A:\n    x: torch.Tensor\n    @property\n    def n(self): read(self.x)",
    ),
    "defined twice": (
        {"function": "m.py::f"},
        "if engine.FAST:\n    def f(x: torch.Tensor): read(x)\nelse:\n    def f(x): pass",
    ),
}


@pytest.mark.parametrize(("root", "source"), ROOTS.values(), ids=ROOTS)
def test_a_root(engine, root, source):
    assert engine(source, table("root", **root)).rules == ["sync-in-capture"]


LEVELS = """
import enum

class Level(enum.Enum):
    NEVER = 0
    ALWAYS = 1

class Base:
    level = Level.NEVER
    def run(self, x: torch.Tensor): read(x)
"""
LEVEL = {"name": "level", "declines": ["Level.NEVER"]}


def with_subclass(engine, body):
    source = f"{LEVELS}\nclass Child(Base):\n    {body}"
    return engine(source, table("declaration", **LEVEL), allow("m.py::read", "m.py::Base"))


@pytest.mark.parametrize(
    "body",
    [
        "pass",
        "level = Base.level",
        "Alias = Level\n    level = Alias.NEVER",
        "@property\n    def level(self): return Level.NEVER",
    ],
)
def test_a_subclass_that_still_declines(engine, body):
    assert with_subclass(engine, body).rules == []


@pytest.mark.parametrize(
    "body",
    [
        "level = Level.ALWAYS",
        "level = Level(1)",
        "level = engine.default_level()",
        "level = Level.ALWAYS if engine.FAST else Level.NEVER",
        "def __init__(self): self.level = Level.ALWAYS",
        "def __init__(self, fast):\n        if fast: self.level = Level.ALWAYS",
        "def enable(self): self.level = Level.ALWAYS",
        "@classmethod\n    def enable(cls): cls.level = Level.ALWAYS",
    ],
)
def test_a_subclass_that_may_not_decline(engine, body):
    rules = [finding["rule"] for finding in with_subclass(engine, body).findings if "m.py::Child" in finding["owners"]]
    assert rules in (["owner-cannot-decline"], ["decline-misses-path"])


@pytest.mark.parametrize(
    "keys",
    [
        {"name": "levle"},
        {"speaks_for": "m.py::*Impl"},
        {"entry_points": ["rnu"]},
        {"entry_points": ["run", "rnu"]},
        {"guards": ["m.py::gone"]},
    ],
)
def test_a_declaration_that_would_check_less_than_it_says(engine, keys):
    run = engine(LEVELS, table("declaration", **LEVEL | keys))
    assert (run.code, "matches nothing" in run.err) == (2, True)


def test_a_context_root_that_is_never_entered_is_not_a_pass(engine):
    assert engine(step("read(x)"), table("root", context="other.scpoe")).code == 2


BACKEND = "class AImpl:\n    def forward(self, x, sync=True):\n        if sync: read(x)\n"
EDGES = {
    "a method of something unknown": (step("flag.impl.forward(x)"), ["sync-in-capture"]),
    "a call of something unknown": (step("flag(x)"), ["sync-in-capture"]),
    "an extension's operator": (step("torch.ops.engine.attention(x)"), ["sync-in-capture"]),
    "no call to stand in for": (step("pass"), ["sync-in-capture"]),
    "a guarded call": (step("if not torch.cuda.is_current_stream_capturing(): flag.forward(x)"), []),
    "an argument that turns it off": (step("flag.forward(x, sync=False)"), []),
}


@pytest.mark.parametrize(("source", "rules"), EDGES.values(), ids=EDGES)
def test_an_edge(engine, source, rules):
    edge = table("edge", from_="m.py::step", to="m.py::*Impl.forward")
    run = engine(BACKEND + source, table("root", function="m.py::step"), edge)
    assert (run.rules, run.json["unresolved"]) == (rules, [])


def test_a_configured_guard_is_mutated_too(project, engine):
    engine(step("if not in_capture_mode(): read(x)"), table("root", function="m.py::step", **GUARD))
    mutants = project.run("mutate", "--format", "json").json["mutants"]
    assert {"remove-guard", "invert-guard"} <= {mutant["mutation"] for mutant in mutants if mutant["killed"]}

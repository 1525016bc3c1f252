"""Code that breaks capture while it looks as if it keeps the contract. None of it may pass."""

import pytest

from tests.audit.end_to_end.harness import DECLINE, K_ENTRY, allow, indent, kernel, table

READ = "def read(x):\n    return x.item()\n"
CAPTURING = "torch.cuda.is_current_stream_capturing()"

HIDDEN_ENTRY_POINTS = {
    "from a mixin": "class Mixin:\n    def run(self, x: cupy.ndarray): read(x)\nclass K(Mixin, Yes): pass",
    "an alias": "class K(Yes):\n    def _run(self, x: cupy.ndarray): read(x)\n    execute = _run",
    "a module's function": "def run(self, x: cupy.ndarray): read(x)\nclass K(Yes):\n    execute = run",
    "static": "class K(Yes):\n    @staticmethod\n    def run(x: cupy.ndarray): read(x)",
    "a class method": "class K(Yes):\n    @classmethod\n    def run(cls, x: cupy.ndarray): read(x)",
    "a generator": "class K(Yes):\n    def run(self, x: cupy.ndarray): yield read(x)",
    "a coroutine": "class K(Yes):\n    async def run(self, x: cupy.ndarray): read(x)",
    "conditional": "class K(Yes):\n    if numpy.random.rand():\n        def run(self, x: cupy.ndarray): read(x)\n"
    "    else:\n        def run(self, x): pass",
    "in a nested class": "class Outer:\n    class K(Yes):\n        def run(self, x: cupy.ndarray): read(x)",
    "in a local class": "def make():\n    class K(Yes):\n        def run(self, x: cupy.ndarray): read(x)\n    return K",
    "a generic base": "class K(Yes[int]):\n    def run(self, x: cupy.ndarray): read(x)",
    "a template method": "class Base(Yes):\n    def run(self, x: cupy.ndarray): self._step(x)\n"
    "    def _step(self, x): pass\nclass K(Base):\n    def _step(self, x): read(x)",
    "a decorator's wrapper": "def timed(f):\n    def wrapper(*args):\n        cupy.cuda.Device().synchronize()\n"
    "        return f(*args)\n    return wrapper\nclass K(Yes):\n    @timed\n    def run(self, x): pass",
    "an unknown decorator": "import other\nclass K(Yes):\n    @other.wrap\n    def run(self, x: cupy.ndarray): read(x)",
    "a field": "class K(Yes):\n    def __init__(self): self._step = read\n"
    "    def run(self, x: cupy.ndarray): self._step(x)",
    "another kernel": "class No(Kernel):\n    def _run(self, x): read(x)\nclass K(Yes):\n"
    "    def __init__(self): self.inner = No()\n    def run(self, x: cupy.ndarray): self.inner._run(x)",
    "a registered class": "import other\n@other.register('k')\nclass K(Yes):\n"
    "    def run(self, x: cupy.ndarray): read(x)",
    "a flag that others set": "class K(Yes):\n    debug = False\n    def run(self, x: cupy.ndarray):\n"
    "        if self.debug: read(x)\ndef enable(k): k.debug = True",
    "a global that is set": "DEBUG = False\ndef enable():\n    global DEBUG\n    DEBUG = True\nclass K(Yes):\n"
    "    def run(self, x: cupy.ndarray):\n        if DEBUG: read(x)",
    "a default argument": "class K(Yes):\n    def run(self, x: cupy.ndarray, check=False):\n        if check: read(x)",
    "a constructor's default": "class K(Yes):\n    def __init__(self, check=False): self.check = check\n"
    "    def run(self, x: cupy.ndarray):\n        if self.check: read(x)\nk = K()",
    "the second turn of a loop": "class K(Yes):\n    def run(self, x: cupy.ndarray):\n        seen = False\n"
    "        for _ in range(2):\n            if seen: read(x)\n            seen = True",
    "mutual recursion": "def a(x, n): return b(x, n - 1) if n else 0\ndef b(x, n): return a(x, n) + read(x)\n"
    "class K(Yes):\n    def run(self, x: cupy.ndarray, n): a(x, n)",
    "a property": "class K(Yes):\n    @property\n    def _n(self): return cupy.ones(1).item()\n"
    "    def run(self): return self._n",
    "partialmethod": "import functools\nclass K(Yes):\n    def _run(self, x: cupy.ndarray, n): read(x)\n"
    "    run = functools.partialmethod(_run, n=1)",
    "singledispatchmethod": "import functools\nclass K(Yes):\n    @functools.singledispatchmethod\n"
    "    def run(self, x): pass\n    @run.register\n    def _(self, x: cupy.ndarray): read(x)",
    "after overloads": "from typing import overload\nclass K(Yes):\n    @overload\n    def run(self, x: int): ...\n"
    "    def run(self, x: cupy.ndarray): read(x)",
    "set on the instance": "class K(Yes):\n    def __init__(self): self.execute = self._slow\n"
    "    def _slow(self, x: cupy.ndarray): read(x)",
    "replaced on the instance": "class K(Yes):\n    def __init__(self, a):\n        if a: self.execute = self._slow\n"
    "    def execute(self, x): pass\n    def _slow(self, x: cupy.ndarray): read(x)",
    "chosen by warm_up": "class K(Yes):\n    def __init__(self): self._step = abs\n"
    "    def warm_up(self): self._step = read\n    def run(self, x: cupy.ndarray): self._step(x)",
    "appended by another method": "class K(Yes):\n    def __init__(self): self._hooks = []\n"
    "    def warm_up(self): self._hooks.append(read)\n"
    "    def run(self, x: cupy.ndarray):\n        for hook in self._hooks: hook(x)",
    "getattr by name": "class K(Yes):\n    def run(self, x: cupy.ndarray): getattr(self, f'_run_{self.mode}')(x)\n"
    "    def _run_a(self, x): pass\n    def _run_b(self, x): read(x)",
    "a base chosen at import": "Base = Yes if numpy.random.rand() else object\nclass K(Base):\n"
    "    def run(self, x: cupy.ndarray): read(x)",
    "a base with a fallback": "try:\n    from fast import Base\nexcept ImportError:\n    Base = Yes\nclass K(Base):\n"
    "    def run(self, x: cupy.ndarray): read(x)",
    "a base from a function": "def base(): return Yes\nclass K(base()):\n    def run(self, x: cupy.ndarray): read(x)",
    "a mangled name": "class K(Yes):\n    def run(self, x: cupy.ndarray): self.__step(x)\n"
    "    def __step(self, x): read(x)",
    "a mangled name that a subclass reuses": "class Base:\n    def run(self, x: cupy.ndarray): self.__step(x)\n"
    "    def __step(self, x): read(x)\nclass K(Base, Yes):\n    def __step(self, x): pass",
    "cooperative super": "class A:\n    def run(self, x: cupy.ndarray): super().run(x)\n"
    "class B:\n    def run(self, x): read(x)\nclass K(A, B, Yes): pass",
    "an environment flag": "import os\nDEBUG = os.environ.get('DEBUG') == '1'\nclass K(Yes):\n"
    "    def run(self, x: cupy.ndarray):\n        if DEBUG: read(x)",
    "a flag in a dictionary": "FLAGS = {'debug': False}\ndef enable(): FLAGS['debug'] = True\nclass K(Yes):\n"
    "    def run(self, x: cupy.ndarray):\n        if FLAGS['debug']: read(x)",
    "a flag on an object": "class Flags:\n    debug = False\nflags = Flags()\ndef enable(): flags.debug = True\n"
    "class K(Yes):\n    def run(self, x: cupy.ndarray):\n        if flags.debug: read(x)",
    "a list that a helper fills": "def fill(items, x): items.append(x)\nclass K(Yes):\n"
    "    def run(self, x: cupy.ndarray):\n        items = []\n        fill(items, x)\n        if items: read(x)",
    "a dictionary that a helper fills": "def fill(d): d['n'] = 1\nclass K(Yes):\n"
    "    def run(self, x: cupy.ndarray):\n        d = {'n': 0}\n        fill(d)\n        if d['n']: read(x)",
    "an object that a helper changes": "class State:\n    def __init__(self): self.on = False\n"
    "def turn_on(s): s.on = True\nclass K(Yes):\n    def run(self, x: cupy.ndarray):\n        s = State()\n"
    "        turn_on(s)\n        if s.on: read(x)",
    "a list filled through an alias": "class K(Yes):\n    def run(self, x: cupy.ndarray):\n        a = []\n"
    "        b = a\n        b.append(1)\n        if a: read(x)",
    "every hundredth call": "class K(Yes):\n    def __init__(self): self.calls = 1\n"
    "    def run(self, x: cupy.ndarray):\n        self.calls += 1\n        if self.calls % 100 == 0: read(x)",
    "set half way through a try": "class K(Yes):\n    def run(self, x: cupy.ndarray):\n        on = False\n"
    "        try:\n            on = True\n            x += 1\n            on = False\n        except ValueError:\n"
    "            if on: read(x)",
    "an exit callback": "import contextlib\nclass K(Yes):\n    def run(self, x: cupy.ndarray):\n"
    "        with contextlib.ExitStack() as stack: stack.callback(read, x)",
    "a key function": "class K(Yes):\n    def run(self, x: cupy.ndarray): sorted([x, x], key=read)",
    "forty calls down": "".join(f"def f{n}(x): f{n + 1}(x)\n" for n in range(40))
    + "def f40(x): read(x)\nclass K(Yes):\n    def run(self, x: cupy.ndarray): f0(x)",
}


@pytest.mark.parametrize("source", HIDDEN_ENTRY_POINTS.values(), ids=HIDDEN_ENTRY_POINTS)
def test_a_supported_kernel_that_syncs(project, source):
    yes = "class Yes:\n    def capture_support(self): return True"
    assert project.kernels(READ, yes, source).check().rules == ["sync-in-capture"]


FALSE_GUARDS = {
    "stored earlier": (f"def __init__(self): self.busy = {CAPTURING}", "if not self.busy: x.item()"),
    "at import": (f"BUSY = {CAPTURING}", "if not self.BUSY: x.item()"),
    "a default argument": (f"def _busy(self, busy={CAPTURING}): return busy", "if not self._busy(): x.item()"),
    "cached": (
        f"import functools\n@functools.cache\ndef _busy(self): return {CAPTURING}",
        "if not self._busy(): x.item()",
    ),
    "a cached property": (
        f"import functools\n@functools.cached_property\ndef _busy(self): return {CAPTURING}",
        "if not self._busy: x.item()",
    ),
    "a wrapper that forgets to return": (f"def _busy(self): {CAPTURING}", "if not self._busy(): x.item()"),
    "a wrapper that inverts": (f"def _busy(self): return not {CAPTURING}", "if not self._busy(): x.item()"),
    "a wrapper with a way round": (
        f"def _busy(self):\n    if self.quick: return False\n    return {CAPTURING}",
        "if not self._busy(): x.item()",
    ),
    "a method of that name": ("def is_capturing(self): return False", "if not self.is_capturing(): x.item()"),
    "a loop that may not run": ("", f"for _ in range(flag):\n    if {CAPTURING}: return\nx.item()"),
    "a flag changed by a closure": (
        "",
        f"busy = {CAPTURING}\ndef clear():\n    nonlocal busy\n    busy = False\nclear()\nif not busy: x.item()",
    ),
    "a closure made under the guard": ("", f"def f(): x.item()\nif not {CAPTURING}: pass\nf()"),
    "compared wrongly": ("", f"if {CAPTURING} is not None: x.item()"),
    "in a tuple": ("", f"if (not {CAPTURING},): x.item()"),
    "stored by warm_up": (f"def warm_up(self): self.busy = {CAPTURING}", "if not self.busy: x.item()"),
    "asked only once": ("busy = None", f"if self.busy is None: self.busy = {CAPTURING}\nif not self.busy: x.item()"),
    "a method that is not called": (f"def _busy(self): return {CAPTURING}", "if self._busy: x.item()"),
    "a handler that is not for the query": (
        f"def _busy(self):\n    try: return self.probe() and {CAPTURING}\n    except ValueError: return False",
        "if not self._busy(): x.item()",
    ),
    "a generator made under the guard": (
        "",
        f"later = (x.item() for _ in range(2))\nif not {CAPTURING}: return None\nreturn list(later)",
    ),
    "a handler that takes any error": ("", f"try:\n    assert not {CAPTURING}\nexcept Exception: pass\nx.item()"),
    "a base class of the error": (
        "",
        f"try:\n    if {CAPTURING}: raise KeyError\nexcept LookupError: pass\nx.item()",
    ),
    "a context manager that swallows": (
        "import contextlib\n@contextlib.contextmanager\ndef _quiet(self):\n    try: yield\n"
        "    except RuntimeError: pass",
        f"with self._quiet():\n    if {CAPTURING}: raise RuntimeError\nx.item()",
    ),
    "a return that finally overrides": (
        "",
        f"for _ in range(1):\n    try:\n        if {CAPTURING}: return\n    finally:\n        break\nx.item()",
    ),
    "a raise after the only other path": (
        "",
        f"if flag: raise ValueError\nif {CAPTURING}: raise RuntimeError\nx.item()",
    ),
    "a raise in both branches": (
        "",
        f"if flag:\n    assert not {CAPTURING}\nelse:\n    assert not {CAPTURING}\nx.item()",
    ),
    "either of two": ("", f"if {CAPTURING} == flag: x.item()"),
    "inverted bits": ("", f"if ~{CAPTURING}: x.item()"),
    "a shadowed name": ("", "torch = flag\nif not torch.cuda.is_available(): x.item()"),
    "else of a loop": ("", f"while not {CAPTURING}: pass\nelse: x.item()"),
}


@pytest.mark.parametrize(("members", "execute"), FALSE_GUARDS.values(), ids=FALSE_GUARDS)
def test_a_guard_that_does_not_guard(project, members, execute):
    assert project.kernels(kernel(execute, members=members)).check().rules == ["sync-in-capture"]


def refusing(condition):
    return f"if {condition}:\n    {DECLINE}\nreturn CaptureSupport.supported()"


FALSE_PROOFS = {
    "written by a helper": ("self.a", "self._set()\nif self.a: x.item()", "def _set(self): self.a = True"),
    "written by a function": ("self.a", "turn_on(self)\nif self.a: x.item()", ""),
    "written through an alias": ("self.a", "me = self\nme.a = True\nif self.a: x.item()", ""),
    "written by setattr": ("self.a", "setattr(self, 'a', flag)\nif self.a: x.item()", ""),
    "written on the last turn": ("self.a", "for _ in range(2):\n    if self.a: x.item()\n    self.a = flag", ""),
    "counted up": ("self.n > 3", "self.n += 1\nif self.n > 3: x.item()", ""),
    "appended to": ("self.items", "self.items.append(1)\nif self.items: x.item()", ""),
    "an inner attribute": ("self.options.a", "self.options.a = flag\nif self.options.a: x.item()", ""),
    "written by the phase before": ("self.a", "if self.a: x.item()", "def prepare(self, a): self.a = a"),
    "another object's attribute": ("self.a", "if flag.a: x.item()", ""),
    "a method of another object": ("self.a", "Other().run(x)", ""),
    "a method of another kernel": ("self.a", "K()._run(x)", "def _run(self, x):\n    if self.a: x.item()"),
    "self rebound": ("self.a", "self = flag\nif self.a: x.item()", ""),
    "a call that varies": ("numpy.random.rand() > 0.5", "if numpy.random.rand() > 0.5: x.item()", ""),
    "an unknown method": ("self.queue.poll()", "if self.queue.poll(): x.item()", ""),
    "other arguments": ("self._big(1)", "if self._big(2): x.item()", "def _big(self, n): return self.size * n > 4"),
    "another index": ("self.shape[0] > 1", "if self.shape[1] > 1: x.item()", ""),
    "a parameter of that name": ("self.flag", "if flag: x.item()", ""),
    "not greater is not less": ("self.n < self.m", "if not self.n > self.m: x.item()", ""),
    "between integers": ("self.n >= 1", "if self.n > 0: x.item()", "def __init__(self, n: float): self.n = n"),
    "true is not truthy": ("self.a is True", "if self.a: x.item()", ""),
    "in a handler": ("self.a", "try:\n    x + 1\nexcept ValueError:\n    x.item()", ""),
    "written by a callback": ("self.a", "def on(): self.a = True\non()\nif self.a: x.item()", ""),
    "written through the dictionary": ("self.a", "self.__dict__.update(a=True)\nif self.a: x.item()", ""),
    "written through vars": ("self.a", "vars(self)['a'] = flag\nif self.a: x.item()", ""),
    "written by a setter": (
        "self._a",
        "self.a = flag\nif self._a: x.item()",
        "@property\ndef a(self): return self._a\n@a.setter\ndef a(self, value): self._a = value",
    ),
    "written by unpacking": ("self.a", "self.a, self.b = flag\nif self.a: x.item()", ""),
    "written by a loop": ("self.a", "for self.a in flag:\n    if self.a: x.item()", ""),
    "written by a with": ("self.a", "with flag as self.a:\n    if self.a: x.item()", ""),
    "written on the class": ("self.a", "type(self).a = flag\nif self.a: x.item()", "a = False"),
    "written after the test": ("self.a", "if self.a: x.item()\nself.a = flag", ""),
    "an item is written": ("self.attrs['a']", "self.attrs['a'] = flag\nif self.attrs['a']: x.item()", ""),
    "an item is updated": ("self.attrs['a']", "self.attrs.update(flag)\nif self.attrs['a']: x.item()", ""),
    "an inner alias is written": ("self.options.a", "o = self.options\no.a = flag\nif self.options.a: x.item()", ""),
    "an inner object is handed on": ("self.options.a", "turn_on(self.options)\nif self.options.a: x.item()", ""),
    "the inner object is replaced": ("self.options.a", "self.options = flag\nif self.options.a: x.item()", ""),
    "popped": ("not self.items", "self.items.pop()\nif not self.items: x.item()", ""),
    "deleted": ("not hasattr(self, 'plan')", "del self.plan\nif not hasattr(self, 'plan'): x.item()", ""),
    "a length that grows": ("len(self.items) > 3", "self.items += [1]\nif len(self.items) > 3: x.item()", ""),
    "a property that varies": (
        "self._coin",
        "if self._coin: x.item()",
        "@property\ndef _coin(self): return numpy.random.rand() > 0.5",
    ),
    "a global that varies": ("COIN.heads", "COIN.heads = flag\nif COIN.heads: x.item()", ""),
    "another kernel of the class": (
        "self.a",
        "flag._run(x)",
        "def _run(self, x):\n    if self.a: x.item()\ndef other(self, k: 'K', x: cupy.ndarray): k._run(x)",
    ),
    "a child of the class": (
        "self.a",
        "if self.a: x.item()\nif self.child: self.child.execute(x)",
        "def __init__(self, a, child: 'K | None'): self.a, self.child = a, child",
    ),
    "a copy with a change": (
        "self.a",
        "import copy\nk = copy.copy(self)\nk.a = True\nk._run(x)",
        "def _run(self, x):\n    if self.a: x.item()",
    ),
    "another element": ("self.parts[0].a", "for part in self.parts:\n    if part.a: x.item()", ""),
    "any is not all": ("all(p.a for p in self.parts)", "if any(p.a for p in self.parts): x.item()", ""),
    "zero is not None": ("self.axis", "if self.axis is not None: x.item()", ""),
    "other arithmetic": ("self.n % 8", "if self.n % 16: x.item()", ""),
    "subtraction is not symmetric": ("self.n - self.m > 0", "if self.m - self.n > 0: x.item()", ""),
    "another default": ("self.attrs.get('a', False)", "if self.attrs.get('a', True): x.item()", ""),
    "another getattr default": ("getattr(self, 'a', False)", "if getattr(self, 'a', True): x.item()", ""),
    "another keyword": ("self.options.has(kind=1)", "if self.options.has(kind=2): x.item()", ""),
    "another class": ("isinstance(self.n, int)", "if isinstance(self.n, float): x.item()", ""),
    "a substring": ("self.mode == 'slow'", "if self.mode in 'slow': x.item()", ""),
    "another slice": ("self.shape[1:] == (1,)", "if self.shape[:1] == (1,): x.item()", ""),
    "an index that is an argument": ("self.flags[0]", "if self.flags[flag]: x.item()", ""),
    "a set of many": ("self.n in (1, 2)", "if self.n in (1, 2, 3): x.item()", ""),
    "two names for one value": ("self.dtype == cupy.float32", "if self.dtype == numpy.float64: x.item()", ""),
    "members of two enums": ("self.mode == One.SLOW", "if self.mode == Two.SLOW: x.item()", ""),
    "derived and then changed": (
        "self.dynamic",
        "if self.axis is None: x.item()",
        "def __init__(self, axis):\n    self.axis = axis\n    self.dynamic = axis is None\n"
        "def warm_up(self, axis): self.axis = axis",
    ),
    "a second route": ("self.a", "if self.a: self._read(x)\nif self.b: self._read(x)", "def _read(self, x): x.item()"),
    "a second entry point": (
        "self.a",
        "if self.a: self._read(x)",
        "def _read(self, x): x.item()\ndef other(self, x: cupy.ndarray): self._read(x)",
    ),
}
OTHERS = """
import enum
from elsewhere import COIN

class One(enum.Enum):
    SLOW = 1

class Two(enum.Enum):
    SLOW = 1

def turn_on(kernel):
    kernel.a = True

class Other:
    def run(self, x):
        if self.a:
            x.item()
"""


@pytest.mark.parametrize(("refusal", "execute", "members"), FALSE_PROOFS.values(), ids=FALSE_PROOFS)
def test_a_refusal_that_is_not_proved(project, refusal, execute, members):
    (finding,) = project.kernels(OTHERS, kernel(execute, refusing(refusal), members)).check().findings
    assert project.allowlist(allow(finding["site"], "k.py::K")).check().rules == ["decline-misses-path"]


@pytest.mark.parametrize(
    "support",
    [
        f"try:\n    self.probe()\n    {DECLINE}\nexcept OSError:\n    return True",
        f"for option in self.options:\n    {DECLINE}\nreturn True",
        f"if self.a:\n    {DECLINE}\nimport other\nreturn other.answer()",
        f"if cupy.cuda.runtime.runtimeGetVersion() < 12000:\n    {DECLINE}\nreturn True",
        f"if not {CAPTURING}:\n    return True\n{DECLINE}",
    ],
)
def test_a_refusal_with_a_way_round(project, support):
    rules = project.kernels(kernel(support=support)).allowlist(K_ENTRY).check().rules
    assert rules in (["decline-misses-path"], ["owner-cannot-decline"])


@pytest.mark.parametrize(
    "later",
    [
        "    def capture_support(self): return True",
        "    capture_support = lambda self: True",
        "class Sub(K):\n    BLOCKED = False",
        "class Sub(K):\n    def _blocked(self): return False",
        "class Sub(K):\n    def __init__(self): self.BLOCKED = False",
        "def make():\n    class Sub(K):\n        BLOCKED = False\n    return Sub",
    ],
)
def test_a_refusal_that_is_overridden(project, later):
    members = "BLOCKED = True\ndef _blocked(self): return self.BLOCKED"
    project.kernels(kernel(support=refusing("self._blocked()"), members=members) + later).allowlist(K_ENTRY)
    assert project.check().rules in (["decline-misses-path"], ["owner-cannot-decline"])


@pytest.mark.parametrize(
    ("members", "execute"),
    [
        ("", "if self.value is None:\n    self.value = x.item()\nself.value = None"),
        ("", "if self.value is None:\n    self.value = x.item()\ndel self.value"),
        ("", "if 1 not in self.cache:\n    self.cache[1] = x.item()\nself.cache.clear()"),
        ("", "if 1 not in self.cache:\n    self.cache[1] = x.item()\nreturn self.cache.pop(1)"),
        ("", "if self.value is None:\n    x.item()\n    return\n    self.value = 1"),
        ("", "if self.value is None:\n    x.item()\n    flag.value = 1"),
        ("", "if flag is None:\n    flag = x.item()"),
        ("", "if x.item() not in self.cache:\n    self.cache[x.item()] = 1"),
        ("", "state = Fresh()\nif state.value is None:\n    state.value = x.item()"),
        ("", "if self.value is None:\n    self.value = print(x.item())"),
        ("", "if self.value is None:\n    self.value = x.item()\nself._reset()"),
        ("", "if not self.cache:\n    x.item()\n    self.cache = {}"),
        ("", "if self.value is None:\n    for _ in range(flag): self.value = 1\n    x.item()"),
        ("", "cache = dict(self.cache)\nif 1 not in cache:\n    cache[1] = x.item()"),
        ("", "fresh = {}\ncache = fresh\nif 1 not in cache:\n    cache[1] = x.item()"),
        ("", "import functools\n@functools.cache\ndef once(): return x.item()\nonce()"),
        ("", "Fresh().fill(x)"),
        ("def _fill(self, x, cache):\n    if 1 not in cache:\n        cache[1] = x.item()", "self._fill(x, {})"),
    ],
)
def test_a_warm_up_that_runs_every_time(project, members, execute):
    fresh = "class Fresh:\n    def __init__(self): self.value = None\n    def fill(self, x):\n"
    fresh += "        if self.value is None: self.value = x.item()"
    members += "\ndef __init__(self):\n    self.value, self.cache = None, {}\ndef _reset(self): self.value = None"
    found = project.kernels(fresh, kernel(execute, members=members)).check().findings
    project.allowlist(allow(found[0]["site"], "k.py::K", premise="warm-up", count=len(found)))
    assert "sync-in-capture" in project.check().rules


GATE = "def gate(kernels):\n    if not all(k.capture_support() for k in kernels): raise RuntimeError\n"
BEGIN = "stream.begin_capture(); stream.end_capture()"


@pytest.mark.parametrize(
    "source",
    [
        f"def quietly(kernels):\n    try: gate(kernels)\n    except RuntimeError: return False\n"
        f"def run(kernels, stream):\n    quietly(kernels)\n    {BEGIN}",
        f"def lazily(kernels):\n    gate(kernels)\n    yield\n"
        f"def run(kernels, stream):\n    lazily(kernels)\n    {BEGIN}",
        f"def maybe(kernels, check):\n    if check: gate(kernels)\n"
        f"def run(kernels, stream):\n    maybe(kernels, False)\n    {BEGIN}",
        f"def run(kernels, stream):\n    try: gate(kernels)\n    except RuntimeError: {BEGIN}",
        f"def record(stream): {BEGIN}\ndef run(kernels, stream):\n    gate(kernels)\n    record(stream)\n"
        "def other(stream): record(stream)",
        f"class A:\n    def check(self, kernels): gate(kernels)\n    def run(self, kernels, stream):\n"
        f"        self.check(kernels)\n        {BEGIN}\nclass B(A):\n    def check(self, kernels): pass",
        f"import contextlib\n@contextlib.contextmanager\ndef quiet():\n    try: yield\n    except RuntimeError: pass\n"
        f"def run(kernels, stream):\n    with quiet(): gate(kernels)\n    {BEGIN}",
        f"class Quiet:\n    def __enter__(self): pass\n    def __exit__(self, *_): return True\n"
        f"def run(kernels, stream):\n    with Quiet(): gate(kernels)\n    {BEGIN}",
        f"def quietly(kernels):\n    try: gate(kernels)\n    finally: return\n"
        f"def run(kernels, stream):\n    quietly(kernels)\n    {BEGIN}",
        f"def run(kernels, stream):\n    [gate([each]) for each in kernels if each.big]\n    {BEGIN}",
        f"def run(kernels, stream, check):\n    (gate if check else len)(kernels)\n    {BEGIN}",
        f"def run(kernels, stream, check=gate):\n    check(kernels)\n    {BEGIN}",
        f"def run(kernels, stream):\n    assert kernels, gate(kernels)\n    {BEGIN}",
        f"def run(kernels, stream, pool):\n    pool.submit(gate, kernels)\n    {BEGIN}",
        f"import threading\ndef run(kernels, stream):\n    threading.Thread(target=gate, args=(kernels,)).start()\n"
        f"    {BEGIN}",
        f"import functools\ndef run(kernels, stream):\n    functools.partial(gate, kernels)\n    {BEGIN}",
        f"def run(kernels, stream):\n    for _ in range(3):\n        try:\n            gate(kernels)\n"
        f"            break\n"
        f"        except RuntimeError: pass\n    {BEGIN}",
        f"def run(kernels, stream):\n    try: gate(kernels)\n    except* RuntimeError: pass\n    {BEGIN}",
        f"def run(kernels, stream):\n    match kernels:\n        case [_]: gate(kernels)\n    {BEGIN}",
        f"def run(kernels, stream):\n    def record(): {BEGIN}\n    return record",
        "def run(stream: cupy.cuda.Stream):\n    begin = stream.begin_capture\n    begin()",
        f"stream = cupy.cuda.Stream()\n{BEGIN}",
        "def run(stream): stream.begin_capture()",
        "def run(model, x): return torch.cuda.make_graphed_callables(model, (x,))",
    ],
)
def test_a_way_round_the_gate(project, source):
    project.kernels(GATE, source).allowlist(table("scan", gate="k.py::gate"))
    assert project.check().rules == ["ungated-capture"]


@pytest.mark.parametrize(
    "source",
    [
        "def start(stream): stream.begin_capture()\ndef run(stream, x: cupy.ndarray):\n    start(stream)\n    read(x)",
        "class Capture:\n    def __enter__(self): cupy.cuda.get_current_stream().begin_capture()\n"
        "    def __exit__(self, *_): cupy.cuda.get_current_stream().end_capture()\n"
        "def run(x: cupy.ndarray):\n    with Capture(): read(x)",
        "def record(step):\n    with torch.cuda.graph(torch.cuda.CUDAGraph()): step()\n"
        "def run(x: torch.Tensor): record(lambda: read(x))",
        "def run(g, x: torch.Tensor):\n    scope = torch.cuda.graph(g)\n    with scope: read(x)",
        "def run(g, x: torch.Tensor):\n    with torch.no_grad(), torch.cuda.graph(g): read(x)",
        "import contextlib\ndef run(g, x: torch.Tensor):\n    with contextlib.ExitStack() as stack:\n"
        "        stack.enter_context(torch.cuda.graph(g))\n        read(x)",
        "import contextlib\ndef run(g, x: torch.Tensor):\n"
        "    with torch.cuda.graph(g) if g else contextlib.nullcontext(): read(x)",
        "class R:\n    def begin(self): self.stream.begin_capture()\n    def end(self): self.stream.end_capture()\n"
        "def run(r: R, x: cupy.ndarray):\n    r.begin()\n    read(x)\n    r.end()",
        "def recorded(f):\n    def wrapper(*args):\n        with torch.cuda.graph(torch.cuda.CUDAGraph()): f(*args)\n"
        "    return wrapper\n@recorded\ndef step(x: torch.Tensor): read(x)",
        "def scope(g): return torch.cuda.graph(g)\ndef run(g, x: torch.Tensor):\n    with scope(g): read(x)",
        "import functools\ndef run(g, x: torch.Tensor):\n    scope = functools.partial(torch.cuda.graph, pool=None)\n"
        "    with scope(g): read(x)",
        "def run(g, x: torch.Tensor, on):\n    scope = torch.cuda.graph if on else torch.cuda.stream\n"
        "    with scope(g): read(x)",
        "class Scope(torch.cuda.graph): pass\ndef run(g, x: torch.Tensor):\n    with Scope(g): read(x)",
        "class G(torch.cuda.CUDAGraph): pass\ndef run(x: torch.Tensor):\n    g = G()\n    g.capture_begin()\n"
        "    read(x)",
        "def run(g, x: torch.Tensor):\n    scope = torch.cuda.graph(g)\n    scope.__enter__()\n    read(x)",
        "def run(g, x: torch.Tensor):\n    with torch.cuda.graphs.graph(g): read(x)",
        "def run(g, x: torch.Tensor):\n    with torch.get_device_module().graph(g): read(x)",
        "def run(g, x: torch.Tensor):\n    with torch.cuda.graph(g), torch.cuda.device(read(x)): pass",
        "def run(g, x: torch.Tensor):\n    busy = torch.cuda.is_current_stream_capturing()\n"
        "    def step():\n        if not busy: read(x)\n    with torch.cuda.graph(g): step()",
        "def record(g, x, busy):\n    with torch.cuda.graph(g):\n        if not busy: read(x)\n"
        "def run(g, x: torch.Tensor): record(g, x, torch.cuda.is_current_stream_capturing())",
        "def run(s: cupy.cuda.Stream, x: cupy.ndarray):\n    s.begin_capture()\n    try:\n        x += 1\n"
        "        s.end_capture()\n    except ValueError: pass\n    read(x)",
        "def run(s: cupy.cuda.Stream, x: cupy.ndarray):\n    for n in range(3):\n        if n == 1: s.begin_capture()\n"
        "        read(x)\n    s.end_capture()",
        "class Base:\n    def step(self, x): pass\n    def record(self, g, x: torch.Tensor):\n"
        "        with torch.cuda.graph(g): self.step(x)\nclass Sub(Base):\n    def step(self, x): read(x)",
        "class Backend:\n    def record(self, step): raise NotImplementedError\nclass Full(Backend):\n"
        "    def record(self, step):\n        with torch.cuda.graph(torch.cuda.CUDAGraph()): step()\n"
        "def run(backend: Backend, x: torch.Tensor): backend.record(lambda: read(x))",
        "def run(runner, g, x: torch.Tensor):\n    with runner.device_module.graph(g): read(x)",
        "class R:\n    def __init__(self, step): self.step = step\n    def record(self, g, x):\n"
        "        with torch.cuda.graph(g): self.step(x)\ndef run(g, x: torch.Tensor): R(read).record(g, x)",
        "from cuda.bindings import runtime\ndef run(s, x: cupy.ndarray):\n    runtime.cudaStreamBeginCapture(s, 0)\n"
        "    read(x)\n    runtime.cudaStreamEndCapture(s)",
        "async def run(g, x: torch.Tensor):\n    async def step(): read(x)\n    with torch.cuda.graph(g): await step()",
        "def run(g, x: torch.Tensor):\n    with torch.cuda.graph(g): return read(x)",
        "with torch.cuda.graph(torch.cuda.CUDAGraph()):\n    read(torch.ones(1, device='cuda'))",
        "class M(torch.nn.Module):\n    def forward(self, x: torch.Tensor): read(x)\n"
        "def run(x): torch.cuda.make_graphed_callables((torch.nn.ReLU(), M()), ((x,), (x,)))",
    ],
)
def test_a_region_in_another_spelling(project, source):
    assert project.kernels(READ, source).check().rules == ["sync-in-capture"]


@pytest.mark.parametrize(
    ("assumption", "body"),
    [
        ("not batch.prefill", "batch.prefill = True\n    if batch.prefill: x.item()"),
        ("not batch.prefill", "if other.batch.prefill: x.item()"),
        ("not batch.prefill", "if batch.prefill_done: x.item()"),
        ("batch.n == 0", "batch.n += 1\n    if batch.n > 0: x.item()"),
        ("batch.n > 0", "if batch.n > 1: x.item()"),
        ("batch.has(1)", "if not batch.has(2): x.item()"),
        ("batch.a or batch.b", "if not batch.a: x.item()"),
        ("False", "x.item()"),
        ("batch.a and not batch.a", "x.item()"),
        ("not batch.prefill", "if other.prefill: x.item()"),
        ("not batch.prefill", "if batch.prefill or other: x.item()"),
    ],
)
def test_an_assumption_about_something_else(project, assumption, body):
    project.kernels(f"def step(x: cupy.ndarray, batch, other, prefill):\n    {body}")
    assert project.allowlist(table("root", function="k.py::step", assume=[assumption])).check().rules == [
        "sync-in-capture"
    ]


NOT_HANDED_TO_THE_GATE = {
    "no kernels": ("gate([])", "kernels[0].execute(x)"),
    "a slice": ("gate(kernels[:1])", "for k in kernels: k.execute(x)"),
    "a filter": ("gate([k for k in kernels if k.big])", "for k in kernels: k.execute(x)"),
    "one element": ("gate([kernels[0]])", "for k in kernels: k.execute(x)"),
    "another list": ("gate(kernels)", "one.execute(x)"),
    "appended later": ("gate(kernels)\nkernels.append(one)", "for k in kernels: k.execute(x)"),
    "added later": ("gate(kernels)\nkernels += [one]", "for k in kernels: k.execute(x)"),
    "replaced later": ("gate(kernels)\nkernels[0] = one", "kernels[0].execute(x)"),
    "appended by a helper": ("gate(kernels)\nadd(kernels, one)", "for k in kernels: k.execute(x)"),
    "rebound": ("gate(kernels)\nkernels = [one]", "for k in kernels: k.execute(x)"),
    "joined with another": ("gate(kernels)", "for k in [*kernels, one]: k.execute(x)"),
    "either of two": ("gate(kernels)", "(one if x.ndim else kernels[0]).execute(x)"),
    "on one path": ("gate(kernels)\nif x.ndim: gate([one])", "one.execute(x)"),
    "caught": ("gate(kernels)\ntry: gate([one])\nexcept RuntimeError: pass", "one.execute(x)"),
    "a private method": ("gate([one])", "one._read(x)"),
    "a setup method": ("gate([one])", "one.warm_up(x)"),
    "a kernel inside it": ("gate([one])", "one.inner.execute(x)"),
}


@pytest.mark.parametrize(("before", "body"), NOT_HANDED_TO_THE_GATE.values(), ids=NOT_HANDED_TO_THE_GATE)
def test_a_call_that_the_gate_did_not_answer_for(project, before, body):
    members = "inner: 'K'\ndef _read(self, x): x.item()\ndef warm_up(self, x): self._read(x)"
    run = "def add(kernels, one): kernels.append(one)\n"
    run += "def run(kernels: list[K], one: K, x: cupy.ndarray, stream: cupy.cuda.Stream):\n"
    run += indent(f"{before}\nstream.begin_capture()\n{body}\nstream.end_capture()", 1)
    project.kernels(GATE, kernel("if self.a: self._read(x)", refusing("self.a"), members), run)
    project.allowlist(table("scan", gate="k.py::gate"), allow("k.py::K._read", "k.py::K"))
    assert project.check().rules == ["sync-in-capture"]


@pytest.mark.parametrize(
    "body",
    [
        "step(x)",
        "x.engine.step()",
        "other.step(x)",
        "getattr(other, step)(x)",
        "STEPS[step](x)",
        "eval(step)(x)",
        "for each in other.steps(): pass",
        "list(map(step, [x]))",
        "Model().inner(x)",
        "Model()(x)",
        "Child().run(x)",
        "wrapped(x)",
    ],
)
def test_a_call_that_cannot_be_followed_is_counted(project, body):
    unknown = """
    import other
    from other import STEPS
    class Model(torch.nn.Module):
        def __init__(self, name="a"):
            super().__init__()
            self.inner = other.layers[name]
        def forward(self, x): return self.inner(x)
    class Child(other.Base): pass
    wrapped = other.wrap(len)
    """
    project.kernels(unknown, f"def run(x, step):\n    {body}")
    assert "unresolved-call" in project.check("--root", "k.py::run", "--strict").rules


DEVICE = """
import typing

class Waits(typing.Protocol):
    def wait_for_stream(self): ...

class Device:
    def __init__(self): self.stream = cupy.cuda.Stream()
    def wait_for_stream(self): self.stream.synchronize()
"""


@pytest.mark.parametrize("annotation", ["", ": Waits"])
def test_a_method_that_only_one_class_of_the_project_has(project, annotation):
    members = f"def __init__(self, device{annotation}): self.device = device"
    project.kernels(DEVICE, kernel("self.device.wait_for_stream()", members=members))
    assert project.check().rules == ["sync-in-capture"]

"""Code that breaks capture while it looks as if it keeps the contract. None of it may pass."""

import pytest

from tests.audit.end_to_end.harness import DECLINE, K_ENTRY, allow, kernel, table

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
    "a second route": ("self.a", "if self.a: self._read(x)\nif self.b: self._read(x)", "def _read(self, x): x.item()"),
    "a second entry point": (
        "self.a",
        "if self.a: self._read(x)",
        "def _read(self, x): x.item()\ndef other(self, x: cupy.ndarray): self._read(x)",
    ),
}
OTHERS = """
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
        "K.capture_support = lambda self: True",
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
        ("", "Fresh().fill(x)"),
        ("def _fill(self, x, cache):\n    if 1 not in cache:\n        cache[1] = x.item()", "self._fill(x, {})"),
    ],
)
def test_a_warm_up_that_runs_every_time(project, members, execute):
    fresh = "class Fresh:\n    def __init__(self): self.value = None\n    def fill(self, x):\n"
    fresh += "        if self.value is None: self.value = x.item()"
    members += "\ndef __init__(self):\n    self.value, self.cache = None, {}"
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
        ("not batch.prefill", "if other.prefill: x.item()"),
        ("not batch.prefill", "if batch.prefill or other: x.item()"),
        ("not prefill", "prefill = other\n    if prefill: x.item()"),
    ],
)
def test_an_assumption_about_something_else(project, assumption, body):
    project.kernels(f"def step(x: cupy.ndarray, batch, other, prefill):\n    {body}")
    assert project.allowlist(table("root", function="k.py::step", assume=[assumption])).check().rules == [
        "sync-in-capture"
    ]

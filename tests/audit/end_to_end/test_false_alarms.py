"""Code that keeps the contract, written the ways that people write it. None of it may fail."""

import pytest

from tests.audit.end_to_end.harness import DECLINE, K_ENTRY, allow, indent, kernel, table

CAPTURING = "torch.cuda.is_current_stream_capturing()"

GUARDS = {
    "a property": (f"@property\ndef _busy(self): return {CAPTURING}", "if not self._busy: x.item()"),
    "a static method": (f"@staticmethod\ndef _busy(): return {CAPTURING}", "if not self._busy(): x.item()"),
    "through bool": ("", f"if not bool({CAPTURING}): x.item()"),
    "compared with False": ("", f"if {CAPTURING} == False: x.item()"),
    "compared with True": ("", f"if {CAPTURING} is not True: x.item()"),
    "the function in a variable": ("", "ask = torch.cuda.is_current_stream_capturing\nif not ask(): x.item()"),
    "the function in a field": (
        "def __init__(self): self._ask = torch.cuda.is_current_stream_capturing",
        "if not self._ask(): x.item()",
    ),
    "torch.cuda.graphs": ("", "if not torch.cuda.graphs.is_current_stream_capturing(): x.item()"),
    "the raw runtime": ("", "if not cupy.cuda.runtime.streamIsCapturing(0): x.item()"),
    "or compiling": ("", f"if not (torch.compiler.is_compiling() or {CAPTURING}): x.item()"),
    "any": ("", f"if not any([flag, {CAPTURING}]): x.item()"),
    "all": ("", f"if all((flag, not {CAPTURING})): x.item()"),
    "and-assigned": ("", f"check = bool(flag)\ncheck &= not {CAPTURING}\nif check: x.item()"),
    "a flag cleared": ("", f"if {CAPTURING}:\n    flag = False\nif flag: x.item()"),
    "a flag narrowed": ("", f"flag = flag and not {CAPTURING}\nif flag: x.item()"),
    "a value left None": ("", f"limit = None if {CAPTURING} else 3\nif limit is not None: x.item()"),
    "a mode string": ("", f"mode = 'graph' if {CAPTURING} else 'eager'\nif mode == 'eager': x.item()"),
    "match": ("", f"match {CAPTURING}:\n    case False: x.item()"),
    "a chosen method": (
        "def _slow(self, x): return x.item()\ndef _fast(self, x): return x",
        f"step = self._fast if {CAPTURING} else self._slow\nstep(x)",
    ),
    "an assertion's short circuit": ("", f"assert {CAPTURING} or x.item() > 0"),
    "a closure that reads the flag": ("", f"busy = {CAPTURING}\ndef log():\n    if not busy: x.item()\nlog()"),
    "a getattr fallback": (
        "",
        "ask = getattr(torch.cuda, 'is_current_stream_capturing', lambda: False)\nif not ask(): x.item()",
    ),
    "a hasattr test": ("", f"if hasattr(torch.cuda, 'is_current_stream_capturing') and {CAPTURING}: return\nx.item()"),
    "is_cuda first": (
        f"def _f(self, t: torch.Tensor):\n    if not (t.is_cuda and {CAPTURING}): t.item()",
        "self._f(flag)",
    ),
    "the device's type first": (
        f"def _f(self, t: torch.Tensor):\n    if t.device.type == 'cuda' and {CAPTURING}: return\n    t.item()",
        "self._f(flag)",
    ),
    "is_initialized first": ("", f"if torch.cuda.is_initialized() and {CAPTURING}: return\nx.item()"),
    "an early return when there is no GPU": (
        f"def _busy(self):\n    if not torch.cuda.is_available(): return False\n    return {CAPTURING}",
        "if not self._busy(): x.item()",
    ),
    "a decorator that skips": (
        f"def _eager_only(f):\n    def wrapper(*args, **kwargs):\n"
        f"        if not {CAPTURING}: return f(*args, **kwargs)\n"
        "    return wrapper\n@_eager_only\ndef _log(self, x): x.item()",
        "self._log(x)",
    ),
    "inside with": ("", f"with torch.no_grad():\n    if {CAPTURING}: return x\nx.item()"),
    "inside try and finally": ("", f"try:\n    if {CAPTURING}: return x\n    x.item()\nfinally:\n    flag = 0"),
    "a stream in a field": (
        "def __init__(self): self.stream = cupy.cuda.Stream()",
        "if not self.stream.is_capturing(): self.stream.synchronize()",
    ),
}


@pytest.mark.parametrize(("members", "execute"), GUARDS.values(), ids=GUARDS)
def test_a_guard(project, members, execute):
    assert project.kernels(kernel(execute, members=members)).check().rules == []


def refusing(condition):
    return f"if {condition}:\n    {DECLINE}\nreturn CaptureSupport.supported()"


MODE = "import enum\nclass Mode(enum.Enum):\n    FAST = 1\n    SLOW = 2\n    EXACT = 3\nLIMIT = 8"
PROOFS = {
    "an enum": (refusing("self.mode is not Mode.FAST"), "if self.mode == Mode.SLOW: x.item()", ""),
    "the rest of an enum": (
        refusing("self.mode in (Mode.SLOW, Mode.EXACT)"),
        "if self.mode is not Mode.FAST: x.item()",
        "def __init__(self, mode: Mode): self.mode = mode",
    ),
    "a set of names": (refusing("self.mode in {'a', 'b'}"), "if self.mode in ['b']: x.item()", ""),
    "a constant": (refusing("self.n > LIMIT"), "if self.n > 8: x.item()", ""),
    "two attributes compared": (refusing("self.n > self.m"), "if self.m < self.n: x.item()", ""),
    "a chained comparison": (refusing("not 0 <= self.n <= 4"), "if self.n > 4: x.item()", ""),
    "a length": (refusing("len(self.shape) > 2"), "if len(self.shape) >= 4: x.item()", ""),
    "an index": (refusing("self.shape[0] != 1"), "if not self.shape[0] == 1: x.item()", ""),
    "arithmetic": (refusing("self.n % 8 != 0"), "if self.n % 8 != 0: x.item()", ""),
    "arithmetic as a truth": (refusing("self.n % 8 != 0"), "if self.n % 8: x.item()", ""),
    "an inner attribute": (refusing("self.options.exact"), "o = self.options\nif o.exact: x.item()", ""),
    "a dictionary": (refusing("self.attrs['sorted']"), "if self.attrs['sorted']: x.item()", ""),
    "get": (refusing("self.attrs.get('sorted')"), "if self.attrs.get('sorted'): x.item()", ""),
    "membership": (refusing("'axis' in self.attrs"), "if 'axis' in self.attrs: x.item()", ""),
    "isinstance": (refusing("not isinstance(self.n, int)"), "if not isinstance(self.n, int): x.item()", ""),
    "getattr": (refusing("getattr(self, 'debug', False)"), "if getattr(self, 'debug', False): x.item()", ""),
    "a dtype": (refusing("self.dtype == cupy.float64"), "if self.dtype == cupy.float64: x.item()", ""),
    "truthy is not None": (refusing("self.axis is not None"), "if self.axis: x.item()", ""),
    "bool": (refusing("bool(self.a)"), "if self.a: x.item()", ""),
    "any of a tuple": (refusing("any((self.a, self.b))"), "if self.b: x.item()", ""),
    "a function of self": (refusing("slow(self)"), "if self.a: x.item()", ""),
    "an argument": (refusing("self.a"), "finish(x, sync=self.a)", ""),
    "derived in the constructor": (
        refusing("self.dynamic"),
        "if self.axis is None: x.item()",
        "def __init__(self, axis):\n    self.axis = axis\n    self.dynamic = axis is None",
    ),
    "a method chosen in the constructor": (
        refusing("self.a"),
        "self._step(x)",
        "def __init__(self, a):\n    self.a = a\n    self._step = self._slow if a else self._fast\n"
        "def _slow(self, x): x.item()\ndef _fast(self, x): pass",
    ),
    "a list of reasons": (
        "reasons = []\nif self.a: reasons.append('a')\nif self.b: reasons.append('b')\n"
        "if reasons: return CaptureSupport.unsupported('; '.join(reasons))\nreturn CaptureSupport.supported()",
        "if self.b: x.item()",
        "",
    ),
    "a reason or None": (
        "if (why := self._why()) is not None: return CaptureSupport.unsupported(why)\nreturn True",
        "if self.a: x.item()",
        "def _why(self): return 'a' if self.a else None",
    ),
    "a bool": ("return not self.a", "if self.a: x.item()", ""),
    "a bool of two": ("return self.n <= 4 and not self.a", "if self.n > 4: x.item()", ""),
    "a write to something else": (refusing("self.a"), "self.calls += 1\nif self.a: x.item()", ""),
    "a write after a read of it elsewhere": (refusing("self.a"), "self.last = self.a\nif self.a: x.item()", ""),
    "a loop": (refusing("self.a"), "for _ in range(self.n):\n    if not self.a: continue\n    x.item()", ""),
    "a raise": (refusing("self.a"), "if not self.a: raise ValueError\nx.item()", ""),
    "an assertion": (refusing("self.a"), "assert self.a\nx.item()", ""),
    "a guard for the rest": (refusing("self.a"), f"if self.a or not {CAPTURING}: x.item()", ""),
    "cold": (refusing("self.plan is None"), "if self.plan is None: x.item()", "def warm_up(self): self.plan = 1"),
    "a cached property": (
        refusing("self._slow_path"),
        "if self._slow_path: x.item()",
        "import functools\n@functools.cached_property\ndef _slow_path(self): return self.a or self.b",
    ),
    "a string's method": (refusing("self.mode.startswith('ex')"), "if self.mode.startswith('ex'): x.item()", ""),
    "a table of methods": (
        refusing("self.mode == 'slow'"),
        "{'slow': self._slow, 'fast': self._fast}[self.mode](x)",
        "def _slow(self, x): x.item()\ndef _fast(self, x): pass",
    ),
}
HELPERS = "def slow(kernel): return kernel.a or kernel.b\ndef finish(x, sync):\n    if sync: x.item()"


@pytest.mark.parametrize(("support", "execute", "members"), PROOFS.values(), ids=PROOFS)
def test_a_refusal_that_covers_its_site(project, support, execute, members):
    (finding,) = project.kernels(MODE, HELPERS, kernel(execute, support, members)).check().findings
    assert project.allowlist(allow(finding["site"], "k.py::K")).check("--strict").rules == []


KERNELS_THAT_DECLINE = {
    "a dataclass": "import dataclasses\n@dataclasses.dataclass(frozen=True)\nclass K:\n    a: bool = False\n"
    "    def capture_support(self): return not self.a\n"
    "    def execute(self, x: cupy.ndarray):\n        if self.a: x.item()",
    "a property": "class K:\n    @property\n    def capture_support(self): return False\n"
    "    def execute(self, x: cupy.ndarray): x.item()",
    "a class attribute": "class K:\n    capture_support = CaptureSupport.unsupported('no')\n"
    "    def execute(self, x: cupy.ndarray): x.item()",
    "a static method": "class K:\n    @staticmethod\n    def capture_support(): return False\n"
    "    def execute(self, x: cupy.ndarray): x.item()",
    "with arguments": "class K:\n    def capture_support(self, shapes): return False\n"
    "    def execute(self, x: cupy.ndarray): x.item()",
    "a mixin first": "class No:\n    def capture_support(self): return False\n"
    "class Yes:\n    def capture_support(self): return True\n"
    "class K(No, Yes):\n    def execute(self, x: cupy.ndarray): x.item()",
    "an aliased class": "from support import CaptureSupport as Answer\nclass K:\n"
    "    def capture_support(self): return Answer.unsupported(reason='no')\n"
    "    def execute(self, x: cupy.ndarray): x.item()",
    "a class from elsewhere": "import engine\nclass K:\n"
    "    def capture_support(self): return engine.CaptureSupport.unsupported('no')\n"
    "    def execute(self, x: cupy.ndarray): x.item()",
    "a cached answer": "import functools\nclass K:\n    @functools.cache\n    def capture_support(self): return False\n"
    "    def execute(self, x: cupy.ndarray): x.item()",
    "an override that is marked": "from typing import override\nclass K(Kernel):\n    @override\n"
    "    def capture_support(self): return False\n    def execute(self, x: cupy.ndarray): x.item()",
    "a torch module": "class K(torch.nn.Module):\n    def __init__(self, a):\n        super().__init__()\n"
    "        self.a = a\n    def capture_support(self): return not self.a\n"
    "    def execute(self, x: torch.Tensor):\n        if self.a: x.item()",
    "its own first": "class K(Kernel):\n    def capture_support(self):\n"
    "        return CaptureSupport.unsupported('a') if self.a else self.inner.capture_support()\n"
    "    def execute(self, x: cupy.ndarray):\n        if self.a: x.item()",
}


@pytest.mark.parametrize("source", KERNELS_THAT_DECLINE.values(), ids=KERNELS_THAT_DECLINE)
def test_a_kernel_in_another_spelling(project, source):
    assert project.kernels(source).allowlist(K_ENTRY).check("--strict").rules == []


@pytest.mark.parametrize("owner", ["k.py::Base", "k.py::K"])
@pytest.mark.parametrize("body", ["...", "raise NotImplementedError"])
def test_an_abstract_base_leaves_the_answer_to_its_subclasses(project, owner, body):
    source = f"""
    import abc
    class Base(abc.ABC):
        @abc.abstractmethod
        def capture_support(self): {body}
        def execute(self, x: cupy.ndarray): return x.item()
    class K(Base):
        def capture_support(self): return False
    """
    assert project.kernels(source).allowlist(allow("k.py::Base.execute", owner)).check().rules == []


@pytest.mark.parametrize("inner", ["K(a)", "inner"])
def test_a_kernel_that_passes_on_the_refusal_of_the_one_it_wraps(project, inner):
    wrapper = f"""
    class Wrapper:
        def __init__(self, a, inner: K): self.inner = {inner}
        def capture_support(self): return self.inner.capture_support()
        def execute(self, x: cupy.ndarray): return self.inner.execute(x)
    """
    project.kernels(kernel("if self.a: x.item()", refusing("self.a"), "def __init__(self, a): self.a = a"), wrapper)
    assert project.allowlist(allow("k.py::K.execute", ["k.py::K", "k.py::Wrapper"])).check("--strict").rules == []


WARM_UPS = {
    "try and except": (
        "",
        "try:\n    return self.cache[x.shape]\nexcept KeyError:\n    self.cache[x.shape] = x.item()",
    ),
    "a key in a variable": ("", "key = (x.shape, x.dtype)\nif key not in self.cache: self.cache[key] = x.item()"),
    "a walrus": ("", "if (v := self.cache.get(x.shape)) is None:\n    v = self.cache[x.shape] = x.item()"),
    "set afterwards": ("", "v = self.cache.get(1)\nif v is None:\n    v = x.item()\n    self.cache[1] = v"),
    "a local copy": ("", "v = self.value\nif v is None:\n    v = self.value = x.item()"),
    "a set": ("", "if x.shape not in self.seen:\n    self.seen.add(x.shape)\n    x.item()"),
    "under a lock": (
        "",
        "if self.value is None:\n    with self.lock:\n        if self.value is None: self.value = x.item()",
    ),
    "a helper that sets": ("def _build(self, x): self.value = x.item()", "if self.value is None: self._build(x)"),
    "a helper that tests": (
        "def _ensure(self, x):\n    if self.ready: return\n    x.item()\n    self.ready = True",
        "self._ensure(x)",
    ),
    "a first-call flag": ("", "if self.first:\n    x.item()\n    self.first = False"),
    "on the class": ("", "if K.shared is None: K.shared = x.item()"),
    "getattr": ("", "if getattr(self, 'table', None) is None: self.table = x.item()"),
    "with more conditions": ("", "if flag and self.value is None: self.value = x.item()"),
    "an early return from a cache": (
        "",
        "if x.shape in self.cache: return self.cache[x.shape]\nself.cache[x.shape] = x.item()",
    ),
    "a lazy property": (
        "@property\ndef _table(self):\n    if self.value is None: self.value = cupy.ones(1).item()\n"
        "    return self.value",
        "return self._table",
    ),
    "functools.cache": (
        "import functools\n@functools.cache\ndef _t(self, n): return cupy.ones(n).item()",
        "self._t(1)",
    ),
    "cached_property": (
        "import functools\n@functools.cached_property\ndef _t(self): return cupy.ones(1).item()",
        "return self._t",
    ),
    "cupy.memoize": ("@cupy.memoize(for_each_device=True)\ndef _t(self): return cupy.ones(1).item()", "self._t()"),
}


@pytest.mark.parametrize(("members", "execute"), WARM_UPS.values(), ids=WARM_UPS)
def test_a_warm_up(project, members, execute):
    members += "\nshared = None\ndef __init__(self):\n    self.value, self.cache, self.seen = None, {}, set()"
    members += "\n    self.ready, self.first = False, True"
    (finding,) = project.kernels(kernel(execute, members=members)).check().findings
    assert project.allowlist(allow(finding["site"], "k.py::K", premise="warm-up")).check().rules == []


GATE = "def gate(kernels):\n    if not all(k.capture_support() for k in kernels): raise RuntimeError\n"


def captured(body):
    return f"stream.begin_capture()\ntry:\n{indent(body, 1)}\nfinally:\n    stream.end_capture()"


GATED = {
    "by keyword": ("gate(kernels=kernels)", "for k in kernels: k.execute(x)"),
    "a copy": ("kernels = list(kernels)\ngate(kernels)", "for k in kernels: k.execute(x)"),
    "enumerate": ("gate(kernels)", "for i, k in enumerate(kernels): k.execute(x)"),
    "zip": ("gate(kernels)", "for k, i in zip(kernels, range(9)): k.execute(x)"),
    "reversed": ("gate(kernels)", "for k in reversed(kernels): k.execute(x)"),
    "by index": ("gate(kernels)", "for i in range(len(kernels)): kernels[i].execute(x)"),
    "a slice": ("gate(kernels)", "for k in kernels[1:]: k.execute(x)"),
    "a comprehension": ("gate(kernels)", "results = [k.execute(x) for k in kernels]"),
    "one kernel": ("gate([one])", "one.execute(x)"),
    "two lists": ("gate(kernels + [one])", "one.execute(x)\nkernels[0].execute(x)"),
    "starred": ("gate([*kernels, one])", "one.execute(x)\nkernels[0].execute(x)"),
    "pairs": ("pairs = [(k, x) for k in kernels]\ngate([k for k, _ in pairs])", "for k, y in pairs: k.execute(y)"),
    "a dictionary": ("named = {'a': one}\ngate(named.values())", "named['a'].execute(x)"),
    "run by a helper": ("gate(kernels)", "run_all(kernels, x)"),
    "gated by a helper": ("checked(kernels)", "for k in kernels: k.execute(x)"),
    "run by a closure": ("def step():\n    for k in kernels: k.execute(x)\ngate(kernels)", "step()"),
    "warmed in between": ("gate(kernels)\nrun_all(kernels, x)", "run_all(kernels, x)"),
}


@pytest.mark.parametrize(("before", "body"), GATED.values(), ids=GATED)
def test_kernels_that_passed_the_gate_are_not_followed(project, before, body):
    helpers = "def run_all(kernels, x):\n    for k in kernels: k.execute(x)\ndef checked(kernels): gate(kernels)"
    run = "def run(kernels: list[K], one: K, x: cupy.ndarray, stream: cupy.cuda.Stream):\n"
    run += indent(f"{before}\n{captured(body)}", 1)
    project.kernels(GATE, helpers, kernel("if self.a: x.item()", refusing("self.a")), run)
    assert project.allowlist(table("scan", gate="k.py::gate"), K_ENTRY).check("--strict").rules == []


BEGIN = "stream.begin_capture(); stream.end_capture()"
WAYS_THROUGH_THE_GATE = {
    "kernels in a field": "class Graph:\n    def __init__(self, kernels: list[K]): self.kernels = kernels\n"
    "    def record(self, x: cupy.ndarray, stream: cupy.cuda.Stream):\n        gate(self.kernels)\n"
    "        stream.begin_capture()\n        self._run(x)\n        stream.end_capture()\n"
    "    def _run(self, x):\n        for k in self.kernels: k.execute(x)",
    "a context manager": "import contextlib\n@contextlib.contextmanager\ndef recording(kernels, stream):\n"
    "    gate(kernels)\n    stream.begin_capture()\n    try: yield\n    finally: stream.end_capture()\n"
    "def run(kernels: list[K], x: cupy.ndarray, stream: cupy.cuda.Stream):\n"
    "    with recording(kernels, stream):\n        for k in kernels: k.execute(x)",
    "a decorator": "def gated(f):\n    def wrapper(kernels, stream):\n        gate(kernels)\n"
    f"        return f(kernels, stream)\n    return wrapper\n@gated\n"
    f"def run(kernels, stream: cupy.cuda.Stream): {BEGIN}",
    "else of a try": "def run(kernels, stream: cupy.cuda.Stream):\n    try: gate(kernels)\n"
    f"    except RuntimeError: print('eager')\n    else: {BEGIN}",
    "continue": "def run(plans, stream: cupy.cuda.Stream):\n    for kernels in plans:\n        try: gate(kernels)\n"
    f"        except RuntimeError: continue\n        {BEGIN}",
    "the same test twice": "def run(kernels, stream: cupy.cuda.Stream, record):\n    if record: gate(kernels)\n"
    f"    print('ready')\n    if record: {BEGIN}",
    "a helper that answers": "def passes(kernels):\n    try: gate(kernels)\n    except RuntimeError: return False\n"
    f"    return True\ndef run(kernels, stream: cupy.cuda.Stream):\n    if passes(kernels): {BEGIN}",
    "a nested function": "def run(kernels, stream: cupy.cuda.Stream):\n"
    f"    def record(): {BEGIN}\n    gate(kernels)\n    record()",
    "a finally that only cleans up": "def run(kernels, stream: cupy.cuda.Stream):\n    try: gate(kernels)\n"
    f"    finally: print('asked')\n    {BEGIN}",
    "inside another context": "def run(kernels, stream: cupy.cuda.Stream):\n    with stream: gate(kernels)\n"
    f"    {BEGIN}",
}


@pytest.mark.parametrize("source", WAYS_THROUGH_THE_GATE.values(), ids=WAYS_THROUGH_THE_GATE)
def test_a_capture_behind_the_gate(project, source):
    project.kernels(GATE, kernel("if self.a: x.item()", refusing("self.a")), source)
    assert project.allowlist(table("scan", gate="k.py::gate"), K_ENTRY).check("--strict").rules == []


OUTSIDE_A_REGION = {
    "a helper ends it": "def stop(s): return s.end_capture()\ndef run(s: cupy.cuda.Stream, x: cupy.ndarray):\n"
    "    s.begin_capture()\n    stop(s)\n    x.item()",
    "the same test twice": "def run(s: cupy.cuda.Stream, x: cupy.ndarray, record):\n    if record: s.begin_capture()\n"
    "    x += 1\n    if record: s.end_capture()\n    x.item()",
    "the other branch": "def run(g, x: torch.Tensor):\n    if g is None: x.item()\n    else:\n"
    "        with torch.cuda.graph(g): x += 1",
    "a graph per size": "def run(x: torch.Tensor):\n    for n in (1, 2):\n        x.item()\n"
    "        with torch.cuda.graph(torch.cuda.CUDAGraph()): x += 1\n        torch.cuda.synchronize()",
    "a handler outside": "def run(g, x: torch.Tensor):\n    try:\n        with torch.cuda.graph(g): x += 1\n"
    "    except RuntimeError:\n        torch.cuda.synchronize()",
    "a handler that ends it first": "def run(s: cupy.cuda.Stream, x: cupy.ndarray):\n    s.begin_capture()\n"
    "    try: x += 1\n    except ValueError:\n        s.end_capture()\n        s.synchronize()\n        raise\n"
    "    s.end_capture()",
    "an earlier item of the with": "def run(g, x: torch.Tensor):\n"
    "    with torch.cuda.device(x.item()), torch.cuda.graph(g): x += 1",
    "only defined inside": "def run(g, x: torch.Tensor):\n    with torch.cuda.graph(g):\n"
    "        later = lambda: x.item()\n    return later()",
    "a wrapper's own warm-up": "import contextlib\n@contextlib.contextmanager\ndef recording(g):\n"
    "    torch.cuda.synchronize()\n    with torch.cuda.graph(g): yield\n    torch.cuda.synchronize()\n"
    "def run(g, x: torch.Tensor):\n    with recording(g): x += 1\n    x.item()",
    "a class's own warm-up": "class Recording:\n    def __init__(self): self.g = torch.cuda.CUDAGraph()\n"
    "    def __enter__(self):\n        torch.cuda.synchronize()\n        self.g.capture_begin()\n"
    "    def __exit__(self, *_):\n        self.g.capture_end()\n        torch.cuda.synchronize()\n"
    "def run(x: torch.Tensor):\n    with Recording(): x += 1\n    x.item()",
    "a flag set around it": "class Runner:\n    def __init__(self): self.recording = False\n"
    "    def step(self, x):\n        if not self.recording: x.item()\n"
    "    def record(self, g, x: torch.Tensor):\n        self.recording = True\n"
    "        with torch.cuda.graph(g): self.step(x)\n        self.recording = False",
    "a break that is not under capture": "def pause(g):\n    g.capture_end()\n    g.capture_begin()\n"
    "def run(g, x: torch.Tensor):\n    pause(g)\n    x.item()\n    with torch.cuda.graph(g): x += 1",
    "an exit that tests a flag": "class Recording:\n    def __enter__(self):\n        self.g.capture_begin()\n"
    "    def __exit__(self, *_):\n        if self.on: self.g.capture_end()\n"
    "def run(x: torch.Tensor):\n    with Recording(): x += 1\n    x.item()",
    "an argument": "def step(x, log):\n    if log: x.item()\ndef run(g, x: torch.Tensor):\n    step(x, True)\n"
    "    with torch.cuda.graph(g): step(x, log=False)",
    "a stack that has closed": "import contextlib\ndef run(g, x: torch.Tensor):\n"
    "    with contextlib.ExitStack() as stack:\n        stack.enter_context(torch.cuda.graph(g))\n        x += 1\n"
    "    x.item()",
}


@pytest.mark.parametrize("source", OUTSIDE_A_REGION.values(), ids=OUTSIDE_A_REGION)
def test_a_site_outside_the_region(project, source):
    assert project.kernels(source).check().rules == []


ASSUMED = {
    "in a helper": ("not batch.prefill", "helper(x, batch)"),
    "under another name in a helper": ("not batch.prefill", "renamed(x, batch)"),
    "in a variable": ("not batch.prefill", "prefill = batch.prefill\n    if prefill: x.item()"),
    "an alias": ("not batch.prefill", "b = batch\n    if b.prefill: x.item()"),
    "an argument": ("not batch.prefill", "finish(x, batch.prefill)"),
    "a count as a truth": ("batch.prefills == 0", "if batch.prefills: x.item()"),
    "a count in a variable": ("batch.prefills == 0", "has = batch.prefills > 0\n    if has: x.item()"),
    "None": ("batch.prefill is None", "if (p := batch.prefill) is not None: x.item()"),
    "a method": ("batch.mode.is_decode()", "if batch.mode.is_decode(): return\n    x.item()"),
    "a method of an alias": ("batch.mode.is_decode()", "mode = batch.mode\n    if not mode.is_decode(): x.item()"),
    "a string": ("batch.mode == 'decode'", "if batch.mode == 'prefill': x.item()"),
    "an enum": ("batch.mode == Mode.FAST", "if batch.mode is Mode.SLOW: x.item()"),
    "two at once": ("not batch.a and not batch.b", "if batch.a or batch.b: x.item()"),
    "from a context": ("not batch.prefill", "batch = context().batch\n    if batch.prefill: x.item()"),
    "a global": ("not settings.DEBUG", "if settings.DEBUG: x.item()"),
    "a field of self": ("not self.training", "Layer()(x)"),
    "getattr": ("not batch.prefill", "if getattr(batch, 'prefill', False): x.item()"),
}
ASSUMING = """
import settings
from engine import context
def helper(x, batch):
    if batch.prefill: x.item()
def renamed(x, b):
    if b.prefill: x.item()
def finish(x, sync):
    if sync: x.item()
class Layer(torch.nn.Module):
    def forward(self, x):
        if self.training: x.item()
"""


@pytest.mark.parametrize(("assumption", "body"), ASSUMED.values(), ids=ASSUMED)
def test_an_assumption(project, assumption, body):
    project.kernels(MODE, ASSUMING, f"def step(x: torch.Tensor, batch):\n    {body}")
    run = project.allowlist(table("root", function="k.py::step", assume=[assumption])).check()
    assert (run.rules, run.json["summary"]["cleared"]) == ([], 1)

"""The proof that an owner declines whenever its site can run, and the two weaker premises."""

import pytest

from tests.audit.end_to_end.harness import DECLINE, K_ENTRY, allow, kernel, table

MEMBERS = """
def __init__(self, a, b, axis, size, mode):
    self.a, self.b = a, b
    self.axis = axis
    self.size = size
    self.mode = mode

@property
def _flat(self):
    return self.axis is None

def _needs_host(self):
    return self.a or self.b

def _clear(self):
    self.a = False
"""
CAN_DECLINE = allow("k.py::K.execute", "k.py::K", premise="can-decline")


def conditional(refusal, execute):
    return kernel(execute, f"if {refusal}:\n    {DECLINE}\nreturn CaptureSupport.supported()", MEMBERS)


def under(condition):
    return f"if {condition}:\n    x.item()"


PROVED = [
    ("self.a", under("self.a")),
    ("self.a or self.b", under("self.a")),
    ("self.a", under("self.a and self.b")),
    ("self.a", under("self.a and flag")),
    ("not (self.a and self.b)", under("not self.a")),
    ("self.axis is None", under("not (self.axis is not None)")),
    ("self.axis is None", under("self._flat")),
    ("self._needs_host()", under("self.b or self.a")),
    ("self.size > 4", under("self.size > 8")),
    ("self.size >= 5", under("5 <= self.size")),
    ("self.mode != 'fast'", under("self.mode == 'slow'")),
    ("self.mode in ('slow', 'exact')", under("self.mode == 'exact'")),
    ("self.a", "if not self.a:\n    return x\nx.item()"),
    ("self.a", "return x.item() if self.a else x"),
    ("self.a", "return self.a and x.item()"),
    ("self.a", "wanted = self.a\nif wanted:\n    x.item()"),
    ("self.mode == 'slow'", "match self.mode:\n    case 'slow':\n        x.item()"),
]
REFUTED = [
    ("self.a", "x.item()"),
    ("self.a", under("self.b")),
    ("self.a", under("not self.a")),
    ("self.a and self.b", under("self.a")),
    ("self.a", under("self.a or self.b")),
    ("self.a", under("self._needs_host()")),
    ("self.axis is None", under("not self.axis")),
    ("self.size > 8", under("self.size > 4")),
    ("self.size > 8", under("self.size >= 8")),
    ("self.mode == 'slow'", under("self.mode != 'fast'")),
    ("self.a", "if self.a:\n    pass\nx.item()"),
    ("self.a", "wanted = self.a\nwanted = self.b\nif wanted:\n    x.item()"),
]
UNDECIDED = [
    ("self.a", under("flag")),
    ("self.a", under("x.ndim > 1")),
    ("self.a", "self.a = flag\n" + under("self.a")),
    ("not self.a", "self._clear()\n" + under("not self.a")),
]


@pytest.mark.parametrize(("refusal", "execute"), PROVED)
def test_proved(project, refusal, execute):
    assert project.kernels(conditional(refusal, execute)).allowlist(K_ENTRY).check("--strict").rules == []


@pytest.mark.parametrize(("refusal", "execute"), REFUTED)
def test_refuted_under_either_premise(project, refusal, execute):
    project.kernels(conditional(refusal, execute))
    assert project.allowlist(K_ENTRY).check().rules == ["decline-misses-path"]
    assert project.allowlist(CAN_DECLINE).check().rules == ["decline-misses-path"]


@pytest.mark.parametrize(("refusal", "execute"), UNDECIDED)
def test_undecided_needs_can_decline_which_is_counted_and_fails_strict(project, refusal, execute):
    project.kernels(conditional(refusal, execute))
    assert project.allowlist(K_ENTRY).check().rules == ["decline-misses-path"]
    run = project.allowlist(CAN_DECLINE).check()
    assert (run.rules, run.json["summary"]["can_decline"]) == ([], 1)
    assert project.check("--strict").rules == ["decline-misses-path"]


def test_a_refutation_shows_the_state(project):
    project.kernels(conditional("self.axis is not None", under("self.a"))).allowlist(K_ENTRY)
    (finding,) = project.check().findings
    assert "`self.axis is None`" in finding["message"]
    assert "`self.a` true" in finding["message"]
    assert finding["message"].endswith(f"it says supported and line {finding['line']} runs")


def test_a_subclass_that_narrows_the_refusal(project):
    narrower = (
        "class Sub(K):\n    def capture_support(self):\n        return True if self.b else super().capture_support()"
    )
    (finding,) = project.kernels(conditional("self.a", under("self.a")), narrower).allowlist(K_ENTRY).check().findings
    assert (finding["rule"], finding["owners"]) == ("decline-misses-path", ["k.py::Sub"])


def test_many_branches(project):
    branches = "\n".join(f"if self.option_{number}:\n    x = x + {number}" for number in range(60))
    project.kernels(conditional("self.a", f"{branches}\n{under('self.a')}")).allowlist(K_ENTRY)
    assert project.check().rules == []


CACHES = (
    "def __init__(self):\n    self.value = None\n    self.other = None\n    self.ready = False\n    self.cache = {}"
)
WARM_UP = allow("k.py::K.execute", "k.py::K", premise="warm-up")


@pytest.mark.parametrize(
    "execute",
    [
        "if self.value is None:\n    self.value = x.item()",
        "if not self.ready:\n    x.item()\n    self.ready = True",
        "if x.shape not in self.cache:\n    self.cache[x.shape] = x.item()",
        "if not hasattr(self, 'table'):\n    self.table = x.item()",
        "if self.value is not None:\n    return self.value\nself.value = x.item()",
        "found = self.cache.get(x.shape)\nif found is None:\n    found = self.cache[x.shape] = x.item()",
        "global TABLE\nif TABLE is None:\n    TABLE = x.item()",
    ],
)
def test_warm_up_holds(project, execute):
    project.kernels("TABLE = None", kernel(execute, members=CACHES))
    assert project.check().rules == ["sync-in-capture"]
    assert project.allowlist(WARM_UP).check("--strict").rules == []


@pytest.mark.parametrize(
    "execute",
    [
        "self.value = x.item()",
        "if self.value is None:\n    x.item()",
        "if self.value is None:\n    self.other = x.item()",
        "if self.value is not None:\n    self.value = x.item()",
        "if self.value is None or flag:\n    self.value = x.item()",
        "if self.value is None:\n    self.value = 1\nx.item()",
        "if self.value is None:\n    self.value = 1\nelse:\n    x.item()",
        "if self.value is None:\n    x.item()\n    self.value = None",
        "if self.value is None:\n    x.item()\n    if flag:\n        self.value = 1",
        "if not self.ready:\n    x.item()\n    self.ready = False",
        "if 'a' not in self.cache:\n    self.cache['b'] = x.item()",
        "value = None\nif value is None:\n    value = x.item()",
        "cache = {}\nif 'a' not in cache:\n    cache['a'] = x.item()",
        "self.value = None\nif self.value is None:\n    self.value = x.item()",
    ],
)
def test_warm_up_does_not_hold(project, execute):
    assert project.kernels(kernel(execute, members=CACHES)).allowlist(WARM_UP).check().rules == ["sync-in-capture"]


def test_warm_up_must_hold_on_every_route(project):
    members = f"{CACHES}\ndef _read(self, x):\n    return x.item()"
    execute = "if self.value is None:\n    self.value = self._read(x)"
    project.allowlist(allow("k.py::K._read", "k.py::K", premise="warm-up"))
    assert project.kernels(kernel(execute, members=members)).check().rules == []
    assert project.kernels(kernel(f"{execute}\nself._read(x)", members=members)).check().rules == ["sync-in-capture"]


def test_warm_up_is_open_to_a_root_and_declining_is_not(project):
    project.kernels(
        "SEEN = {}\ndef step(x: cupy.ndarray):\n    if x.shape not in SEEN:\n        SEEN[x.shape] = x.get()"
    )
    root = table("root", function="k.py::step")
    assert project.allowlist(root, allow("k.py::step", "k.py::step", premise="warm-up")).check().rules == []
    assert project.allowlist(root, allow("k.py::step", "k.py::step")).check().rules == ["owner-cannot-decline"]

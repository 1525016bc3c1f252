"""Each rule and premise, with the innocent twin of each failure."""

import re

import pytest

from audit.contract.rules import RULES
from tests.audit.end_to_end.harness import DECLINE, K_ENTRY, REPOSITORY, allow, dismiss, kernel, table

SCOPE_ALL = table("scan", scope="all")
READ = "def read(x: cupy.ndarray):\n    return x.item()\n"


@pytest.mark.parametrize("rule", [rule for rule in RULES.values() if rule.failing], ids=lambda rule: rule.name)
def test_the_example_on_a_rules_page_fails_and_its_repair_passes(project, rule):

    for files, expected in ((rule.failing, [rule.name]), (rule.repair, [])):
        for path, text in files.items():
            project.write(path, text)
        assert project.check().rules == expected


def test_the_reference_is_what_explain_prints(project):
    assert project.run("explain").out == (REPOSITORY / "docs/reference/rules.md").read_text()


def test_one_finding_per_site_with_all_owners_and_the_shortest_route(project):
    project.write("util.py", "def read(x):\n    return x.item()\n\ndef far(x):\n    return read(x)\n")
    project.kernels("import util", kernel("return util.far(x)", name="A"), kernel("return util.read(x)", name="B"))
    (finding,) = project.check().findings
    assert finding["rule"] == "sync-in-capture"
    assert (finding["path"], finding["line"], finding["column"]) == ("util.py", 2, 12)
    assert (finding["site"], finding["kind"], finding["certainty"]) == ("util.py::read", "d2h", "certain")
    assert finding["owners"] == ["k.py::A", "k.py::B"]
    assert [hop["function"] for hop in finding["route"]] == ["B.execute", "read"]


@pytest.mark.parametrize(
    ("entry", "rule"),
    [
        (allow("k.py::K.execute"), "sync-in-capture"),
        (allow("k.py::K.execute", "k.py::K", premise="outside-capture"), "sync-in-capture"),
        (allow("k.py::K.execute", "k.py::K", premise="warm-up"), "sync-in-capture"),
        (allow("k.py::K.execute", premise="warm-up"), "sync-in-capture"),
        (dismiss("k.py::K.execute"), "sync-in-capture"),
        (K_ENTRY, "owner-cannot-decline"),
        (allow("k.py::K.execute", "*::*", premise="can-decline"), "owner-cannot-decline"),
    ],
)
def test_no_entry_silences_a_kernel_that_never_declines(project, entry, rule):
    assert project.kernels(kernel()).allowlist(entry).check().rules == [rule]


@pytest.mark.parametrize(
    ("method", "rules"),
    [
        ("forward", ["sync-in-capture"]),
        ("__call__", ["sync-in-capture"]),
        ("anything_public", ["sync-in-capture"]),
        ("_private", []),
        ("__init__", []),
        ("close", []),
        ("warm_up", []),
    ],
)
def test_entry_points(project, method, rules):
    members = f"def {method}(self):\n    cupy.cuda.Device().synchronize()"
    assert project.kernels(kernel("return x", members=members)).check().rules == rules


def test_a_setup_method_is_captured_when_an_entry_point_calls_it(project):
    members = "def plan(self):\n    cupy.cuda.Device().synchronize()"
    project.allowlist(table("scan", setup_methods=["plan"]))
    assert project.kernels(kernel("return x", members=members)).check().rules == []
    assert project.kernels(kernel("self.plan()", members=members)).check().rules == ["sync-in-capture"]


DECLINING = {
    "false": ("return False", ""),
    "unsupported": (DECLINE, ""),
    "helper": ("return self._refuse()", f"def _refuse(self):\n    {DECLINE}"),
    "class attribute": ("return self.ANSWER", 'ANSWER = CaptureSupport.unsupported("no")'),
    "field": ("return self.answer", 'def __init__(self):\n    self.answer = CaptureSupport.unsupported("no")'),
    "local": ('answer = CaptureSupport.unsupported("no")\nreturn answer', ""),
    "super": ("return super().capture_support()", ""),
}
NOT_DECLINING = {
    "comment": "# return CaptureSupport.unsupported('no')\nreturn CaptureSupport.supported()",
    "string": "'''return CaptureSupport.unsupported(\"no\")'''\nreturn CaptureSupport.supported()",
    "after return": f"return CaptureSupport.supported()\n{DECLINE}",
    "if False": f"if False:\n    {DECLINE}\nreturn CaptureSupport.supported()",
    "while 0": f"while 0:\n    {DECLINE}\nreturn CaptureSupport.supported()",
    "contradiction": f"if self.a and not self.a:\n    {DECLINE}\nreturn CaptureSupport.supported()",
    "not returned": "CaptureSupport.unsupported('no')\nreturn CaptureSupport.supported()",
    "overwritten": "answer = CaptureSupport.unsupported('no')\nanswer = CaptureSupport.supported()\nreturn answer",
    "nested function": f"def refuse():\n    {DECLINE}\nreturn CaptureSupport.supported()",
    "finally": f"try:\n    {DECLINE}\nfinally:\n    return CaptureSupport.supported()",
    "unresolved": "import elsewhere\nreturn elsewhere.answer()",
    "another class": "import elsewhere\nreturn elsewhere.Feature.unsupported('no')",
}


@pytest.mark.parametrize(("support", "members"), DECLINING.values(), ids=DECLINING)
def test_ways_to_decline(project, support, members):
    project.kernels(kernel(support=support, members=members))
    assert project.check().rules == ["unreviewed-sync"]
    assert project.allowlist(K_ENTRY).check("--strict").rules == []


@pytest.mark.parametrize("support", NOT_DECLINING.values(), ids=NOT_DECLINING)
def test_what_only_looks_like_declining(project, support):
    assert project.kernels(kernel(support=support)).allowlist(K_ENTRY).check().rules == ["owner-cannot-decline"]


def test_a_refusal_belongs_to_its_class_and_not_to_the_file(project):
    project.kernels(READ, kernel("read(x)", DECLINE, name="Honest"), kernel("read(x)", name="Liar"))
    (finding,) = project.allowlist(allow("k.py::read", "k.py::*")).check().findings
    assert (finding["rule"], finding["owners"]) == ("owner-cannot-decline", ["k.py::Liar"])


@pytest.mark.parametrize(
    ("subclass", "rules"),
    [
        ("class Sub(K): pass", []),
        ("class Sub(K):\n    def capture_support(self): return True", ["owner-cannot-decline"]),
        ("class Yes:\n    def capture_support(self): return True\nclass Sub(Yes, K): pass", ["owner-cannot-decline"]),
        ("class Yes:\n    def capture_support(self): return True\nclass Sub(K, Yes): pass", []),
        ("class Sub(K):\n    def capture_support(self): return True\n    def execute(self, x): return x", []),
        (
            "class Sub(K):\n    def capture_support(self): return True\n    def execute(self, x): super().execute(x)",
            ["owner-cannot-decline"],
        ),
    ],
)
def test_each_subclass_is_checked_on_its_own(project, subclass, rules):
    project.kernels(kernel(support=DECLINE)).write("sub.py", f"from k import K\n{subclass}\n").allowlist(K_ENTRY)
    run = project.check()
    assert run.rules == rules
    assert all(finding["owners"] == ["sub.py::Sub"] for finding in run.findings)


def test_an_entry_covers_only_its_owners(project):
    project.kernels(READ, kernel("read(x)", DECLINE, name="A"), kernel("read(x)", DECLINE, name="B"))
    (finding,) = project.allowlist(allow("k.py::read", "k.py::A")).check().findings
    assert (finding["rule"], finding["owners"]) == ("unreviewed-sync", ["k.py::B"])
    assert project.allowlist(allow("k.py::read", ["k.py::A", "k.py::B"])).check().rules == []
    assert project.allowlist(allow("k.py::read")).check().rules == ["unreviewed-sync"]


def test_the_printed_entries_pass_once_they_have_a_reason_and_name_their_calls(project):
    printed = project.kernels(kernel("return x.item(), x.get()", DECLINE)).run("check").out
    entries = re.findall(r" +\[\[allow]].*?why = \"\"\n", printed, re.DOTALL)
    assert "must not be blank" in project.allowlist(*entries).check().err
    assert project.allowlist(*(each.replace('""', '"Reviewed."') for each in entries)).check().rules == []
    assert project.edit("k.py", "x.get()", "x.tolist()").check().rules == ["stale-entry", "unreviewed-sync"]


@pytest.mark.parametrize(("count", "rules"), [(1, ["unreviewed-sync"] * 2), (2, []), (3, ["stale-entry"])])
def test_count(project, count, rules):
    project.kernels(kernel("return x.item(), x.get()", DECLINE))
    assert project.allowlist(allow("k.py::K.execute", "k.py::K", count=count)).check().rules == rules


def test_api_pins_the_call_that_was_reviewed(project):
    project.allowlist(allow("k.py::K.execute", "k.py::K", api="cupy.ndarray.get"))
    assert project.kernels(kernel("return x.get()", DECLINE)).check().rules == []
    assert project.kernels(kernel("return x.tolist()", DECLINE)).check().rules == ["stale-entry", "unreviewed-sync"]


def test_scope(project):
    project.kernels(READ, "def upload():\n    return cupy.asarray(numpy.ones(3))", kernel("return x"))
    assert project.check().rules == []
    (finding,) = project.allowlist(SCOPE_ALL).check().findings
    assert (finding["rule"], finding["site"], finding["owners"]) == ("unreviewed-sync", "k.py::read", [])
    assert project.allowlist(SCOPE_ALL, allow("k.py::read")).check().rules == []


def test_names_of_nested_and_module_level_sites(project):
    project.write(
        "a.py", "import cupy\ncupy.ones(1).get()\ndef outer():\n    def inner():\n        cupy.ones(1).get()\n"
    )
    assert project.allowlist(SCOPE_ALL, allow("a.py::<module>"), allow("a.py::outer.inner")).check().rules == []


@pytest.mark.parametrize(
    ("execute", "entry", "cause"),
    [
        ("return x", K_ENTRY, "no longer has a site"),
        ("if not torch.cuda.is_current_stream_capturing():\n    x.item()", K_ENTRY, "now guarded"),
        ("return x", allow("k.py::K.exceute", "k.py::K"), "did you mean `k.py::K.execute`"),
        ("return x", allow("gone.py::f"), "there is no file gone.py"),
        ("return x", allow("k.py::read", "k.py::K"), "K no longer reaches the site"),
        ("return x", allow("k.py::read", "k.py::Kernal"), "is gone"),
        ("read(x)", allow("k.py::read", ["k.py::K", "k.py::Gone"]), "k.py::Gone is gone"),
        ("if not torch.cuda.is_current_stream_capturing():\n    read(x)", allow("k.py::read", "k.py::K"), "guarded"),
        ("return x", dismiss("k.py::K.execute"), "no longer has a site"),
    ],
)
def test_stale_entries(project, execute, entry, cause):
    run = project.kernels(READ, kernel(execute, DECLINE)).allowlist(entry).check()
    assert run.rules == ["stale-entry"]
    assert (run.findings[0]["path"], run.findings[0]["line"]) == ("allowlist.toml", 3)
    assert cause in run.findings[0]["message"]


@pytest.mark.parametrize(
    ("support", "members", "rules"),
    [
        (DECLINE, "", []),
        ('return CaptureSupport.unsupported("an 8-byte " "count " + "D2H")', "", []),
        ('return CaptureSupport.unsupported(f"{self.name}: 8-byte count D2H")', "", []),
        ("return CaptureSupport.unsupported(self.WHY)", 'WHY = "8-byte count D2H"', []),
        ('return CaptureSupport.unsupported(reason="8-byte count D2H")', "", []),
        (
            '"8-byte count D2H"\nreturn CaptureSupport.unsupported("no")',
            'OTHER = "8-byte count D2H"',
            ["reason-mismatch"],
        ),
        (f'if False:\n    {DECLINE}\nreturn CaptureSupport.unsupported("no")', "", ["reason-mismatch"]),
        ('return CaptureSupport.unsupported(f"{self.size}-byte count D2H")', "", ["reason-mismatch"]),
        ("return False", "", ["reason-mismatch"]),
    ],
)
def test_reason_contains(project, support, members, rules):
    project.allowlist(allow("k.py::K.execute", "k.py::K", reason_contains=["8-byte count D2H"]))
    assert project.kernels(kernel(support=support, members=members)).check().rules == rules


PHASES = "\ndef prepare(self): return 1\ndef materialize(self): return 2"


@pytest.mark.parametrize(
    ("members", "rules"),
    [
        ("output_policy = Policy.DEVICE_WORKSPACE" + PHASES, []),
        ('output_policy = "device_workspace"' + PHASES, []),
        ("def output_policy(self): return Policy.DEVICE_WORKSPACE" + PHASES, []),
        ("@property\ndef output_policy(self): return Policy.DEVICE_WORKSPACE" + PHASES, []),
        ("output_policy = Policy.HOST_OWNED" + PHASES, ["policy-mismatch"]),
        (PHASES, ["policy-mismatch"]),
        ("output_policy = Policy.DEVICE_WORKSPACE\ndef prepare(self): return 1", ["policy-mismatch"]),
    ],
)
def test_output_policy(project, members, rules):
    policy = "import enum\nclass Policy(enum.Enum):\n    HOST_OWNED = 1\n    DEVICE_WORKSPACE = 2"
    project.allowlist(allow("k.py::K.execute", "k.py::K", output_policy="DeviceWorkspace"))
    assert project.kernels(policy, kernel(support=DECLINE, members=members)).check().rules == rules


LIKELY = "def forward(lengths: torch.Tensor):\n    return lengths.tolist()\n"
FORWARD = table("root", function="k.py::forward")


def test_a_dismissal_is_counted_and_strict_refuses_it_in_captured_code(project):
    project.kernels(LIKELY).allowlist(FORWARD, dismiss("k.py::forward"))
    run = project.check()
    assert (run.rules, run.json["summary"]["dismissed"]) == ([], 1)
    assert project.check("--strict").rules == ["sync-in-capture"]
    project.edit("k.py", "lengths.tolist()", "lengths.tolist(), lengths.item()")
    assert project.check().rules == ["sync-in-capture"] * 2


def test_strict_accepts_a_dismissal_outside_captured_code(project):
    assert project.kernels(LIKELY).allowlist(SCOPE_ALL, dismiss("k.py::forward")).check("--strict").rules == []


def test_the_threshold_of_certainty(project):
    project.kernels(LIKELY).allowlist(FORWARD)
    assert project.check().rules == ["sync-in-capture"]
    assert project.check("--certainty", "certain").rules == []
    assert project.allowlist(table("scan", certainty="certain"), FORWARD).check().rules == []


def test_a_higher_threshold_on_one_run_makes_no_entry_stale(project):
    project.kernels(LIKELY).allowlist(SCOPE_ALL, allow("k.py::forward"))
    assert project.check("--certainty", "certain").rules == []


def test_a_host_name_lowers_likely_and_never_certain(project):
    project.allowlist(table("scan", host_names=["len*"]), FORWARD)
    assert project.kernels(LIKELY).check().rules == []
    assert project.check("--certainty", "possible").rules == ["sync-in-capture"]
    assert project.kernels(LIKELY.replace("torch.Tensor", "cupy.ndarray")).check().rules == ["sync-in-capture"]


def test_an_unresolved_call_in_a_kernel_that_can_decline_counts_where_it_says_supported(project):
    support = "return False if self.eager else True"
    assert project.kernels(kernel("if self.eager:\n    flag(x)", support)).check("--strict").rules == []
    run = project.kernels(kernel("if self.other:\n    flag(x)", support)).check()
    assert run.rules == ["unresolved-call"]
    assert [(call["callee"], call["owners"]) for call in run.json["unresolved"]] == [("flag", ["k.py::K"])]
    assert "unresolved: flag in K.execute" in project.run("--show-unresolved").out


def test_a_clean_run_says_what_it_checked(project):
    run = project.kernels(kernel(support=DECLINE)).allowlist(K_ENTRY).run()
    assert run.out.splitlines() == [
        "No findings.",
        "Checked 2 files: 2 kernels (2 can decline), 1 site, 1 allowlist entry.",
        "Taken on trust: nothing.",
    ]

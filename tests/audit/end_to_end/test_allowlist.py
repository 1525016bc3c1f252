"""An allowlist as people save it gives the same result; a wrong one gives an error that names the key."""

import pytest

from tests.audit.end_to_end.harness import DECLINE, K_ENTRY, allow, kernel, table

SITE = "k.py::K.execute"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[scna]", "unknown key `scna`; did you mean `scan`?"),
        ("[scan]\npath = []", "unknown key `path`; did you mean `paths`?"),
        ("[scan]\npaths = 'k.py'", "`paths`: expected `array`, got `str`"),
        ("[scan]\npaths = ['k.pi']", "`k.pi` does not exist; did you mean `k.py`?"),
        ("[scan]\npaths = []", "no files to check"),
        ("[scan]\nexclude = ['*.py']", "no files to check"),
        ("[scan]\nscope = 'al'", "did you mean `all`?"),
        ("[scan]\nsetup_methods = ['execute']", "`setup_methods` may not hold `execute`"),
        ("[[scan]]", "[scan]: must be a table"),
        ("[allow]", "write [[allow]]"),
        (table("allow", site=SITE), "allowlist.toml:3: [[allow]]: `why` is required"),
        (table("allow", site=SITE, why=" \t"), "`why` must not be blank"),
        (table("dismiss", site=SITE, why=""), "`why` must not be blank"),
        (allow(SITE, onwer="k.py::K"), "unknown key `onwer`; did you mean `owner`?"),
        (allow(SITE, count="2"), "`count`: expected `int`, got `str`"),
        (allow(SITE, count=True), "`count`: expected `int`, got `bool`"),
        (allow(SITE, count=0), "`count`: expected `int` >= 1"),
        (allow(SITE, "k.py::K", premise="warmup"), "did you mean `warm-up`?"),
        (allow(SITE, premise="declines"), "needs an `owner`"),
        (allow(SITE, reason_contains=["a"]), "`reason_contains` needs an `owner`"),
        (allow(SITE, "k.py::K", reason_contains=[""]), "`reason_contains` must not be blank"),
        (allow("k.py:12"), "`site` is `k.py:12`, but a name is written path::Qualified.name"),
        (allow("k.py::K.*"), "names one function and is never a glob"),
        (K_ENTRY + allow(f"./{SITE}", ["k.py::K"]), "allowlist.toml:7: [[allow]]: duplicate of line 3"),
        (table("root"), "give exactly one of"),
        (table("root", function="k.py::f", context="k.py::g"), "give exactly one of"),
        (table("root", function="k.py::f", assume=["a ="]), "`assume` holds `a =`"),
        (table("declaration", name="level", declines=[]), "`declines` must hold at least one value"),
        (table("edge", to="k.py::f"), "`from` is required"),
        (table("call", name="a.b", kind="d2d"), "`kind` is `d2d`"),
        ("[[allow]\n", "not valid TOML"),
        ('[[allow]]\nsite = "ops\\k.py::f"', "write a path with / or inside 'single quotes'"),
    ],
)
def test_errors_name_the_key(project, text, message):
    run = project.kernels(kernel()).allowlist(text).check()
    assert (run.code, run.out) == (2, "")
    assert message in run.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "`version` is missing"),
        (b"version = 2", "this release reads version 1"),
        (b"version = '1'", "`version` must be an integer"),
        ("version =\xa01".encode(), "(at line 1, column 10): `version =\\xa01`"),
        (b'version = 1\n[scan]\nscope = "ALL"', "did you mean `all`?"),
        (b"verison = 1", "did you mean `version`?"),
        ("version = 1\n# caf\xe9".encode("latin-1"), "allowlist.toml:2: not UTF-8"),
        ("version = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_errors_in_the_file_as_a_whole(project, content, message):
    run = project.kernels(kernel()).write("allowlist.toml", content).check()
    assert run.code == 2
    assert message in run.err


@pytest.mark.parametrize("path", ["ops/é k.py", "./ops/é k.py", "ops\\é k.py", ".\\ops\\é k.py", "ops//é k.py"])
def test_spellings_of_a_path(project, path):
    project.kernels(kernel(support=DECLINE), path="ops/é k.py")
    assert project.allowlist(table("scan", paths=[path]), allow(f"{path}::K.execute", f"{path}::K")).check().rules == []


def test_a_bom_and_crlf(project):
    text = f"version = 1\n\n{K_ENTRY}\n{allow('k.py::gone')}".replace("\n", "\r\n")
    (finding,) = (
        project.kernels(kernel(support=DECLINE)).write("allowlist.toml", text.encode("utf-8-sig")).check().findings
    )
    assert (finding["rule"], finding["line"]) == ("stale-entry", 8)


def test_the_nearest_allowlist_up_to_the_repositorys_root(project, monkeypatch):
    project.kernels(kernel(support=DECLINE)).allowlist(K_ENTRY).write("deep/er/a.py", "")
    monkeypatch.chdir("deep/er")
    assert project.check().rules == []
    assert project.check("../../k.py").rules == []
    (project.folder / "deep/.git").mkdir()
    assert "nothing to check" in project.check().err
    assert project.check("--allowlist", "../../allowlist.toml").rules == []
    assert "cannot be read" in project.check("--allowlist", "missing.toml").err

"""Times the auditor beside LibCST's own parse of the same files.

    python benchmarks/audit_speed.py check FOLDER...    cold and after edits; a folder holds vllm, sglang or lmdeploy
    python benchmarks/audit_speed.py init FOLDER...     cold, on all of any folder
    python benchmarks/audit_speed.py scripts SCRIPT... --python ENVIRONMENT    each alone, on installed packages

The Python files of each folder are copied first. Times are CPU seconds, of the command and all its processes.
It fails if a cached run prints anything else than one with --no-cache.
"""

from __future__ import annotations

import argparse
import ast
import compileall
import contextlib
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil
from random_edits import Editor, Source

import audit
from audit.analysis.workspace import Workspace
from audit.app.audits import CACHE_FOLDER
from audit.config import project as projects
from audit.names import IMPORT_ROOT
from audit.settings import Settings
from audit.source.cache import Cache, slot_file
from audit.source.environment import package_folders
from audit.source.installed import Installed

EXAMPLES = Path(__file__).parents[1] / "examples"
PARSE = "import libcst, sys\nfor path in open(sys.argv[1]): libcst.parse_module(open(path[:-1], 'rb').read())"
AUDIT = [sys.executable, "-P", "-m", "audit"]
CHECK = [*AUDIT, "check", "--format", "json"]
COMMENTS = 5
MODEL_EDITS = 20
SAMPLE_SECONDS = 0.2


class Case(NamedTuple):
    allowlist: str
    layer: str
    """The file of a layer that most captured code uses."""
    method: str
    """Its first parameter after `self` is a tensor."""


CASES = {
    "lmdeploy": Case(
        'version = 1\n[[root]]\nfunction = "lmdeploy/pytorch/models/*.py::*ForCausalLM.forward"\n',
        "lmdeploy/pytorch/nn/norm.py",
        "RMSNorm.forward",
    ),
    "vllm": Case(
        (EXAMPLES / "vllm/allowlist.toml").read_text(),
        "vllm/model_executor/layers/linear.py",
        "RowParallelLinear.forward",
    ),
    "sglang": Case(
        (EXAMPLES / "sglang/allowlist.toml").read_text(),
        "sglang/srt/layers/attention/triton_backend.py",
        "TritonAttnBackend.forward_decode",
    ),
}
BODY_EDITS = {"a statement": "unused = {} + 1", "a host read": "{}.sum().item()", "another result": "return {}"}
# An installed package that the random edits upgrade. The layer is made to call it.
PACKAGE = "import torch\nCHECKS = True\ndef inspect(x):\n    if CHECKS:\n        print(x.sum().item())\n    return x\n"


class Cost(NamedTuple):
    cpu: float
    wall: float
    busiest: float
    """The CPU time of the process that took most."""
    megabytes: int
    """The peak of all processes together."""
    largest: int
    output: bytes


def measure(command: list[str], folder: Path) -> Cost:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start, busiest, peak = time.perf_counter(), 0.0, 0
        process = psutil.Popen(command, cwd=folder, stdout=output, stderr=errors, env=environment(folder))
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                busiest = max(busiest, *(sum(each.cpu_times()[:2]) for each in family))
            time.sleep(SAMPLE_SECONDS)
        wall, (_, status, usage) = time.perf_counter() - start, ended
        output.seek(0)
        errors.seek(0)
        printed = output.read()
        # A random edit may break the syntax, which a check reports and exits 2 for.
        if os.waitstatus_to_exitcode(status) not in (0, 1) and not printed.startswith(b"{"):
            sys.exit(f"{command} failed: {errors.read().decode()}")
        return Cost(usage.ru_utime + usage.ru_stime, wall, busiest, peak >> 20, usage.ru_maxrss >> 10, printed)


def environment(folder: Path) -> dict[str, str]:
    """Nothing that this machine has installed or cached counts."""
    return {**os.environ, "VIRTUAL_ENV": str(folder.with_name("venv")), "XDG_CACHE_HOME": str(folder.with_name("user"))}


@contextlib.contextmanager
def copied(source: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "project")
        for file in source.rglob("*.py"):
            (folder / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / file.relative_to(source))
        packages = Path(scratch, "venv/lib/python3.11/site-packages")
        (packages / "inspector-1.0.dist-info").mkdir(parents=True)
        (packages / "inspector.py").write_text(PACKAGE)
        yield folder


def bare_parse(files: list[Path], folder: Path) -> Cost:
    listing = folder.with_name("parsed.txt")
    listing.write_text("".join(f"{file}\n" for file in files))
    return measure([sys.executable, "-c", PARSE, str(listing)], folder)


def report_scripts(scripts: list[Path], python: Path) -> None:
    """Each starts with no cache, not even that of the installed packages."""
    command, rows = [*CHECK, "--python", str(python)], []
    packages = package_folders(python, Path.cwd())
    for script in scripts:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "project")
            folder.mkdir()
            copy = Path(shutil.copy(script, folder))
            cold = measure(command, folder)
            files = [copy, *_parsed_packages(packages, Path(scratch, "user", "capture-audit"))]
            copy.write_text(f"edited = 1\n{copy.read_text()}")
            edited = measure(command, folder).cpu
            rows.append((bare_parse(files, folder).cpu, cold.cpu, edited, _edit_in_workspace(copy, python)))
        times = "parse {:.2f} s, cold {:.2f} s, edited {:.2f} s, in a workspace {:.2f} s".format(*rows[-1])
        print(f"{script.stem:32}{len(files):4} files; {times}")
    floor, first, second, resident = map(sum, zip(*rows, strict=True))
    print(f"In all: cold {first:.1f} s, {first / floor:.2f}x the parse; after an edit {second / first:.0%} of cold")
    print(f"In a workspace, an edit costs {resident / first:.0%} of cold")


def _edit_in_workspace(script: Path, python: Path) -> float:
    os.environ.update(environment(script.parent))
    with contextlib.chdir(script.parent):
        settings = projects.load(projects.Options(python=str(python))).settings
    workspace = Workspace(cache_folder=script.parent / CACHE_FOLDER)
    first, second = (f"edited = {number}\n{script.read_text()}" for number in (2, 3))
    _answer(workspace, settings, script.name, first)
    cpu, _ = _answer(workspace, settings, script.name, second)
    workspace.close()
    return cpu


def _answer(workspace: Workspace, settings: Settings, path: str, unsaved: str) -> tuple[float, float]:
    """The CPU time, with the work that it does after answering, and the wall time until it answers."""
    spent, start = _cpu_of_children(), time.perf_counter()
    workspace.set_text(path, unsaved)
    workspace.facts(settings)
    wall = time.perf_counter() - start
    while (now := _cpu_of_children()) != (time.sleep(SAMPLE_SECONDS) or _cpu_of_children()):
        pass
    return now - spent, wall


def _parsed_packages(packages: tuple[str, ...], cache: Path) -> Iterator[Path]:
    slots, installed = {each.name for each in cache.glob("*")}, Installed(packages, Cache(None))
    for root in packages:
        for file in Path(root).rglob("*.py"):
            name = file.relative_to(root).as_posix()
            release = installed.distribution(f"{root}{IMPORT_ROOT}{name}")
            if slot_file(f"summary {release.name} {release.version} {name}") in slots:
                yield file


def report_cold(name: str, command: list[str], folder: Path) -> tuple[Cost, list[Path]]:
    """Also return the files that it parsed."""
    cold = measure(command, folder)
    slots = {each.name for each in (folder / CACHE_FOLDER).iterdir()}
    files = [
        file
        for file in sorted(folder.rglob("*.py"))
        if slot_file(f"summary {file.relative_to(folder).as_posix()}") in slots
    ]
    floor = bare_parse(files, folder)
    lines = sum(file.read_bytes().count(b"\n") for file in files)
    stored = sum(each.stat().st_size for each in (folder / CACHE_FOLDER).iterdir()) >> 20
    print(f"{name}: {len(files):,} files parsed, {lines:,} lines; load average {os.getloadavg()[1]:.1f}")
    print(f"  {'bare parse':32}{floor.cpu:7.1f} s")
    print(f"  {'cold':32}{cold.cpu:7.1f} s  {cold.cpu / floor.cpu:.2f}x the parse")
    print(f"  {'wall time':32}{cold.wall:7.1f} s  {cold.cpu / cold.wall:.2f} cores busy")
    print(f"  {'the busiest process':32}{cold.busiest:7.1f} s  so at most {cold.cpu / cold.busiest:.2f} cores busy")
    print(f"  memory {cold.megabytes:,} MB in all, {cold.largest:,} MB in the largest process; cache {stored} MB")
    return cold, files


def report_share(label: str, seconds: list[float], cold: Cost) -> None:
    median = statistics.median(seconds)
    worst = f", {max(seconds) / cold.cpu:.1%} at worst of {len(seconds)}" if len(seconds) > 1 else ""
    print(f"  {label:32}{median:7.2f} s  {median / cold.cpu:.1%} of cold{worst}")


def with_statement(text: str, method: str, template: str) -> str:
    """Put it before the method's last statement."""
    source, (class_name, name) = Source(text, random.Random(0)), method.split(".")
    cls = source.pick(ast.ClassDef, lambda each: each.name == class_name)
    function = source.pick(ast.FunctionDef, lambda each: each.name == name and each in cls.body)
    return source.put(function.body[-1], template.format(function.args.args[1].arg))


def cost_of(path: Path, text: str, folder: Path) -> float:
    """Of the check after one edit, which is then undone."""
    before = path.read_text() if path.exists() else None
    path.write_text(text)
    seconds = measure(CHECK, folder).cpu
    path.unlink() if before is None else path.write_text(before)
    measure(CHECK, folder)
    return seconds


def report_edits(case: Case, files: list[Path], cold: Cost, folder: Path) -> None:
    layer = folder / case.layer
    report_share("nothing changed", [measure(CHECK, folder).cpu], cold)
    commented = [layer, *random.Random(0).sample(files, COMMENTS - 1)]
    report_share("a comment", [cost_of(each, f"# A comment.\n{each.read_text()}", folder) for each in commented], cold)
    report_share("a new file", [cost_of(layer.with_name("new.py"), "def new(x): return x\n", folder)], cold)
    text = layer.read_text()
    for label, template in BODY_EDITS.items():
        layer.write_text(with_statement(text, case.method, template))
        report_share(f"{label} in the layer", [measure(CHECK, folder).cpu], cold)
    layer.write_text(with_statement(text, case.method, BODY_EDITS["a host read"]))
    report_share("the read again, with check PATH", [measure([*CHECK, case.layer], folder).cpu], cold)
    layer.write_text(text)
    if measure(CHECK, folder).output != cold.output:
        sys.exit("with the edits undone, the output differs from the cold run's")


def report_workspace(case: Case, cold: Cost, folder: Path) -> None:
    os.environ.update(environment(folder))
    settings = projects.load(projects.Options(allowlist=str(folder / "allowlist.toml"))).settings
    workspace, text = Workspace(cache_folder=folder / CACHE_FOLDER), (folder / case.layer).read_text()
    _answer(workspace, settings, case.layer, text)
    for label, template in {"a comment": "# {}", **BODY_EDITS}.items():
        cpu, wall = _answer(workspace, settings, case.layer, with_statement(text, case.method, template))
        print(f"  {'workspace, ' + label:32}{cpu:7.2f} s  {cpu / cold.cpu:.1%} of cold", end="; ")
        print(f"answered in {wall:.2f} s, {wall / cold.wall:.1%} of its wall time")
    workspace.close()


def report_edits_in_models(case: Case, cold: Cost, folder: Path) -> None:
    """Most edits are not to a shared layer. Each of these makes a method of some model return its input."""
    settings = projects.load(projects.Options(allowlist=str(folder / "allowlist.toml"))).settings
    workspace, walls = Workspace(cache_folder=folder / CACHE_FOLDER), []
    methods = [
        (path, f"{cls.name}.forward")
        for path in settings.audited
        for cls in (ast.parse((folder / path).read_bytes()).body if "/models/" in path else ())
        if isinstance(cls, ast.ClassDef)
        if any(getattr(each, "name", "") == "forward" and each.args.args[1:] for each in cls.body)
    ]
    _answer(workspace, settings, case.layer, (folder / case.layer).read_text())
    for path, method in random.Random(0).sample(methods, min(len(methods), MODEL_EDITS)):
        edited = with_statement((folder / path).read_text(), method, BODY_EDITS["another result"])
        walls.append(_answer(workspace, settings, path, edited)[1] / cold.wall)
    workspace.close()
    if walls:
        median = statistics.median(walls)
        print(f"  workspace, {len(walls)} models: answered in {median:.1%} of its wall time, at worst {max(walls):.1%}")


def _cpu_of_children() -> float:
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def report_random_edits(case: Case, files: list[Path], cold: Cost, folder: Path, count: int, every: int) -> None:
    layer = folder / case.layer
    layer.write_text(with_statement(layer.read_text(), case.method, "import inspector; inspector.inspect({})"))
    chosen = [layer, *random.Random(0).sample([each for each in files if each.is_relative_to(layer.parent)], 8)]
    editor, seconds = Editor(folder, chosen, list(folder.parent.rglob("inspector.py")), seed=0), []
    for number in range(1, count + 1):
        edit = editor.upgrade() if number % every == 1 else editor.edit()
        cached = measure(CHECK, folder)
        seconds.append(cached.cpu)
        if (number % every == 0 or number == count) and cached.output != measure([*CHECK, "--no-cache"], folder).output:
            sys.exit(f"after edit {number}, {edit}, the output differs from that of --no-cache")
    report_share("a random edit near the layer", seconds, cold)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=("check", "init", "scripts"))
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--python", type=Path, help="the environment that has the scripts' packages")
    parser.add_argument("--edits", type=int, default=20, help="how many random edits to make")
    parser.add_argument("--every", type=int, default=10, help="compare with --no-cache after every so many")
    arguments = parser.parse_args()
    # As installing a wheel does, and as was done for LibCST.
    compileall.compile_dir(Path(audit.__file__).parent, quiet=1)
    if arguments.command == "scripts":
        if arguments.python is None:
            parser.error("scripts needs --python")
        report_scripts(arguments.sources, arguments.python.absolute())
        return
    for source in arguments.sources:
        with copied(source) as folder:
            if arguments.command == "init":
                cold, _ = report_cold(f"init on {source.name}", [*AUDIT, "init"], folder)
                report_share("the next check", [measure(CHECK, folder).cpu], cold)
                continue
            names = [name for name in CASES if (folder / name).is_dir()]
            if not names:
                sys.exit(f"{source} holds none of {', '.join(CASES)}")
            case = CASES[names[0]]
            (folder / "allowlist.toml").write_text(case.allowlist)
            cold, files = report_cold(f"check on {names[0]}", CHECK, folder)
            report_edits(case, files, cold, folder)
            report_workspace(case, cold, folder)
            report_edits_in_models(case, cold, folder)
            if arguments.edits:
                report_random_edits(case, files, cold, folder, arguments.edits, arguments.every)


if __name__ == "__main__":
    main()

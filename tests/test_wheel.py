"""Both packages work from a wheel, outside the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    builder = pytest.importorskip("hatchling.builders.wheel")
    folder = tmp_path_factory.mktemp("installed")
    (wheel,) = builder.WheelBuilder(str(REPOSITORY)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


def python(installed, folder, *arguments):
    environment = os.environ | {"PYTHONPATH": str(installed)}
    return subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)


def test_every_source_and_data_file_is_shipped(installed):
    def files(root):
        found = (path.relative_to(root) for name in ("audit", "runtime") for path in (root / name).rglob("*"))
        return {path for path in found if path.suffix in (".py", ".cu", ".cuh", ".toml", ".typed")}

    assert files(installed) == files(REPOSITORY)
    assert any(path.suffix == ".cu" for path in files(installed))


def test_the_script_and_the_plugin_are_declared(installed):
    (entry_points,) = installed.glob("*.dist-info/entry_points.txt")
    assert "capture-audit = audit.cli:main" in entry_points.read_text()
    assert "[pytest11]" in entry_points.read_text()


def test_the_auditor_runs(installed, tmp_path):
    (tmp_path / "a.py").write_text("import cupy\ndef f(x: cupy.ndarray):\n    return x.item()\n")
    done = python(installed, tmp_path, "-m", "audit", "--root", "a.py::f")
    assert (done.returncode, done.stderr) == (1, "")
    assert "error[sync-in-capture]" in done.stdout


def test_the_runtime_runs(installed, tmp_path):
    script = "import numpy, runtime; print(runtime.__file__); print(runtime.unique(numpy.array([2, 1, 1]))[0])"
    done = python(installed, tmp_path, "-c", script)
    assert done.stdout.splitlines() == [str(installed / "runtime/__init__.py"), "[1 2]"], done.stderr

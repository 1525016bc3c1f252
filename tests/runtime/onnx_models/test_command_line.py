import subprocess
import sys

import numpy as np
import onnx
import pytest

from runtime.__main__ import main
from tests.runtime.onnx_models.models import EXAMPLES, ROOT, parse


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(parse("g (int64[n] a, int64[n] b) => (int64[k] file) { c = Add (a, b) file = Unique (c) }"), "two.onnx")
    onnx.save(parse("g (int64[n] x) => (int64[n] y) { y = Neg (x) }"), "one.onnx")
    np.save("a.npy", [1, 2, 1])
    np.save("b.npy", [10, 20, 10])
    np.save("objects.npy", np.array([{}]))
    np.savez("both.npz", a=[1, 2, 1], b=[10, 20, 10])
    (tmp_path / "empty.npy").touch()
    (tmp_path / "cut.npz").write_bytes((tmp_path / "both.npz").read_bytes()[:100])


@pytest.mark.parametrize("inputs", [["both.npz"], ["b.npy", "a.npy"], ["a=b.npy", "b=a.npy"]])
def test_run_saves_outputs_by_name(inputs):
    assert main(["run", "two.onnx", "-o", "out.npz", *inputs]) == 0
    assert np.load("out.npz")["file"].tolist() == [11, 22]


def test_run_prints_outputs(capsys):
    assert main(["run", "one.onnx", "a.npy"]) == 0
    assert capsys.readouterr().out == "'y': int64 [3]\n[-1 -2 -1]\n"


@pytest.mark.parametrize("arguments", [["--shape", "a=3"], ["both.npz"]])
def test_explain_takes_shapes_or_inputs(capsys, arguments):
    assert main(["explain", "two.onnx", *arguments]) == 0
    text = capsys.readouterr().out
    assert "'b': int64 [3]" in text and "break: node 1 (Unique -> 'file')" in text


@pytest.mark.parametrize("command", ["run", "explain"])
def test_require_exits_with_1_on_a_break(capsys, command):
    assert main([command, "two.onnx", "both.npz", "--capture", "require"]) == 1
    assert "rejected before begin_capture" in capsys.readouterr().err
    assert main([command, "two.onnx", "both.npz", "--capture", "require", "--bound", "file=3"]) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.onnx"], "absent.onnx"),
        (["explain", "a.npy"], "'a.npy' is not a valid ONNX model"),
        (["run", "two.onnx", "a.npy"], "missing input: 'b'"),
        (["run", "two.onnx", "a.npy", "both.npz"], "'a' is given twice"),
        (["run", "one.onnx", "absent.npy"], "absent.npy"),
        (["run", "one.onnx", "objects.npy"], "'objects.npy' is not a .npy or .npz file of numbers"),
        (["run", "one.onnx", "empty.npy"], "'empty.npy' is not"),
        (["run", "one.onnx", "cut.npz"], "'cut.npz' is not"),
        (["explain", "one.onnx", "--shape", "x=1x2"], "'x' has shape [1, 2]"),
    ],
)
def test_bad_input_exits_with_2_and_the_cause(capsys, arguments, message):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


def test_runs_as_a_module_without_cupy():
    hide_cupy = "import runpy, sys; sys.modules['cupy'] = None; runpy.run_module('runtime', run_name='__main__')"
    command = [sys.executable, "-c", hide_cupy, "explain", str(EXAMPLES / "detector_tail.onnxtxt")]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "device: cpu" in done.stdout and "break: node 3 'nms'" in done.stdout

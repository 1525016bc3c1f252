"""Breaks the runtime in known ways, one at a time in a copy of the tree, and fails if its tests miss one.

python scripts/mutate_runtime.py                  # the CPU mutants
python scripts/mutate_runtime.py --device cuda    # the CUDA mutants, on a GPU
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
TESTS = "tests/runtime"


class Mutant(NamedTuple):
    name: str
    path: str
    #: Each regular expression must match `path` exactly once.
    edits: dict[str, str]
    #: The tests that must notice.
    tests: str


def replace(old: str, new: str) -> dict[str, str]:
    return {re.escape(old): new}


def twice(line: str) -> dict[str, str]:
    return {rf"(?m)^( +{re.escape(line)}.*\n)": r"\1\1"}


#: For both devices.
PLUGIN = [
    Mutant(
        "plugin: skip the copy into onnxruntime's output",
        "runtime/ort/island.py",
        {r"return (tensors\.output\(.*\))": r"return np.empty_like(\1)"},
        "ort/test_outputs.py::test_we_run_it_and_it_is_right",
    ),
    Mutant(
        "plugin: run the algorithm twice",
        "runtime/ort/island.py",
        twice("self.session.run_into("),
        "ort/test_outputs.py::test_one_pass_then_exact_outputs_then_one_copy",
    ),
]

CPU = [
    *PLUGIN,
    Mutant(
        "plugin: let onnxruntime fall back after an error",
        "runtime/ort/abi.py",
        replace("FAIL = 1", "FAIL = 11"),
        "ort/test_outputs.py::test_an_error_reaches_the_caller_and_the_next_run_works",
    ),
    Mutant(
        "Unique: force sorted order",
        "runtime/cpu/unique.py",
        replace("None if in_order else np.argsort(indices)", "None"),
        "test_unique.py::test_the_onnx_example",
    ),
    Mutant(
        "Unique: stop grouping NaNs",
        "runtime/cpu/unique.py",
        replace("heads[1:] &= ~np.isnan(ascending[:-1])", "pass"),
        "test_unique.py::test_nans_and_zeros_are_one_group_each_and_keep_their_first_bits",
    ),
    Mutant(
        "Unique: skip inverse and counts",
        "runtime/cpu/unique.py",
        replace("else None, inverse, counts]", "else None, np.zeros_like(inverse), np.zeros_like(counts)]"),
        "test_unique.py::test_the_onnx_example",
    ),
    Mutant(
        "Unique: run the algorithm twice",
        "runtime/cpu/unique.py",
        twice("_, results = _unique("),
        "test_outputs.py",
    ),
    Mutant(
        "NMS: invert the IoU test",
        "runtime/cpu/nms.py",
        replace("out=intersection) > threshold", "out=intersection) <= threshold"),
        "test_nms.py::test_an_iou_at_the_threshold_is_kept",
    ),
    Mutant(
        "NMS: ignore the score threshold",
        "runtime/cpu/nms.py",
        replace("if threshold is None else", "if True else"),
        "test_nms.py::test_a_score_at_the_threshold_is_dropped",
    ),
    Mutant(
        "NMS: swap centre width and height",
        "runtime/cpu/nms.py",
        replace("half = second / 2", "half = second[::-1] / 2"),
        "test_nms.py::test_centre_boxes_are_x_y_width_height",
    ),
    Mutant(
        "NMS: select twice",
        "runtime/cpu/nms.py",
        replace("owning(_select(", "owning([_select(inputs, self._signature)] and _select("),
        "test_outputs.py",
    ),
    Mutant(
        "outputs: skip materialization",
        "runtime/executor.py",
        replace("return data.copy()", "return np.zeros_like(data)"),
        "test_outputs.py",
    ),
    Mutant(
        "outputs: disable the byte-length check",
        "runtime/outputs.py",
        replace("if length != nbytes:", "if False:"),
        "test_outputs.py",
    ),
    Mutant(
        "census: drop a kernel",
        f"{TESTS}/test_census.py",
        replace('"runtime.cuda.unique.Unique": "DeviceWorkspace",', ""),
        "test_census.py",
    ),
    Mutant(
        "census: empty it",
        f"{TESTS}/test_census.py",
        {r"CENSUS = \{[^}]*\}": "CENSUS = {}", **replace("in descendants(SizedKernel)", "in ()")},
        "test_census.py",
    ),
]

CUDA = [
    *PLUGIN,
    Mutant(
        "streams: don't wait for the producer",
        "runtime/streams.py",
        replace("device.order_streams(handle, chosen.ptr)", "pass"),
        "test_streams.py::test_a_given_stream_comes_after_the_producer_and_before_its_next_write[Cupy-side-unique]",
    ),
    Mutant(
        "streams: let the producer run ahead",
        "runtime/streams.py",
        replace("device.order_streams(self.stream.ptr, handle)", "pass"),
        "test_streams.py::test_a_given_stream_comes_after_the_producer_and_before_its_next_write[Cupy-side-plan_unique]",
    ),
    Mutant(
        "streams: leave ours current",
        "runtime/streams.py",
        replace("self._found.use()", "pass"),
        "test_streams.py::test_a_stream_set_with_use_stays_current[Cupy-True-unique]",
    ),
    Mutant(
        "streams: let go of inputs at once",
        "runtime/keep_alive.py",
        replace(" and device.has_passed(holds[0][0])", ""),
        "test_streams.py::test_inputs_live_until_they_are_read_and_no_longer[Cupy-False-plan_unique]",
    ),
    Mutant(
        "Unique: force sorted order",
        "runtime/cuda/unique.py",
        replace("bool(in_order)", "True"),
        "test_unique.py::test_the_onnx_example",
    ),
    Mutant(
        "Unique: stop grouping NaNs",
        "runtime/cuda/keys.cuh",
        replace("magnitude > INFINITE ? NAN_KEY : ", ""),
        "test_unique.py::test_nans_and_zeros_are_one_group_each_and_keep_their_first_bits[f-cuda]",
    ),
    Mutant(
        "Unique: skip inverse and counts",
        "runtime/cuda/unique.cu",
        replace("{values, indices, inverse, counts,", "{values, indices, nullptr, nullptr,"),
        "test_unique.py::test_the_onnx_example",
    ),
    Mutant(
        "Unique: leave the leading keys uncounted",
        "runtime/cuda/key_table.cuh",
        replace("atomicAdd(&counts[slot], block.counts[slot]);", ";"),
        "test_unique.py::test_keys_that_first_occur_after_the_leading_ones[16384-f-sorted-cuda]",
    ),
    Mutant(
        "Unique: read a small input after letting go of it",
        "runtime/cuda/unique.py",
        replace("if self.copies_input else", "if False else"),
        "test_two_phase.py::test_a_small_input_is_not_read_after_the_count",
    ),
    Mutant(
        "Unique: run the algorithm twice",
        "runtime/cuda/unique.py",
        twice("self._prepare.launch("),
        "test_two_phase.py::test_one_pass_two_launches_and_one_count[Unique, hashed]",
    ),
    Mutant(
        "Unique: copy the whole input to the host",
        "runtime/cuda/unique.py",
        replace("phases = self._phases\n", "phases = self._phases; device.download(x)\n"),
        "test_two_phase.py::test_one_pass_two_launches_and_one_count[Unique, hashed]",
    ),
    Mutant(
        "NMS: invert the IoU test",
        "runtime/cuda/suppress.cuh",
        replace("return ieee_greater(ieee_div(", "return !ieee_greater(ieee_div("),
        "test_nms.py::test_an_iou_at_the_threshold_is_kept",
    ),
    Mutant(
        "NMS: ignore the score threshold",
        "runtime/cuda/nms.cu",
        replace("key > floor && ", ""),
        "test_nms.py::test_a_score_at_the_threshold_is_dropped",
    ),
    Mutant(
        "NMS: swap centre width and height",
        "runtime/cuda/nms.cu",
        replace("(c, 0.5f), half_height = ieee_mul(d,", "(d, 0.5f), half_height = ieee_mul(c,"),
        "test_nms.py::test_centre_boxes_are_x_y_width_height",
    ),
    Mutant(
        "NMS: select twice",
        "runtime/cuda/nms.py",
        twice("self._phases.select(inputs[0], inputs[1], scalars"),
        "test_two_phase.py::test_one_pass_two_launches_and_one_count[NMS]",
    ),
    Mutant(
        "outputs: skip materialization",
        "runtime/executor.py",
        replace("kernel.materialize(inputs, outputs, scratch)", "pass"),
        "test_two_phase.py::test_a_call_gives_what_the_executor_does",
    ),
    Mutant(
        "Unique: skip materialization in a call",
        "runtime/cuda/unique.py",
        replace("if groups:", "if False:"),
        "test_unique.py::test_the_onnx_example",
    ),
]


def mutated(mutant: Mutant) -> str:
    text = (ROOT / mutant.path).read_text(encoding="utf-8")
    for pattern, replacement in mutant.edits.items():
        text, matches = re.subn(pattern, replacement, text)
        if matches != 1:
            raise SystemExit(f"{mutant.name!r} no longer applies: {pattern} matches {mutant.path} {matches} times")
    return text


def run_tests(device: str, tests: list[str], changes: dict[str, str]) -> subprocess.CompletedProcess[str]:
    selection = ["-m", "gpu", "--require-gpu"] if device == "cuda" else ["-m", "not gpu"]
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for tree in ("runtime", TESTS):
            shutil.copytree(ROOT / tree, copy / tree, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("pyproject.toml", "tests/conftest.py"):
            shutil.copy(ROOT / name, copy / name)
        for name, text in changes.items():
            (copy / name).write_text(text, encoding="utf-8")
        command = [sys.executable, "-m", "pytest", "-xq", "--tb=line", *selection, *(f"{TESTS}/{t}" for t in tests)]
        environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)


def verdict(device: str, mutant: Mutant) -> str:
    result = run_tests(device, [mutant.tests], {mutant.path: mutated(mutant)})
    if result.returncode == 0:
        return "SURVIVED"
    # A mutant that does not even run says nothing about the tests.
    invalid = result.returncode != 1 or re.search("CompileException|NameError|SyntaxError", result.stdout)
    return "INVALID" if invalid else "killed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    device = parser.parse_args().device
    for mutant in CPU + CUDA:  # So that a machine with no GPU still notices a stale CUDA mutant.
        mutated(mutant)
    mutants = CUDA if device == "cuda" else CPU

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        unmutated = threads.submit(run_tests, device, sorted({mutant.tests for mutant in mutants}), {})
        verdicts = list(threads.map(partial(verdict, device), mutants))
    if unmutated.result().returncode != 0:
        raise SystemExit(f"the tests fail with no mutation:\n{unmutated.result().stdout}{unmutated.result().stderr}")
    for mutant, outcome in zip(mutants, verdicts, strict=True):
        print(f"{outcome:9}{mutant.name}")
    print(f"{verdicts.count('killed')} of {len(mutants)} {device.upper()} mutants killed")
    return 0 if set(verdicts) == {"killed"} else 1


if __name__ == "__main__":
    sys.exit(main())

"""Sizing its own outputs costs a kernel its capture, so adding one is a decision, and this list records it."""

import importlib
import re
from pathlib import Path

import pytest

import runtime
from runtime import SizedKernel

pytest.importorskip("cupy", reason="the census imports the CUDA kernels")

CENSUS = {
    "runtime.cpu.nms.NonMaxSuppression": "HostOwned",
    "runtime.cpu.nonzero.NonZero": "HostOwned",
    "runtime.cpu.unique.Unique": "HostOwned",
    "runtime.cuda.nms.NonMaxSuppression": "DeviceWorkspace",
    "runtime.cuda.nonzero.NonZero": "DeviceWorkspace",
    "runtime.cuda.unique.Unique": "DeviceWorkspace",
}


def descendants(base):
    for child in base.__subclasses__():
        yield child
        yield from descendants(child)


def test_exactly_these_kernels_size_their_own_outputs():
    package = Path(runtime.__file__).parent
    for path in package.rglob("*.py"):
        # A module that derives no class has no kernel, and may need a CUDA library that is not installed.
        if re.search(r"^\s*class \w+\(", path.read_text(encoding="utf-8"), re.MULTILINE):
            importlib.import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))
    found = {
        f"{kernel.__module__}.{kernel.__name__}": kernel.output_policy.name
        for kernel in descendants(SizedKernel)
        if kernel.__module__.startswith("runtime.")
    }
    assert found, "the census found no kernel, so it checks nothing"
    assert found == CENSUS

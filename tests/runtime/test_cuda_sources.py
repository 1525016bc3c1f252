"""Every CUDA source compiles with NVRTC, which needs no GPU.

A source that takes defines lists a line `// variant: NAME=VALUE ...` for each set worth compiling.
"""

import re
from pathlib import Path

import pytest

import runtime

cupy = pytest.importorskip("cupy", reason="compiling CUDA sources needs CuPy's NVRTC binding")

from cupy.cuda import compiler  # noqa: E402
from cupy_backends.cuda.libs import nvrtc  # noqa: E402

from runtime.cuda import arguments, launch, nms, nonzero, unique  # noqa: E402
from runtime.cuda.launch import OPTIONS  # noqa: E402

SOURCES = sorted(Path(runtime.__file__).parent.rglob("*.cu"))
VARIANTS = [
    pytest.param(path, variant.split(), id=f"{path.name} {variant}".strip())
    for path in SOURCES
    for variant in re.findall(r"^// variant: (.*)$", path.read_text(encoding="utf-8"), re.MULTILINE) or [""]
]
#: The optimizer takes most of the time, and finds no errors. The oldest NVRTC has no such option, and so runs it.
UNOPTIMIZED = ["--Ofast-compile=max"] if nvrtc.getVersion() >= (13, 0) else []


def compile_source(text, defines=(), architecture=90):
    program = nvrtc.createProgram(text, "source.cu", [], [])
    try:
        try:
            target = [f"--gpu-architecture=sm_{architecture}", *(f"-D{name}" for name in defines)]
            nvrtc.compileProgram(program, [*OPTIONS, *UNOPTIMIZED, *target])
        except nvrtc.NVRTCError:
            raise compiler.CompileException(nvrtc.getProgramLog(program), text, "source.cu", OPTIONS) from None
        return nvrtc.getCUBIN(program)
    finally:
        nvrtc.destroyProgram(program)


@pytest.mark.parametrize(("path", "defines"), VARIANTS)
def test_source_compiles(path, defines):
    assert compile_source(path.read_text(encoding="utf-8"), defines).startswith(b"\x7fELF")


@pytest.mark.parametrize(("path", "defines"), list({each.values[0]: each for each in VARIANTS}.values()))
def test_source_compiles_for_the_oldest_gpu(path, defines):
    assert compile_source(path.read_text(encoding="utf-8"), defines, architecture=75).startswith(b"\x7fELF")


def test_a_broken_source_is_reported():
    with pytest.raises(compiler.CompileException, match="undeclared_name"):
        compile_source('extern "C" __global__ void broken() { undeclared_name = 1; }')


def test_a_broken_instruction_is_reported():
    with pytest.raises(compiler.CompileException, match="no_such"):
        compile_source('extern "C" __global__ void broken() { asm("no_such.u32;"); }')


def test_python_and_cuda_agree_on_their_constants():
    text = "".join(path.read_text(encoding="utf-8") for path in launch.SOURCES.glob("*.cu*"))
    in_cuda = {name: int(value) for name, value in re.findall(r"^constexpr int (\w+) = (-?\d+);", text, re.MULTILINE)}
    in_python = {**vars(arguments), **vars(launch), **vars(nms), **vars(nonzero), **vars(unique)}
    shared = in_cuda.keys() & in_python.keys()
    assert len(shared) >= 13
    assert {name: in_python[name] for name in shared} == {name: in_cuda[name] for name in shared}

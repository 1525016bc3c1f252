"""Runs the compiler's launches with no GPU: generated kernels as host C++, and the libraries' routines in NumPy.

It checks what the compiler writes. Only the tests marked `gpu` check that a GPU and the libraries agree.
"""

import ctypes
import itertools
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import runtime.compiler
from runtime import Kernel
from runtime.compiler import launches
from runtime.compiler.segment import fused
from runtime.graph.machine import Machine
from runtime.ops.gather import out_of_range

INCLUDES = [f"-I{Path(__file__).parent / 'host'}", f"-I{Path(runtime.compiler.__file__).parent}"]
#: A load or store that is not aligned to its width would fault on a GPU.
FLAGS = ["-std=c++17", "-shared", "-fPIC", "-w", "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"]
#: Linking the C libraries would take twice as long as compiling, and the process has loaded them already.
LIBRARIES = ["-nostdlib", "-lgcc"]
PRELUDE = """
static unsigned long long* words;
struct Word {
  unsigned long long bits;
  template <typename T> operator T() const { return (T)bits; }
};
"""
DRIVER = """
#define {name} kernel{serial}
{source}
extern "C" void run{serial}(u64* given, unsigned blocks, unsigned threads) {{
  words = given;
  run_grid([] {{ {name}({arguments}); }}, blocks, threads, {cooperates});
}}
#undef {name}
"""
#: By source.
BUILT = {}


def build(generated):
    """The new ones among these launches make one library, since starting a compiler takes longer than most do."""
    new = {launch.work.source: launch for launch in generated if launch.work.source not in BUILT}
    text = PRELUDE
    for serial, (source, launch) in enumerate(new.items()):
        name, parameters = launch.work.name, len(launch.inputs) + len(launch.outputs) + 2
        arguments = ", ".join(f"Word{{words[{position}]}}" for position in range(parameters))
        text += DRIVER.format(
            name=name, serial=serial, source=source, arguments=arguments, cooperates=int(name != "pointwise")
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kernels.so"
        command = ["g++", *FLAGS, *INCLUDES, "-fno-gnu-unique", "-x", "c++", "-", "-o", path, *LIBRARIES]
        result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
        assert not result.returncode, f"{result.stderr}\n{text}"
        library = ctypes.CDLL(str(path))
    BUILT.update((source, library[f"run{serial}"]) for serial, source in enumerate(new))


def strided(array, layout):
    return np.lib.stride_tricks.as_strided(array, layout.shape, [n * layout.dtype.itemsize for n in layout.strides])


def wide(array, layout):
    return strided(array, layout).astype(np.float64)


def convolved(routine, x, weights):
    x, weights = wide(x, routine.x), wide(weights, routine.weights)
    x = np.pad(x, [(0, 0), (0, 0), *((pad, pad) for pad in routine.pads)])
    groups, shape, total = x.shape[1] // weights.shape[1], routine.out.shape, 0
    for tap in itertools.product(*map(range, weights.shape[2:])):
        axes = zip(tap, routine.dilations, routine.strides, shape[2:], strict=True)
        met = x[(..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, s, n in axes))]
        factors = weights[(..., *tap)].reshape(groups, -1, weights.shape[1])
        total = total + factors @ met.reshape(shape[0], groups, weights.shape[1], -1)
    return total.reshape(shape)


def attended(routine, query, key, value, mask):
    query, key, value = map(wide, (query, key, value), routine[:3])
    scores = query @ key.mT * routine.scale + (0 if mask is None else wide(mask, routine.mask))
    scores = np.where(np.tri(*scores.shape[2:]) >= routine.is_causal, scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return np.nan_to_num(weights / weights.sum(-1, keepdims=True)) @ value


class Routine(Kernel):
    def __init__(self, routine, machine):
        self.routine, self.machine = routine, machine

    def execute(self, inputs, outputs, workspace):
        routine = self.routine
        if isinstance(routine, launches.Generated):
            if routine.source not in BUILT:
                build(each for each in self.machine.launches if isinstance(each.work, launches.Generated))
            arrays = [*inputs, *outputs, self.machine.fault_flag]
            words = np.uint64([*(array.ctypes.data for array in arrays), routine.items])
            BUILT[routine.source](ctypes.c_void_p(words.ctypes.data), routine.blocks, routine.threads)
        elif isinstance(routine, launches.PlainAttention):
            strided(outputs[0], routine.out)[...] = attended(routine, *inputs)
        else:
            strided(outputs[0], routine.out)[...] = self.affine(*inputs)

    def affine(self, a, b, bias, residual):
        routine, out = self.routine, self.routine.out
        is_product = isinstance(routine, launches.Product)
        y = wide(a, routine.a) @ wide(b, routine.b) if is_product else convolved(routine, a, b)
        if routine.has_bias:
            strides = [axis == (2 if is_product else 1) for axis in range(y.ndim)]
            y = y + wide(bias, out._replace(strides=strides))
        if routine.has_residual:
            y = y + wide(residual, out)
        if routine.activation == "Gelu":
            return y * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3))) / 2
        return np.maximum(y, 0) if routine.activation else y


def ways_of(choice):
    return [*choice.alternatives, *([choice.last_resort()] if choice.last_resort else [])]


class Emulator(Machine):
    #: Which way it takes at each choice, counted round.
    way = 0

    def __init__(self):
        super().__init__()
        self.fault_flag = np.zeros(3, np.int64)
        self.launches = []

    def compile(self, segment):
        return fused(segment, self.target)

    def settle(self, work):
        ways = [ways_of(each) if isinstance(each, launches.Choice) else [[each]] for each in work]
        chosen = [launch for options in ways for launch in options[self.way % len(options)]]
        self.launches += chosen
        return [(e.work if isinstance(e.work, Kernel) else Routine(e.work, self), e) for e in chosen]

    def allocate(self, nbytes):
        return np.full(nbytes, 0xFF, np.uint8)  # NaN shows an element that nothing wrote.

    def take_fault(self):
        code, index, extent = self.fault_flag.tolist()
        self.forget_fault()
        return (code - 1, out_of_range(index, extent)) if code else None

    def forget_fault(self):
        self.fault_flag.fill(0)

import abc
import contextlib
import enum
import functools
import logging
from dataclasses import dataclass
from typing import NamedTuple

import cupy as cp
import numpy as np

logger = logging.getLogger(__name__)

VERBOSE = False
VALIDATE = True
HOST_TAPS = np.array([0.25, 0.5, 0.25], dtype=np.float32)
DEVICE_TAPS = cp.asarray(HOST_TAPS)
Image = cp.ndarray

squared_error = cp.ElementwiseKernel("T a, T b", "T c", "c = (a - b) * (a - b)", "squared_error")
l1_norm = cp.ReductionKernel("T x", "T y", "abs(x)", "a + b", "y = a", "0", "l1_norm")
scale_kernel = cp.RawKernel(
    'extern "C" __global__ void scale(float* a, float f, int n) { int i = threadIdx.x; if (i < n) a[i] *= f; }', "scale"
)


@cp.fuse()
def fused_energy(a, b):
    return cp.sum(a * a + b * b)


def capturing(stream=None):
    stream = stream or cp.cuda.get_current_stream()
    return stream.is_capturing()


def can_wait():
    try:
        return not cp.cuda.runtime.streamIsCapturing(cp.cuda.get_current_stream().ptr)
    except cp.cuda.runtime.CUDARuntimeError:
        return False


def wait_unless_capturing():
    stream = cp.cuda.get_current_stream()
    if stream.is_capturing():
        return
    stream.synchronize()


def to_host(a):
    return a.get() if isinstance(a, cp.ndarray) else a


def duck_to_host(a):
    return a.get() if hasattr(a, "get") else a


def to_device(a):
    return cp.asarray(a, dtype=cp.float32)


def support(a):
    xp = cp.get_array_module(a)
    return xp.flatnonzero(xp.abs(a) > 0.5)


def standardize(a):
    xp = cp.get_array_module(a)
    return (a - xp.mean(a)) / xp.maximum(xp.std(a), 1e-6)


def levels(a, xp=np):
    return xp.unique(xp.round(a))


def next_multiple(value, step):
    return (value + step - 1) // step * step


def safe_divide(a, b):
    return a / b if b else a * 0


def extent(a):
    return a.min(), a.max()


def rescale(a, bounds=None):
    low, high = bounds or (float(a.min()), float(a.max()))
    return (a - low) / (high - low)


def threshold(a, method="mean"):
    if method == "mean":
        return a.mean()
    if method == "mode":
        counts, edges = cp.histogram(a, 16)
        return edges[counts.argmax()]
    raise ValueError(method)


def binarize(a, **options):
    return a > threshold(a, **options)


def validated(a):
    if VALIDATE:
        assert cp.all(cp.isfinite(a))
    return a


def traced(a):
    if VERBOSE:
        print("trace", a)
    return a


def iterate(step, state, done, limit=3):
    for count in range(limit):
        state = step(state)
        if done(state, count):
            break
    return state


def make_gate(level):
    def gate(a):
        return a if level <= 0 else a * (abs(a) > level)

    return gate


def block_means(a, size):
    for start in range(0, len(a), size):
        yield a[start : start + size].mean()


def block_bounds(a, size):
    yield from ((start, min(start + size, len(a))) for start in range(0, len(a), size))


def pyramid(a, depth):
    if depth == 0:
        return [a]
    return [a, *pyramid(a[::2, ::2], depth - 1)]


def profiled(wait):
    def decorate(fn):
        @functools.wraps(fn)
        def wrapper(*args, **kwargs):
            end = cp.cuda.Event()
            result = fn(*args, **kwargs)
            end.record()
            if wait:
                end.synchronize()
            return result

        return wrapper

    return decorate


def returns_numpy(fn):
    @functools.wraps(fn)
    def wrapper(*args):
        return cp.asnumpy(fn(*args))

    return wrapper


def eager_only(fn):
    @functools.wraps(fn)
    def wrapper(*args):
        return None if capturing() else fn(*args)

    return wrapper


class Counted:
    def __init__(self, fn):
        self.fn = fn
        self.calls = 0

    def __call__(self, *args):
        self.calls += 1
        return self.fn(*args)


@profiled(wait=True)
def timed_spectrum(a):
    return cp.abs(cp.fft.rfft(a))


@profiled(wait=False)
def marked_spectrum(a):
    return cp.abs(cp.fft.rfft(a))


@returns_numpy
def thumbnail(a):
    return a[::8, ::8]


@eager_only
def describe(a):
    return f"{a.min():.2f}..{a.max():.2f}"


@Counted
def count_positive(a):
    return int((a > 0).sum())


@functools.lru_cache
def fft_length(size):
    return int(2 ** np.ceil(np.log2(size)))


@contextlib.contextmanager
def section(name, drain=False):
    yield cp.cuda.get_current_stream()
    if drain:
        cp.cuda.Device().synchronize()
    logger.debug("%s queued", name)


def box_blur(a):
    return (a + cp.roll(a, 1) + cp.roll(a, -1)) / 3


def despike(a):
    out = a.copy()
    out[cp.abs(a) > 0.9] = 0
    return out


FILTERS = {"blur": box_blur, "despike": despike}


class Border(enum.Enum):
    WRAP = 1
    TRIM = 2


def finish(a, border):
    return cp.trim_zeros(a) if border == Border.TRIM else cp.roll(a, 1)


@dataclass
class Grid:
    values: cp.ndarray
    spacing: float = 0.1

    @property
    def cells(self):
        return self.values.size

    @property
    def speed(self):
        return cp.abs(self.values).max()

    def stable_step(self):
        return min(0.01, self.spacing / self.speed)

    def device_step(self):
        return cp.minimum(0.01, self.spacing / self.speed)


@dataclass(frozen=True)
class Weights:
    values: cp.ndarray

    def __post_init__(self):
        if (self.values < 0).any():
            raise ValueError("negative weight")


class Fit(NamedTuple):
    residual: cp.ndarray
    iterations: int


class Particles:
    def __init__(self, positions):
        self.positions = positions
        self.alive = cp.abs(positions) < 0.9

    def __len__(self):
        return int(self.alive.sum())

    def __getitem__(self, key):
        return self.positions[key]

    def __contains__(self, position):
        return (self.positions == position).any()

    def __eq__(self, other):
        return cp.array_equal(self.positions, other.positions)

    def __iadd__(self, shift):
        self.positions = self.positions + shift
        return self

    def __str__(self):
        return f"{self.positions.size} particles"

    def compact(self):
        self.positions = self.positions[self.alive]

    def freeze(self):
        self.positions = cp.where(self.alive, self.positions, 0)

    @classmethod
    def from_list(cls, positions):
        return cls(cp.array(positions))

    @staticmethod
    def kinetic(velocity):
        return 0.5 * cp.sum(velocity**2)


class Ring:
    def __init__(self, head):
        self.slots = cp.zeros((8, 32), dtype=cp.float32)
        self.head = head

    def push(self, row):
        self.slots[self.head % 8] = row
        self.head = self.head + 1

    def filled(self):
        return self.slots[: self.head]


class Registry:
    def __init__(self):
        self.arrays = {}

    def set(self, name, a):
        self.arrays[name] = a

    def get(self, name):
        return self.arrays[name]

    def tolist(self):
        return list(self.arrays)


class Solver(abc.ABC):
    def solve(self, field):
        for step in range(3):
            update = 0.5 * (cp.roll(field, 1) - field)
            field = field + update
            if self.converged(update, step):
                break
        return field

    @abc.abstractmethod
    def converged(self, update, step): ...


class FixedSolver(Solver):
    def converged(self, update, step):
        return step >= 2


class AdaptiveSolver(Solver):
    def __init__(self, tolerance=1e-4):
        self.tolerance = tolerance

    def converged(self, update, step):
        return cp.linalg.norm(update) < self.tolerance


class PatientSolver(AdaptiveSolver):
    def converged(self, update, step):
        return step > 0 and super().converged(update, step)


class ReportMixin:
    def report(self, field):
        return {"peak": self.solve(field).max().item()}


class ReportingSolver(ReportMixin, FixedSolver):
    pass


class Pipeline:
    def __init__(self, *stages):
        self.stages = list(stages)

    def then(self, stage):
        self.stages.append(stage)
        return self

    def __call__(self, a):
        for stage in self.stages:
            a = stage(a)
        return a


class Queue:
    def __init__(self, blocking):
        self.stream = cp.cuda.get_current_stream()
        self.blocking = blocking

    def submit(self, fn, *args):
        result = fn(*args)
        if self.blocking:
            self.stream.synchronize()
        return result


class Calibration:
    def __init__(self):
        self.host_gain = np.linspace(0.9, 1.1, 32, dtype=np.float32)
        self.gain = cp.asarray(self.host_gain)

    def apply(self, a):
        return a * self.gain / self.host_gain.max().item()

    def apply_fresh(self, a):
        return a * cp.asarray(self.host_gain)

    def is_flat(self):
        return self.gain.ptp() < 1e-3


CALIBRATION = Calibration()

import abc
import collections
import contextlib
import enum
import functools
import logging
import math
from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict

import torch
import torch.nn.functional as F
from torch import Tensor, nn

logger = logging.getLogger(__name__)

WIDTH = 32
PAD = 0
DEBUG = False
CHECK_NAN = True
DEVICE = torch.device("cuda")
STAGING = torch.zeros(256).pin_memory()
CLASS_WEIGHTS = torch.ones(WIDTH)
GPU_WEIGHTS = torch.ones(WIDTH, device=DEVICE)
Lengths = Tensor


def capturing():
    return torch.cuda.is_available() and torch.cuda.is_current_stream_capturing()


def can_read():
    try:
        return not torch.cuda.is_current_stream_capturing()
    except RuntimeError:
        return True


def tracing():
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def to_python(value):
    return value.item() if isinstance(value, Tensor) else value


def to_numpy(value):
    if torch.is_tensor(value):
        return value.detach().cpu().numpy()
    return value


def move(batch, device):
    if isinstance(batch, dict):
        return {key: move(value, device) for key, value in batch.items()}
    if isinstance(batch, (list, tuple)):
        return [move(value, device) for value in batch]
    return batch.to(device)


def ceil_div(a, b):
    return -(-a // b)


def clamp_scalar(value, low, high):
    return max(low, min(value, high))


def offsets_of(lengths):
    return F.pad(lengths.cumsum(0), (1, 0))


def length_mask(lengths, width=None):
    if width is None:
        width = lengths.max()
    return torch.arange(width, device=lengths.device)[None] < lengths[:, None]


def masked_mean(values, keep, exact=False):
    if exact:
        return values[keep].mean()
    return (values * keep).sum() / keep.sum().clamp(min=1)


def reduce_loss(loss, reduction="mean"):
    if reduction == "mean":
        return loss.mean()
    if reduction == "positive":
        return loss[loss > 0].mean()
    return loss


def pooled(values, **options):
    return masked_mean(values, values > 0, **options)


def check_finite(tensor):
    if CHECK_NAN and tensor.isnan().any():
        raise FloatingPointError
    return tensor


def trace_value(tensor):
    if DEBUG:
        print(tensor)
    return tensor


def apply_twice(fn, value):
    return fn(fn(value))


def make_clipper(limit):
    def clip(tensor):
        return tensor if tensor.abs().max() < limit else tensor.clamp(-limit, limit)

    return clip


def make_scaler(factor):
    def scale(tensor):
        return tensor * factor if factor != 1 else tensor

    return scale


def row_peaks(matrix):
    for row in matrix.split(16):
        yield row.max()


def row_counts(matrix):
    for row in matrix.split(16):
        yield len(row)


def tree_sum(parts):
    if len(parts) == 1:
        return parts[0].sum()
    half = len(parts) // 2
    return tree_sum(parts[:half]) + tree_sum(parts[half:])


def timed(sync):
    def decorate(fn):
        @functools.wraps(fn)
        def wrapper(*args, **kwargs):
            result = fn(*args, **kwargs)
            if sync:
                torch.cuda.synchronize()
            return result

        return wrapper

    return decorate


@timed(sync=True)
def timed_softmax(logits):
    return logits.softmax(-1)


@timed(sync=False)
def untimed_softmax(logits):
    return logits.softmax(-1)


@torch.no_grad()
def accuracy(logits, labels):
    return (logits.argmax(-1) == labels).sum().item() / len(labels)


@contextlib.contextmanager
def stage(name, wait=False):
    torch.cuda.nvtx.range_push(name)
    try:
        yield name
    finally:
        if wait:
            torch.cuda.current_stream().synchronize()
        torch.cuda.nvtx.range_pop()


@contextlib.contextmanager
def scratch(like):
    yield like.new_zeros(())


@functools.singledispatch
def magnitude(value):
    return abs(value)


@magnitude.register
def _(value: Tensor):
    return value.norm().item()


def greedy(logits):
    return logits.argmax(-1)


def nucleus(logits):
    probs, order = logits.softmax(-1).sort(descending=True)
    kept = int((probs.cumsum(-1) < 0.9).sum(-1).max()) + 1
    return order[:, :kept]


SAMPLERS = {"greedy": greedy, "nucleus": nucleus}
METRICS = {}


def metric(name):
    def register(fn):
        METRICS[name] = fn
        return fn

    return register


@metric("sparsity")
def sparsity(tensor):
    return 1 - len(tensor.nonzero()) / tensor.numel()


class Phase(enum.Enum):
    PREFILL = enum.auto()
    DECODE = enum.auto()


def context_length(lengths, phase):
    if phase is Phase.PREFILL:
        return int(lengths.max())
    return 16


@dataclass
class Batch:
    tokens: Tensor
    lengths: list[int]
    temperature: float = 1.0
    extras: dict = field(default_factory=dict)

    def longest(self):
        return max(self.lengths)

    def num_padding(self):
        return (self.tokens == PAD).sum()

    @classmethod
    def from_tokens(cls, tokens):
        return cls(tokens, (tokens != PAD).sum(-1).tolist())

    @classmethod
    def dense(cls, tokens):
        return cls(tokens, [tokens.shape[1]] * tokens.shape[0])


@dataclass
class Layout:
    offsets: Tensor
    total: int = field(init=False)

    def __post_init__(self):
        self.total = int(self.offsets[-1])


class Stats(NamedTuple):
    mean: Tensor
    size: int


Span = collections.namedtuple("Span", "start stop")


class Output(TypedDict):
    loss: Tensor
    step: int


class KVCache:
    def __init__(self, like, on_device):
        self.keys = like.new_zeros(128, WIDTH)
        self.position = like.new_zeros((), dtype=torch.long) if on_device else 0

    def append(self, keys):
        self.keys[self.position : self.position + len(keys)] = keys
        self.position += len(keys)


class Ragged:
    def __init__(self, values, lengths):
        self.values, self.lengths = values, lengths

    def __len__(self):
        return int(self.lengths.sum())

    def __getitem__(self, row):
        return self.values[row, : self.lengths[row]]

    def __iter__(self):
        return iter(self.values)

    def __add__(self, other):
        assert torch.equal(self.lengths, other.lengths)
        return Ragged(self.values + other.values, self.lengths)

    def __mul__(self, factor):
        return Ragged(self.values * factor, self.lengths)

    def __repr__(self):
        return f"Ragged(lengths={self.lengths})"

    @functools.cached_property
    def widest(self):
        return self.lengths.max().item()

    @staticmethod
    def padding(lengths, width):
        return width - lengths


class Threshold:
    def __init__(self):
        self._level = 0.0

    @property
    def level(self):
        return self._level

    @level.setter
    def level(self, value):
        self._level = float(value)


class Backend(abc.ABC):
    def run(self, hidden):
        return self.attend(hidden) + hidden

    @abc.abstractmethod
    def attend(self, hidden): ...


class DenseBackend(Backend):
    def attend(self, hidden):
        return (hidden @ hidden.T).softmax(-1) @ hidden


class SparseBackend(Backend):
    def attend(self, hidden):
        active = hidden[hidden.norm(dim=-1) > 1]
        return (hidden @ active.T).softmax(-1) @ active


class LoggedBackend(SparseBackend):
    def attend(self, hidden):
        logger.debug("attending to %d rows", len(hidden))
        return super().attend(hidden)


def backend_for(name):
    return SparseBackend() if name == "sparse" else DenseBackend()


class Quantize(torch.autograd.Function):
    @staticmethod
    def forward(ctx, tensor):
        ctx.scale = tensor.abs().max().item() / 127
        return (tensor / ctx.scale).round() * ctx.scale

    @staticmethod
    def backward(ctx, grad):
        return grad


class StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx, tensor):
        return tensor.round()

    @staticmethod
    def backward(ctx, grad):
        return grad if grad.isfinite().all() else torch.zeros_like(grad)


@torch.library.custom_op("measured::busiest", mutates_args=())
def busiest(counts: Tensor) -> Tensor:
    return counts.new_zeros(int(counts.max()))


@torch.library.custom_op("measured::doubled", mutates_args=())
def doubled(tensor: Tensor) -> Tensor:
    return tensor * 2


def _compact(tensor):
    return tensor[tensor != 0]


LIBRARY = torch.library.Library("measured", "FRAGMENT")
LIBRARY.define("compact(Tensor tensor) -> Tensor")
LIBRARY.impl("compact", _compact, "CUDA")


class Block(nn.Module):
    def __init__(self, checked=False):
        super().__init__()
        self.checked = checked
        self.norm = nn.LayerNorm(WIDTH)
        self.proj = nn.Linear(WIDTH, WIDTH)

    def forward(self, hidden):
        hidden = hidden + self.proj(self.norm(hidden))
        if self.checked:
            assert torch.isfinite(hidden).all(), "overflow"
        return hidden


class Stack(nn.Module):
    def __init__(self, depth, **options):
        super().__init__()
        self.layers = nn.ModuleList([Block(**options) for _ in range(depth)])

    def forward(self, hidden):
        for layer in self.layers:
            hidden = layer(hidden)
        return hidden


class Warmup(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("steps", torch.zeros((), dtype=torch.long))

    def forward(self, hidden):
        self.steps += 1
        return hidden * min(1.0, self.steps / 100)

    def smooth(self, hidden):
        self.steps += 1
        return hidden * (self.steps / 100).clamp(max=1.0)


class Temperature(nn.Module):
    def __init__(self):
        super().__init__()
        self.log_scale = nn.Parameter(torch.zeros(()))

    def forward(self, logits):
        return logits * math.exp(self.log_scale)

    def on_device(self, logits):
        return logits * self.log_scale.exp()


class Rotary(nn.Module):
    def __init__(self):
        super().__init__()
        self.host_freqs = 1.0 / 10000 ** (torch.arange(0, WIDTH, 2) / WIDTH)
        self.register_buffer("freqs", self.host_freqs.clone(), persistent=False)
        self.limit = 4096

    def forward(self, positions):
        return torch.outer(positions.float(), self.freqs.to(positions.device))

    def from_attribute(self, positions):
        return torch.outer(positions.float(), self.host_freqs.to(positions.device))

    def dynamic(self, positions):
        if torch.max(positions) + 1 > self.limit:
            self.limit *= 2
        return self(positions)


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.heads = nn.ModuleDict({"plain": Block(), "checked": Block(checked=True)})

    def forward(self, hidden, name):
        return self.heads[name](hidden)


class LayerDrop(nn.Module):
    def forward(self, hidden, on_device):
        draw = torch.rand((), device=hidden.device) if on_device else torch.rand(())
        return hidden if draw < 0.1 else hidden * 2


class EarlyExit(Block):
    def forward(self, hidden):
        hidden = super().forward(hidden)
        confident = hidden.softmax(-1).amax(-1).gt(0.9).all()
        return hidden if confident else super().forward(hidden)


def record_peak(module, inputs, output):
    module.peak = output.abs().max().item()


def frozen(module):
    return module.to(DEVICE).requires_grad_(False)


BLOCK = frozen(Block())
STACK = frozen(Stack(2))
CHECKED_STACK = frozen(Stack(2, checked=True))
WARMUP = frozen(Warmup())
TEMPERATURE = frozen(Temperature())
ROTARY = frozen(Rotary())
HEADS = frozen(Heads())
EARLY_EXIT = frozen(EarlyExit())
PIPELINE = frozen(nn.Sequential(Block(), nn.GELU(), Block()))
NAMED_PIPELINE = frozen(nn.Sequential(collections.OrderedDict(first=Block(), second=Warmup())))
HOOKED = frozen(nn.Linear(WIDTH, WIDTH))
HOOKED.register_forward_hook(record_peak)

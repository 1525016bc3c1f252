"""The compiler's form of a segment: a graph of tensors, most of which are formulas that are never stored."""

from __future__ import annotations

import dataclasses
import enum
import functools
import math
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.compiler.index import Position
from runtime.compiler.launches import Contents, View
from runtime.kernel import Kernel
from runtime.ops.arrays import Shape
from runtime.ops.windows import Windows


@dataclass(eq=False, repr=False)
class Tensor:
    shape: Shape
    dtype: np.dtype[Any]
    inputs: tuple[Tensor, ...]

    def __post_init__(self) -> None:
        #: Whether it only has a meaning inside an attention kernel.
        self.needs_scores: bool = any(each.needs_scores for each in self.inputs)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def on(self, inputs: Iterable[Tensor]) -> Tensor:
        """The same function of other inputs."""
        inputs = tuple(inputs)
        return self if inputs == self.inputs else dataclasses.replace(self, inputs=inputs)


@dataclass(eq=False, repr=False)
class Stored(Tensor):
    view: View


@dataclass(eq=False, repr=False)
class Constant(Tensor):
    contents: Contents

    @functools.cached_property
    def view(self) -> View:
        return View.dense(self.dtype, self.shape, contents=self.contents)

    def derived(self, how: Hashable, shape: Shape, derive: Callable[[NDArray[Any]], NDArray[Any]]) -> Constant:
        """`how` must determine `derive`. The result is reshaped to `shape`."""
        key, compute = self.contents
        contents = Contents(None if key is None else (key, how, shape), lambda: derive(compute()).reshape(shape))
        return Constant(shape, self.dtype, (), contents)


@dataclass(eq=False, repr=False)
class Scalar(Tensor):
    """One value in every place."""

    value: float


@dataclass(eq=False, repr=False)
class Map(Tensor):
    """A formula of elements at the same position. Its inputs have its shape."""

    formula: str
    attributes: Mapping[str, float] = field(default_factory=dict)


class Coverage(enum.IntEnum):
    """How often each element of an input is read."""

    ONCE = 1
    AT_MOST_ONCE = 2
    REPEATEDLY = 3


@dataclass(eq=False, repr=False)
class Reindex(Tensor):
    """The elements of its input in other places."""

    source: Callable[[Position], Position]
    coverage: Coverage


class Reshape(Reindex):
    pass


class Broadcast(Reindex):
    """It keeps the rank."""


class Slide(Reindex):
    """Windows over its input: the axes of their positions, and then those within one."""


@dataclass(eq=False, repr=False)
class Concat(Tensor):
    axis: int


@dataclass(eq=False, repr=False)
class Pad(Tensor):
    before: Shape
    fill: float


@dataclass(eq=False, repr=False)
class Gather(Tensor):
    """Its inputs are the data, and then a tensor of its own shape with the indices into each of `extents`."""

    extents: Shape
    #: The position in the data, from its own and the indices there.
    source: Callable[[Position, Position], Position]
    #: What a bad index leaves in the fault flag. It is 0 if the indices are known to be valid, and not negative.
    fault_code: int


@dataclass(eq=False, repr=False)
class Reduce(Tensor):
    """It keeps the rank."""

    #: "Add", "Max", "Min" or "Mean".
    formula: str
    axes: tuple[int, ...]

    @property
    def count(self) -> int:
        return math.prod(self.inputs[0].shape[axis] for axis in self.axes)


@dataclass(eq=False, repr=False)
class Softmax(Tensor):
    """It is spelled out once attention has been looked for."""

    axis: int


class Scores(Tensor):
    """The scaled products of queries and keys, inside an attention kernel."""

    def __post_init__(self) -> None:
        self.needs_scores = True


class Computed(Tensor):
    """A tensor that has a launch of its own, and so is always stored."""


class MatMul(Computed):
    """Both inputs have its batch axes."""


@dataclass(eq=False, repr=False)
class Affine(Computed):
    """`activation(weights applied to the first input + bias + the second input, if there is one)`."""

    weights: Constant
    bias: Constant | None
    activation: str


class Linear(Affine):
    """Over the last axis. Its weights are (inputs, outputs)."""


@dataclass(eq=False, repr=False)
class Convolve(Affine):
    windows: Windows


@dataclass(eq=False, repr=False)
class Attention(Computed):
    """Its inputs are queries, keys and values, each (..., tokens, head size), and a formula of `Scores`."""

    scale: float
    #: Whether each query sees only the keys up to its own, counting from the end.
    is_causal: bool
    #: Whether a query whose weights are NaN, as they are if every key is masked, gives zeros.
    zeroes_nan: bool

    def __post_init__(self) -> None:
        self.needs_scores = False


@dataclass(eq=False, repr=False)
class Call(Computed):
    """A node that runs its own kernel. It has no value but its `Result`s."""

    kernel: Kernel
    label: str
    #: For each input slot: a position in `inputs`, a constant that is read on the host, or `None`.
    slots: Sequence[int | NDArray[Any] | None]
    results: Sequence[View | None]


@dataclass(eq=False, repr=False)
class Result(Computed):
    view: View


def in_order(roots: Iterable[Tensor], known: Container[Tensor] = ()) -> list[Tensor]:
    """Every tensor that `roots` need if the `known` ones are given, each after its inputs."""
    done: dict[Tensor, None] = {}
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        tensor, is_ready = pending.pop()
        if is_ready:
            done.setdefault(tensor)
        elif tensor not in done:
            pending.append((tensor, True))
            pending += [(each, False) for each in reversed(tensor.inputs) if each not in known]
    return list(done)


def users_of(tensors: Sequence[Tensor], roots: Iterable[Tensor]) -> dict[Tensor, set[Tensor | None]]:
    """`None` stands for whatever reads a root."""
    users: dict[Tensor, set[Tensor | None]] = {tensor: set() for tensor in tensors}
    for tensor in tensors:
        for each in tensor.inputs:
            users[each].add(tensor)
    for root in roots:
        users[root].add(None)
    return users

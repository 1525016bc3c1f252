"""Each operator as a formula of the compiler's tensors. A node that has none here runs its own kernel."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from runtime.compiler import build, formulas, lower_spatial, tensors
from runtime.compiler.build import apply, cast, reduce, reshape, widened
from runtime.compiler.fusion import LONGEST_IN_THREAD
from runtime.compiler.index import Position
from runtime.compiler.tensors import Constant, Scalar, Tensor
from runtime.ops import (
    activations,
    attention,
    convolution,
    einsum,
    elementwise,
    gather,
    matmul,
    movement,
    normalization,
    pooling,
    reductions,
    resize,
    sampling,
)
from runtime.ops.arrays import is_float, normalize_axis, with_extent
from runtime.ops.base import Operator

#: An omitted input is `None`.
Inputs: TypeAlias = Sequence[Any]
Lowering: TypeAlias = Callable[[Any, Inputs], Tensor | Sequence[Tensor] | None]

_MOST_PARTS = 32
_LARGEST_BATCH = 65535
#: A reduction has one block for each result, so a few long ones are better left to their own kernel.
_LONGEST_REDUCTION = 1 << 16
_LARGEST_SCAN = 1 << 22


def lower(kernel: Operator, inputs: Inputs) -> Sequence[Tensor] | None:
    """The outputs of a bound, built-in operator, none of which is empty. They may still need their shapes."""
    lowering = _view if kernel.is_view else _LOWERINGS.get(type(kernel))
    has_empty = any(
        each is not None and not each.size for slot, each in enumerate(inputs) if slot not in kernel.parameters
    )
    if lowering is None or (has_empty and not isinstance(kernel, movement.Concat)):
        return None
    results = lowering(kernel, inputs)
    return [results] if isinstance(results, Tensor) else results


def _shape(kernel: Operator) -> tuple[int, ...]:
    spec = kernel.output_specs[0]
    assert spec is not None
    return spec.shape


def _view(kernel: Operator, inputs: Inputs) -> Tensor:
    return reshape(inputs[0], _shape(kernel))


def _elementwise(kernel: Operator, inputs: Inputs) -> Tensor | None:
    node = kernel.node
    formula = "GeluTanh" if node.attributes.get("approximate") == "tanh" else node.op_type
    if formulas.template(formula, inputs[-1].dtype) is None:
        return None
    for kept, other in [inputs, inputs[::-1]] if formula in ("Add", "Mul") else []:
        if build.is_number(other, 0 if formula == "Add" else 1):
            return build.broadcast(kept, _shape(kernel))
    if formula == "Where" and isinstance(inputs[0], Scalar):
        return build.broadcast(inputs[1 if inputs[0].value else 2], _shape(kernel))
    numbers = {name: value for name, value in node.attributes.items() if isinstance(value, float)}
    return apply(formula, *inputs, dtype=node.output_dtypes[0], attributes=numbers)


def _cast(kernel: Operator, inputs: Inputs) -> Tensor | None:
    dtype = np.dtype(kernel.node.output_dtypes[0])
    # Going through float32 would round twice.
    return None if is_float(dtype) and dtype.itemsize == 2 and inputs[0].dtype == np.float64 else cast(inputs[0], dtype)


def _variadic(kernel: Operator, inputs: Inputs) -> Tensor | None:
    if len(inputs) > _MOST_PARTS:
        return None
    op_type = kernel.node.op_type
    total: Tensor = functools.reduce(functools.partial(apply, op_type if op_type in ("Max", "Min") else "Add"), inputs)
    return apply("Div", total, len(inputs)) if op_type == "Mean" else total


def _clip(kernel: Operator, inputs: Inputs) -> Tensor:
    x: Tensor = inputs[0]
    for formula, bound in zip(("Max", "Min"), inputs[1:], strict=True):
        x = x if bound is None else apply(formula, x, reshape(bound, ()))
    return x


def _pow(kernel: Operator, inputs: Inputs) -> Tensor | None:
    base, exponent = inputs
    if not is_float(base.dtype):
        return None
    x = widened(base)
    if build.is_number(exponent, 2) or build.is_number(exponent, 3):
        power = apply("Mul", x, x) if exponent.value == 2 else apply("Mul", apply("Mul", x, x), x)
        return build.broadcast(cast(power, base.dtype), _shape(kernel))
    return cast(apply("Pow", x, cast(exponent, x.dtype)), base.dtype)


def _dropout(kernel: Operator, inputs: Inputs) -> Sequence[Tensor]:
    return [inputs[0], Scalar(inputs[0].shape, build.BOOL, (), True)]


def _transpose(kernel: movement.Transpose, inputs: Inputs) -> Tensor:
    return build.transpose(inputs[0], kernel.order)


def _concat(kernel: Operator, inputs: Inputs) -> Tensor | None:
    axis = normalize_axis(kernel.node.attributes["axis"], len(inputs[0].shape))
    return build.concat(inputs, axis) if len(inputs) <= _MOST_PARTS else None


def _split(kernel: movement.Split, inputs: Inputs) -> Sequence[Tensor]:
    return [build.sliced(inputs[0], part) for part in kernel.parts]


def _slice(kernel: movement.Slice, inputs: Inputs) -> Tensor:
    return build.sliced(inputs[0], kernel.index)


def _expand(kernel: Operator, inputs: Inputs) -> Tensor:
    return build.broadcast(inputs[0], _shape(kernel))


def _tile(kernel: movement.Tile, inputs: Inputs) -> Tensor:
    return build.broadcast(reshape(inputs[0], kernel.source), kernel.tiled)


def _pad(kernel: movement.Pad, inputs: Inputs) -> Tensor | None:
    x, fill, shape = build.sliced(inputs[0], kernel.cropped), inputs[2], _shape(kernel)
    if not x.size or not (fill is None or isinstance(fill, Scalar)):
        return None
    before = tuple(each.start for each in kernel.interior)
    if kernel.node.attributes["mode"] == "constant":
        after = tuple(extent - each.stop for extent, each in zip(shape, kernel.interior, strict=True))
        return build.pad(x, before, after, 0 if fill is None else fill.value)
    for axis, extent in enumerate(shape):
        if extent != x.shape[axis]:
            sources = kernel.sources(np.arange(extent) - before[axis], x.shape[axis])
            x = build.take(x, build.table(sources, build.INT32), axis)
    return x


def _block_shuffle(kernel: movement.BlockShuffle, inputs: Inputs) -> Tensor:
    return build.transpose(reshape(inputs[0], kernel.split), kernel.order)


def _gather(kernel: Operator, inputs: Inputs) -> Tensor:
    data, indices = inputs
    axis = normalize_axis(kernel.node.attributes["axis"], len(data.shape))
    if isinstance(indices, Scalar):
        start = int(indices.value) % data.shape[axis]
        return build.broadcast(build.part(data, axis, start, start + 1), with_extent(data.shape, axis, indices.size))
    return build.take(data, indices, axis, kernel.node.index + 1)


def _gather_elements(kernel: Operator, inputs: Inputs) -> Tensor:
    data, indices = inputs
    axis = normalize_axis(kernel.node.attributes["axis"], len(data.shape))

    def source(at: Position, found: Position) -> Position:
        return (*at[:axis], *found, *at[axis + 1 :])

    return tensors.Gather(
        indices.shape, data.dtype, (data, indices), (data.shape[axis],), source, kernel.node.index + 1
    )


def _gather_nd(kernel: Operator, inputs: Inputs) -> Tensor:
    (data, indices), shape = inputs, _shape(kernel)
    batch_rank, (*outer, depth) = kernel.node.attributes.get("batch_dims", 0), indices.shape
    spread = (*outer, *[1] * (len(shape) - len(outer)))
    components = [build.broadcast(reshape(build.part(indices, -1, n, n + 1), spread), shape) for n in range(depth)]

    def source(at: Position, found: Position) -> Position:
        return (*at[:batch_rank], *found, *at[len(outer) :])

    extents = data.shape[batch_rank : batch_rank + depth]
    return tensors.Gather(shape, data.dtype, (data, *components), extents, source, kernel.node.index + 1)


def _reduce(kernel: reductions.Reduce, inputs: Inputs) -> Tensor | None:
    x, name, axes = inputs[0], kernel.node.op_type.removeprefix("Reduce"), kernel.axes
    if math.prod(x.shape[axis] for axis in axes) > _LONGEST_REDUCTION or (
        x.dtype.itemsize < 4 and not is_float(x.dtype)
    ):
        return None
    if name in ("Max", "Min", "Sum") or (name == "Mean" and is_float(x.dtype)):
        return reduce("Add" if name == "Sum" else name, x, axes)
    if name in ("L2", "SumSquare") and is_float(x.dtype):
        wide = widened(x)
        squares = reduce("Add", apply("Mul", wide, wide), axes)
        return cast(apply("Sqrt", squares) if name == "L2" else squares, x.dtype)
    return None


def _cumulative_sum(kernel: reductions.CumSum, inputs: Inputs) -> Tensor | None:
    """A short one, as a masked sum for each result."""
    x, axis, attributes = inputs[0], kernel.axis, kernel.node.attributes
    extent, after = x.shape[axis], x.shape[axis + 1 :]
    if x.size * extent > _LARGEST_SCAN or (x.dtype.itemsize < 4 and not is_float(x.dtype)):
        return None
    counted = np.tri(extent, k=-bool(attributes["exclusive"]), dtype=bool)
    mask = np.ascontiguousarray(counted.T if attributes["reverse"] else counted).reshape(
        extent, extent, *[1] * len(after)
    )
    terms = apply("Where", build.constant(mask), reshape(x, (*x.shape[:axis], 1, extent, *after)), 0)
    return reduce("Add", terms, [axis + 1])


def _softmax(kernel: normalization.Softmax, inputs: Inputs) -> Tensor:
    x, axis = inputs[0], normalize_axis(kernel.node.attributes["axis"], len(inputs[0].shape))
    if kernel.node.opset < 13:
        x = reshape(x, (*x.shape[:axis], math.prod(x.shape[axis:])))
    return tensors.Softmax(x.shape, x.dtype, (x,), axis)


def _log_softmax(kernel: normalization.LogSoftmax, inputs: Inputs) -> Tensor:
    x = widened(reshape(inputs[0], kernel.grouped))
    shifted = apply("Sub", x, reduce("Max", x, [1]))
    # As in its own kernel, the peak's weight of 1 stays out of the sum.
    is_peak = apply("Equal", shifted, 0, dtype=build.BOOL)
    rest = reduce("Add", apply("Where", is_peak, 0, apply("Exp", shifted)), [1])
    ties = apply("Sub", reduce("Add", cast(is_peak, x.dtype), [1]), 1)
    return cast(apply("Sub", shifted, apply("Log1p", apply("Add", rest, ties))), inputs[0].dtype)


def _normalized(x: Tensor, axes: Sequence[int], epsilon: float, centers: bool = True) -> Tensor:
    x = widened(x)
    if centers:
        x = apply("Sub", x, reduce("Mean", x, axes))
    deviation = apply("Sqrt", apply("Add", reduce("Mean", apply("Mul", x, x), axes), epsilon))
    return apply("Mul", x, apply("Reciprocal", deviation))


def _scaled(kernel: Operator, x: Tensor, scale: Tensor, bias: Tensor | None = None) -> Tensor:
    x = apply("Mul", x, cast(scale, x.dtype))
    return cast(x if bias is None else apply("Add", x, cast(bias, x.dtype)), np.dtype(kernel.node.output_dtypes[0]))


def _trailing_normalization(kernel: Operator, inputs: Inputs) -> Tensor | None:
    if any(kernel.node.outputs[1:]):
        return None
    attributes, rank = kernel.node.attributes, len(inputs[0].shape)
    axes, centers = range(attributes["axis"] % rank, rank), isinstance(kernel, normalization.LayerNormalization)
    return _scaled(kernel, _normalized(inputs[0], axes, attributes["epsilon"], centers), *inputs[1:])


def _group_normalization(kernel: normalization.GroupNormalization, inputs: Inputs) -> Tensor:
    """It keeps the image's axes apart, so that it suits either order of them in memory."""
    (x, *weights), groups = inputs, kernel.groups
    if isinstance(x, tensors.Reshape) and weights[0].size == groups:
        # Exporters spell it as InstanceNormalization of the image with each group flattened.
        image = x.inputs[0]
        if len(image.shape) > 2 and image.shape[0] == x.shape[0] and image.shape[1] % groups == 0:
            x = image
    (batch, channels), rank = x.shape[:2], len(x.shape)

    def by_channel(values: Tensor, *outer: int) -> Tensor:
        parts = values.size // math.prod(outer)
        spread = build.broadcast(reshape(values, (*outer, parts, 1)), (*outer, parts, channels // parts))
        return reshape(spread, (*outer, channels, *[1] * (rank - 2)))

    def mean(terms: Tensor) -> Tensor:
        # Long lines or planes of the image first: there are too few groups to keep a GPU busy.
        first = max((axis for axis in range(3, rank) if math.prod(x.shape[axis:]) > LONGEST_IN_THREAD), default=rank)
        lines = reduce("Mean", terms, range(first, rank))
        return reduce("Mean", reshape(lines, (batch, groups, channels // groups, *lines.shape[2:])), range(2, rank + 1))

    center = by_channel(mean(widened(x)), batch)
    # Two tensors of one formula, since one with two users would be stored.
    deviations, centered = (apply("Sub", widened(x), center) for _ in range(2))
    variance = build.broadcast(by_channel(mean(apply("Mul", deviations, deviations)), batch), x.shape)
    factor = apply("Reciprocal", apply("Sqrt", apply("Add", variance, kernel.node.attributes["epsilon"])))
    return _scaled(kernel, apply("Mul", centered, factor), *(by_channel(each) for each in weights))


def _batch_normalization(kernel: Operator, inputs: Inputs) -> Tensor | None:
    if kernel.node.attributes.get("training_mode"):
        return None
    x, rank = widened(inputs[0]), len(inputs[0].shape)
    scale, bias, mean, variance = (build.along(each, min(1, rank - 1), rank) for each in inputs[1:])
    epsilon, constants = kernel.node.attributes["epsilon"], [build.as_constant(inputs[slot]) for slot in (1, 4)]
    if constants[0] is None or constants[1] is None:
        factor = apply("Div", cast(scale, x.dtype), apply("Sqrt", apply("Add", cast(variance, x.dtype), epsilon)))
    else:
        gain, spread = (each.contents.compute().astype(x.dtype) for each in constants if each)
        factor = reshape(build.constant(gain / np.sqrt(spread + epsilon)), scale.shape)
    return _scaled(kernel, apply("Sub", x, cast(mean, x.dtype)), factor, bias)


def _matmul(kernel: Operator, inputs: Inputs) -> Tensor | None:
    a, b = inputs
    if not is_float(a.dtype) or min(len(a.shape), len(b.shape)) < 2:
        return None
    is_folded = len(b.shape) == 2 and isinstance(b, (Constant, Scalar))
    return build.matmul(a, b) if is_folded or math.prod(_shape(kernel)[:-2]) <= _LARGEST_BATCH else None


def _gemm(kernel: Operator, inputs: Inputs) -> Tensor | None:
    (a, b, c), attributes = inputs, kernel.node.attributes
    if not is_float(a.dtype) or len(a.shape) != 2 or attributes["alpha"] != 1:
        return None
    if attributes["transB"]:
        b = b.derived("transposed", b.shape[::-1], np.transpose) if isinstance(b, Constant) else build.swap_last(b)
    product = build.matmul(build.swap_last(a) if attributes["transA"] else a, b)
    if c is None or attributes["beta"] == 0:
        return product
    return apply("Add", product, c if attributes["beta"] == 1 else apply("Mul", c, attributes["beta"]))


def _einsum(kernel: einsum.Einsum, inputs: Inputs) -> Tensor | None:
    """The form that is one batched product: two operands, with no diagonal, broadcast or sum within one of them."""
    if len(inputs) != 2 or not is_float(inputs[0].dtype):
        return None
    (a, b), (left, right), kept = inputs, kernel.terms, kernel.kept
    extents = dict(zip(left + right, a.shape + b.shape, strict=True))
    batch = [label for label in kept if label in left and label in right]
    rows, columns = ([label for label in kept if label not in other] for other in (right, left))
    inner = [label for label in extents if label in left and label in right and label not in kept]
    is_product = sorted(left) == sorted(batch + rows + inner) and sorted(right) == sorted(batch + inner + columns)
    outer = tuple(extents[label] for label in batch)
    if not is_product or a.shape != tuple(extents[label] for label in left) or math.prod(outer) > _LARGEST_BATCH:
        return None

    def matrices(x: Tensor, labels: list[str], down: list[str], across: list[str]) -> Tensor:
        order = tuple(labels.index(label) for label in batch + down + across)
        shape = (*outer, *(math.prod(extents[label] for label in side) for side in (down, across)))
        if isinstance(x, Constant):
            return x.derived(("transposed", order), shape, lambda value: value.transpose(order))
        return reshape(build.transpose(x, order), shape)

    product = build.matmul(matrices(a, left, rows, inner), matrices(b, right, inner, columns))
    labels = batch + rows + columns
    return build.transpose(reshape(product, tuple(extents[label] for label in labels)), [*map(labels.index, kept)])


def _multi_head_attention(kernel: attention.MultiHeadAttention, inputs: Inputs) -> Tensor | None:
    """The form that encoders have. As in its own kernel, only the result is rounded to 16 bits."""
    query, key, value, bias, mask, attention_bias, *past = inputs
    attributes = kernel.node.attributes
    is_separate = value is not None and len(key.shape) == 3
    if not is_separate or any(past) or any(kernel.node.outputs[1:]) or attributes["unidirectional"]:
        return None
    by_head, start = [], 0
    for x in (query, key, value):
        (batch, tokens, width), heads = x.shape, attributes["num_heads"]
        x = widened(x if bias is None else apply("Add", x, build.part(bias, 0, start, start + width)))
        by_head.append(build.transpose(reshape(x, (batch, tokens, heads, width // heads)), (0, 2, 1, 3)))
        start += width
    scores = apply("Mul", build.matmul(by_head[0], build.swap_last(by_head[1])), kernel.scale)
    batch, _, _, keys = scores.shape
    if attention_bias is not None:
        scores = apply("Add", scores, widened(attention_bias))
    if mask is not None:
        if len(mask.shape) == 1:
            lengths = reshape(build.part(mask, 0, 0, batch), (batch, 1, 1, 1))
            is_padding = apply(
                "GreaterOrEqual", build.constant(np.arange(keys, dtype=np.int32)), lengths, dtype=build.BOOL
            )
        else:
            is_padding = apply(
                "LessOrEqual", reshape(mask, (batch, 1, mask.size // (batch * keys), keys)), 0, dtype=build.BOOL
            )
        scores = apply("Where", is_padding, apply("Add", scores, attributes["mask_filter_value"]), scores)
    weights = tensors.Softmax(scores.shape, scores.dtype, (scores,), 3)
    return cast(build.transpose(build.matmul(weights, by_head[2]), (0, 2, 1, 3)), query.dtype)


_LOWERINGS: dict[type[Operator], Lowering] = {
    activations.Activation: _elementwise,
    activations.Gelu: _elementwise,
    attention.MultiHeadAttention: _multi_head_attention,
    convolution.Conv: lower_spatial.conv,
    convolution.ConvTranspose: lower_spatial.conv_transpose,
    einsum.Einsum: _einsum,
    elementwise.Cast: _cast,
    elementwise.Clip: _clip,
    elementwise.Div: _elementwise,
    elementwise.Dropout: _dropout,
    elementwise.Pow: _pow,
    elementwise.PRelu: _elementwise,
    elementwise.Relu: _elementwise,
    elementwise.Ufunc: _elementwise,
    elementwise.Variadic: _variadic,
    elementwise.Where: _elementwise,
    gather.Gather: _gather,
    gather.GatherElements: _gather_elements,
    gather.GatherND: _gather_nd,
    matmul.Gemm: _gemm,
    matmul.MatMul: _matmul,
    movement.BlockShuffle: _block_shuffle,
    movement.Concat: _concat,
    movement.Expand: _expand,
    movement.Pad: _pad,
    movement.Slice: _slice,
    movement.Split: _split,
    movement.Tile: _tile,
    movement.Transpose: _transpose,
    normalization.BatchNormalization: _batch_normalization,
    normalization.GroupNormalization: _group_normalization,
    normalization.LayerNormalization: _trailing_normalization,
    normalization.LogSoftmax: _log_softmax,
    normalization.RMSNormalization: _trailing_normalization,
    normalization.Softmax: _softmax,
    pooling.AveragePool: lower_spatial.average_pool,
    pooling.GlobalPool: lower_spatial.global_pool,
    pooling.MaxPool: lower_spatial.max_pool,
    reductions.CumSum: _cumulative_sum,
    reductions.Reduce: _reduce,
    resize.Resize: lower_spatial.resize,
    sampling.GridSample: lower_spatial.grid_sample,
}

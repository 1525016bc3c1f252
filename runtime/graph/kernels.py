"""Which kernel runs a node, and how to bind it to the shapes of its inputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from runtime.cpu import nms as cpu_nms
from runtime.cpu import nonzero as cpu_nonzero
from runtime.cpu import unique as cpu_unique
from runtime.executor import allocate_outputs, run_kernel
from runtime.graph.model import PlacedNode
from runtime.kernel import Kernel, TensorSpec
from runtime.ops import OPERATORS
from runtime.ops.arrays import Array
from runtime.ops.base import Operand, Operator, Target
from runtime.workspace import Workspace

#: Operators whose output sizes depend on the data. The rest are in `OPERATORS`.
DATA_DEPENDENT = ("NonMaxSuppression", "NonZero", "Unique")


def implements(op_type: str) -> bool:
    return op_type in OPERATORS or op_type in DATA_DEPENDENT


def why_declined(node: PlacedNode) -> str | None:
    if node.op_type in OPERATORS:
        return OPERATORS[node.op_type].why_declined(node)
    for name in ("center_point_box", "sorted"):
        if node.attributes.get(name, 0) not in (0, 1):
            return f"{name} is {node.attributes[name]}, not 0 or 1"
    return None


def parameter_slots(node: PlacedNode) -> tuple[int, ...]:
    """The inputs whose values the host needs before the node can run."""
    return OPERATORS[node.op_type].parameters if node.op_type in OPERATORS else ()


def host_slots(node: PlacedNode) -> tuple[int, ...]:
    """The inputs that a device kernel also takes as host arrays."""
    return (2, 3, 4) if node.op_type == "NonMaxSuppression" else parameter_slots(node)


def is_view(node: PlacedNode) -> bool:
    return node.op_type in OPERATORS and OPERATORS[node.op_type].is_view


@contextmanager
def blaming(node: PlacedNode) -> Iterator[None]:
    """Names the node in an error about its inputs."""
    try:
        yield
    except IndexError as error:
        raise IndexError(f"{node.label}: {error}") from error
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{node.label}: {error}") from error


def bind(node: PlacedNode, operands: Sequence[Operand | None], target: Target) -> Kernel:
    """A warmed kernel."""
    kernel: Kernel
    if node.op_type in OPERATORS:
        kernel = OPERATORS[node.op_type](node, operands, target)
    else:
        specs = [None if operand is None else TensorSpec(operand.shape, operand.dtype) for operand in operands]
        kernel = _bind_on_device(node, specs) if target.on_device else _bind_on_host(node, specs)
    kernel.warm_up()
    return kernel


def _bind_on_host(node: PlacedNode, specs: Sequence[TensorSpec | None]) -> Kernel:
    x = specs[0]
    assert x is not None
    if node.op_type == "NonZero":
        return cpu_nonzero.NonZero(x)
    if node.op_type == "Unique":
        options = _unique_options(node)
        return (
            cpu_unique.Unique(x, *options) if node.bound is None else cpu_unique.BoundedUnique(x, node.bound, *options)
        )
    if node.bound is None:
        return cpu_nms.NonMaxSuppression(specs, node.attributes["center_point_box"])
    return cpu_nms.BoundedNonMaxSuppression(specs, node.bound, node.attributes["center_point_box"])


def _bind_on_device(node: PlacedNode, specs: Sequence[TensorSpec | None]) -> Kernel:
    from runtime.cuda import nms, nonzero, unique

    x = specs[0]
    assert x is not None
    if node.op_type == "NonZero":
        return nonzero.NonZero(x)
    if node.op_type == "Unique":
        options = _unique_options(node)
        return unique.Unique(x, *options) if node.bound is None else unique.BoundedUnique(x, node.bound, *options)
    if node.bound is None:
        return nms.NonMaxSuppression(specs, node.attributes["center_point_box"])
    return nms.BoundedNonMaxSuppression(specs, node.bound, node.attributes["center_point_box"])


def _unique_options(node: PlacedNode) -> tuple[int | None, bool, list[bool]]:
    return node.attributes.get("axis"), bool(node.attributes["sorted"]), [bool(name) for name in node.outputs[:4]]


def has_work(kernel: Kernel, outputs: Sequence[Array | None]) -> bool:
    return not isinstance(kernel, Operator) or any(output is not None and output.size for output in outputs)


def run_eagerly(
    kernel: Kernel, inputs: Sequence[Array | None], workspace: Workspace | None = None, *, may_alias: bool = False
) -> list[Array | None]:
    if not isinstance(kernel, Operator):
        return run_kernel(kernel, inputs, workspace)
    specs = kernel.infer_outputs(inputs)
    if may_alias and kernel.is_view and inputs[0] is not None and specs[0] is not None:
        return [inputs[0].reshape(specs[0].shape)]
    outputs = allocate_outputs(specs, on_device=kernel.on_device)
    if has_work(kernel, outputs):
        kernel.execute(inputs, outputs, None)
    return outputs

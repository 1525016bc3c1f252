"""The runtime as an `onnx.backend`: pass this module to `onnx.backend.test.BackendTest`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from runtime.errors import ModelError
from runtime.graph.load import ModelSource, load
from runtime.graph.place import place
from runtime.session import Session, why_no_gpu

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]

#: ONNX's test runner passes options of its own too, such as tolerances.
_SESSION_OPTIONS = ("capture", "bounds", "cache_size")


class BackendRep(base.BackendRep):
    def __init__(self, session: Session) -> None:
        self.session = session
        self._input_names = [port.name for port in session.get_inputs()]
        self._results = base.namedtupledict("Outputs", [port.name for port in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a mapping by name, a list in the model's order, or the only input."""
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, (list, tuple)) else [inputs]
            if len(arrays) != len(self._input_names):
                raise ValueError(f"got {len(arrays)} inputs, but the model takes {self._input_names}")
            inputs = dict(zip(self._input_names, arrays, strict=True))
        return self._results(*self.session.run(None, inputs))


def supports_device(device: str) -> bool:
    """`device` is "CPU", "CUDA" or "CUDA:1" and the like."""
    kind, _, index = device.upper().partition(":")
    if kind != "CUDA" or why_no_gpu() is not None:
        return kind == "CPU"
    import cupy

    return not index or (index.isdigit() and int(index) < cupy.cuda.runtime.getDeviceCount())


def is_compatible(model: ModelSource, device: str = "CPU", **kwargs: Any) -> bool:
    """Whether kernels claim all of the model's nodes."""
    try:
        place(load(model))
    except ModelError:
        return False
    return supports_device(device)


def prepare(model: ModelSource, device: str = "CPU", **kwargs: Any) -> BackendRep:
    kind, _, index = device.upper().partition(":")
    if kind not in ("CPU", "CUDA"):
        raise ValueError(f"device must be 'CPU', 'CUDA' or 'CUDA:<index>', not {device!r}")
    options = {name: value for name, value in kwargs.items() if name in _SESSION_OPTIONS}
    on_chosen_gpu: AbstractContextManager[Any] = nullcontext()
    if kind == "CUDA" and index and why_no_gpu() is None:
        import cupy

        on_chosen_gpu = cupy.cuda.Device(int(index))
    with on_chosen_gpu:
        return BackendRep(Session(model, "cpu" if kind == "CPU" else "cuda", **options))


def run_model(model: ModelSource, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
    return prepare(model, device, **kwargs).run(inputs)


def run_node(
    node: onnx.NodeProto, inputs: Sequence[Any], device: str = "CPU", outputs_info: Any = None, **kwargs: Any
) -> tuple[Any, ...]:
    """`inputs` has an array for each input that the node names. `opset_version` defaults to the newest."""
    names = [name for name in node.input if name]
    if len(inputs) != len(names):
        raise ValueError(f"got {len(inputs)} inputs, but the node takes {names}")
    feeds = dict(zip(names, inputs, strict=True))
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(feed.dtype)), feed.shape)
        for name, feed in feeds.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    newest = onnx.defs.onnx_opset_version() if node.domain in ("", "ai.onnx") else 1
    opset = helper.make_opsetid(node.domain, kwargs.get("opset_version", newest))
    model = helper.make_model(helper.make_graph([node], "node", declared, results), opset_imports=[opset])
    return run_model(model, feeds, device, **kwargs)

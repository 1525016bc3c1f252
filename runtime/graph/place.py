"""Finds a kernel for every node of a model, or says which nodes have none and why."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import defs, helper

from runtime.errors import ModelError
from runtime.graph import functions, kernels, schemas
from runtime.graph.load import Model
from runtime.graph.model import Branch, Graph, PlacedNode, Port

OLDEST_OPSET = 11
#: The last one whose changes the kernels follow.
NEWEST_OPSET = 29
_DEEPEST_CALL = 64
_CONSTANT_DTYPES = {"value_float": "f4", "value_floats": "f4", "value_int": "i8", "value_ints": "i8"}


class _Declined(Exception):
    """Why nothing claims a node."""


def place(model: Model) -> Graph:
    return _Placer(model).place()


class _Placer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._functions = {(_domain(each.domain), each.name, each.overload): each for each in model.proto.functions}
        #: A value has no entry if it comes from a node that nothing claims, and ONNX can't tell its type either.
        self._types: dict[str, onnx.TypeProto] = {}
        self._constants: dict[str, NDArray[Any]] = {}
        self._nodes: list[PlacedNode] = []
        self._serial = itertools.count()

    def place(self) -> Graph:
        graph = self._model.proto.graph
        defaults = self._declare_sources()
        opsets = _opsets(self._model.proto.opset_import)
        problems = []
        for index in _running_order(graph, set(self._types)):
            label = _label(index, graph.node[index])
            try:
                self._place(graph.node[index], opsets, index, label, depth=0)
            except _Declined as reason:
                problems.append(f"\n  {label}: {reason}")
        if problems:
            raise ModelError(f"no kernel claims {len(problems)} of the model's nodes:" + "".join(problems))
        inputs = {each.name: self._port("input", each) for each in graph.input if each.name not in self._constants}
        outputs = [self._port("output", each) for each in graph.output]
        return Graph(inputs, defaults, outputs, self._constants, self._nodes)

    def _declare_sources(self) -> dict[str, NDArray[Any]]:
        graph = self._model.proto.graph
        if graph.sparse_initializer:
            raise ModelError(f"initializer {graph.sparse_initializer[0].values.name!r} is sparse: store it densely")
        self._types.update((each.name, each.type) for each in graph.input)
        # Before IR version 4, every initializer had to be listed as an input.
        replaceable = set(self._types) if self._model.proto.ir_version >= 4 else set()
        defaults = {}
        for tensor in graph.initializer:
            array = self._model.array(tensor)
            if tensor.name not in replaceable:
                self._add_constant(tensor.name, array)
            elif array.dtype == schemas.dtype_of(self._types[tensor.name]):
                defaults[tensor.name] = array
            else:
                declared = schemas.describe_type(self._types[tensor.name])
                raise ModelError(f"input {tensor.name!r} is a {declared}, but its initializer holds {array.dtype}")
        return defaults

    def _add_constant(self, name: str, array: NDArray[Any]) -> None:
        self._constants[name] = array
        self._types[name] = schemas.tensor_type(array.dtype, array.shape)

    def _port(self, role: str, declared: onnx.ValueInfoProto) -> Port:
        actual = self._types[declared.name]
        dtype, type_name = schemas.dtype_of(actual), schemas.describe_type(actual)
        if dtype is None:
            raise ModelError(f"{role} {declared.name!r} has the unsupported type {type_name}")
        if declared.type.tensor_type.elem_type not in (0, actual.tensor_type.elem_type):
            promised = schemas.describe_type(declared.type)
            raise ModelError(f"{role} {declared.name!r} is declared as {promised}, but is computed as {type_name}")
        shaped = declared.type if declared.type.tensor_type.HasField("shape") else actual
        extents = schemas.shape_of(shaped)
        symbols = [dim.dim_param or None for dim in shaped.tensor_type.shape.dim]
        shape = [symbol if extent is None else extent for extent, symbol in zip(extents or (), symbols, strict=True)]
        return Port(declared.name, type_name, shape, dtype, extents is not None)

    def _fresh_name(self, stem: str) -> str:
        return f"{stem}#{next(self._serial)}"

    def _place(self, node: onnx.NodeProto, opsets: Mapping[str, int], index: int, label: str, depth: int) -> None:
        domain = _domain(node.domain)
        function = self._functions.get((domain, node.op_type, node.overload))
        if function is None:
            if domain not in opsets:
                raise _Declined(f"the model imports no opset for the domain {domain or 'ai.onnx'!r}")
            opset = opsets[domain]
            schema = _schema(domain, node.op_type, opset)
            node = self._normalized(node, schema)
            if schema.name == "Constant":
                self._place_constant(node, schema)
                return
            if schema.name == "If":
                self._place_if(node, schema, opsets, index, label, depth)
                return
            name = f"{domain}.{node.op_type}" if domain else node.op_type
            is_typed = self._infer(node, schema)
            if kernels.implements(name):
                if is_typed:
                    self._claim(node, schema, name, opset, index, label)
                return
            function = self._definition(node, schema, opset, is_typed)
            if function is None:
                return
        self._place_body(function, node, opsets, index, label, depth)

    def _place_body(
        self,
        function: onnx.FunctionProto,
        call: onnx.NodeProto,
        opsets: Mapping[str, int],
        index: int,
        label: str,
        depth: int,
    ) -> None:
        if depth == _DEEPEST_CALL:
            raise _Declined(f"functions call each other more than {_DEEPEST_CALL} levels deep")
        for inner in functions.instantiate(function, call, self._fresh_name):
            try:
                if any(name and name not in self._types for name in functions.reads(inner)):
                    self._require_untyped_input(call)
                self._place(inner, {**opsets, **_opsets(function.opset_import)}, index, label, depth + 1)
            except _Declined as reason:
                raise _Declined(reason if depth else f"it is made of {inner.op_type!r}, where {reason}") from None

    def _place_if(
        self, node: onnx.NodeProto, schema: defs.OpSchema, opsets: Mapping[str, int], index: int, label: str, depth: int
    ) -> None:
        given = {attribute.name: attribute.g for attribute in node.attribute}
        graphs = [given.get(name, onnx.GraphProto()) for name in ("then_branch", "else_branch")]
        outputs = _all_slots(node.output, schema.outputs)
        if len(node.input) != 1 or any(graph.input or len(graph.output) != len(outputs) for graph in graphs):
            raise _Declined("it must have a condition, and two branches with no inputs and as many outputs as it has")
        branches = []
        for graph in graphs:
            function, first = functions.branch_function(graph), len(self._nodes)
            call = onnx.NodeProto(input=function.input, output=[self._fresh_name(name) for name in outputs])
            self._place_body(function, call, opsets, index, label, depth)
            branches.append(Branch(self._nodes[first:], list(call.output)))
            del self._nodes[first:]
        results = [name for branch in branches for name in branch.results]
        if any(name and name not in self._types for name in [*node.input, *results]):
            return
        if schemas.dtype_of(self._types.get(node.input[0], onnx.TypeProto())) != np.bool_:
            raise _Declined("its condition is not a tensor(bool)")
        for name, *sources in zip(outputs, *(branch.results for branch in branches), strict=True):
            first_type, second_type = (self._types[source] for source in sources)
            dtype = schemas.dtype_of(first_type)
            if dtype is None or schemas.describe_type(first_type) != schemas.describe_type(second_type):
                raise _Declined(f"its branches give {name!r} different or unsupported types")
            shape = schemas.either_shape(schemas.shape_of(first_type), schemas.shape_of(second_type))
            self._types[name] = schemas.tensor_type(dtype, shape)
        inner = [each for branch in branches for each in branch.nodes]
        outer = set(results).union(*(each.inputs for each in inner)).difference([""], *(each.outputs for each in inner))
        dtypes = tuple(schemas.dtype_of(self._types[name]) for name in outputs)
        inputs = (node.input[0], *sorted(outer))
        self._nodes.append(
            PlacedNode(index, label, "If", opsets[""], inputs, outputs, {}, dtypes, node, schema, None, tuple(branches))
        )

    def _require_untyped_input(self, call: onnx.NodeProto) -> None:
        """A body may lack a type only because of an earlier node, which has been reported."""
        if all(name in self._types for name in call.input if name):
            raise _Declined("an input is never produced")

    def _definition(
        self, node: onnx.NodeProto, schema: defs.OpSchema, opset: int, is_typed: bool
    ) -> onnx.FunctionProto | None:
        if not is_typed and functions.is_defined(schema):
            return None
        try:
            function = functions.definition(schema, node, opset, self._types) if is_typed else None
        except schemas.INFERENCE_ERRORS as error:
            raise _Declined(f"ONNX cannot define it by simpler operators: {error}") from None
        if function is None:
            raise _Declined("no kernel implements this operator")
        return function

    def _normalized(self, node: onnx.NodeProto, schema: defs.OpSchema) -> onnx.NodeProto:
        """A copy with no other name for the default domain, and with a name for each output that must have one.

        A Dropout loses a training mode that is constantly off.
        """
        if schema.name == "Constant":
            return node  # It may be large.
        copy = onnx.NodeProto()
        copy.CopyFrom(node)
        copy.domain = schema.domain
        for slot, (name, formal) in enumerate(zip(node.output, schema.outputs, strict=False)):
            if not name and formal.option != defs.OpSchema.FormalParameterOption.Optional:
                copy.output[slot] = self._fresh_name(formal.name)
        training = self._constants.get(node.input[2]) if schema.name == "Dropout" and len(node.input) == 3 else None
        if training is not None and not training.any():
            del copy.input[2]
        return copy

    def _place_constant(self, node: onnx.NodeProto, schema: defs.OpSchema) -> None:
        if len(node.attribute) != 1 or len(node.output) != 1:
            raise _Declined("it must have one attribute and one output")
        attribute = node.attribute[0]
        formal = schema.attributes.get(attribute.name)
        is_valid = formal is not None and formal.type.value == attribute.type  # type: ignore[attr-defined]
        if not is_valid or (attribute.name != "value" and attribute.name not in _CONSTANT_DTYPES):
            raise _Declined(f"its attribute {attribute.name!r} is not a dense, numeric value")
        self._add_constant(node.output[0], np.asarray(self._value(attribute), _CONSTANT_DTYPES.get(attribute.name)))

    def _infer(self, node: onnx.NodeProto, schema: defs.OpSchema) -> bool:
        """Check the arity, attributes and types of a node, and type its outputs. Not without typed inputs."""
        given = [name for name in node.input if name]
        if any(name not in self._types for name in given):
            return False
        try:
            inferred = schemas.infer_types(schema, node, self._types, self._constants)
        except schemas.INFERENCE_ERRORS:
            # Shapes are for the kernels to judge, once they are known.
            shapeless = {name: _without_shape(self._types[name]) for name in given}
            try:
                inferred = schemas.infer_types(schema, node, shapeless, {})
            except schemas.INFERENCE_ERRORS as error:
                if not kernels.implements(schema.name) and not schema.domain and not functions.is_defined(schema):
                    return False
                raise _Declined(" ".join(str(error).split())) from None
        self._types.update((name, each) for name, each in inferred.items() if name and each.WhichOneof("value"))
        return True

    def _claim(
        self, node: onnx.NodeProto, schema: defs.OpSchema, name: str, opset: int, index: int, label: str
    ) -> None:
        for role, values in (("input", node.input), ("output", node.output)):
            for value in filter(None, values):
                type_proto = self._types.get(value, onnx.TypeProto())
                if schemas.dtype_of(type_proto) is None:
                    raise _Declined(f"{role} {value!r} has the unsupported type {schemas.describe_type(type_proto)}")
        defaults = [each.default_value for each in schema.attributes.values() if each.default_value.type]
        outputs = _all_slots(node.output, schema.outputs)
        placed = PlacedNode(
            index=index,
            label=label,
            op_type=name,
            opset=opset,
            inputs=_all_slots(node.input, schema.inputs),
            outputs=outputs,
            attributes={each.name: self._value(each) for each in [*defaults, *node.attribute]},
            output_dtypes=tuple(schemas.dtype_of(self._types[value]) if value else None for value in outputs),
            proto=node,
            schema=schema,
        )
        reason = kernels.why_declined(placed)
        if reason is not None:
            raise _Declined(reason)
        self._nodes.append(placed)

    def _value(self, attribute: onnx.AttributeProto) -> Any:
        if attribute.ref_attr_name:
            raise _Declined(f"its attribute {attribute.name!r} refers to a function's, outside any function")
        value = helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return self._model.array(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {_domain(each.domain): each.version for each in imports}


def _label(index: int, node: onnx.NodeProto) -> str:
    op_type = repr(node.op_type).strip("'")
    if node.name:
        return f"node {index} {node.name!r} ({op_type})"
    return f"node {index} ({op_type} -> {next(filter(None, node.output), '')!r})"


def _schema(domain: str, op_type: str, opset: int) -> defs.OpSchema:
    if not domain and not 0 < opset <= defs.onnx_opset_version():
        raise _Declined(f"the installed onnx package knows opsets up to {defs.onnx_opset_version()}, not {opset}")
    schema = schemas.find_schema(domain, op_type, opset)
    if schema is None:
        raise _Declined(f"no kernel implements this operator, which is unknown in {domain or 'ai.onnx'!r} {opset}")
    if not domain and kernels.implements(op_type):
        oldest = schemas.find_schema(domain, op_type, 10 if op_type == "NonMaxSuppression" else OLDEST_OPSET)
        if schema.since_version > NEWEST_OPSET or (oldest is not None and schema.since_version < oldest.since_version):
            raise _Declined(f"its kernel follows opsets {OLDEST_OPSET} to {NEWEST_OPSET}, not {opset}")
    return schema


def _all_slots(names: Sequence[str], formals: Sequence[defs.OpSchema.FormalParameter]) -> tuple[str, ...]:
    if formals and formals[-1].option == defs.OpSchema.FormalParameterOption.Variadic and not all(names):
        raise _Declined("one of a list of inputs or outputs has no name")
    return (*names, *[""] * (len(formals) - len(names)))


def _without_shape(type_proto: onnx.TypeProto) -> onnx.TypeProto:
    if not type_proto.HasField("tensor_type"):
        return type_proto
    return helper.make_tensor_type_proto(type_proto.tensor_type.elem_type, None)


def _running_order(graph: onnx.GraphProto, sources: set[str]) -> list[int]:
    """The indices of the nodes, each after those that it reads from, and otherwise as the model lists them."""
    producers: dict[str, int] = {}
    for index, node in enumerate(graph.node):
        for name in filter(None, node.output):
            if name in producers or name in sources:
                raise ModelError(f"{_label(index, node)} writes {name!r}, which already has a value")
            producers[name] = index
    for output in graph.output:
        if output.name not in producers and output.name not in sources:
            raise ModelError(f"nothing produces the output {output.name!r}")

    readers: list[list[int]] = [[] for _ in graph.node]
    waiting = [0] * len(graph.node)
    for index, node in enumerate(graph.node):
        for name in functions.reads(node):
            if name in producers:
                readers[producers[name]].append(index)
                waiting[index] += 1
            elif name and name not in sources:
                raise ModelError(f"{_label(index, node)} reads {name!r}, which nothing produces")
    ready = [index for index, count in enumerate(waiting) if not count]
    order = []
    while ready:
        order.append(heapq.heappop(ready))
        for reader in readers[order[-1]]:
            waiting[reader] -= 1
            if not waiting[reader]:
                heapq.heappush(ready, reader)
    if any(waiting):
        stuck = next(index for index, count in enumerate(waiting) if count)
        raise ModelError(f"the graph has a cycle, on which {_label(stuck, graph.node[stuck])} depends")
    return order

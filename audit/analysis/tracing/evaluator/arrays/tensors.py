"""Operations on arrays: their sites, their results, and the work that they put on a stream."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.arrays import abstraction, rows, shapes
from audit.analysis.tracing.evaluator.data import scalars
from audit.analysis.tracing.evaluator.lookup import library
from audit.analysis.tracing.evaluator.objects import attributes, calls
from audit.analysis.tracing.evaluator.syntax import dropping, forking
from audit.analysis.tracing.heap import merging
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    CONTENTS,
    NONE,
    Arguments,
    Buffer,
    Choice,
    Class,
    Device,
    Dict,
    External,
    Instance,
    Items,
    Known,
    List,
    Method,
    Origins,
    Tensor,
    Unknown,
    Value,
    given,
    key_of,
    leaves,
    origins_of,
)
from audit.analysis.tracing.machine import At, Frame, Machine
from audit.analysis.tracing.recording import host, outputs, sides, work
from audit.source import tree

READERS = {
    "int": "__int__", "float": "__float__", "bool": "__bool__", "str": "__str__", "index": "__index__",
    "array": "__array__",
}  # fmt: skip
_KINDS = {
    "int": abstract.INT,
    "index": abstract.INT,
    "float": abstract.FLOAT,
    "bool": abstract.BOOL,
    "str": abstract.STR,
}
_USUAL_DTYPES = {"float": "torch.float32", "int": "torch.int64", "bool": "torch.bool"}
_FLAGS = (
    "is_sparse",
    "is_nested",
    "is_meta",
    "is_quantized",
    "is_mps",
    "is_xpu",
    "is_xla",
    "is_mkldnn",
    "is_sparse_csr",
)
AUTOCAST = "autocast"
NO_GRADIENTS = "no grad"


def as_operand(
    frame: Frame, value: Value, node: tree.Spanned, *, is_used: bool = True, is_arithmetic: bool = False
) -> Value:
    """One tensor in place of a choice between several, so that using it does not fork."""
    if type(value) is not Choice:
        return value
    m = frame.m
    value = m.resolve(value)
    if type(value) is not Choice:
        return value
    if is_used:
        sides.notice_skipped(frame, node, value, is_arithmetic)
    found = leaves(abstraction.as_recorded(m, value))
    if all(type(each) is Tensor for each in leaves(value)):
        found = [storage_of(frame, each, node) for each in found if type(each) is Tensor] if len(found) > 1 else found
        return merging.collapse(m.tests, found)
    return value


def storage_of(frame: Frame, tensor: Tensor, node: tree.Spanned) -> Tensor:
    """The tensor whose memory it has now."""
    m, data = frame.m, tensor.cells.get("data")
    if data is not None and type(data) is not Tensor:
        options = [tensor if each is ABSENT else each for each in leaves(m.resolve(data))]
        options = merging.summarise(m.tests, [each for each in options if type(each) is Tensor]) or [tensor]
        data = next(
            (each for each in options if getattr(each, "array", tensor.array).place != abstract.HOST), options[0]
        )
    stored = data if type(data) is Tensor else tensor
    if tensor.is_parameter:
        m.stored_weights[stored] = tensor
    if m.graph is not None:
        host.loaded(frame, tensor, "data", stored, node, "its storage")
    return stored


def allocate(
    frame: Frame, api: str, array: abstract.Array, node: tree.Spanned, parents: Sequence[Tensor] = ()
) -> Tensor:
    m = frame.m
    born = m.trail.tick()
    buffer = Buffer(born, api, At(frame, node), tuple([each for tensor in parents for each in tensor.buffers]))
    if getattr(m.context.cells.get(NO_GRADIENTS), "value", None):
        buffer.differentiable = ()
    elif any(each.is_detached for each in parents):
        buffer.differentiable = tuple([each for tensor in parents if not tensor.is_detached for each in tensor.buffers])
    return Tensor(born, array, (buffer,), m.tests.fresh())


def set_shape(m: Machine, tensor: Tensor, shape: shapes.Shape | None) -> None:
    if shape is not None:
        tensor.shape, tensor.extent = shape, m.tests.token("shape", *map(key_of, shape))
        if tensor.array.rank != len(shape):
            tensor.array = replace(tensor.array, rank=len(shape))


def outline(value: Value) -> object:
    """What of an operand decides the shape of a result."""
    if type(value) is List:
        value = value.cells[CONTENTS]
    if type(value) is Items:
        return tuple([outline(each) for each in value.known + value.extra])
    return (Tensor, value.extent) if type(value) is Tensor else key_of(value)


def result_of(
    frame: Frame,
    api: str,
    array: abstract.Array,
    operands: Sequence[Value],
    node: tree.Spanned,
    *,
    shape: shapes.Shape | None = None,
    is_view: bool = False,
    launches: bool = True,
) -> Tensor:
    m = frame.m
    sources = [storage_of(frame, each, node) for each in abstraction.tensors_in(m, operands)]
    origins = abstraction.origins_in(m, operands) if m.graphs else frozenset()
    if is_view and sources:
        # Its sizes and offsets are recorded with whatever then uses it.
        tensor = Tensor(m.trail.tick(), array, sources[0].buffers, 0)
        tensor.kept, tensor.origins, tensor.offset = sources[0].kept, origins, sources[0].offset
        tensor.is_detached = sources[0].is_detached or "detaches" in m.index.traits(api)
    else:
        tensor = allocate(frame, api, array, node, sources)
        if m.graph is not None:
            tensor.buffers[0].parents += _unread_work(m, operands)
        if launches:
            tensor.origins = run_work(frame, sources, [tensor], origins, node)
    if shape is None:
        tensor.extent = m.tests.token(api, *map(outline, operands))
    set_shape(m, tensor, shape)
    names = {each.dtype for each in sources if each.array.dtype == array.dtype}
    if array.library == "torch" and not (m.context.cells.get(AUTOCAST) and array.dtype == "float" and not is_view):
        tensor.dtype = names.pop() if len(names) == 1 else "" if names else _USUAL_DTYPES.get(array.dtype, "")
    return tensor


def shift(view: Tensor, starts: Sequence[Value]) -> Tensor:
    """A new view starts at these positions along its source's axes."""
    keys = [key_of(each) for each in starts]
    while keys and keys[-1] == 0:
        keys.pop()
    view.offset += (tuple(keys),) if keys else ()
    return view


def note_unread_work(m: Machine, result: Unknown, callee: str, given_tensors: list[Tensor]) -> None:
    """Any amount of work may be behind the result. The same call on the same arrays has the same."""
    call = callee, *(each.buffers for each in given_tensors)
    m.remembered[result.token, "work"] = m.remembered.setdefault(call, Buffer(0, "", None))


def _unread_work(m: Machine, operands: Sequence[Value]) -> tuple[Buffer, ...]:
    own = [each.token for value in operands for each in leaves(value) if type(each) is Unknown]
    tokens = m.tests.with_sources(own)
    return tuple([work for token in tokens if type(work := m.remembered.get((token, "work"))) is Buffer])


def run_work(
    frame: Frame, reads: Sequence[Tensor], writes: Sequence[Tensor], origins: Origins, node: tree.Spanned
) -> Origins:
    """Returns what a result on the host is computed from."""
    on_device = [each for each in (*writes, *reads) if each.array.place != abstract.HOST]
    if on_device:
        targets = [each for each in writes if work.is_addressed(each)]
        work.launch(frame, node, on_device[0].array.library, reads, targets, origins)
    else:
        outputs.read(At(frame, node), reads)
    if writes and writes[0].array.place != abstract.HOST:
        return frozenset()
    return origins.union(
        work.reading(frame, node, reads) if on_device else [], *[_contents(frame, each, node) for each in reads]
    )


def _contents(frame: Frame, tensor: Tensor, node: tree.Spanned) -> Origins:
    if not frame.m.graphs or tensor.array.place != abstract.HOST:
        return frozenset()
    if frame.m.graph is None:
        return host.read_array(frame, tensor, node)
    held = [origins_of(buffer.cells.get(CONTENTS, NONE)) for buffer in tensor.buffers]
    return frozenset([(buffer, CONTENTS) for buffer in tensor.buffers]).union(*held)


def write_into(
    frame: Frame, api: str, target: Tensor, operands: Sequence[Value], node: tree.Spanned, *, keeps_contents: bool
) -> None:
    m, target = frame.m, storage_of(frame, target, node)
    sources = [storage_of(frame, each, node) for each in abstraction.tensors_in(m, operands)]
    origins = abstraction.origins_in(m, operands) | target.origins
    origins = run_work(frame, [target, *sources] if keeps_contents else sources, [target], origins, node)
    if target.array.place == abstract.HOST:
        work.write_on_host(frame, node, target, origins)


def launch_unseen(frame: Frame, given_tensors: list[Tensor], origins: Origins, node: tree.Spanned) -> None:
    """Code that can't be read is taken to read them all, and to write the last, as kernels usually do.

    One that is named as working in place writes the first.
    """
    m, found = frame.m, [storage_of(frame, each, node) for each in given_tensors]
    name = tree.sketch(node.callee).removesuffix(".default") if type(node) is tree.Call else ""
    is_in_place = name.endswith(tuple(m.index.words("in_place_ending"))) and not name.endswith("__")
    written = found[:1] if is_in_place else found[-1:]
    # On the eager side of a test for capture, only a call that is made for its effect shows that work is skipped.
    if m.graph is not None and not m.is_recording() and not is_in_place:
        has_output = type(node) is tree.Call and any(keyword == "out" for keyword, _ in node.keywords[-1:])
        written = written if has_output or dropping.is_dropped(frame, node) else []
    if any(each.array.place != abstract.HOST for each in found):
        run_work(frame, found, written, origins, node)


def check(frame: Frame, tensor: Tensor, name: str, arguments: Arguments, node: tree.Spanned) -> None:
    """Note the sites of a special method, whose result the caller works out."""
    m = frame.m
    if m.graph is not None and (member := m.index.member(abstract.ARRAY_TYPES[tensor.array.library], name)):
        verdict = rows.consult(frame, *member, arguments := arguments.after(tensor), node)
        rows.read_arguments(frame, member[1], verdict, arguments, node)


def read(frame: Frame, tensor: Tensor, reading: str, node: tree.Spanned) -> Value:
    """Python needs it as an `int`, `float`, `bool`, `str`, `index` or `array`."""
    m, tensor = frame.m, storage_of(frame, tensor, node)
    if tensor.array.place != abstract.HOST:
        check(frame, tensor, READERS[reading], given(), node)
    origins = run_work(frame, [tensor], [], tensor.origins, node)
    return m.unknown(_KINDS.get(reading, abstract.HOST_OBJECT), origins=origins)


def as_text(frame: Frame, value: Value, node: tree.Spanned, depth: int = 0) -> Value:
    m = frame.m
    match value:
        case Known():
            return value if type(value.value) is str else Known(str(value.value), value.origins)
        case Tensor():
            return read(frame, value, "str", node)
        case Choice():
            return forking.split(m, value, lambda each: as_text(frame, each, node, depth))
        case Instance():
            for name in ("__str__", "__repr__", "__format__")[bool(depth) :]:
                if (method := attributes.special(frame, value, name, node)) is not None:
                    # Only under capture can it matter what printing an object does.
                    text = (
                        calls.call(frame, method, given(Known("")) if name == "__format__" else given(), node)
                        if m.graph or value.inner
                        else None
                    )
                    return text or m.unknown(abstract.STR)
            if value.inner is not None:
                return as_text(frame, value.inner, node, depth)
        case Class():
            return Known(f"<class '{value.api or f'{value.module.name}.{value.name}'}'>")
        case Items(extra=()) if value.known and all(isinstance(each, Class | External) for each in value.known):
            return Known(str(tuple([getattr(each, "name", "") for each in value.known])))
        case External() if value.name.startswith("torch."):
            return Known(value.name)
        case Device() if value.place in (abstract.HOST, abstraction.META):
            return Known("cpu" if value.place == abstract.HOST else "meta")
        case Device() if value.place == abstract.DEVICE:
            return Known("cuda:0")
        case Items() | List() | Dict() if depth < 3:
            parts = value.known + value.extra if isinstance(value, Items) else value.cells.values()
            for each in list(parts):
                as_text(frame, each, node, depth + isinstance(value, Items | Dict))
            return scalars.fold(frame, "str", str, (value,), node, abstract.STR)
        case Unknown() if value.kind == abstract.STR:
            return value
        case Unknown() if type(tensor := m.remembered.get(value.token)) is Tensor:
            return read(frame, tensor, "str", node)
    return scalars.symbolic(m, "str", (value,), abstract.STR)


def attribute(frame: Frame, tensor: Tensor, name: str, node: tree.Spanned) -> Value:
    m = frame.m
    stored = tensor.cells.get("data")
    current = tensor if stored is None else storage_of(frame, tensor, node)
    array = current.array
    match name:
        case "shape":
            shape = shapes.of(m, current)
            any_size = (Unknown(m.tests.token(current.extent, "size"), abstract.INT),)
            return Items(shape or (), () if shape is not None else any_size, (), True)
        case "ndim":
            shape = shapes.of(m, current)
            return Unknown(m.tests.token(current.extent, "rank"), abstract.INT) if shape is None else Known(len(shape))
        case "dtype" if current.dtype:
            return library.external(m, current.dtype)
        case "dtype":
            return Unknown(m.tests.token("dtype", array.library, array.dtype), abstract.DType(array.dtype))
        case "device" if array.library == "torch":
            return Device(array.place if array.place in (abstract.HOST, abstract.DEVICE) else abstract.UNPLACED)
        case "is_cuda" | "is_cpu" if array.library == "torch" and array.place != abstract.UNPLACED:
            return Known((array.place == abstract.DEVICE) == (name == "is_cuda"))
        case "data" if array.library == "torch":
            alias = storage_of(frame, tensor, node).alias(m.trail.tick())
            alias.is_detached = True
            return alias
        case "grad" if tensor.born:
            return host.loaded(frame, tensor, name, NONE, node) if m.graphs else NONE
        case "layout" if array.library == "torch" and "sparse" not in current.buffers[0].api:
            return library.external(m, "torch.strided")
        case "requires_grad" if tensor.is_parameter:
            return Known(True)
        case "__class__":
            return library.external(
                m, "torch.nn.Parameter" if tensor.is_parameter else abstract.ARRAY_TYPES[array.library]
            )
    if name in _FLAGS and array.library == "torch" and "sparse" not in current.buffers[0].api:
        return Known(False)
    type_name = abstract.ARRAY_TYPES[array.library]
    if (model := library.modelled(m, f"{type_name}.{name}")) is not None:
        return attributes.bind(frame, model, tensor, NONE, node)
    member = m.index.member(type_name, name)
    if member is not None and member[1].attribute:
        return rows.apply(frame, *member, given(tensor), node)
    return Method(tensor, name) if m.index.arrays_have(array.library, name) else ABSENT


def call_method(frame: Frame, tensor: Tensor, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    index, type_name = frame.m.index, abstract.ARRAY_TYPES[tensor.array.library]
    member = index.member(type_name, name) or (name.endswith("_") and index.member(type_name, name[:-1]))
    row = member[1] if member else index.rows[f"{type_name}.*"]
    return rows.apply(frame, f"{type_name}.{name}", row, arguments.after(tensor), node)


def of_device(m: Machine, device: Device, name: str) -> Value:
    if name == "type":
        # Code that is captured has a GPU, and nearly always means it.
        return Known({abstract.HOST: "cpu", abstraction.META: "meta"}.get(device.place, "cuda"))
    if name == "index":
        return NONE if device.place == abstract.HOST else Unknown(m.tests.token("device index"), abstract.INT)
    return library.external(m, "torch.device") if name == "__class__" else ABSENT

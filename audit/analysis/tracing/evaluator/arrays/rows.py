"""Applies a catalogue row to a trace's values."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from msgspec.structs import replace

from audit.analysis.domain import values as abstract
from audit.analysis.domain.arguments import Arguments as AbstractArguments
from audit.analysis.domain.placement import arrays_in, describe, on_gpu
from audit.analysis.library.index import library_of
from audit.analysis.library.predicates import compile_when
from audit.analysis.library.results import TRUE_UNDER_CAPTURE, compile_returns
from audit.analysis.library.signatures import LibraryCall, signature
from audit.analysis.tracing.evaluator.arrays import abstraction, image_shapes, shapes, subclasses, tensors
from audit.analysis.tracing.evaluator.data import iteration
from audit.analysis.tracing.evaluator.lookup import library
from audit.analysis.tracing.evaluator.objects import unknowns
from audit.analysis.tracing.evaluator.syntax import forking
from audit.analysis.tracing.heap import merging
from audit.analysis.tracing.heap.objects import (
    HOST_SOURCES,
    NONE,
    Arguments,
    Choice,
    Device,
    External,
    Generator,
    Instance,
    Items,
    Known,
    List,
    Origins,
    Source,
    Symbolic,
    Tensor,
    Unknown,
    Value,
    integer_of,
    is_none,
    key_of,
    leaves,
    origins_of,
)
from audit.analysis.tracing.machine import DEVICE, At, Frame, Hazard, Machine
from audit.analysis.tracing.recording import host, outputs, sides, work
from audit.catalogue import Row
from audit.facts import Certainty
from audit.source import tree
from audit.source.spelling import spell

_SHAPE_RULES = shapes.RULES | image_shapes.RULES
_SHAPES_BY_RANK = {"broadcast": "broadcast", "reduce": "reduce", "product": "product"}


class Verdict(NamedTuple):
    result: abstract.Value
    hazard: Hazard | None
    readings: tuple[tuple[str, str], ...]
    """Each parameter that Python reads on the host, and as what."""


def default_place(m: Machine) -> str:
    chosen = m.context.cells.get(DEVICE, NONE)
    places = {
        each.place if type(each) is Device else abstract.HOST if is_none(each) else abstract.UNPLACED
        for each in leaves(m.resolve(m.process.cells.get(DEVICE, NONE) if is_none(chosen) else chosen))
    }
    place = places.pop() if len(places) == 1 else abstract.UNPLACED
    return abstract.HOST if place == abstraction.META else place


def consult(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Verdict:
    """What the row says of this call. Under capture, its site is noted."""
    m = frame.m
    positional = tuple([abstraction.of(m, each) for each in arguments.positional])
    keywords = tuple([(name, abstraction.of(m, each)) for name, each in arguments.keywords.items()])
    more = abstraction.of(m, arguments.more) if arguments.more else None
    more_keywords = abstract.UNKNOWN if arguments.more_keywords else None
    key = api, positional, keywords, more, more_keywords, default_place(m)
    verdict = m.verdicts.get(key)
    if verdict is None:
        described = AbstractArguments(
            list(positional), [None] * len(positional), dict(keywords), {}, more, more_keywords
        )
        call = LibraryCall(row.params, described, library_of(api), key[-1], Certainty.LIKELY)
        readings = [(name, kind) for name, kind in call.signature.annotations.items() if kind in tensors.READERS]
        readings = [(name, kind) for name, kind in readings if name in call.values and arrays_in(call.values[name])]
        verdict = m.verdicts[key] = Verdict(
            compile_returns(row.returns)(call), _hazard(api, row, call), tuple(readings)
        )
    assert isinstance(verdict, Verdict)
    if verdict.hazard is not None:
        m.note(frame, node, verdict.hazard)
    return verdict


def _hazard(api: str, row: Row, call: LibraryCall) -> Hazard | None:
    answers = [(compile_when(rule.when)(call)[0], rule) for rule in row.sites]
    certainty, rule = max(answers, key=lambda pair: pair[0], default=(0, None))
    if rule is None or not certainty:
        return None
    found = [array for value in call.values.values() for array in arrays_in(value)]
    described = describe(max(found, key=lambda array: on_gpu(array, 1))) if found and rule.kind != "sync" else ""
    return Hazard(rule.kind, api, certainty, rule.fix, "host data" if rule.kind == "h2d" else described)


def _argument(row: Row, arguments: Arguments, name: str) -> list[Value]:
    spec = signature(row.params)
    if name == spec.star:
        return [*arguments.positional[len(spec.positional) :], *filter(None, [arguments.more])]
    found = (
        arguments.get(spec.positional.index(name), name) if name in spec.positional else arguments.keywords.get(name)
    )
    return [] if found is None else [found]


def with_defaults(m: Machine, row: Row, arguments: Arguments) -> Arguments:
    """With the keyword arguments whose default the program has changed."""
    changed = {name: each for name, each in m.defaults().items() if name in signature(row.params).names}
    return Arguments(arguments.positional, changed | arguments.keywords, arguments.more, arguments.more_keywords)


def _prepared(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Arguments:
    m, spec = frame.m, signature(row.params)
    listed: list[Value] = []

    def prepare(value: Value) -> Value:
        if type(value) is Generator:
            return iteration.collect(frame, value, node)
        if type(value) is List and m.graphs:
            # The call goes through all of it.
            listed.append(host.counted(m, value, iteration.contents(frame, value, node)))
        if type(value) is not Choice:
            return value
        return tensors.as_operand(frame, value, node, is_arithmetic="rank='broadcast'" in row.returns)

    positional = list(map(prepare, arguments.positional))
    keywords = {name: prepare(each) for name, each in with_defaults(m, row, arguments).keywords.items()}
    has_work = listed and (row.returns != "none" or abstraction.tensors_in(m, [*positional, *keywords.values()]))
    if has_work and m.graph is not None and library_of(api) in ("torch", "cupy"):
        work.freeze(m.graph, At(frame, node), origins_of(Items(tuple(listed))))
    if "device" in keywords:
        keywords["device"] = _as_destination(m, keywords["device"])
    if "converts" in m.index.traits(api) and "place='moved'" in row.returns and len(positional) > 1:
        positional[1] = _as_destination(m, positional[1])
    takes_array = spec.positional and spec.positional[0] not in spec.annotations and row.returns.startswith("array")
    if takes_array and positional and type(first := positional[0]) is Unknown and unknowns.may_be_array(first):
        positional[0] = unknowns.as_tensor(m, first, library_of(api)) if library_of(api) in ("torch", "cupy") else first
    return Arguments(positional, keywords, arguments.more, arguments.more_keywords)


def _as_destination(m: Machine, value: Value) -> Value:
    """A setting that says where a tensor goes may name a GPU, unless it is spelt as a type."""

    def named(each: Value) -> Value:
        if type(each) is not Unknown or each.source not in HOST_SOURCES or each.kind != abstract.UNKNOWN:
            return each
        is_type = each.token in m.spellings and "dtype" in spell(m.spellings[each.token])
        return Unknown(each.token, abstract.DType("")) if is_type else Device(abstract.UNPLACED)

    return forking.mapped(m, value, named)


def apply(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m
    if row.returns == TRUE_UNDER_CAPTURE:
        return Known(True)
    if (
        library_of(api) == "torch"
        and not row.attribute
        and (hooked := subclasses.intercepted(frame, api, arguments, node))
    ):
        return hooked
    arguments = _prepared(frame, api, row, arguments, node)
    first = next(iter(arguments.values()), None)
    if type(first) is Choice and any(type(each) is Tensor for each in leaves(first)) and arguments.positional:
        rest = arguments.rest()
        return forking.split(m, forking.usable(first), lambda each: apply(frame, api, row, rest.after(each), node))
    if library_of(api) == "numpy" and (twin := _on_the_gpu(frame, api, row, arguments, node)) is not None:
        return twin
    verdict = consult(frame, api, row, arguments, node)
    if m.graphs and row.sites and type(verdict.result) is abstract.Const:
        outputs.read(At(frame, node), abstraction.tensors_in(m, arguments.values()))
    traits = m.index.traits(api)
    is_draw = "draws" in traits and _is_on_host(verdict.result) and not _has_new_generator(m, arguments)
    is_draw = is_draw and not ("draws-between" in traits and _has_equal_bounds(arguments))
    origins = work.draw(frame, node, api) if is_draw else frozenset()
    origins |= read_arguments(frame, row, verdict, arguments, node)
    if "averages" in traits and type(first) is Tensor and _is_along_first_axis(arguments):
        sides.notice_average(At(frame, node), first)
    target = _write(frame, api, traits, arguments, origins, node)
    # `clip_grad_norm_` works in place too, and gives a new scalar.
    if target is not None and "rank=0" not in row.returns:
        return target
    if (named := _argument(row, arguments, row.returns)) and row.returns != signature(row.params).star:
        return named[0]
    return _Results(frame, api, row, arguments, origins, node).of(verdict.result)


def read_arguments(frame: Frame, row: Row, verdict: Verdict, arguments: Arguments, node: tree.Spanned) -> Origins:
    """Those that the call needs on the host."""
    results = [
        tensors.read(frame, tensor, reading, node)
        for name, reading in verdict.readings
        for tensor in abstraction.tensors_in(frame.m, _argument(row, arguments, name))
    ]
    return frozenset().union(*[getattr(each, "origins", ()) for each in results])


def _is_along_first_axis(arguments: Arguments) -> bool:
    axis = arguments.get(1, "dim") or arguments.keywords.get("axis", NONE)
    return is_none(axis) or integer_of(axis) == 0


def _has_new_generator(m: Machine, arguments: Arguments) -> bool:
    """PyTorch's starts from a fixed seed, so one that is made for each call gives the same each time."""
    generator = arguments.keywords.get("generator")
    return m.graph is not None and type(generator) is Instance and generator.born > m.graph.born


def _has_equal_bounds(arguments: Arguments) -> bool:
    bounds = [each.value for each in arguments.positional if type(each) is Known]
    return len(bounds) >= 2 and bounds[0] == bounds[1]


def _is_on_host(result: abstract.Value) -> bool:
    return all(each.place == abstract.HOST for each in arrays_in(result))


def _on_the_gpu(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value | None:
    """NumPy hands a CuPy array to CuPy's function of the same name, and reads a tensor."""
    if ": array" in row.params or api.startswith("numpy.ndarray.") or not row.returns.startswith(("array", "many")):
        return None
    for tensor in abstraction.tensors_in(frame.m, arguments.values()[:2]):
        twin = "cupy" + api.removeprefix("numpy")
        if tensor.array.library == "cupy" and (twin_row := frame.m.index.row(twin)) is not None:
            return apply(frame, twin, twin_row, arguments, node)
        if tensor.array.place != abstract.HOST:
            tensors.read(frame, tensor, "array", node)
    return None


def _write(
    frame: Frame, api: str, traits: frozenset[str], arguments: Arguments, origins: Origins, node: tree.Spanned
) -> Value | None:
    """If the call changes an array in place: that array."""
    m, name = frame.m, api.rpartition(".")[2]
    out, operands = arguments.keywords.get("out"), arguments.positional
    inputs = 2 if "takes-out" in traits else 1 if "unary" in traits else 0
    if out is None and inputs and len(operands) == inputs + 1:
        out, operands = operands[inputs], operands[:inputs]
    if "takes-output" in traits and type(output := arguments.keywords.get("output")) is Tensor:
        out = output
    is_in_place = name.endswith("_") and not name.endswith("__") and library_of(api) == "torch"
    is_in_place |= bool(traits & {"overwrites", "updates"})
    is_in_place |= getattr(arguments.keywords.get("inplace"), "value", None) is True
    target = out if out is not None and not is_none(out) else operands[0] if is_in_place and operands else None
    if type(target) is Unknown and unknowns.may_be_array(target):
        target = unknowns.as_tensor(m, target, library_of(api) or "torch")
    targets = abstraction.tensors_in(m, [target]) if target is not None else []
    if not targets or "view" in traits:
        return None
    others = [*operands[target is not out :], *(each for each in arguments.keywords.values() if each is not out)]
    if "replaces-storage" in traits:
        stored = tensors.storage_of(frame, targets[0], node)
        given_storage = abstraction.tensors_in(m, others)[:1]
        fresh = tensors.allocate(frame, api, replace(stored.array, rank=None), node)
        host.write(frame, targets[0], "data", given_storage[0] if given_storage and name == "set_" else fresh, node)
        return target
    keeps = target is not out and "overwrites" not in traits
    for each in targets:
        tensors.write_into(frame, api, each, [*others, Known(None, origins)], node, keeps_contents=keeps)
    return target


class _Results:
    """Makes a trace's value of what a row says that a call returns."""

    def __init__(
        self, frame: Frame, api: str, row: Row, arguments: Arguments, origins: Origins, node: tree.Spanned
    ) -> None:
        self._frame, self._m, self._api, self._row, self._arguments, self._node = (
            frame,
            frame.m,
            api,
            row,
            arguments,
            node,
        )
        self._operands = [*arguments.values(), Known(None, origins)]
        self._traits = frame.m.index.traits(api)

    def of(self, result: abstract.Value) -> Value:
        m = self._m
        match result:
            case abstract.Array():
                return self._array(result)
            case abstract.Const(type="text"):
                return self._host(abstract.STR)
            case abstract.Const():
                return Known(result.value)
            case abstract.Seq() if result == abstract.SHAPE:
                return Items((), (self._host(abstract.INT),), (), True)
            case abstract.Seq():
                items = self._items(result)
                return items if result.kind == "tuple" else iteration.new_collection(m, items, "list")
            case abstract.Either():
                return merging.any_of(m.tests, [self.of(each) for each in result.options])
            case abstract.Object():
                return library.new_object(self._frame, result.type, self._arguments, self._node)
            case abstract.Device():
                return Device(result.place)
            case abstract.External():
                return External(result.name)
        return self._host(result if isinstance(result, abstract.Host | abstract.DType) else abstract.UNKNOWN)

    def _host(self, kind: abstract.Value) -> Value:
        m, sources = self._m, abstraction.tensors_in(self._m, self._operands)
        origins = abstraction.origins_in(m, self._operands)
        reads = bool(self._row.sites and sources)
        if reads:
            stored = [tensors.storage_of(self._frame, each, self._node) for each in sources]
            origins = tensors.run_work(self._frame, stored, [], origins, self._node)
        elif kind == abstract.UNKNOWN:
            m.escaped += self._operands
        if not reads and not self._row.attribute and self._row.returns != "host_int":
            on_host = [each for each in sources if each.array.place == abstract.HOST] if m.graphs else []
            origins = tensors.run_work(self._frame, on_host, [], origins, self._node)
        reads |= bool(sources) and work.READ_FROM_DEVICE in origins
        is_pure = not reads and "draws" not in self._traits and kind != abstract.UNKNOWN
        token = m.tests.token(self._api, *map(tensors.outline, self._operands)) if is_pure else m.tests.fresh()
        is_setting = "setting" in self._traits
        source = (
            Source.SETTING
            if is_setting
            else Source.DATA
            if kind != abstract.UNKNOWN or "draws" in self._traits
            else Source.LIBRARY
        )
        return Unknown(
            token, abstract.UNKNOWN if is_setting and kind == abstract.HOST_OBJECT else kind, source, origins
        )

    def _items(self, result: abstract.Seq) -> Items:
        if result.items is not None:
            return Items(tuple([self.of(each) for each in result.items]), (), result.names)
        rule, first = self._m.index.shape_rule(self._api), self._arguments.at(0)
        if type(result.rest) is abstract.Array and rule in ("chunk", "split", "unbind", "grid"):
            pieces = (
                shapes.grid(self._m, self._arguments)
                if rule == "grid"
                else shapes.pieces(self._m, rule, self._arguments)
            )
            if pieces is not None:
                return Items(tuple([self._array(result.rest, each, place) for place, each in enumerate(pieces)]))
        if rule in ("each", "grid") and (
            count := len(
                iteration.collect(self._frame, first, self._node).known
                if type(first) is not Tensor
                else self._arguments.positional
            )
        ):
            return Items(tuple([self.of(result.rest) for _ in range(count)]))
        if rule == "rows" and type(first) is Tensor:
            return self._nested(shapes.of(self._m, first), result.rest)
        return Items((), (self.of(result.rest),))

    def _nested(self, shape: shapes.Shape | None, leaf: abstract.Value) -> Items:
        """What `tolist` gives."""
        m = self._m
        count = getattr(shape[0], "value", None) if shape else None

        def item() -> Value:
            if shape and len(shape) > 1:
                return iteration.new_collection(m, self._nested(shape[1:], leaf), "list")
            kind = getattr(self._arguments.at(0), "array", abstract.UNKNOWN)
            return self._host(abstract.Host(getattr(kind, "dtype", "") or "object") if shape else leaf)

        is_short = count is not None and count * 4 ** (len(shape or ()) - 1) <= m.limits.unrolled_turns
        return Items(tuple([item() for _ in range(count or 0)])) if is_short else Items((), (item(),))

    def _array(self, array: abstract.Array, shape: shapes.Shape | None = None, piece: int | None = None) -> Tensor:
        frame, m, traits = self._frame, self._m, self._traits
        # A row may give several ranks, as that of `max` does, and a scalar is none of the others.
        by_rank = self._rule_by_rank() if array.rank != 0 else ""
        if shape is None and (rule := _SHAPE_RULES.get(m.index.shape_rule(self._api) or by_rank)):
            shape = rule(m, self._arguments)
        source = next(iter(self._arguments.values()), None)
        source = tensors.storage_of(frame, source, self._node) if type(source) is Tensor else None
        dtype = self._named_dtype()
        is_changed = source is None or _is_converted(source, array, dtype)
        is_changed |= getattr(self._arguments.keywords.get("copy"), "value", None) is True
        if "copies" in traits and getattr(self._arguments.keywords.get("copy"), "value", None) is False:
            traits = traits | {"converts"}
        is_packed = "packs" in traits and source is not None and source.is_permuted
        is_view = ("view" in traits and not is_packed) or ("converts" in traits and not is_changed)
        operands = self._operands
        if source is not None and traits & {"allocates", "fills"}:
            # It has its model's shape, and none of its contents.
            operands, dtype = [Known(source.extent), *operands[1:]], source.dtype if dtype is None else dtype
        if array.place in (abstract.GUESSED, abstract.DOUBTFUL):
            array = replace(array, place=abstract.UNPLACED if array.place == abstract.GUESSED else abstract.HOST)
        tensor = tensors.result_of(
            frame,
            self._api,
            array,
            operands,
            self._node,
            shape=shape,
            is_view=is_view,
            launches="allocates" not in traits,
        )
        if "offsets" in traits and piece != 0:
            tensor.offset += (self._start_of(piece),)
        if source is not None and not is_view:
            tensor.buffers[0].converted = "converts" in traits or is_packed
            tensor.buffers[0].is_copy = bool(traits & {"converts", "copies"}) or is_packed
        if "permutes" in traits and source is not None:
            tensor.is_permuted = _is_reordered(source, tensor)
        if dtype is not None:
            tensor.dtype = dtype
        if getattr(self._arguments.keywords.get("requires_grad"), "value", None) is True:
            m.gradient_leaves.append(tensor)
        return tensor

    def _start_of(self, piece: int | None) -> Hashable:
        """A later piece surely starts elsewhere than its source. Any other part may or may not."""
        m, others = self._m, self._arguments.values()[1:]
        if piece is not None:
            return self._api, piece, *map(key_of, others)
        return Symbolic(m.token_of(self._api, *others) if self._row.returns.startswith("array") else m.tests.fresh())

    def _rule_by_rank(self) -> str:
        return next((rule for word, rule in _SHAPES_BY_RANK.items() if f"rank='{word}'" in self._row.returns), "")

    def _named_dtype(self) -> str | None:
        """Empty for one that is named but unknown."""
        m = self._m
        for value in self._arguments.values():
            if type(value) is External and type(abstraction.of(m, value)) is abstract.DType:
                return m.index.canonical(value.name)
            if type(getattr(value, "kind", None)) is abstract.DType:
                return ""
        if self._api.endswith((".to", ".type_as")) and type(other := self._arguments.get(1)) is Tensor:
            return other.dtype
        cast = f"torch.{self._api.removeprefix('torch.Tensor.')}"
        return m.index.canonical(cast) if type(abstraction.of(m, External(cast))) is abstract.DType else None


def _is_reordered(source: Tensor, view: Tensor) -> bool:
    """Axes of one item can move without that, and a second reordering may undo the first."""
    before, after = ([integer_of(size) for size in each.shape or ()] for each in (source, view))
    if source.is_permuted or not before or None in before + after:
        return False
    is_matrix = len(before) == 2 and 1 not in before
    return [size for size in before if size != 1] != [size for size in after if size != 1] or is_matrix


def _is_converted(source: Tensor, array: abstract.Array, dtype: str | None) -> bool:
    """Whether a conversion is known to make a copy."""
    moves = {source.array.place, array.place} == {abstract.HOST, abstract.DEVICE} or array.pinned != source.array.pinned
    changes_kind = bool(source.array.dtype and array.dtype and source.array.dtype != array.dtype)
    return moves or changes_kind or bool(dtype and source.dtype and dtype != source.dtype)

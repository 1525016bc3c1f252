"""Applies catalogue rows: notes the sites of a library call, and gives its result."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from msgspec.structs import replace

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments, given
from audit.analysis.domain.conditions import ALWAYS
from audit.analysis.domain.lattice import join, join_all, many, mapping, partial, sequence
from audit.analysis.domain.placement import arrays_in, describe, leaves, on_gpu
from audit.analysis.domain.values import (
    ARRAY_TYPES,
    DEVICE,
    DOUBTFUL,
    FALSE,
    GUESSED,
    HOST,
    NONE,
    STR,
    TRUE,
    UNKNOWN,
    UNPLACED,
    Array,
    Class,
    Const,
    Either,
    External,
    Function,
    Host,
    Instance,
    Mapping,
    Origin,
    Seq,
    Unknown,
    Value,
    has_hint,
    options,
    plain,
)
from audit.analysis.domain.wrappers import Reference
from audit.analysis.engine.calling import calls, choices, forks, methods, unknown_calls
from audit.analysis.engine.lookup import attributes, default_device, default_options
from audit.analysis.engine.syntax import assignment, special_methods
from audit.analysis.inference import classes, guessing
from audit.analysis.library import arrays
from audit.analysis.library.index import library_of
from audit.analysis.library.predicates import compile_when
from audit.analysis.library.results import TRUE_UNDER_CAPTURE, compile_returns
from audit.analysis.library.signatures import LibraryCall
from audit.analysis.state.frame import Frame
from audit.catalogue import Row
from audit.facts import Certainty
from audit.source import tree

_READERS = {
    "int": "__int__", "float": "__float__", "bool": "__bool__", "str": "__str__", "index": "__index__",
    "array": "__array__",
}  # fmt: skip


def guess_certainty(frame: Frame) -> int:
    """What only looks like an array is judged by its file's imports. Below an owner it is a GPU's in case of doubt."""
    on_gpu, on_host = frame.module.array_places
    is_likely = (on_gpu or not on_host) if frame.policy.presumes_gpu else (on_gpu and not on_host)
    return Certainty.LIKELY if is_likely else Certainty.POSSIBLE


def apply(
    frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned, ceiling: int = Certainty.CERTAIN
) -> Value:
    library = library_of(api)
    if library == "numpy" and (redirected := _numpy_on_gpu(frame, api, row, arguments, node)) is not None:
        return redirected
    if frame.policy.presumes_gpu and (choice := choices.among(frame, row, arguments)) is not None:
        each_way = [arguments.replacing(choice[0], each) for each in choice[1]]
        return forks.fork(
            frame, [(functools.partial(apply, frame, api, row, each, node, ceiling), ALWAYS) for each in each_way]
        )
    follows_default = library == "torch" and ("'target'" in row.returns or "by_default" in row.returns)
    place = default_device.place(frame) if follows_default else HOST
    arguments = default_options.filled_in(frame, row.params, arguments) if row.sites else arguments
    is_either = place == default_device.EITHER
    call = LibraryCall(row.params, arguments, library, UNPLACED if is_either else place, guess_certainty(frame))
    if frame.wants_sites:
        call.may_mix_places = frame.policy.presumes_gpu and not frame.scope.is_for_both
        if frame.session.index.can_fault_replay(api) or row.returns == TRUE_UNDER_CAPTURE:
            frame.note_for_replay(node)
        operands = arguments.positional if library == "torch" and not row.role else ()
        for value in (option for operand in operands for option in options(operand)):
            if type(value) is Instance:
                intercept(frame, value, node)
            elif type(value) is Class:
                intercept(frame, Instance(value, True), node)
        for value in arguments.positional if library == "numpy" else ():
            special_methods.call_aside(frame, value, ("__array_function__", "__array_ufunc__", "__array__"), node)
        for name, reading in call.signature.annotations.items():
            if reading in _READERS and name in call.values:
                value = call.values[name]
                if library == "numpy":
                    value = _as_numpy_takes(frame, value)
                    if not frame.policy.presumes_gpu and _is_refused_by_numpy(value):
                        value = guessing.in_doubt(value)
                if api.startswith("builtins.") and reading in ("int", "float") and type(value) is Unknown:
                    # Nobody converts what is sure to be a number.
                    value = origins.converted(value)
                read(frame, value, reading, node, call.nodes.get(name))
        if row.sites:
            _note_site(frame, api, row, call, node, ceiling)
    if row.role:
        return frame.session.plugins.roles[row.role](frame, api, row, arguments, node)
    if row.returns == TRUE_UNDER_CAPTURE:
        frame.counts.capture_queries += 1
        return Either((TRUE, FALSE), (ALWAYS, frame.logic.eager))
    result = compile_returns(row.returns)(call)
    if is_either:
        call.default_place = HOST
        result = join(result, compile_returns(row.returns)(call))
    if library in ("torch", "cupy") and call.signature.positional:
        _learn_operand(frame, call)
    return result


def intercept(frame: Frame, observer: Instance, node: tree.Spanned) -> None:
    if frame.wants_sites:
        unknown_calls.call_aside(frame, interceptors(frame, observer, node), given(), node)


def interceptors(frame: Frame, observer: Instance, node: tree.Spanned) -> Value:
    """A tensor's subclass, or a mode, sees the operators that are called. These are its methods, given one."""
    tensor = Array("torch", UNPLACED)
    seen = [Reference(tensor), UNKNOWN, many("tuple", tensor), mapping({}, STR, UNKNOWN)]
    names = [each for each in frame.session.index.words("intercepts") if classes.defines(observer.cls, each)]
    return join_all([partial(attributes.attribute(frame, observer, each, node), seen, {}) for each in names])


def _note_site(frame: Frame, api: str, row: Row, call: LibraryCall, node: tree.Spanned, ceiling: int) -> None:
    certainty, rule = max(((compile_when(rule.when)(call)[0], rule) for rule in row.sites), key=lambda pair: pair[0])
    if certainty < Certainty.LIKELY:
        _note_cut(frame, row, call, node)
    if not certainty or not (rule.listed or frame.policy.follows_unknown_calls):
        return
    operand, described = None, ""
    found = [(name, array) for name, value in call.values.items() for array in arrays_in(value)]
    if rule.kind == "h2d":
        described = "host data"
        if _is_written_for_both(frame, api, call):
            certainty = Certainty.POSSIBLE
    elif found and rule.kind != "sync":
        # In `x[mask]` it is the index that makes the site.
        name, array = max(found[::-1] if "index" in call.values else found, key=lambda pair: on_gpu(pair[1], 1))
        operand, described = call.nodes.get(name), describe(array)
    frame.site(node, rule.kind, api, min(certainty, ceiling), rule.fix, operand, described)


def _is_written_for_both(frame: Frame, api: str, call: LibraryCall) -> bool:
    """For the survey. In `xp.tile(array, 2)`, an array that is said to be NumPy's is CuPy's whenever `xp` is."""
    if frame.policy.presumes_gpu or not frame.scope.polymorphic or call.library != "cupy":
        return False
    operands = [value for name, value in call.values.items() if name != "index"]
    is_move = frame.session.index.traits(api) & {"converts", "copies", "overwrites"}
    return not is_move and any(type(each) is Array and each.library == "numpy" for each in operands)


def _note_cut(frame: Frame, row: Row, call: LibraryCall, node: tree.Spanned) -> None:
    """Whether the call would be a site for something that an argument which was cut may be."""
    for name, value in list(call.values.items()):
        for budget, hidden in _hidden_in(value, call.library or "torch"):
            call.values[name] = hidden
            if any(compile_when(rule.when)(call)[0] >= Certainty.LIKELY for rule in row.sites):
                frame.limit(node, budget)
                break
        call.values[name] = value


def _hidden_in(value: Value, library: str) -> Iterator[tuple[str, Array]]:
    for leaf in leaves(value):
        if type(leaf) is Unknown and leaf.origin is Origin.CUT:
            yield leaf.source, Array(library, DEVICE, rank=0)
        elif type(leaf) is Array and leaf.cut:
            yield from ((leaf.cut, each) for each in arrays.hidden_by_cut(leaf))


def _learn_operand(frame: Frame, call: LibraryCall) -> None:
    """A variable that is given where only an array will do holds one."""
    name = call.signature.positional[0]
    value, node = call.values.get(name), call.nodes.get(name)
    if type(node) is tree.Name and name not in call.signature.annotations:
        place = DEVICE if call.library == "cupy" else UNPLACED
        if value is not None and has_hint(value, ""):
            assignment.narrow(frame, node, Array(call.library, UNPLACED if place == DEVICE else place))
        elif type(value) is Array and value.place == GUESSED and node is not call.arguments.receiver:
            assignment.narrow(frame, node, replace(value, library=call.library, place=UNPLACED))


def _as_numpy_takes(frame: Frame, value: Value) -> Value:
    """For the survey. What may be NumPy's own or a GPU's is shown to be NumPy's by being handed to it."""
    found = leaves(value)
    if frame.policy.presumes_gpu or not any(type(each) is Array and each.place != HOST for each in found):
        return value
    if type(value) is Seq and value.items is not None:
        return sequence(value.kind, [_as_numpy_takes(frame, each) for each in value.items])
    is_mixed = any(type(each) is Unknown or getattr(each, "place", "") in (HOST, GUESSED) for each in found)
    return guessing.in_doubt(value) if is_mixed else value


def _is_refused_by_numpy(value: Value) -> bool:
    """As an index or an item, with or without a capture. Code that works does not give it one."""
    return type(value) is Array and value.library == "cupy" and arrays.has_dimensions(value.rank)


def _knows_of_cupy(frame: Frame) -> bool:
    """Such code may count on NumPy to hand CuPy's arrays on."""
    is_named = any(External("cupy") in options(each) for each in frame.state.locals.values())
    return is_named or "cupy" in frame.module.summary.libraries


def _numpy_on_gpu(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value | None:
    """NumPy hands a CuPy array to CuPy's function of the same name, and reads a tensor."""
    if ": array" in row.params or not row.returns.startswith(("array", "many")) or api.startswith("numpy.ndarray."):
        return None
    for position, value in enumerate(arguments.values()[:2]):
        for array in arrays_in(value if _knows_of_cupy(frame) else _as_numpy_takes(frame, value)):
            if array.place in (HOST, GUESSED):
                continue
            twin = "cupy" + api.removeprefix("numpy")
            with frame.at_most(_surest_in(value)):
                if array.library == "cupy" and (twin_row := frame.session.index.row(twin)):
                    with frame.at_most(on_gpu(array, 1)):
                        result = apply(frame, twin, twin_row, arguments, node)
                    if array.place == DOUBTFUL:
                        result = guessing.in_doubt(result)
                    is_sure = array.place != DOUBTFUL and _surest_in(value) is Certainty.CERTAIN
                    return result if is_sure else join(result, result_of(row, arguments, "numpy"))
                # It raises an error for a tensor on the GPU, with or without a capture.
                is_shown = array.place == DEVICE or frame.policy.presumes_gpu
                read(frame, array if is_shown else guessing.in_doubt(array), "array", node, arguments.node(position))
    return None


def call_array_method(frame: Frame, array: Array, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    index, type_name = frame.session.index, ARRAY_TYPES[array.library]
    api, row = index.member(type_name, name) or (f"{type_name}.{name}", index.rows[f"{type_name}.*"])
    # A rule of CuPy's may take for granted that its receiver is on the GPU.
    ceiling = on_gpu(array, guess_certainty(frame)) if array.library == "cupy" else Certainty.CERTAIN
    with_receiver = arguments.after(array, arguments.receiver)
    with_receiver.receiver = arguments.receiver
    return apply(frame, api, row, with_receiver, node, ceiling)


def read(frame: Frame, value: Value, reading: str, node: tree.Spanned, operand: tree.Expr | None) -> None:
    """Note that Python needs `value`, or each thing in it, as an `int`, `float`, `bool`, `str`, `index` or `array`."""
    value = plain(value)
    if type(value) is Array:
        if value.place != HOST and frame.session.index.member(ARRAY_TYPES[value.library], _READERS[reading]):
            call_array_method(frame, value, _READERS[reading], given(receiver=operand), node)
    elif type(value) is Unknown:
        _read_unknown(frame, value, reading, node, operand)
    elif type(value) is Either:
        if any(may_be_read(leaf) for leaf in leaves(value)):
            with frame.at_most(_surest_read(frame, value)):
                forks.for_each_option(frame, value, lambda option: _read_option(frame, option, reading, node, operand))
    elif type(value) is Seq or (type(value) is Mapping and reading == "str"):
        with frame.at_most(_surest_in(value)):
            for leaf in dict.fromkeys(leaves(value)):
                if may_be_read(leaf) and (reading == "str" or type(leaf) is not Instance):
                    read(frame, leaf, reading, node, operand)
    elif type(value) is Instance:
        spellings = ("__format__", "__str__", "__repr__") if reading == "str" else (_READERS[reading],)
        special_methods.call_in_subclasses(frame, value, spellings, node)
        if name := special_methods.first_defined(value, spellings):
            methods.call_method(frame, value, name, given(receiver=operand), node)
        elif reading == "str":
            for field in classes.record_fields_for(frame.session, value.cls, "repr"):
                for array in arrays_in(attributes.attribute(frame, value, field, node)):
                    read(frame, array, reading, node, operand)


def may_be_read(value: Value) -> bool:
    if type(value) is Unknown:
        return value.origin >= Origin.ARGUMENT_ELEMENT
    return type(value) is Array or type(value) is Instance


def _read_unknown(frame: Frame, value: Unknown, reading: str, node: tree.Spanned, operand: tree.Expr | None) -> None:
    if value.origin is Origin.CUT:
        frame.limit(node, value.source)
    elif value.origin is Origin.ARGUMENT_ELEMENT and reading != "str":
        read(frame, Array(frame.session.libraries_of(frame.module)[0], GUESSED), reading, node, operand)


def _surest_in(value: Value) -> Certainty:
    """What is NumPy's or unknown on one path and CuPy's on another is not sure to be on the GPU."""
    found = leaves(value)
    is_in_doubt = any(type(each) is Unknown or (type(each) is Array and each.library == "numpy") for each in found)
    return (
        Certainty.LIKELY
        if is_in_doubt and any(getattr(each, "library", "") == "cupy" for each in found)
        else Certainty.CERTAIN
    )


def _surest_read(frame: Frame, value: Either) -> Certainty:
    kinds = {type(each) for each in value.options if each != NONE}
    # Like any item of `**kwargs`: it could be so many things that an array is only a chance.
    if len(kinds - {Array, Const, Host}) > 1:
        return Certainty.POSSIBLE
    libraries = {each.library for each in value.options if type(each) is Array}
    if Unknown in kinds and libraries >= {"numpy", "torch"} and not frame.policy.presumes_gpu:
        return Certainty.POSSIBLE
    # Which path gives the array and which something else is not known.
    return Certainty.CERTAIN if kinds == {Array} else Certainty.LIKELY


def _read_option(frame: Frame, option: Value, reading: str, node: tree.Spanned, operand: tree.Expr | None) -> Value:
    read(frame, option, reading, node, operand)
    return UNKNOWN


def read_grid(frame: Frame, grid: Value, node: tree.Spanned) -> None:
    """A launch's sizes are needed on the host. A function may give them."""
    for each in options(grid) if frame.wants_sites else ():
        sizes = calls.call(frame, each, given(UNKNOWN), node) if type(each) is Function else each
        read(frame, sizes if type(plain(sizes)) is Seq else NONE, "index", node, None)


def launch_result(arguments: Arguments) -> Value:
    found = [array for value in arguments.positional for array in arrays_in(value)]
    return Array(found[0].library if found else "cupy", DEVICE)


def result_of(row: Row, arguments: Arguments, library: str = "") -> Value:
    """For a role that leaves the result to its row."""
    return compile_returns(row.returns)(LibraryCall(row.params, arguments, library, HOST, Certainty.LIKELY))

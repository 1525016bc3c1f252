"""Evaluates the `when` of a catalogue rule.

An answer is a pair: the certainty that it holds and the certainty that it doesn't, each 0 where that is ruled out.
"""

from __future__ import annotations

import ast
import functools
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from audit.analysis.domain.placement import arrays_in, device_place, leaves, on_gpu
from audit.analysis.domain.values import (
    DEVICE,
    DOUBTFUL,
    ELLIPSIS,
    FALSE,
    GUESSED,
    HOST,
    HOST_OBJECT,
    INT,
    NONE,
    PROBABLY_SCALAR,
    SHAPE,
    SOME_RANK,
    UNPLACED,
    Array,
    Const,
    External,
    Host,
    Instance,
    Mapping,
    Object,
    Seq,
    SliceValue,
    Unknown,
    Value,
    const,
    has_hint,
    options,
    plain,
    string_of,
)
from audit.analysis.library.signatures import LibraryCall
from audit.facts import Certainty

Answer = tuple[int, int]
Test = Callable[[LibraryCall], Answer]

POSSIBLE, LIKELY, CERTAIN = int(Certainty.POSSIBLE), int(Certainty.LIKELY), int(Certainty.CERTAIN)
YES = (CERTAIN, 0)
NO = (0, CERTAIN)
EITHER = (LIKELY, LIKELY)
PROBABLY = (LIKELY, POSSIBLE)
PROBABLY_NOT = (POSSIBLE, LIKELY)
_IS_GPU = {DEVICE: YES, HOST: NO, UNPLACED: PROBABLY, DOUBTFUL: (POSSIBLE, POSSIBLE)}
_NUMBERS = ("bool", "int", "float")
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt,
    ast.GtE: operator.ge, ast.In: lambda a, b: a in b, ast.NotIn: lambda a, b: a not in b,
}  # fmt: skip


@functools.cache
def compile_when(text: str) -> Test:
    return compile_test(ast.parse(f"({text})", mode="eval").body)


def compile_test(node: ast.expr) -> Test:
    match node:
        case ast.Constant(value=True):
            return lambda call: YES
        case ast.BoolOp(op=ast.And()):
            return functools.partial(_all, [compile_test(each) for each in node.values])
        case ast.BoolOp():
            return _negated(functools.partial(_all, [_negated(compile_test(each)) for each in node.values]))
        case ast.UnaryOp(op=ast.Not()):
            return _negated(compile_test(node.operand))
        case ast.Name(id=name):
            return lambda call: _merged(map(_flag, options(call.value(name))))
        case ast.Compare(ops=[comparison], comparators=[right]):
            return _comparison(node.left, comparison, ast.literal_eval(right))
        case ast.Call(func=ast.Name(id=name)) if name in _PREDICATES:
            predicate, names = _PREDICATES[name], [ast.unparse(each) for each in node.args]
            return lambda call: predicate(call, *names)
    raise ValueError(f"the catalogue has no test `{ast.unparse(node)}`")


def _negated(test: Test) -> Test:
    return lambda call: test(call)[::-1]


def _all(tests: list[Test], call: LibraryCall) -> Answer:
    holds, fails = YES
    for test in tests:
        yes, no = test(call)
        if not yes:
            return NO
        holds, fails = min(holds, yes), max(fails, no)
    return holds, fails


def _any(answers: Iterable[Answer]) -> Answer:
    holds, fails = NO
    for yes, no in answers:
        holds, fails = max(holds, yes), min(fails, no)
    return holds, fails


def _merged(answers: Iterable[Answer]) -> Answer:
    """The answer for a value that is one of several."""
    pairs = list(answers)
    holds, fails = max((yes for yes, _ in pairs), default=0), max((no for _, no in pairs), default=CERTAIN)
    return (min(holds, LIKELY), min(fails, LIKELY)) if holds and fails else (holds, fails)


def _each(test: Callable[[LibraryCall, Value], Answer]) -> Callable[..., Answer]:
    """A predicate that holds if it does for any of the parameters. None counts only as the sole option."""

    def predicate(call: LibraryCall, *names: str) -> Answer:
        return _any(_of_options(test, call, value) for name in names for value in _subjects(call, name))

    return predicate


def _subjects(call: LibraryCall, name: str) -> Sequence[Value]:
    """The argument, if there is one. `*name` stands for each of its items."""
    value = call.values.get(name.removeprefix("*"))
    if value is None:
        return ()
    if name.startswith("*") and type(value) is Seq:
        return (value.rest,) if value.items is None else value.items
    if name.startswith("*") and type(value) is Mapping:
        return (*value.entries.values(), *options(value.rest))
    return (value,)


def _of_options(test: Callable[[LibraryCall, Value], Answer], call: LibraryCall, value: Value) -> Answer:
    found = options(plain(value))
    if len(found) == 1:
        return test(call, found[0])
    return _merged(test(call, option) for option in found if option != NONE)


def _flag(value: Value) -> Answer:
    return (YES if value.value else NO) if type(value) is Const else EITHER


def _comparison(left: ast.expr, comparison: ast.cmpop, right: object) -> Test:
    measure, name = "", ast.unparse(left)
    if isinstance(left, ast.Call):
        measure, name = ast.unparse(left.func), ast.unparse(left.args[0])
    term = {"": lambda value: value, "rank": _rank, "count": _count}[measure]
    compare = _COMPARISONS[type(comparison)]
    # An unknown number is rarely the special one, and an array of unknown rank is usually a matrix.
    usual = isinstance(comparison, ast.NotEq | ast.NotIn) or (measure == "rank" and isinstance(comparison, ast.Gt))

    def answer(value: Value) -> Answer:
        measured = term(value)
        if type(measured) is not Const:
            return PROBABLY if usual else PROBABLY_NOT
        try:
            return YES if compare(measured.value, right) else NO
        except TypeError:
            return NO

    return lambda call: _merged(map(answer, options(call.value(name))))


def _rank(value: Value) -> Value:
    if type(value) is Array:
        return INT if value.rank is None or value.rank < 0 else const(value.rank)
    return const(0) if _is_number(value) else INT


def _count(value: Value) -> Value:
    if type(value) is Seq and value.items is not None:
        return const(len(value.items))
    return const(0) if value == NONE else INT


def _is_number(value: Value) -> bool:
    return (type(value) is Const or type(value) is Host) and value.type in _NUMBERS


def _array_on_gpu(call: LibraryCall, array: Array) -> Answer:
    return on_gpu(array, call.guess), 0 if array.place == DEVICE else CERTAIN if array.place == HOST else POSSIBLE


def _gpu(call: LibraryCall, value: Value) -> Answer:
    """For a parameter that takes arrays, so what is unknown is probably one."""
    if type(value) is Unknown:
        return (POSSIBLE, POSSIBLE) if has_hint(value, "host") else PROBABLY
    if type(value) is Array:
        return _array_on_gpu(call, value)
    return _any(_gpu(call, leaf) for leaf in leaves(value) if type(leaf) is Array or type(leaf) is Unknown)


def _gpu_value(call: LibraryCall, value: Value) -> Answer:
    """For a parameter that also takes numbers, so what is unknown is probably not an array."""
    return _any(_array_on_gpu(call, leaf) for leaf in leaves(value) if type(leaf) is Array)


def _cpu(call: LibraryCall, value: Value) -> Answer:
    if type(value) is Array:
        return _array_on_gpu(call, value)[::-1]
    return PROBABLY_NOT if type(value) is Unknown else NO


def _on_every_path(test: Callable[[LibraryCall, Value], Answer]) -> Callable[..., Answer]:
    """A value that is on the host or on the GPU is usually wherever the other operands are."""

    def predicate(call: LibraryCall, *names: str) -> Answer:
        holds, fails = _each(test)(call, *names)
        is_both = any(_gpu_value(call, call.value(name))[0] for name in names)
        return (min(holds, POSSIBLE), fails) if fails and is_both else (holds, fails)

    return predicate


def _leaves_gpu(call: LibraryCall, value: Value) -> Answer:
    """For an explicit download, which is certain unless the value is shown to be on the host."""
    found = [leaf for leaf in leaves(value) if type(leaf) is Unknown or (type(leaf) is Array and leaf.place != HOST)]
    if found and call.library == "torch" and all(type(leaf) is Array and leaf.place == GUESSED for leaf in found):
        return PROBABLY
    return YES if found else NO


def _host_data(call: LibraryCall, value: Value) -> Answer:
    """A host array or a list, as opposed to a number or a device array."""
    if type(value) is Seq:
        found = leaves(value)
        if value.items == () or any(type(leaf) is Array and leaf.place != HOST for leaf in found):
            return NO
        return PROBABLY if any(type(leaf) is Unknown for leaf in found) else YES
    if type(value) is Array:
        return NO if value.rank == 0 and value.library == "numpy" else _cpu(call, value)
    if type(value) is Host:
        return PROBABLY if value.type == "object" else NO
    return PROBABLY_NOT if type(value) is Unknown else NO


def _is(test: Callable[[Value], bool]) -> Callable[..., Answer]:
    return _each(lambda call, value: PROBABLY_NOT if type(value) is Unknown else YES if test(value) else NO)


def _number(call: LibraryCall, value: Value) -> Answer:
    if value == HOST_OBJECT:
        return PROBABLY
    return PROBABLY_NOT if type(value) is Unknown else YES if _is_number(value) else NO


def _given(call: LibraryCall, name: str) -> Answer:
    value = call.values.get(name)
    if value is None:
        return NO
    return _merged(NO if option == NONE else YES for option in options(value))


def _in_groups(call: LibraryCall, name: str, option: str) -> Answer:
    """Each group of an optimiser's parameters turns the option on."""
    groups = call.value(name)
    found = [
        each.entries.get(const(option)) if type(each) is Mapping else None
        for each in getattr(groups, "items", None) or ()
    ]
    return _merged(_flag(each or FALSE) for each in found) if found else NO


def _is_a(call: LibraryCall, name: str, quoted_type: str) -> Answer:
    kind = Object(ast.literal_eval(quoted_type))
    found = [getattr(each, "inner", each) for each in options(call.value(name))]
    return _merged(YES if each == kind else PROBABLY_NOT if type(each) in (Unknown, Instance) else NO for each in found)


def _is_only_a(call: LibraryCall, name: str, quoted_type: str) -> Answer:
    found = set(options(call.value(name))) - {NONE}
    return YES if found == {Object(ast.literal_eval(quoted_type))} else NO


def destination(value: Value, *, is_device: bool) -> str | None:
    """The place that an argument sends a tensor to. A type such as `torch.FloatTensor` names one too."""
    if type(value) is External and value.name.endswith("Tensor"):
        value = const(value.name)
    return device_place(value, is_device=is_device)


def _goes_to(gpu: bool) -> Callable[..., Answer]:
    def predicate(call: LibraryCall, *names: str) -> Answer:
        for name in names:
            if name in call.values and (place := destination(call.values[name], is_device=name == "device")):
                # A move to wherever another tensor is goes nowhere if both came from one place.
                is_relative = type(call.values[name]) is Array or getattr(call.nodes.get(name), "name", "") == "device"
                answer = PROBABLY_NOT if place == HOST and is_relative and not gpu else _IS_GPU[place]
                return answer if gpu else (answer[1], _IS_GPU[place][0])
        return NO

    return predicate


def index_parts(index: Value) -> tuple[Value, ...]:
    if type(index) is Seq and index.kind == "tuple":
        return (plain(index.rest),) if index.items is None else tuple(map(plain, index.items))
    return (index,)


def _any_part(test: Callable[[LibraryCall, Value], Answer]) -> Callable[..., Answer]:
    return _each(lambda call, index: _any(_of_options(test, call, part) for part in index_parts(index)))


def _mask(call: LibraryCall, part: Value) -> Answer:
    is_guess = type(part) is Array and part.place == GUESSED and part.dtype == "bool"
    if is_guess or (type(part) is Unknown and part.hint == "mask"):
        # A mask is usually wherever the array that it selects from is.
        holds, fails = _gpu(call, call.arguments.at(0))
        return max(min(holds, LIKELY), call.guess if is_guess and holds else 0), max(fails, POSSIBLE)
    if type(part) is Seq:
        return _any(_mask(call, leaf) for leaf in leaves(part))
    if type(part) is not Array or part.dtype != "bool":
        return NO
    return _array_on_gpu(call, part)


def _only_mask(call: LibraryCall, index: Value) -> Answer:
    arrays = [part for part in index_parts(index) if type(part) not in (Const, Host, SliceValue)]
    return YES if len(arrays) == 1 and _of_options(_mask, call, arrays[0])[0] else NO


def _scalar_index(call: LibraryCall, part: Value) -> Answer:
    if type(part) is Seq:
        return _gpu_value(call, part) if part.kind == "list" and _is_flat(part) else NO
    if type(part) is not Array or part.dtype == "bool" or part.rank not in (0, PROBABLY_SCALAR):
        return NO
    holds, fails = _array_on_gpu(call, part)
    return (holds, fails) if part.rank == 0 else (min(holds, LIKELY), max(fails, POSSIBLE))


def _is_flat(part: Seq) -> bool:
    return all(type(leaf) is not Array or leaf.rank in (0, PROBABLY_SCALAR) for leaf in leaves(part))


def _host_index(call: LibraryCall, part: Value) -> Answer:
    if type(part) is Array:
        # PyTorch sends a CPU mask's positions through pinned memory, with no wait.
        is_cpu_mask = part.library == "torch" and part.dtype == "bool"
        return YES if part.place == HOST and part.rank not in (0, PROBABLY_SCALAR) and not is_cpu_mask else NO
    if type(part) is not Seq or any(type(leaf) is SliceValue or leaf == NONE for leaf in leaves(part)):
        return NO
    return _host_data(call, part)


def _has_host_index(call: LibraryCall, name: str) -> Answer:
    """PyTorch takes a host's tensor as an index of a GPU's without complaint, so one path is enough for that."""

    def test(call: LibraryCall, index: Value) -> Answer:
        return _any(_of_options(_host_index, call, part) for part in index_parts(index))

    parts = [each for index in options(call.value(name)) for part in index_parts(index) for each in options(part)]
    is_left_on_host = call.may_mix_places and any(
        type(each) is Array and each.library == "torch" and _host_index(call, each) == YES for each in parts
    )
    return (_each if is_left_on_host else _on_every_path)(test)(call, name)


def _array_index(call: LibraryCall, part: Value) -> Answer:
    if type(part) is Array:
        return NO if (part.dtype == "bool" and part.place != HOST) or part.rank == 0 else YES
    return YES if type(part) is Seq else NO


def _one_element(call: LibraryCall, receiver: str, index: str) -> Answer:
    """Integers select down to a single element."""
    array, parts = call.value(receiver), index_parts(call.value(index))
    if type(array) is not Array or not all(_is_number(part) or part == ELLIPSIS for part in parts):
        return NO
    if ELLIPSIS in parts:
        return YES if array.rank == len(parts) - 1 else NO
    if array.rank in (None, SOME_RANK, PROBABLY_SCALAR):
        return PROBABLY if array.rank != SOME_RANK or len(parts) > 1 else EITHER
    return YES if array.rank == len(parts) else NO


def _pinned(call: LibraryCall, value: Value) -> Answer:
    if type(value) is Array and value.pinned:
        return YES
    return NO if type(value) is Array and value.place == HOST else PROBABLY


def _reads_in_backward(call: LibraryCall, value: Value) -> Answer:
    """Never certain: the operand of the operator that reads may need no gradient."""
    return PROBABLY if any(array.reads_in_backward for array in arrays_in(value)) else NO


def _contracts(call: LibraryCall, equation: Value) -> Answer:
    """An einsum equation sums over a label that two of its operands share."""
    text = string_of(equation)
    if text is None:
        return PROBABLY
    operands, _, result = text.partition("->")
    labels = Counter(label for operand in operands.split(",") for label in set(operand) if label.isalpha())
    return YES if any(count > 1 and label not in result for label, count in labels.items()) else NO


_PREDICATES: dict[str, Callable[..., Answer]] = {
    "gpu": _each(_gpu),
    "gpu_value": _each(_gpu_value),
    "cpu": _on_every_path(_cpu),
    "leaves_gpu": _each(_leaves_gpu),
    "host_data": _on_every_path(_host_data),
    "pinned": _each(_pinned),
    "given": _given,
    "varies": _each(lambda call, value: NO if type(value) in (Const, Array) else PROBABLY),
    "in_groups": _in_groups,
    "is_a": _is_a,
    "is_only_a": _is_only_a,
    "number": _each(_number),
    "is_array": _is(lambda value: type(value) is Array),
    "vector": _is(lambda value: type(value) is Array and value.rank not in (0, PROBABLY_SCALAR)),
    "is_sequence": _is(lambda value: type(value) is Seq),
    "is_bool": _is(lambda value: type(value) is Array and value.dtype == "bool"),
    "is_empty": _each(lambda call, value: YES if type(value) is Seq and value.items == () else NO),
    "is_shape": _is(lambda value: value == SHAPE),
    "reads_in_backward": _each(_reads_in_backward),
    "contracts": _each(_contracts),
    "gpu_by_default": lambda call: _IS_GPU.get(call.default_place, PROBABLY),
    # A default tensor type sets the default device too, and is not told apart from it.
    "typed_by_default": lambda call: NO if call.default_place == HOST else EITHER,
    "to_gpu": _goes_to(gpu=True),
    "to_cpu": _goes_to(gpu=False),
    "mask": _any_part(_mask),
    "only_mask": _each(_only_mask),
    "scalar_index": _any_part(_scalar_index),
    "host_index": _has_host_index,
    "array_index": _any_part(_array_index),
    "one_element": _one_element,
}

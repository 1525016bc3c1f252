"""Arithmetic and comparisons."""

from __future__ import annotations

import operator as python
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments, given
from audit.analysis.domain.conditions import NEVER
from audit.analysis.domain.lattice import (
    cases,
    element_of,
    join,
    join_all,
    keys_of,
    known,
    many,
    mapping,
    sequence,
    values_of,
)
from audit.analysis.domain.placement import arrays_in
from audit.analysis.domain.values import (
    ARRAY_TYPES,
    BOOL,
    DEVICE,
    FALSE,
    FLOAT,
    GUESSED,
    HOST,
    HOST_OBJECT,
    INT,
    MASK_LIKE,
    NAMED_HOST,
    NONE,
    NOTHING,
    TRUE,
    UNION,
    UNKNOWN,
    Array,
    Class,
    Const,
    Device,
    Either,
    External,
    Function,
    Generic,
    Host,
    Instance,
    Mapping,
    Member,
    Method,
    Object,
    Origin,
    Partial,
    Seq,
    Symbol,
    Unknown,
    Value,
    Verdict,
    const,
    has_hint,
    options,
    plain,
)
from audit.analysis.engine.calling import library_calls, methods
from audit.analysis.engine.lookup import attributes
from audit.analysis.engine.syntax import assignment, branching, expressions, iteration, special_methods, strings
from audit.analysis.inference import classes, guessing
from audit.analysis.library import arrays
from audit.analysis.state import symbols
from audit.analysis.state.flow import unnamed
from audit.analysis.state.frame import Frame
from audit.source import tree

_FOLDED: dict[str, Callable[[Any, Any], Any]] = {"+": python.add, "-": python.sub, "*": python.mul}
_ORDERINGS = {"<": python.lt, "<=": python.le, ">": python.gt, ">=": python.ge}
ORDERING_METHODS = ("__lt__", "__gt__", "__le__", "__ge__")
_COMPARISONS = {"==": ("__eq__",), "!=": ("__ne__", "__eq__"), **dict.fromkeys(_ORDERINGS, ORDERING_METHODS)}
_UNARY_METHODS = {"~": "__invert__", "-": "__neg__", "+": "__pos__", "await": "__await__"}
_BITWISE = ("&", "|", "^")
_TYPES = (External, Class, Generic)
_SCALARS = (Const, Host)
_NUMBERS = ("bool", "int", "float")
_LIBRARY_MODULES = tuple(map(External, ARRAY_TYPES))


def chain(frame: Frame, node: tree.Arithmetic) -> Value:
    value = expressions.trace(frame, node.operands[0])
    for operator, operand in zip(node.operators, node.operands[1:], strict=True):
        span = node if operand is node.operands[-1] else tree.Opaque(node.start, operand.end, "unknown")
        value = arithmetic(frame, operator, value, expressions.trace(frame, operand), span, operand)
    return value


def arithmetic(
    frame: Frame, operator: str, left: Value, right: Value, node: tree.Spanned, source: tree.Expr | None = None
) -> Value:
    a, b = plain(left), plain(right)
    if type(a) is Either or type(b) is Either:
        if operator in ("&", "|") and all(option in (TRUE, FALSE, BOOL) for option in (*options(a), *options(b))):
            unnamed = tree.Opaque(node.start, node.end, "bool")
            both = [branching.truth(frame, each, unnamed) for each in (left, right)]
            return symbols.as_value(frame, (frame.logic.all_of if operator == "&" else frame.logic.any_of)(both))
        pairs = [(x, y) for x in _operands(a, b) for y in _operands(b, a)]
        result = known(join_all([_arithmetic(frame, operator, x, y, node, source) for x, y in pairs]))
    else:
        result = _arithmetic(frame, operator, a, b, node, source)
    if (a is left and b is right) or type(result) is Array or strings.is_string(result):
        return result
    return symbols.derive(f"({{}} {operator} {{}})", (left, right), result)


def _operands(value: Value, other: Value) -> list[Value]:
    """What could be a list or an array is an array when it meets one."""
    found = [each for each in options(value) if each != NONE]
    meets_array = any(type(each) is Array for each in options(other))
    return [each for each in found if not (meets_array and type(each) in (Seq, Mapping))] or found


def _arithmetic(frame: Frame, operator: str, a: Value, b: Value, node: tree.Spanned, source: tree.Expr | None) -> Value:
    if isinstance(a, _SCALARS) and isinstance(b, _SCALARS) and a.type in _NUMBERS and b.type in _NUMBERS:
        if type(a) is Const and type(b) is Const and a.type == b.type == "int" and operator in _FOLDED:
            folded = _FOLDED[operator](a.value, b.value)
            return const(folded) if abs(folded) < 1 << 62 else INT
        is_flag = a.type == b.type == "bool" and operator in _BITWISE
        return BOOL if is_flag else FLOAT if operator == "/" or "float" in (a.type, b.type) else INT
    if strings.is_string(a):
        if operator == "%":
            return strings.percent(frame, a, b, node, source)
        library_calls.read(frame, b, "index", node, source)
        return strings.concatenate([a, b]) if operator == "+" else Host("str")
    if (overloaded := _overloaded(frame, operator, a, b, node)) is not None:
        return overloaded
    if type(a) is Array or type(b) is Array:
        return _on_arrays(frame, operator, a, b, node, source)
    if type(a) is Seq or type(b) is Seq:
        return _on_sequences(frame, operator, a, b, node)
    if operator == "@" and type(a) is Unknown and type(b) is Unknown and not origins.is_cut(a, b):
        # Numbers have no matrix product.
        return guessing.as_array(
            NAMED_HOST if _is_named_host(a, b) else UNKNOWN, frame.session.libraries_of(frame.module)[0], GUESSED
        )
    if operator == "|":
        if type(a) in _TYPES or type(b) in _TYPES:
            return Generic(UNION, (a, b))
        if type(a) is Mapping and type(b) is Mapping:
            return mapping({}, join(keys_of(a), keys_of(b)), join(values_of(a), values_of(b)))
    if operator == "+" and strings.is_string(b):
        return strings.concatenate([a, b])
    if operator in _BITWISE and (has_hint(a, "mask") or has_hint(b, "mask")):
        return origins.computed(MASK_LIKE, a, b)
    if all(type(each) is Const or type(each) is Host for each in (a, b)):
        return HOST_OBJECT
    return NAMED_HOST if _is_named_host(a, b) else origins.computed(UNKNOWN, a, b)


def _is_named_host(a: Value, b: Value) -> bool:
    return has_hint(a, "host") or has_hint(b, "host")


def _overloaded(frame: Frame, operator: str, a: Value, b: Value, node: tree.Spanned) -> Value | None:
    word = tree.OPERATOR_METHODS[operator]
    own = special_methods.call(frame, a, (f"__{word}__",), node, b)
    if (direct := own or special_methods.call(frame, b, (f"__r{word}__",), node, a)) is not None:
        return direct
    for operand in (a, b):
        if type(operand) is Instance:
            library_calls.intercept(frame, operand, node)
    if operator in _COMPARISONS:
        # Python, or `total_ordering`, derives one comparison from another.
        names = _COMPARISONS[operator]
        derived = special_methods.call(frame, a, names, node, b) or special_methods.call(frame, b, names, node, a)
        if derived is not None:
            library_calls.read(frame, derived if operator != "==" else NOTHING, "bool", node, None)
            return join(BOOL, derived)
    if type(a) is Object and frame.session.index.member(a.type, name := f"__{tree.OPERATOR_METHODS[operator]}__"):
        return methods.call_method(frame, a, name, given(b), node)
    return None


def _on_arrays(frame: Frame, operator: str, a: Value, b: Value, node: tree.Spanned, source: tree.Expr | None) -> Value:
    sequence_, count = (a, b) if type(a) is Seq else (b, a)
    if type(sequence_) is Seq and type(count) is Array and count.library != "numpy":
        if operator == "*":
            library_calls.read(frame, count, "index", node, source)
        return many(sequence_.kind, element_of(sequence_)) if operator == "*" or count.place == GUESSED else count
    if operator == "@":
        lead = arrays.leading([each for each in (a, b) if type(each) is Array])
        if frame.session.index.member(ARRAY_TYPES[lead.library], "__matmul__"):
            receiver = a if type(a) is Array and a.library == lead.library else Array(lead.library, lead.place)
            return library_calls.call_array_method(frame, receiver, "__matmul__", Arguments([b], [source]), node)
        ranks = [each.rank if type(each) is Array else None for each in (a, b)]
        return Array(lead.library, lead.place, "float", 0 if ranks == [1, 1] else None)
    kinds = {"bool" if has_hint(each, "mask") else arrays.kind_of(each) for each in (a, b)}
    if operator in _BITWISE:
        return arrays.elementwise((a, b), "int" if "int" in kinds else "bool" if "bool" in kinds else "")
    dtype = "float" if operator == "/" else arrays.promote((a, b))
    return arrays.elementwise((a, b), dtype)


def _on_sequences(frame: Frame, operator: str, a: Value, b: Value, node: tree.Spanned) -> Value:
    if type(a) is Seq and type(b) is Seq:
        if (
            operator == "+"
            and a.items is not None
            and b.items is not None
            and len(a.items) + len(b.items) <= frame.session.limits.built_items
        ):
            return sequence(a.kind, a.items + b.items)
        return many(a.kind, join(element_of(a), element_of(b)))
    one, other = (a, b) if type(a) is Seq else (b, a)
    assert type(one) is Seq
    count = other.value if type(other) is Const and operator == "*" else None
    if (
        type(count) is int
        and one.items
        and 0 < count * len(one.items) <= frame.session.limits.exact_items
        and arrays_in(one)
    ):
        return sequence(one.kind, one.items * count)
    return many(
        one.kind, element_of(one) if operator == "*" else join(element_of(one), iteration.element(frame, other, node))
    )


def unary(frame: Frame, node: tree.Unary) -> Value:
    traced = expressions.trace(frame, node.operand)
    if node.operator == "not":
        return symbols.as_value(frame, frame.logic.negate(branching.truth(frame, traced, node.operand)))
    value = plain(traced)
    if (overloaded := special_methods.call(frame, value, (_UNARY_METHODS[node.operator],), node)) is not None:
        return overloaded
    if node.operator == "await":
        return value
    if node.operator == "~" and any(type(each) is Array and not each.dtype for each in options(value)):
        # Inverting the bits of integers is rare.
        value = guessing.named("mask", value)
        assignment.narrow(frame, node.operand, value)
    numbers = [Host(each.type) if type(each) is Const else each for each in options(value) if each != NONE]
    return known(join_all([replace(each, truth=None) if type(each) is Unknown else each for each in numbers]))


def comparisons(frame: Frame, node: tree.Compare) -> Value:
    left = expressions.trace(frame, node.operands[0])
    results = []
    for position, operator in enumerate(node.operators):
        nodes = node.operands[position : position + 2]
        right = expressions.trace(frame, nodes[1])
        results.append(_compare(frame, operator, left, right, node, nodes))
        left = right
    if len(results) == 1:
        return results[0]
    conditions = [branching.truth(frame, each, tree.Opaque(node.start, node.end, "bool")) for each in results]
    return symbols.as_value(frame, frame.logic.all_of(conditions))


def compare_objects(frame: Frame, operator: str, ones: Value, others: Value, node: tree.Spanned) -> None:
    """As a search or a sort does, for the sites alone. It needs the truth of each answer."""
    for one in (each for each in options(ones) if type(each) is Instance and frame.wants_sites):
        # A record's own `==` looks only into another of its class.
        alike = [each for each in options(others) if type(each) is Instance and each.cls == one.cls]
        other = alike[0] if alike and classes.record_fields(frame.session, one.cls) else others
        state, raised = frame.state.copy(), frame.exits.raised
        answer = _compare(frame, operator, one, other, node, [unnamed(node)] * 2)
        library_calls.read(frame, answer, "bool", node, None)
        frame.restore(state)
        frame.exits.raised = raised


def _compare(
    frame: Frame, operator: str, left: Value, right: Value, node: tree.Spanned, nodes: list[tree.Expr]
) -> Value:
    a, b = plain(left), plain(right)
    if operator in ("in", "not in"):
        result = contains(frame, a, b, node, nodes)
        result = _negate(frame, result) if operator == "not in" else result
    elif operator in ("is", "is not"):
        result = _equality(frame, operator, a, b, nodes[0])
    elif found := [each for side in (a, b) for each in options(side) if type(each) is Array]:
        if NONE in (a, b) or strings.is_string(b):
            return BOOL
        if type(b) is Seq and found[0].library == "torch":
            return BOOL
        sides = [[each for each in options(side) if type(each) is Array] for side in (a, b)]
        operands = [arrays.leading(each) if each else side for each, side in zip(sides, (a, b), strict=True)]
        mask = arrays.elementwise(operands, "bool")
        is_also_numpy = all(any(array.library == "numpy" for array in each) for each in sides if each)
        return join(mask, Array("numpy", HOST, "bool", mask.rank)) if is_also_numpy else mask
    elif (overloaded := _overloaded(frame, operator, a, b, node)) is not None:
        return overloaded
    elif type(a) is Instance and type(b) is Instance and classes.record_fields(frame.session, a.cls):
        # Records are compared field by field.
        names = classes.record_fields_for(frame.session, a.cls, "compare")
        held = [each for name in names for each in arrays_in(attributes.attribute(frame, a, name, node))]
        library_calls.read(frame, sequence("tuple", held), "bool", node, nodes[0])
        result = BOOL
    elif type(a) is Seq and type(b) is Seq:
        # Sequences are compared item by item.
        library_calls.read(frame, sequence("tuple", [a, b]), "bool", node, nodes[0])
        result = BOOL
    elif operator in ("==", "!="):
        result = _equality(frame, operator, a, b, nodes[0])
    else:
        result = _ordering(frame, operator, a, b)
    if type(left) is Symbol or type(right) is Symbol:
        holds = symbols.compare(frame, operator, left, right, nodes)
        if holds is not None:
            return symbols.as_value(frame, holds)
    if result == BOOL and operator in tree.OPERATOR_METHODS and (type(a) is Unknown or type(b) is Unknown):
        # Unknown operands may be arrays, and then this is a mask.
        return (
            NAMED_HOST if _is_named_host(a, b) else BOOL if strings.is_string(b) else origins.computed(MASK_LIKE, a, b)
        )
    return result


def _negate(frame: Frame, value: Value) -> Value:
    return branching.decide(frame, value, lambda option: not option.value if type(option) is Const else None)


def _pairwise(frame: Frame, a: Value, b: Value, test: Callable[[Value, Value], bool | None]) -> Value:
    if type(b) is not Either:
        return branching.decide(frame, a, lambda option: test(option, b))
    logic = frame.logic
    holds = fails = NEVER
    for x, x_when in cases(a):
        for y, y_when in cases(b):
            answer, when = test(x, y), logic.both(x_when, y_when)
            holds = holds if answer is False else logic.either(holds, when)
            fails = fails if answer is True else logic.either(fails, when)
    return symbols.as_value(frame, holds, fails)


def _ordering(frame: Frame, operator: str, a: Value, b: Value) -> Value:
    def test(x: Value, y: Value) -> bool | None:
        if type(x) is Const and type(y) is Const and x.type in _NUMBERS and y.type in _NUMBERS:
            return bool(_ORDERINGS[operator](x.value, y.value))  # type: ignore[arg-type]
        return None

    return _pairwise(frame, a, b, test)


def _equality(frame: Frame, operator: str, a: Value, b: Value, left_node: tree.Expr) -> Value:
    # An annotation that forgot `Optional` is common, so only a thorough run believes one, and only of a variable.
    trusting = frame.policy.trusts_constants and type(left_node) is tree.Name
    wanted = operator in ("is", "==")

    def test(x: Value, y: Value) -> bool | None:
        answer = _equal(x, y, trusting, operator.startswith("is"))
        return None if answer is None else answer == wanted

    return _pairwise(frame, a, b, test)


def _equal(x: Value, y: Value, trusting: bool, identity: bool) -> bool | None:
    if type(x) is Const and type(y) is Const:
        if "text" in (x.type, y.type):
            return False if NONE in (x, y) else None
        return x.value == y.value and (not identity or x.type == y.type)
    if y == NONE:
        if type(x) is Unknown:
            return False if x.truth else None
        never_none = type(x) in (Function, Partial, Class, Member, Verdict) or x in _LIBRARY_MODULES
        return False if never_none or (trusting and x != HOST_OBJECT and type(x) not in (External, Method)) else None
    if x == NONE:
        return False if type(y) in (Member, Class, Function) else None
    if type(x) is Member and type(y) is Member:
        return x.name == y.name if x.cls.definition is y.cls.definition else None
    if x in _LIBRARY_MODULES and y in _LIBRARY_MODULES:
        return x == y
    if type(x) is Device and type(y) is Device and {x.place, y.place} == {DEVICE, HOST}:
        return False
    if type(x) is Verdict and type(y) is Verdict and (x.supported or y.supported):
        return x.supported == y.supported
    return None


def contains(frame: Frame, item: Value, container: Value, node: tree.Spanned, nodes: list[tree.Expr]) -> Value:
    special_methods.use_as_key(frame, item, node)
    special_methods.call_in_subclasses(frame, container, ("__contains__",), node, item)
    for option in options(container):
        is_mask = "mask" in (getattr(option, "hint", ""), frame.session.hint(tree.dotted(nodes[1])))
        if type(option) is Unknown and is_mask and option.origin >= Origin.ARGUMENT:
            option = guessing.as_array(option, frame.session.libraries_of(frame.module)[0], GUESSED)
        if (type(option) is Array and not strings.is_string(item)) or (
            type(option) is Instance and classes.defines(option.cls, "__contains__")
        ):
            found = methods.call_method(frame, option, "__contains__", given(item, receiver=nodes[1]), node)
            library_calls.read(frame, found, "bool", node, None)
        elif special_methods.first_defined(option, ("__iter__",)):
            iteration.element(frame, option, node)
        elif (type(option) is Seq and option.kind != "set" and option.items != ()) or option == HOST_OBJECT:
            # A list compares the item with each of its own.
            library_calls.read(frame, item if type(item) is not Seq else NOTHING, "bool", node, nodes[0])
            compare_objects(frame, "==", item, element_of(option) if type(option) is Seq else UNKNOWN, node)
            if type(option) is Seq and item != NONE and not strings.is_string(item) and arrays_in(element_of(option)):
                library_calls.read(frame, option, "bool", node, nodes[1])
    if type(container) is not Seq or container.items is None:
        return BOOL
    if container.kind != "tuple" and type(nodes[1]) is not tree.Display:
        return BOOL
    members = [plain(each) for each in container.items]

    def test(option: Value) -> bool | None:
        answers = {_equal(option, member, False, False) for member in members}
        return True if True in answers else None if None in answers else False

    return branching.decide(frame, item, test)

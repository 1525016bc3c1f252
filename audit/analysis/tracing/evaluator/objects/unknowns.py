"""What using an unknown value comes to, and what of that has to be reported."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.arrays import abstraction, tensors
from audit.analysis.tracing.evaluator.lookup import library, namespaces
from audit.analysis.tracing.evaluator.objects import calls, functions
from audit.analysis.tracing.evaluator.syntax import exceptions, forking
from audit.analysis.tracing.heap.objects import (
    HOST_SOURCES,
    NONE,
    OTHER_KEYS,
    Arguments,
    Bound,
    Buffer,
    Choice,
    Class,
    Dict,
    Function,
    Holder,
    Instance,
    Items,
    Known,
    Source,
    Tensor,
    Unknown,
    Value,
    given,
    leaves,
    origins_of,
)
from audit.analysis.tracing.machine import Frame, Gap, Machine
from audit.analysis.tracing.recording import streams
from audit.names import names_definition
from audit.source import tree

_ANY_ARRAY = ("array", "tensor")


def unseen(m: Machine) -> Unknown:
    return m.unknown(source=Source.UNSEEN)


def derive(m: Machine, value: Unknown, *recipe: Hashable | Value, kind: abstract.Value = abstract.UNKNOWN) -> Value:
    """The result of a pure operation on it."""
    origins = value.origins.union(*[origins_of(each) for each in recipe if isinstance(each, Value)])
    token = m.token_of(value.token, *recipe)
    if m.graph is not None and recipe[0] == "item":
        m.tests.made_from[token] = (value.token,)
    return m.resolve(Unknown(token, kind, value.source, origins, value.detail))


def may_be_array(value: Unknown) -> bool:
    return value.source not in HOST_SOURCES and type(value.kind) is abstract.Unknown


def as_tensor(m: Machine, value: Unknown, library_name: str = "torch") -> Tensor:
    """It is used as only an array can be."""
    tensor = m.remembered.get(value.token)
    if type(tensor) is not Tensor:
        if m.events_before_guess is None:
            m.events_before_guess = len(m.events)
        place = abstract.DEVICE if library_name == "cupy" else abstract.UNPLACED
        tensor = Tensor(0, abstract.Array(library_name, place), (Buffer(0, "", None),), value.token)
        m.remembered[value.token] = tensor
    return tensor


def as_hinted(frame: Frame, value: Unknown, name: str) -> Value | None:
    """What has a member of this name."""
    m = frame.m
    if not may_be_array(value):
        return None
    if (known := m.remembered.get(value.token)) is not None:
        return known
    hint = m.index.hints.get(name, "")
    imported = frame.module.source.summary.libraries if frame.module.source else ()
    usual = "cupy" if "cupy" in imported and "torch" not in imported else "torch"
    if hint in _ANY_ARRAY or m.index.array_library(hint):
        # NumPy's arrays, and layers, have some of these too.
        is_sure = hint != "array" or value.source is Source.LIBRARY
        return as_tensor(m, value, m.index.array_library(hint) or usual) if is_sure else None
    model = library.external(m, hint.replace("cupy", usual) if name != "begin_capture" else hint) if hint else None
    if (adopt := library.model_member(frame, model, "adopt")) is not None:
        adopted = calls.call(frame, adopt, given(value), tree.Name(0, 0, name))
        m.remembered.update({value.token: adopted} if type(adopted) is Instance else {})
    return m.remembered.get(value.token)


def attributes_of(m: Machine, value: Unknown) -> Holder:
    """What the trace has set on it."""
    holder = m.remembered.setdefault((value.token, "attributes"), Holder(0))
    assert isinstance(holder, Holder)
    return holder


def call_method(frame: Frame, receiver: Unknown, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m
    if (stored := attributes_of(m, receiver).cells.get(name)) is not None:
        return calls.call(frame, forking.present(stored), arguments, node)
    if (hinted := as_hinted(frame, receiver, name)) is not None:
        return calls.call_method(frame, hinted, name, arguments, node)
    if _is_plain_method(m, receiver, name, arguments) or not _may_do_work(m, receiver, name, arguments):
        m.escaped += arguments.values()
        doubt_if_given_arrays(frame, name, arguments)
        if m.index.is_word("fills_argument", name):
            _forget_contents(m, arguments)
        if name in ("get", "pop") and len(arguments.positional) == 2:
            found, default = derive(m, receiver, "item", arguments.at(0)), arguments.at(1)
            return Choice(m.token_of("has", receiver, arguments.at(0)), found, default)
        return derive(
            m,
            receiver,
            name,
            *arguments.values(),
            kind=abstract.BOOL if m.index.is_word("text_test", name) else abstract.UNKNOWN,
        )
    _forget_attributes(m, receiver)
    member = Unknown(m.tests.token(receiver.token, name), source=receiver.source, detail=receiver.detail)
    return call(frame, member, arguments, node)


def _forget_attributes(m: Machine, value: Unknown, seen: tuple[int, ...] = ()) -> None:
    """A method that is not followed may change the settings that the trace has put on its object, or on its parts."""
    holder = attributes_of(m, value)
    for key, held in list(holder.cells.items()) if m.graph is None and value.token not in seen else ():
        if type(held) is Known:
            _unsettle(m, holder, key, held)
        elif type(held) is Unknown:
            _forget_attributes(m, held, (*seen, value.token))


def _unsettle(m: Machine, holder: Holder, key: Hashable, held: Known) -> None:
    """From now on the cell has that constant, or a setting."""
    m.trail.write(holder, key, Choice(m.tests.fresh(), held, m.unknown(source=Source.SETTING)))


def _may_do_work(m: Machine, receiver: Unknown, name: str, arguments: Arguments) -> bool:
    """What was taken for host data is some other object, if captured code hands it an array."""
    if may_be_array(receiver):
        return True
    is_any = m.graph is not None and receiver.kind == abstract.UNKNOWN and not m.index.is_word("reports", name)
    return is_any and any(each.array.place != abstract.HOST for each in abstraction.tensors_in(m, arguments.values()))


def doubt_if_given_arrays(frame: Frame, name: str, arguments: Arguments) -> None:
    """What has no model may read them, hand them back, or run a function on them. The summaries know more of that."""
    m, word = frame.m, name.rpartition(".")[2]
    if frame.module.is_project and m.index.is_word("unmodelled_call", word):
        is_given_code = any(isinstance(each, Function | Bound) for each in arguments.values())
        m.is_doubted |= is_given_code or bool(abstraction.tensors_in(m, arguments.values()))


def _is_plain_method(m: Machine, receiver: Unknown, name: str, arguments: Arguments) -> bool:
    """Whether it can be taken for a built-in container's or a string's. A package has an `update` of its own."""
    is_unread = receiver.source in (Source.UNSEEN, Source.CUT) and not m.index.is_word("adds_item", name)
    may_do_work = is_unread and _holds_objects(arguments.values(), is_strict=False)
    return m.index.is_word("plain_method", name) and not may_do_work


def call(frame: Frame, callee: Unknown, arguments: Arguments, node: tree.Spanned) -> Value:
    m, source = frame.m, callee.source
    arrays = abstraction.tensors_in(m, arguments.values())
    m.escaped += arguments.values()
    # A caller that is out of sight is made up with new arguments each time, but really passes the same function.
    origins = frozenset(() if source is Source.OUTSIDE else callee.origins).union(*map(origins_of, arguments.values()))
    name = tree.sketch(node.callee) if type(node) is tree.Call else "..."
    if source is Source.LIBRARY or (source in HOST_SOURCES and not arrays):
        token = _size_token(m, name, arguments) or m.token_of(callee.token, *arguments.values())
        return Unknown(token, source=source, origins=origins)
    if source is Source.OUTSIDE:
        m.note(frame, node, Gap("outside", name))
    elif source is Source.CUT:
        m.note(frame, node, Gap("limit", name, callee.detail))
    elif source is Source.COMPILED:
        m.note(frame, node, Gap("compiled", name))
    else:
        is_arrayless = not arrays and not _holds_objects(arguments.values(), is_strict=not callee.detail)
        m.note(
            frame,
            node,
            Gap("arrayless" if is_arrayless and not frame.module.is_project else "unknown", name, callee.detail),
        )
    wrapped = [each for each in arguments.values() if type(each) is Function or type(each) is Bound]
    if m.graph is not None:
        if any(type(each) is Instance for each in arguments.values()) or not arrays:
            streams.hide(m, m.graph)
        call_back(frame, [*wrapped, *getattr(m.remembered.get((callee.token, "wraps")), "known", ())], node)
    elif source is not Source.COMPILED and frame.module.is_project:
        _forget_contents(m, arguments)
    if arrays:
        if m.graph is not None and source is Source.OUTSIDE:
            m.graph.presumed.add(id(node))
        tensors.launch_unseen(frame, arrays, origins, node)
    if source is not Source.COMPILED:
        exceptions.might_fail(m, "Exception")
    token = _size_token(m, name, arguments) or m.tests.fresh()
    result = Unknown(token, source=Source.UNSEEN if source in HOST_SOURCES else source, detail=callee.detail)
    if arrays and m.graph is not None:
        tensors.note_unread_work(m, result, name, arrays)
        m.graph.presumed_results.update([result.token] if source is Source.OUTSIDE else [])
    if wrapped and frame.module.is_project:
        # It may be a wrapper, a call of which runs them.
        m.remembered[result.token, "wraps"] = Items(tuple(wrapped))
    return result


def _size_token(m: Machine, name: str, arguments: Arguments) -> int | None:
    """Asked for the size of a workspace, a kernel library gives the same for the same numbers."""
    values = arguments.values()
    if not values or not name.endswith(tuple(m.index.words("workspace_query"))):
        return None
    are_numbers = all(type(each) is Known or getattr(each, "kind", None) == abstract.INT for each in values)
    return m.token_of(name, *values) if are_numbers else None


def call_back(frame: Frame, values: Iterable[Value], node: tree.Spanned) -> None:
    """Code that is out of sight is taken to call the functions among these."""
    m = frame.m
    for each in values:
        if type(each) is Function or type(each) is Bound:
            forking.in_sandbox(m, lambda each=each: calls.call(frame, each, anything(m), node))  # type: ignore[misc]


def _holds_objects(values: Iterable[Value], *, is_strict: bool) -> bool:
    """Whether any may lead to an array. A package that is missing may be given tuples and host data."""
    for value in (leaf for each in values for leaf in leaves(each)):
        if type(value) is Items and not is_strict:
            if _holds_objects(value.known + value.extra, is_strict=False):
                return True
        elif type(value) is not Known and (is_strict or type(value) is not Unknown or may_be_array(value)):
            return True
    return False


def anything(m: Machine) -> Arguments:
    return Arguments([], {}, m.unknown(source=Source.OUTSIDE), m.unknown(source=Source.OUTSIDE))


def with_defaults(m: Machine, holder: Holder) -> dict[Hashable, Value]:
    """What it holds, and for an object the constants that the project's classes give it."""
    classes = [each for each in getattr(getattr(holder, "cls", None), "mro", ()) if type(each) is Class]
    found = [namespaces.find_all(m, each) for each in reversed(classes) if each.module.is_project]
    return {**{key: each for some in found for key, each in some.items() if type(each) is Known}, **holder.cells}


def _forget_contents(m: Machine, arguments: Arguments) -> None:
    """A call that is not followed may change the settings that it is given."""
    for value in arguments.values():
        if type(value) is Dict or type(value) is Instance:
            for key, held in with_defaults(m, value).items():
                if type(held) is Known and not str(key).startswith("_"):
                    _unsettle(m, value, key, held)
            if type(value) is Dict:
                m.trail.write(value, OTHER_KEYS, m.unknown(source=Source.SETTING))


def enter(frame: Frame, manager: Unknown, node: tree.Spanned) -> Value:
    """`with` on it. It may be a stream, or may begin a capture."""
    m = frame.m
    if may_be_array(manager) and manager.source is not Source.LIBRARY:
        if m.graph is not None:
            # The work in the block may go to any stream, the one that it was meant for among them.
            streams.hide(m, m.graph)
        elif manager.source is Source.OUTSIDE:
            m.streams_are_unsure = True
    return derive(m, manager, "__enter__")


def as_configured(frame: Frame, function: Function, arguments: Arguments, node: tree.Spanned) -> Value | None:
    """A call of the gate, or of what the allowlist names as a guard or an exit."""
    m, name = frame.m, function.definition.name
    graph = m.graph
    if m.is_gate(name):
        m.passed_gate = True
    elif graph is not None and any(names_definition(each, name) for each in m.mode.guards):
        return Choice(graph.token, Known(True), Known(False))
    elif graph is not None and any(names_definition(each, name) for each in m.mode.exits):
        path, m.tests.path = m.tests.path, {**m.tests.path, graph.token: False}
        result = functions.invoke(frame, function, arguments, node)
        m.tests.path = path
        return result or NONE
    return None

"""Decides what a call calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from audit.analysis import (
    attributes,
    builtins,
    classes,
    construction,
    containers,
    ducks,
    economy,
    edges,
    fields,
    functions,
    gate,
    guessing,
    library,
    registries,
    roles,
    stores,
    strings,
    wrappers,
)
from audit.analysis.arguments import Arguments, anything, given
from audit.analysis.frame import Frame, State
from audit.analysis.interpreter import Interpreter
from audit.analysis.lattice import aged, cases, element_of, gated, join, join_all, known, relabel, surely, widen
from audit.analysis.library_index import MODULE, is_standard, library_of
from audit.analysis.placement import arrays_in
from audit.analysis.values import (
    ARRAY_TYPES,
    FRESH,
    GUESSED,
    HOLE,
    HOST,
    HOST_OBJECT,
    NAMED_HOST,
    NONE,
    NOTHING,
    UNKNOWN,
    UNPLACED,
    Array,
    Class,
    Const,
    Device,
    DType,
    Either,
    External,
    Function,
    Gated,
    Generic,
    Host,
    Instance,
    Mapping,
    Method,
    Object,
    Partial,
    Seq,
    Unknown,
    Value,
    Verdict,
    Wrapped,
    options,
    plain,
)
from audit.facts import Certainty
from audit.source import tree

_VERDICT_CLASS = "CaptureSupport"
_OPERATORS = "torch.ops."
# On an unknown receiver these are a built-in container's or a string's, and call nothing.
_PLAIN_METHODS = frozenset(
    {"append", "extend", "insert", "items", "keys", "values", "get", "pop", "setdefault", "copy", "index", "count"}
    | {"startswith", "endswith", "lower", "upper", "strip", "split", "join", "replace", "bit_length"}
)


def fork(frame: Frame, alternatives: Sequence[tuple[Callable[[], Value], int]]) -> Value:
    """Run each alternative from the present state, under its condition, and join them."""
    logic, entry = frame.logic, frame.save()
    results, states, crowded = [], [], frame.crowded
    frame.crowded |= frame.thorough and len(alternatives) > economy.MAX_CALLEES
    for run, when in alternatives:
        if path := logic.both(entry.path, when):
            frame.restore(State(entry.env.copy(), path, entry.region))
            results.append((run(), frame.path))
            states.append(frame.save())
    frame.crowded = crowded
    entry.path = logic.without(entry.path, logic.any_of(when for _, when in alternatives))
    frame.restore(frame.merge([*states, entry]))
    return known(frame.choose(results))


def for_each_option(frame: Frame, value: Either, run: Callable[[Value], Value]) -> Value:
    """None is left out: using it would raise."""
    usable = [(option, when) for option, when in cases(value) if option != NONE]
    if len(usable) == 1 and not value.conditions:
        return known(run(usable[0][0]))
    ceiling = frame.ceiling
    is_for_both = any(map(_is_hosts, value.options)) and any(map(_is_gpus, value.options))

    def run_one(option: Value) -> Value:
        # Code that is written once for the host and the GPU does not mix them: the other operands are where this is.
        if is_for_both and _is_hosts(option):
            frame.ceiling = Certainty.POSSIBLE
        elif is_for_both and type(option) is External:
            frame.ceiling = min(ceiling, Certainty.LIKELY)
        result = run(option)
        frame.ceiling = ceiling
        return result

    return fork(frame, [(partial(run_one, option), when) for option, when in usable])


def _is_hosts(value: Value) -> bool:
    return (
        value.place == HOST if type(value) is Array else type(value) is External and library_of(value.name) == "numpy"
    )


def _is_gpus(value: Value) -> bool:
    return value.place != HOST if type(value) is Array else type(value) is External and library_of(value.name) == "cupy"


def call_method(frame: Frame, traced: Value, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    receiver = plain(traced)
    if type(traced) is Gated and _answers_for_itself(frame, traced, name):
        return UNKNOWN
    if name in ("supported", "unsupported") and _is_verdict_class(receiver, arguments.receiver):
        return _verdict(name, arguments)
    if type(receiver) is Either:
        if not frame.wants_sites and sum(type(each) is Instance for each in receiver.options) > economy.MAX_CALLEES:
            return call(frame, attributes.attribute(frame, traced, name, node), arguments, node, name)
        return for_each_option(
            frame, receiver, lambda each: call_method(frame, relabel(traced, each), name, arguments, node)
        )
    if type(receiver) is Unknown or (type(receiver) is Array and receiver.place == GUESSED):
        receiver = _guess_receiver(frame, receiver, name, arguments)
        if type(receiver) is Unknown:
            stores.note_change(frame, arguments.receiver if name in tree.MUTATORS else None)
            if name in _PLAIN_METHODS and not any(each.short_name == name for each in frame.edges):
                return NAMED_HOST if receiver == NAMED_HOST else UNKNOWN
            likely = (
                ducks.having(frame.interpreter, name)
                if frame.thorough and frame.wants_sites and not frame.edges
                else []
            )
            return join(unresolved(frame, name, arguments, node), _call_on_each(frame, likely, name, arguments, node))
    if type(receiver) is Array:
        if receiver.library == "torch" and not _tensors_have(frame.interpreter, name):
            return unresolved(frame, name, arguments, node)
        return library.call_array_method(frame, receiver, name, arguments, node)
    if type(receiver) is Object:
        return _call_object_method(frame, receiver, name, arguments, node)
    if type(receiver) is Seq and name not in receiver.names:
        if name == "forward":
            return call(frame, receiver, arguments, node)
        return containers.call_sequence_method(frame, receiver, name, arguments, node)
    if type(receiver) is Mapping:
        result = containers.call_mapping_method(frame, receiver, name, arguments, node)
        return gated(result, traced.path) if type(traced) is Gated and name == "values" else result
    if strings.is_string(receiver):
        return strings.call_method(frame, receiver, name, arguments, node)
    if type(receiver) in (Const, Host, DType, Device):
        return HOST_OBJECT
    if type(receiver) is Wrapped and receiver.kind in ("exit-stack", "capture"):
        return wrappers.call_context_method(frame, receiver, name, arguments, node)
    callee_node = node.callee if type(node) is tree.Call and type(node.callee) is tree.Attribute else node
    callee = attributes.attribute(frame, traced, name, callee_node)
    if frame.thorough and type(receiver) is Instance and not receiver.exact and classes.is_abstract(callee):
        if frame.edges and (configured := edges.stand_in(frame, name, arguments, node)) is not None:
            return configured
        frame.unresolved(node)
        if frame.wants_sites and classes.inherits(receiver.cls, "Protocol"):
            _call_on_each(frame, ducks.having(frame.interpreter, name, any_family=True), name, arguments, node)
    if not _is_bound_to(callee, receiver) and type(callee_node) is tree.Attribute:
        arguments.receiver, written = callee_node, arguments.receiver
        result = call(frame, callee, arguments, node, name)
        arguments.receiver = written
        return result
    return call(frame, callee, arguments, node, name)


def _call_on_each(frame: Frame, guesses: list[Class], name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    """A guess adds the sites that it reaches, and rules nothing out."""
    results, receiver, raised = [], arguments.receiver, frame.raised
    for cls in guesses:
        state = frame.copy()
        arguments.receiver = None
        results.append(call_method(frame, Instance(cls, True), name, arguments, node))
        frame.restore(state)
    arguments.receiver, frame.raised = receiver, raised
    return join_all([each for result in results for each in options(plain(result)) if type(each) is Array])


def _tensors_have(interpreter: Interpreter, name: str) -> bool:
    base = name.removesuffix("_")
    spellings = (f"torch.Tensor.{name}", f"torch.Tensor.{base}", f"torch.{base}")
    return name.startswith("_") or any(each in interpreter.index.rows for each in spellings)


def _is_bound_to(callee: Value, receiver: Value) -> bool:
    """Whether the expression before the dot is the callee's first argument, rather than the holder of a callable."""
    return type(receiver) is not Class and any(
        type(each) is Method or (type(each) is Partial and len(each.positional) == 1 and not each.keywords)
        for each in options(plain(callee))
    )


def _answers_for_itself(frame: Frame, kernel: Gated, name: str) -> bool:
    is_entry = name == "__call__" or not name.startswith("_")
    is_setup = name == "close" or name in frame.interpreter.settings.setup_methods
    return not kernel.path and is_entry and not is_setup and type(kernel.inner) not in (Array, Object)


def _is_verdict_class(value: Value, node: tree.Expr | None) -> bool:
    if type(value) is Class:
        return any(each.definition.short_name == _VERDICT_CLASS for each in classes.lineage(value))
    if type(value) is Either:
        return any(_is_verdict_class(option, node) for option in value.options)
    name = value.name if type(value) is External else tree.dotted(node) if type(value) is Unknown else ""
    return name.rpartition(".")[2] == _VERDICT_CLASS


def _verdict(name: str, arguments: Arguments) -> Value:
    if name == "supported":
        return Verdict(True)
    reason = plain(next(iter(arguments.values()), UNKNOWN))
    return Verdict(
        False, tuple(dict.fromkeys(str(each.value) if type(each) is Const else HOLE for each in options(reason)))
    )


def _guess_receiver(frame: Frame, receiver: Value, name: str, arguments: Arguments) -> Value:
    guess = guessing.from_call(frame.interpreter, frame.module, receiver, name, arguments)
    if type(receiver) is Array:
        if type(guess) is Array:
            return Array(guess.library, guess.place, receiver.dtype, receiver.rank)
        listed = frame.interpreter.index.member(ARRAY_TYPES[receiver.library], name)
        return receiver if listed and name != "get" else guess or UNKNOWN
    is_sure = type(guess) is Array and frame.interpreter.index.array_library(
        frame.interpreter.index.hints.get(name, "")
    )
    if is_sure and guess is not None and type(arguments.receiver) is tree.Name and name not in ("cuda", "cpu", "half"):
        stores.narrow(frame, arguments.receiver, guess)
    return guess or receiver


def _call_object_method(frame: Frame, receiver: Object, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    index = frame.interpreter.index
    with_receiver = arguments.after(receiver, arguments.receiver)
    if (member := index.member(receiver.type, name)) is not None:
        return library.apply(frame, *member, with_receiver, node)
    if MODULE in index.lineage(receiver.type):
        if name == "forward":
            return call(frame, receiver, arguments, node)
        return unresolved(frame, name, arguments, node) if receiver.type == MODULE else UNKNOWN
    wildcard = next(filter(None, [index.rows.get(f"{each}.*") for each in index.lineage(receiver.type)]), None)
    if wildcard is not None:
        return library.apply(frame, f"{receiver.type}.{name}", wildcard, with_receiver, node)
    if is_known(frame.interpreter, receiver.type):
        return HOST_OBJECT if receiver.type.startswith("numpy") else UNKNOWN
    return unresolved(frame, name, arguments, node)


def call(frame: Frame, traced: Value, arguments: Arguments, node: tree.Spanned, name: str = "") -> Value:
    callee = plain(traced)
    if type(callee) is External:
        return _call_external(frame, callee.name, arguments, node)
    if type(traced) is Gated and _answers_for_itself(frame, traced, "__call__"):
        return UNKNOWN
    if type(callee) is Function:
        return functions.invoke(frame, callee, arguments, node)
    if type(callee) is Partial:
        return call(frame, callee.function, _with_leading(callee, arguments), node, name)
    if type(callee) is Class:
        return construction.instantiate(frame, callee, arguments, node)
    if type(callee) is Instance:
        return _call_instance(frame, traced, callee, arguments, node, name)
    if type(callee) is Either:
        return economy.result_of_many(frame, callee) or for_each_option(
            frame, callee, lambda option: call(frame, option, arguments, node, name)
        )
    if type(callee) is Wrapped:
        return wrappers.call(frame, callee, arguments, node)
    if type(callee) is Method:
        detached = Arguments(
            arguments.positional, arguments.nodes, arguments.keywords, arguments.keyword_nodes, arguments.more
        )
        return call_method(frame, callee.receiver, callee.name, detached, node)
    if type(callee) is Generic:
        return call(frame, callee.base, arguments, node)
    if type(callee) is Object and (result := _call_object(frame, callee, arguments, node)) is not None:
        return result
    if type(callee) is Seq and callee.kind == "sequential":
        value = arguments.at(0)
        for layer in callee.items if callee.items is not None else (known(element_of(callee)),):
            value = call(frame, layer, given(value), node)
        return value
    if callee in (HOST_OBJECT, NONE) or type(callee) is DType:
        return HOST_OBJECT
    return unresolved(frame, name, arguments, node)


def _with_leading(callee: Partial, arguments: Arguments) -> Arguments:
    is_method = len(callee.positional) == 1 and not callee.keywords and type(plain(callee.positional[0])) is not Class
    # A bound method that was stored in a variable is called without its receiver in sight.
    receiver = arguments.receiver if is_method else None
    return Arguments(
        [*callee.positional, *arguments.positional],
        [*[receiver] * len(callee.positional), *arguments.nodes],
        {**callee.keywords, **arguments.keywords} if callee.keywords else arguments.keywords,
        arguments.keyword_nodes,
        arguments.more,
        arguments.more_keywords,
    )


def _call_instance(
    frame: Frame, traced: Value, callee: Instance, arguments: Arguments, node: tree.Spanned, name: str
) -> Value:
    interpreter = frame.interpreter
    # A class with `forward` and a base from elsewhere is a layer of some framework.
    has_foreign_base = any(type(each) is not Class for each in callee.cls.ancestors)
    is_module = classes.is_module(interpreter, callee.cls) or (
        has_foreign_base and classes.defines(callee.cls, "forward")
    )
    if not is_module and not classes.defines(callee.cls, "__call__") and (callee.exact or not frame.thorough):
        return unresolved(frame, name, arguments, node)
    method = "forward" if is_module and not classes.defines(callee.cls, "__call__") else "__call__"
    result = call_method(
        frame, traced, method, arguments, tree.Opaque(node.start, node.end, tree.sketch(getattr(node, "callee", None)))
    )
    hooks = callee.fields.get(roles.HOOKS) or (
        fields.value_of(interpreter, callee, roles.HOOKS)[0] if frame.thorough else None
    )
    if hooks is not None:
        wrappers.call_hooks(frame, surely(hooks), callee, arguments, result, node)
    return result


def _call_object(frame: Frame, callee: Object, arguments: Arguments, node: tree.Spanned) -> Value | None:
    index = frame.interpreter.index
    if (member := index.member(callee.type, "__call__")) is not None:
        return library.apply(frame, *member, arguments.after(callee, None), node)
    row = index.row(callee.type)
    if row is not None and row.role == "kernel":
        return roles.launch_result(arguments)
    if callee.type == MODULE or MODULE not in index.lineage(callee.type):
        return None
    found = [array for value in arguments.positional for array in arrays_in(value)]
    is_loss = callee.type.endswith("Loss")
    return Array(
        "torch", found[0].place if found and found[0].place != GUESSED else UNPLACED, "float", 0 if is_loss else None
    )


def is_known(interpreter: Interpreter, name: str) -> bool:
    return is_standard(name) or interpreter.index.row(name) is not None


def is_modelled(interpreter: Interpreter, name: str) -> bool:
    """Whether calling a library's decorator means more than leaving the function alone."""
    return name in builtins.BUILTINS or bool((row := interpreter.index.row(name)) and row.role)


def _call_external(frame: Frame, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    interpreter = frame.interpreter
    if (builtin := builtins.BUILTINS.get(name)) is not None:
        return builtin(frame, arguments, node)
    if name.startswith(_OPERATORS) and not interpreter.index.extension(name) and name not in interpreter.index.rows:
        return _call_operator(frame, name, arguments, node)
    row = interpreter.index.row(name)
    if row is not None:
        if row.returns == "unknown" and not row.role and "register" not in name and "hook" not in name:
            _call_back(frame, arguments, node)
        return library.apply(frame, name, row, arguments, node)
    if is_standard(name):
        frame.risks += 1
        return Object(name) if name.rpartition(".")[2][:1].isupper() else UNKNOWN
    if gate.is_gate(frame, name):
        gate.after_call(frame, name, arguments, node)
        return UNKNOWN
    return unresolved(frame, name.rpartition(".")[2], arguments, node)


def _call_operator(frame: Frame, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    namespace, _, rest = name.removeprefix(_OPERATORS).partition(".")
    operator = rest.partition(".")[0]
    if namespace == "aten":
        return _call_external(frame, f"torch.{operator}", arguments, node)
    function = registries.operator(frame.interpreter, operator) if frame.thorough else NOTHING
    return (
        unresolved(frame, operator, arguments, node) if function is NOTHING else call(frame, function, arguments, node)
    )


def unresolved(frame: Frame, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    if frame.edges and (result := edges.stand_in(frame, name, arguments, node)) is not None:
        return result
    frame.risks += 1
    if frame.thorough:
        frame.unresolved(node)
        _call_back(frame, arguments, node)
        for value, argument in zip(arguments.positional, arguments.nodes, strict=True):
            is_mutable = type(value) is Mapping or (type(value) is Seq and value.kind == "list")
            if type(argument) is tree.Name and (is_mutable or (type(value) is Instance and value.age == FRESH)):
                stores.narrow(frame, argument, widen(aged(value)))
    return UNKNOWN


def _call_back(frame: Frame, arguments: Arguments, node: tree.Spanned) -> None:
    """Code that can't be seen is taken to call the functions that it is given."""
    for value in arguments.values() if frame.thorough and frame.wants_sites else ():
        if type(value) is Function or type(value) is Partial:
            state = frame.copy()
            call(frame, value, anything(), node)
            frame.restore(state)

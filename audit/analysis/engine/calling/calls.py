"""Decides what a call calls."""

from __future__ import annotations

from msgspec.structs import replace

from audit.analysis.domain.arguments import Arguments, given
from audit.analysis.domain.lattice import aged, depth_of, element_of, join, known, loosen, surely
from audit.analysis.domain.placement import arrays_in
from audit.analysis.domain.values import (
    GUESSED,
    HOOKS,
    HOST_OBJECT,
    NONE,
    NOTHING,
    UNKNOWN,
    UNPLACED,
    Array,
    Class,
    DType,
    Either,
    External,
    Function,
    Gated,
    Generic,
    Instance,
    Method,
    Object,
    Partial,
    Seq,
    Value,
    Wrapped,
    plain,
)
from audit.analysis.domain.wrappers import WithinContext, is_callable, wrap
from audit.analysis.engine.calling import (
    call_policy,
    construction,
    decorated,
    forks,
    functions,
    library_calls,
    methods,
    unknown_calls,
)
from audit.analysis.engine.capture import gate
from audit.analysis.engine.lookup import fields, patches, registries
from audit.analysis.engine.syntax import assignment
from audit.analysis.inference import classes, subclasses
from audit.analysis.library.index import LOSS, MODULE, is_standard
from audit.analysis.state.flow import temporary
from audit.analysis.state.frame import Frame
from audit.analysis.state.session import Session
from audit.source import tree


def call(frame: Frame, traced: Value, arguments: Arguments, node: tree.Spanned, name: str = "") -> Value:
    callee = plain(traced)
    if type(callee) is External:
        return _call_external(frame, callee.name, arguments, node)
    if type(traced) is Gated and gate.answers_for_itself(frame, traced, "__call__"):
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
        return call_policy.result_of_many(frame, callee) or forks.for_each_option(
            frame, methods.having(frame, callee, "__call__"), lambda option: call(frame, option, arguments, node, name)
        )
    if isinstance(callee, Wrapped):
        return decorated.call(frame, callee, arguments, node)
    if type(callee) is Method:
        return _call_bound(frame, callee, arguments, node)
    if type(callee) is Generic:
        return call(frame, callee.base, arguments, node)
    if type(callee) is Object and (result := _call_object(frame, callee, arguments, node)) is not None:
        return result
    if type(callee) is Seq and callee.kind == "sequential":
        value = arguments.at(0)
        for layer in callee.items if callee.items is not None else (known(element_of(callee)),):
            value = call(frame, layer, given(value), node)
        decorated.call_foreign_hooks(frame, callee, node)
        return value
    if callee in (HOST_OBJECT, NONE) or type(callee) is DType:
        return HOST_OBJECT
    return unknown_calls.unresolved(frame, callee, name, arguments, node)


def _call_bound(frame: Frame, callee: Method, arguments: Arguments, node: tree.Spanned) -> Value:
    """Such as `items.append`, as a callback. The variable that holds it shows what became of `items`."""
    variables, holder, variable = frame.state.locals, temporary(node, "receiver"), arguments.receiver
    if callee.name not in tree.MUTATORS or type(variable) is not tree.Name or variables.get(variable.id) != callee:
        return methods.call_method(frame, callee.receiver, callee.name, replace(arguments, receiver=None), node)
    variables[holder.id] = callee.receiver
    result = methods.call_method(frame, callee.receiver, callee.name, replace(arguments, receiver=holder), node)
    changed = join(callee.receiver, frame.state.locals.pop(holder.id, NOTHING))
    assignment.update(frame, variable, Method(changed, callee.name, depth_of(changed) + 1))
    return result


def _with_leading(callee: Partial, arguments: Arguments) -> Arguments:
    is_method = len(callee.positional) == 1 and not callee.keywords and type(plain(callee.positional[0])) is not Class
    preset: dict[str, Value] = callee.keywords
    if arguments.more_keywords is not None:
        preset = {name: loosen(each) for name, each in preset.items()}
    # A bound method that was stored in a variable is called without its receiver in sight.
    receiver = arguments.receiver if is_method else None
    return Arguments(
        [*callee.positional, *arguments.positional],
        [*[receiver] * len(callee.positional), *arguments.nodes],
        {**preset, **arguments.keywords} if preset else arguments.keywords,
        arguments.keyword_nodes,
        arguments.more,
        arguments.more_keywords,
        spread_nodes=arguments.spread_nodes,
    )


def _call_instance(
    frame: Frame, traced: Value, callee: Instance, arguments: Arguments, node: tree.Spanned, name: str
) -> Value:
    session = frame.session
    if classes.inherits(callee.cls, "ContextDecorator") and not classes.defines(callee.cls, "__call__"):
        return wrap(WithinContext, arguments.at(0), manager=aged(callee))
    # A class with `forward` and a base from elsewhere is a layer of some framework.
    has_foreign_base = any(type(each) is not Class for each in callee.cls.ancestors)
    is_module = classes.is_module(session, callee.cls) or (has_foreign_base and classes.defines(callee.cls, "forward"))
    if (
        not is_module
        and not classes.defines(callee.cls, "__call__")
        and (callee.exact or not frame.policy.follows_overrides)
    ):
        return unknown_calls.unresolved(frame, callee, name, arguments, node)
    method = "forward" if is_module and not classes.defines(callee.cls, "__call__") else "__call__"
    result = methods.call_method(
        frame, traced, method, arguments, tree.Opaque(node.start, node.end, tree.sketch(getattr(node, "callee", None)))
    )
    if method == "forward" and not callee.exact and frame.policy.follows_overrides:
        for heir in subclasses.defining(session, callee.cls, "__call__"):
            unknown_calls.call_aside(frame, Instance(heir, False), arguments, node)
    hooks = callee.fields.get(HOOKS) or (
        fields.value_of(session, callee, HOOKS, below_a_value=frame.is_below_a_value)[0]
        if frame.policy.follows_registrations
        else None
    )
    if hooks is not None:
        decorated.call_hooks(frame, surely(hooks), callee, arguments, result, node)
    if is_module:
        decorated.call_foreign_hooks(frame, callee, node)
    if method == "forward" and frame.policy.follows_writes and frame.wants_sites:
        patch = patches.of_class(session, callee.cls, "__call__")
        unknown_calls.call_aside(frame, patch, arguments.after(traced, None), node)
    return result


def _call_object(frame: Frame, callee: Object, arguments: Arguments, node: tree.Spanned) -> Value | None:
    index = frame.session.index
    if MODULE in index.lineage(callee.type):
        decorated.call_foreign_hooks(frame, callee, node)
        methods.call_overrides(frame, callee, "forward", arguments, node)
    if (member := index.member(callee.type, "__call__")) is not None:
        return library_calls.apply(frame, *member, arguments.after(callee, None), node)
    row = index.row(callee.type)
    if row is not None and row.role == "kernel":
        return library_calls.launch_result(arguments)
    if callee.type == MODULE or MODULE not in index.lineage(callee.type):
        return None
    found = [array for value in arguments.positional for array in arrays_in(value)]
    is_loss = LOSS in index.lineage(callee.type)
    return Array(
        "torch", found[0].place if found and found[0].place != GUESSED else UNPLACED, "float", 0 if is_loss else None
    )


def is_known(session: Session, name: str) -> bool:
    return is_standard(name) or session.index.row(name) is not None


def is_modelled(session: Session, name: str) -> bool:
    """Whether calling a library's decorator means more than leaving the function alone."""
    return name in session.plugins.builtins or bool((row := session.index.row(name)) and row.role)


def _call_external(frame: Frame, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    session = frame.session
    if (builtin := session.plugins.builtins.get(name)) is not None:
        return builtin(frame, arguments, node)
    if (
        name.startswith(unknown_calls.OPERATORS)
        and not session.index.extension(name)
        and name not in session.index.rows
    ):
        return _call_operator(frame, name, arguments, node)
    row = session.index.row(name)
    is_opaque = row is not None and row.returns == "unknown" and not row.role
    calls_back = session.index.is_word("calls_back", name.partition(".")[0])
    if calls_back or (is_opaque and not session.index.has_word("keeps_callback", name)):
        unknown_calls.call_back(frame, arguments, node)
    if row is not None:
        first = arguments.get(0)
        if type(first) is Either and first.conditions and row.returns.startswith("array") and arguments.positional:
            # Where the operand is may depend on whether a stream is capturing, and then so does where the result is.
            rest, written = arguments.rest(), arguments.node(0)
            return forks.for_each_option(
                frame, first, lambda each: library_calls.apply(frame, name, row, rest.after(each, written), node)
            )
        result = library_calls.apply(frame, name, row, arguments, node)
        is_class = name.rpartition(".")[2][:1].isupper() and is_opaque
        # What it is given may be what its methods call, and then they are unresolved.
        is_whole = not any(is_callable(each) or type(plain(each)) is External for each in arguments.values())
        return (
            Object(name)
            if is_class and is_whole and not is_standard(name) and name not in session.index.rows
            else result
        )
    if is_standard(name):
        frame.counts.fallible += 1
        if session.index.can_fault_replay(name):
            frame.note_for_replay(node)
        is_class = name.rpartition(".")[2][:1].isupper() or session.index.is_word("plain_holder", name)
        return Object(name) if is_class else UNKNOWN
    if gate.is_gate(frame, name):
        gate.after_call(frame, name, arguments, node)
        return UNKNOWN
    return unknown_calls.unresolved(frame, External(name), name.rpartition(".")[2], arguments, node)


def _call_operator(frame: Frame, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    namespace, _, rest = name.removeprefix(unknown_calls.OPERATORS).partition(".")
    operator = rest.partition(".")[0]
    if namespace == "aten":
        return _call_external(frame, f"torch.{operator}", arguments, node)
    is_followed = frame.session.policy.follows_registrations or frame.policy.follows_results
    function = registries.operator(frame.session, operator) if is_followed else NOTHING
    if function is NOTHING:
        return unknown_calls.unresolved(frame, External(name), operator, arguments, node)
    return call(frame, function, arguments, node)

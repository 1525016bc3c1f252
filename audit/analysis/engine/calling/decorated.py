"""Calls the values that decorators make."""

from __future__ import annotations

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments, anything, given
from audit.analysis.domain.conditions import ALWAYS
from audit.analysis.domain.lattice import element_of, known, many, outdated, sequence, stored
from audit.analysis.domain.values import (
    NONE,
    UNKNOWN,
    UNPLACED,
    Array,
    Class,
    Function,
    Seq,
    Suspended,
    Value,
    Wrapped,
    has_hint,
    options,
    plain,
)
from audit.analysis.domain.wrappers import (
    Cached,
    CaptureContext,
    CaptureOpener,
    Composite,
    Configured,
    ConfiguredExit,
    ConfiguredGuard,
    ContainerMethod,
    Context,
    Decorator,
    DeviceKernel,
    Differentiable,
    Eager,
    GeneratorContext,
    Hooked,
    Property,
    PropertyAccessor,
    Reference,
    Transformed,
    Transparent,
    WithinContext,
    is_callable,
    wrap,
)
from audit.analysis.engine.calling import calls, functions, library_calls, transforms, unknown_calls
from audit.analysis.engine.capture import backward, warm_up
from audit.analysis.engine.lookup import container_writes, default_device, inherited_containers, patches
from audit.analysis.engine.syntax import iteration, with_blocks
from audit.analysis.inference import aliases
from audit.analysis.state import configured_guards
from audit.analysis.state.events import CLOSED
from audit.analysis.state.frame import Frame
from audit.source import tree


def call(frame: Frame, callee: Wrapped, arguments: Arguments, node: tree.Spanned) -> Value:
    inner, first, logic = callee.inner, arguments.at(0), frame.logic
    if (model := frame.session.plugins.callables.get(type(callee))) is not None:
        return model(frame, callee, arguments, node)
    match callee:
        case DeviceKernel():
            return callee if type(first) is Function else library_calls.launch_result(arguments)
        case Transparent() | Context():
            return first
        case Decorator() if isinstance(inner, Wrapped):
            return wrap(type(inner), first)
        case Cached():
            is_new_each_time = type(inner) is Function and inner.definition in frame.summary.closures
            is_method = type(inner) is Function and inner.definition.node.kind == "method"
            is_keyed = len(arguments.values()) > is_method
            when = ALWAYS if is_new_each_time else warm_up.condition(frame, is_keyed=is_keyed)
            return _as_kept(frame, inner, outdated(logic, stored(_under(frame, when, inner, arguments, node))))
        case GeneratorContext():
            return _start_generator(frame, inner, arguments, node)
        case PropertyAccessor(name="setter") if type(inner) is Property:
            return wrap(Property, inner.inner, setter=first)
        case PropertyAccessor():
            return wrap(Property, first) if callee.name == "getter" else inner
        case Reference():
            return inner
        case Hooked():
            result = calls.call(frame, inner, arguments, node)
            call_hooks(frame, callee.hooks, inner, arguments, result, node)
            return result
        case Transformed():
            return transforms.call_method(frame, callee, "__call__", arguments, node)
        case Composite():
            result = calls.call(frame, inner, arguments, node)
            unknown_calls.call_aside(frame, callee.parts, anything(*arguments.positional[:1]), node)
            return result
        case Differentiable() if type(inner) is Class:
            return backward.apply(frame, inner, arguments, node)
        case ContainerMethod():
            return inherited_containers.call(frame, callee, arguments, node)
        case WithinContext():
            _, leave = with_blocks.enter(frame, callee.manager, node, None)
            result = calls.call(frame, inner, arguments, node)
            leave()
            return result
        case Configured():
            return _call_configured(frame, callee, arguments, node)
        case CaptureOpener():
            result = plain(calls.call(frame, inner, arguments, node))
            return wrap(CaptureContext, result.inner if isinstance(result, Wrapped) else result, root=callee.root)
    return (
        calls.call(frame, inner, arguments, node)
        if inner != NONE
        else unknown_calls.unresolved(frame, callee, "", arguments, node)
    )


def _call_configured(frame: Frame, callee: Configured, arguments: Arguments, node: tree.Spanned) -> Value:
    first, logic, trusted = arguments.at(0), frame.logic, callee.trusted
    if type(callee) is ConfiguredGuard:
        answer = _under(frame, logic.negate(trusted), callee.inner, arguments, node)
        return configured_guards.as_guard(logic, answer, trusted)
    decorates = len(arguments.positional) == 1 and any(isinstance(each, Function | Wrapped) for each in options(first))
    if type(callee) is ConfiguredExit and decorates:
        return wrap(Eager, first, trusted=trusted)
    # Below a call of many targets it is made late, and so only for the owners that don't take it as an exit.
    with frame.scoped(megamorphic=frame.scope.megamorphic or frame.policy.outlines_arguments):
        result = _under(frame, configured_guards.outside_capture(logic, callee), callee.inner, arguments, node)
    is_data = type(callee) is Eager or (not is_callable(result) and not has_hint(result, ""))
    return result if is_data else wrap(ConfiguredExit, result, trusted=trusted)


def _as_kept(frame: Frame, function: Value, result: Value) -> Value:
    """Every caller of a cached function gets the same container, and may change it."""
    is_shared = frame.policy.trusts_constants and aliases.is_container(result)
    if is_shared and type(function) is Function and aliases.is_result_changed(frame.session, function.definition):
        return container_writes.through_getters(frame.session, [function.definition], result)
    return result


def _under(frame: Frame, condition: int, callee: Value, arguments: Arguments, node: tree.Spanned) -> Value:
    path = frame.state.path
    with frame.only_when(condition):
        result = plain(calls.call(frame, callee, arguments, node))
    # What it raises under capture says nothing about the code after it, since it does not run then.
    frame.state.path = path
    return result


def call_hooks(
    frame: Frame, hooks: Value, module: Value, arguments: Arguments, result: Value, node: tree.Spanned
) -> None:
    unknown_calls.call_aside(frame, hooks, given(module, sequence("tuple", arguments.positional), result), node)


def call_foreign_hooks(frame: Frame, layer: Value, node: tree.Spanned) -> None:
    """Those that other code registers. They could be on many layers, so they are told nothing of this one."""
    if frame.policy.follows_writes and frame.wants_sites:
        hooks, tensor = patches.hooks(frame.session, layer, frame.module), Array("torch", UNPLACED)
        unknown_calls.call_aside(frame, hooks, given(UNKNOWN, many("tuple", tensor), tensor), node)


def _start_generator(frame: Frame, function: Value, arguments: Arguments, node: tree.Spanned) -> Value:
    """Both halves of a generator's context manager are run here, since they run under the same conditions."""
    if type(function) is not Function:
        result = plain(calls.call(frame, function, arguments, node))
        return wrap(Context, iteration.element(frame, result, node) if type(result) in (Seq, Suspended) else UNKNOWN)
    result, summary = functions.enter(frame, function, arguments, node)
    value = known(element_of(result)) if type(result) is Seq else origins.strongest(result)
    place = UNPLACED if default_device.has_block(frame.session, function.definition.body) else ""
    if summary is None:
        return wrap(Context, value, default_place=place)
    logic = frame.logic
    frame.require(logic.forget(summary.returns, lambda atom: atom == "gated") or frame.state.path)
    if summary.yield_gated:
        frame.require(logic.gated)
    region = summary.yield_region
    if region is CLOSED:
        return wrap(ConfiguredExit, value)
    if region is not None:
        return wrap(CaptureContext, value, root=region.root)
    return wrap(Context, value, suppresses=summary.swallows, default_place=place)

"""Code that runs only when gradients are computed: custom gradients and hooks on tensors."""

from __future__ import annotations

from audit.analysis.domain.arguments import Arguments, given
from audit.analysis.domain.lattice import aged, join_all, many, sequence
from audit.analysis.domain.values import (
    BACKWARD_HOOKS,
    FRESH,
    TRUE,
    UNKNOWN,
    UNPLACED,
    Array,
    Class,
    Instance,
    Value,
    plain,
)
from audit.analysis.engine.calling import calls, library_calls, unknown_calls
from audit.analysis.engine.lookup import attributes, default_options, patches
from audit.analysis.inference import classes
from audit.analysis.state.events import BackwardEvent
from audit.analysis.state.flow import temporary
from audit.analysis.state.frame import Frame
from audit.source import tree

GRADIENT = Array("torch", UNPLACED, "float")


def during(frame: Frame, callee: Value, first: Value, node: tree.Spanned) -> None:
    """Its sites count only for an owner that also starts a backward pass."""
    if frame.policy.follows_writes:
        with frame.only_when(frame.logic.differentiating):
            unknown_calls.call_aside(frame, callee, Arguments([first], [None], more=GRADIENT), node)


def start(frame: Frame, node: tree.Spanned) -> None:
    if frame.policy.follows_writes and frame.wants_sites and frame.state.path:
        frame.summary.events.append(BackwardEvent(node, *frame.when()))
        for api in default_options.modes_left_on(frame.session, frame.module, "backward_mode"):
            library_calls.apply(frame, api, frame.session.index.rows[api], given(TRUE), node)
        during(frame, patches.hooks(frame.session, UNKNOWN, frame.module, BACKWARD_HOOKS), GRADIENT, node)


def apply(frame: Frame, cls: Class, arguments: Arguments, node: tree.Spanned) -> Value:
    """A custom gradient's. An instance of its class stands for the context, whose methods that class inherits."""
    result, context = _forward(frame, cls, arguments, node)
    if frame.policy.follows_writes and frame.wants_sites and classes.defines(cls, "backward"):
        if getattr(context, "age", "") != FRESH:
            # The call was put off, so what it saves takes a run of its own.
            with frame.scoped(for_value=True, megamorphic=False):
                _, context = _forward(frame, cls, arguments, node)
        during(frame, attributes.attribute(frame, cls, "backward", node), aged(context), node)
    return result


def _forward(frame: Frame, cls: Class, arguments: Arguments, node: tree.Spanned) -> tuple[Value, Value]:
    """Its result, and the context as it is left."""
    holder, context = temporary(node, f"context {node.start}"), Instance(cls, True, FRESH)
    frame.state.locals[holder.id] = context
    forward = attributes.attribute(frame, cls, "forward", node)
    if classes.defines(cls, "setup_context"):
        result = calls.call(frame, forward, arguments, node)
        passed, more = arguments.positional, arguments.more
        inputs = sequence("tuple", passed) if more is None else many("tuple", join_all([*passed, more]))
        setup = attributes.attribute(frame, cls, "setup_context", node)
        calls.call(frame, setup, given(inputs, result).after(context, holder), node)
    else:
        result = calls.call(frame, forward, arguments.after(context, holder), node)
    return result, plain(frame.state.locals.pop(holder.id, context))

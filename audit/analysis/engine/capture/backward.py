"""Code that runs only when gradients are computed: custom gradients and hooks on tensors."""

from __future__ import annotations

from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.lattice import is_hazard, join_all
from audit.analysis.domain.values import BACKWARD_HOOKS, UNKNOWN, UNPLACED, Array, Value
from audit.analysis.engine.calling import unknown_calls
from audit.analysis.engine.lookup import patches, writes
from audit.analysis.inference import guessing
from audit.analysis.state.events import BackwardEvent
from audit.analysis.state.frame import Frame
from audit.source import tree

CONTEXT = "torch.autograd.Context"
GRADIENT = Array("torch", UNPLACED, "float")


def during(frame: Frame, callee: Value, first: Value, node: tree.Spanned) -> None:
    """Its sites count only for an owner that also starts a backward pass."""
    if frame.policy.follows_writes:
        with frame.only_when(frame.logic.differentiating):
            unknown_calls.call_aside(frame, callee, Arguments([first], [None], more=GRADIENT), node)


def start(frame: Frame, node: tree.Spanned) -> None:
    if frame.policy.follows_writes and frame.wants_sites and frame.state.path:
        frame.summary.events.append(BackwardEvent(node, *frame.when()))
        during(frame, patches.hooks(frame.session, UNKNOWN, frame.module, BACKWARD_HOOKS), GRADIENT, node)


def saved(frame: Frame, name: str) -> Value:
    """An attribute of the context, which the other methods of the same custom gradient set."""
    session, reader = frame.session, frame.definition
    owner = reader.owner if reader is not None and frame.policy.follows_writes else None
    setters = [each for each in owner.writers.get(name, ()) if each is not reader] if owner else []
    found = [value for method in setters for value in writes.by_method(session, method, name)]
    return join_all([guessing.unknown_attribute(session, UNKNOWN, name), *filter(is_hazard, found)])

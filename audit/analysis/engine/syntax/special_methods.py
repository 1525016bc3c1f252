"""Calls the methods that Python calls without their being spelt."""

from __future__ import annotations

from collections.abc import Sequence

from audit.analysis.domain.arguments import given
from audit.analysis.domain.lattice import depth_of, widen
from audit.analysis.domain.placement import leaves
from audit.analysis.domain.values import Either, Instance, Value, options, plain
from audit.analysis.engine.calling import forks, methods, unknown_calls
from audit.analysis.engine.lookup import attributes
from audit.analysis.inference import classes, subclasses
from audit.analysis.state.frame import Frame
from audit.source import tree


def first_defined(value: Value, names: Sequence[str]) -> str:
    return next((name for name in names if classes.defines(value.cls, name)), "") if type(value) is Instance else ""


def call(frame: Frame, value: Value, names: Sequence[str], node: tree.Spanned, *arguments: Value) -> Value | None:
    """The first of them that an object of the project's has. None if no option of the value is such an object."""
    call_in_subclasses(frame, value, names, node, *arguments)
    if not any(first_defined(option, names) for option in options(value)):
        return None

    def call_on(option: Value) -> Value:
        name = first_defined(option, names)
        return plain(methods.call_method(frame, option, name, given(*arguments), node)) if name else widen(option)

    return forks.for_each_option(frame, value, call_on) if type(value) is Either else call_on(value)


def call_aside(frame: Frame, value: Value, names: Sequence[str], node: tree.Spanned, *arguments: Value) -> None:
    """For its sites alone, on each object in the value."""
    for each in dict.fromkeys(leaves(value)) if frame.wants_sites and depth_of(value) else ():
        if name := first_defined(each, names):
            unknown_calls.call_aside(frame, attributes.attribute(frame, each, name, node), given(*arguments), node)
        else:
            call_in_subclasses(frame, each, names, node, *arguments)


def call_in_subclasses(frame: Frame, value: Value, names: Sequence[str], node: tree.Spanned, *arguments: Value) -> None:
    """For their sites alone. An object whose class has none of the methods may be of a subclass that has one."""
    for option in options(value) if frame.wants_sites and frame.policy.follows_overrides else ():
        if type(option) is Instance and not option.exact and not first_defined(option, names):
            for name in names:
                for heir in subclasses.defining(frame.session, option.cls, name):
                    method = attributes.attribute(frame, Instance(heir, False), name, node)
                    unknown_calls.call_aside(frame, method, given(*arguments), node)


def use_as_key(frame: Frame, key: Value, node: tree.Spanned) -> None:
    call_aside(frame, key, ("__hash__",), node)
    call_aside(frame, key, ("__eq__",), node, key)

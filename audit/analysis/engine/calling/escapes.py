"""A value has no identity, so an object that a call may keep or change under another name is aged."""

from __future__ import annotations

from collections.abc import Iterator

from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.lattice import aged
from audit.analysis.domain.values import FRESH, Class, Function, Instance, Partial, Value, plain
from audit.analysis.engine.syntax import assignment
from audit.analysis.state.frame import Frame
from audit.source import tree


def after_call(frame: Frame, callee: Value, arguments: Arguments) -> None:
    for name in _escaping(frame, plain(callee), arguments):
        held = plain(frame.state.locals.get(name, callee))
        # A parameter is its caller's to age, and may still be under construction.
        if type(held) is Instance and held.age == FRESH and name in frame.variables.rebound:
            assignment.narrow(frame, tree.Name(0, 0, name), aged(held))


def _escaping(frame: Frame, callee: Value, arguments: Arguments) -> Iterator[str]:
    for value, node in arguments.written():
        if type(value) is Function and value.definition in frame.summary.closures:
            yield from value.definition.node.global_writes
        elif type(value) is Partial and type(node) is tree.Attribute:
            yield tree.dotted(node.value)
        elif type(value) is Instance and type(callee) is Class and type(node) is tree.Name:
            yield node.id

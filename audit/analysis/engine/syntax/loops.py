"""Runs a loop until what is known at its head stops changing."""

from __future__ import annotations

from msgspec.structs import replace

from audit.analysis.domain import origins
from audit.analysis.domain.conditions import ALWAYS
from audit.analysis.domain.lattice import aged, join, relabel, surely, widen, with_fields
from audit.analysis.domain.placement import arrays_in
from audit.analysis.domain.values import NONE, UNKNOWN, Const, Either, Instance, Mapping, Seq, Value, options, plain
from audit.analysis.engine.syntax import assignment, branching, expressions, iteration, local_aliases, statements
from audit.analysis.state.events import CLOSED
from audit.analysis.state.flow import State
from audit.analysis.state.frame import Frame
from audit.source import tree


def run(frame: Frame, node: tree.Loop) -> None:
    iterable = None if node.target is None else expressions.trace(frame, node.source)
    element = UNKNOWN if iterable is None else iteration.element(frame, iterable, node.source)
    outer = frame.exits.breaks, frame.exits.continues
    head = frame.save()
    for name in node.assigned:
        if name in head.locals:
            head.locals[name] = _at_any_iteration(head.locals[name])
    # Starting from where it ended last time keeps nested loops from multiplying their passes.
    grown = frame.loop_heads.setdefault(node.source.start, {})
    for name in grown.keys() & head.locals.keys():
        head.locals[name] = _joined(head.locals[name], grown[name])
    passes = frame.session.limits.loop_passes
    marks = len(frame.summary.events), len(frame.exits.returned), len(frame.exits.yielded), frame.exits.raised
    for remaining in range(passes, -1, -1):
        del frame.summary.events[marks[0] :], frame.exits.returned[marks[1] :], frame.exits.yielded[marks[2] :]
        frame.exits.raised, frame.exits.breaks, frame.exits.continues = marks[3], [], []
        frame.restore(head.copy())
        for name in node.assigned:
            assignment.forget(frame, name)
        skipped = _enter(frame, node, iterable, element)
        statements.run(frame, node.body)
        end = frame.merge([frame.save(), *frame.exits.continues])
        if not remaining or not end.path or not _absorb(frame, head, end, grown):
            break
        if remaining == 1:
            _give_up(frame, head, [*node.assigned, *grown])
    breaks = frame.exits.breaks
    frame.exits.breaks, frame.exits.continues = outer
    if node.target is None and end.path:
        frame.restore(end)
        again, end = branching.split(frame, node.source)
        # Going round again ends in one of the exits that were seen already.
        frame.exits.raised = frame.logic.either(frame.exits.raised, again.path)
    frame.restore(frame.merge([end, skipped]))
    statements.run(frame, node.otherwise)
    frame.restore(frame.merge([frame.save(), *breaks]))


def _enter(frame: Frame, node: tree.Loop, iterable: Value | None, element: Value) -> State:
    if node.target is None or iterable is None:
        true, false = branching.branch(frame, node.source)
        frame.restore(true)
        return false
    skipped = iteration.enter(frame, iterable)
    assignment.assign(frame, node.target, element)
    local_aliases.note_loop(frame, node.target, node.source)
    return skipped


def _at_any_iteration(value: Value) -> Value:
    found = options(plain(value))
    # None is kept, since the pass that follows shows what replaces it.
    keeps_none = NONE in found and all(type(each) is not Const or each == NONE for each in found)
    return value if keeps_none or type(plain(value)) is Instance else widen(value)


def _joined(before: Value, after: Value) -> Value:
    joined = join(plain(before), _at_any_iteration(plain(after)))
    return relabel(before, joined) if type(joined) is Instance else joined


def _absorb(frame: Frame, head: State, end: State, grown: dict[str, Value]) -> bool:
    """Add the end of one iteration to the start of the next. Return whether another pass could find more."""
    changed = end.region not in (None, CLOSED) and head.region in (None, CLOSED)
    if changed and end.region is not None:
        head.region, head.path = replace(end.region, when=ALWAYS), frame.logic.forget_capturing(head.path)
    for name, before in head.locals.items():
        after = end.locals.get(name, before)
        if after is before:
            continue
        old, joined = plain(before), _joined(before, after)
        if plain(joined) != old and (frame.policy.settles_loops or _matters_to_survey(old, plain(joined))):
            changed = True
            head.locals[name] = grown[name] = joined
    if changed:
        head.narrowed = {name: value for name, value in head.narrowed.items() if end.narrowed.get(name) is value}
    return changed


def _give_up(frame: Frame, head: State, names: list[str]) -> None:
    """What is still growing could get to any variable that the loop changes."""
    cut = origins.cut("loop_passes")
    for name in head.locals.keys() & names:
        value = plain(head.locals[name])
        if type(value) is Instance and name not in frame.variables.rebound:
            head.locals[name] = with_fields(value, {key: join(surely(each), cut) for key, each in value.fields.items()})
        else:
            head.locals[name] = join(aged(value), cut)


def _matters_to_survey(old: Value, new: Value) -> bool:
    if old == NONE:
        return True
    return (
        type(new) not in (Seq, Mapping, Instance)
        and not arrays_in(old)
        and type(new) is Either
        and bool(arrays_in(new))
    )

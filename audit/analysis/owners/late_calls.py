"""Runs the late calls of one owner, as its routes are walked.

A large object differs in some field at nearly every call, and wrappers hand their arguments round cycles. So a target
is run on its first few sets of arguments as they are. The others wait until the walk has nothing else to do, and are
then joined, which keeps every hazard in them. A count belongs here, since in the memo it would depend on the order.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from msgspec.structs import replace

from audit.analysis.domain.lattice import join_all, relabel
from audit.analysis.domain.values import Either, Function, Instance, Mapping, Seq, Symbol, Unknown, Value, plain
from audit.analysis.engine.calling import functions, likely_results, unrun_calls
from audit.analysis.engine.calling.functions import CallContext
from audit.analysis.owners.call_graph import Conditions, Node
from audit.analysis.state.events import FunctionSummary, LateCallEvent
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.facts import LimitHit

_Waiting = tuple[FunctionSummary, LateCallEvent, Node]
"""The caller, its call, and the node that is to get the callee."""


class LateCalls:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._contexts: dict[Hashable, set[CallContext]] = {}
        self._nodes: dict[tuple[Node, Conditions], tuple[Node, ...]] = {}
        self._waiting: dict[tuple[Hashable, ...], list[_Waiting]] = {}
        self._joined: dict[Hashable, CallContext] = {}
        self._joined_runs = Counter[Hashable]()
        self._repeated_runs = 0

    def of(self, summary: FunctionSummary, node: Node, when: Conditions) -> tuple[Node, ...]:
        """Those under one condition, as nodes of their own. A second one is filled by `run_waiting`."""
        if (node, when) not in self._nodes:
            memo, calls = self._session.memo, node.late_calls[when]
            contexts = memo.derived(("contexts", node, when), _contexts_of, calls)
            further = frozenset([context for target, context in contexts if not self._admit(target, context)])
            now = memo.derived((node, when, further), _run_all_but, self._session, summary, calls, further)
            self._nodes[node, when] = (now, later := Node()) if further else (now,)
            for call, (target, context) in zip(calls, contexts, strict=True) if further else ():
                if context in further:
                    group = target, call.default_place, *map(_kept_apart, call.values)
                    self._waiting.setdefault(group, []).append((summary, call, later))
        return self._nodes[node, when]

    def run_waiting(self) -> list[FunctionSummary]:
        """Return the callers."""
        groups, self._waiting = self._waiting, {}
        for group, waiting in groups.items():
            earlier = [self._joined[group]] if group in self._joined else []
            context = _joined([*earlier, *dict.fromkeys(_context_of(call) for _, call, _ in waiting)])
            if context not in earlier and (budget := self._charge(group[0])):
                for summary, call, node in waiting:
                    node.leaves.append((call, LimitHit(summary.place(call.node), budget)))
                continue
            self._joined[group] = context
            for summary, call, node in waiting:
                _run(self._session, summary, replace(call, values=context.values), context, node)
        return list(dict.fromkeys(summary for waiting in groups.values() for summary, _, _ in waiting))

    def _charge(self, target: Hashable) -> str:
        """The budget that rules out one more run on joined arguments, if any does."""
        limits = self._session.limits
        if self._joined_runs[target] >= limits.joined_runs:
            return "joined_runs"
        if self._repeated_runs >= limits.repeated_runs:
            return "repeated_runs"
        self._joined_runs[target] += 1
        self._repeated_runs += 1
        return ""

    def _admit(self, target: Hashable, context: CallContext) -> bool:
        known = self._contexts.setdefault(target, set())
        if len(known) < self._session.limits.argument_sets:
            known.add(context)
        return context in known


def _context_of(call: LateCallEvent) -> CallContext:
    return CallContext(call.function, call.values, Purpose.MEGAMORPHIC, 0, call.default_place)


def _contexts_of(calls: list[LateCallEvent]) -> list[tuple[Hashable, CallContext]]:
    return [(_target_of(call), _context_of(call)) for call in calls]


def _target_of(call: LateCallEvent) -> Hashable:
    """A wrapper is other code for each function that it wraps, and a method for each class of its object."""
    definition = call.function.definition
    wrapped = [each.definition for each in call.function.closure.values() if type(each) is Function]
    receiver = plain(call.values[0]) if definition.node.kind == "method" and call.values else None
    return definition, *wrapped, receiver.cls.definition if type(receiver) is Instance else None


def _kept_apart(value: Value) -> Hashable:
    """Only what objects and closures hold is joined. A mixture of host data and arrays would be taken for neither."""
    if type(value) is Symbol:
        return value.owner, value.path, _kept_apart(value.value)
    if type(value) is Either and not value.conditions:
        return frozenset(map(_kept_apart, value.options))
    if type(value) is Seq:
        return value.kind, value.items is None, *map(_kept_apart, value.items or (value.rest,))
    if type(value) is Mapping:
        return frozenset((key, _kept_apart(each)) for key, each in value.entries.items()), _kept_apart(value.rest)
    return type(value) if type(value) in (Instance, Function, Unknown) else value


def _joined(contexts: list[CallContext]) -> CallContext:
    first = contexts[0]
    function = join_all([each.function for each in contexts])
    assert type(function) is Function
    columns = (list(dict.fromkeys(column)) for column in zip(*(each.values for each in contexts), strict=True))
    values = [column[0] if len(column) == 1 else relabel(column[0], join_all(column)) for column in columns]
    return first._replace(function=function, values=tuple(values))


def _run_all_but(
    session: Session, summary: FunctionSummary, calls: list[LateCallEvent], further: frozenset[CallContext]
) -> Node:
    node = Node()
    for call in calls:
        if (context := _context_of(call)) not in further:
            _run(session, summary, call, context, node)
    return node


def _run(session: Session, caller: FunctionSummary, call: LateCallEvent, context: CallContext, node: Node) -> None:
    if callee := functions.summarise(session, context):
        if callee.events:
            node.add_call(call, callee)
        if unrun_calls.is_belied(session, call, callee):
            node.leaves.append((call, LimitHit(caller.place(call.node), likely_results.LATE)))

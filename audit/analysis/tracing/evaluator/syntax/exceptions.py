"""Raises and catches. A handler runs only if something on the way is seen to raise, or can't be seen at all."""

from __future__ import annotations

import builtins
from collections.abc import Callable

from audit.analysis.tracing.evaluator.lookup import names
from audit.analysis.tracing.evaluator.syntax import conditions, expressions, forking, statements
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    NONE,
    Class,
    External,
    Holder,
    Instance,
    Items,
    Known,
    Source,
    Value,
    leaves,
)
from audit.analysis.tracing.heap.trail import Dead
from audit.analysis.tracing.machine import Frame, Handler, Machine
from audit.source import tree

_CATCH_ALL = ("builtins.Exception", "builtins.BaseException")


def raise_statement(frame: Frame, node: tree.Raise) -> None:
    m, written = frame.m, node.exception
    if written is None:
        error = m.raising
    else:
        # Unless it is caught, its message is left out: capture is over by then, whatever that reads.
        error = expressions.evaluate(frame, written.callee if type(written) is tree.Call else written)
        if type(written) is tree.Call and type(error) is Class and error.module.is_project and _handler_for(m, error):
            error = expressions.evaluate(frame, written)
    throw(m, leaves(error)[0])
    frame.stepped_over = written


def throw(m: Machine, error: Value) -> None:
    """Returns if the whole program would end here: it is known to work eagerly, so that belief must be wrong."""
    if (handler := _handler_for(m, error)) is not None:
        handler.caught = error
        forking.leave(m, handler)
    if m.trail.forks or m.trail.parked:
        path = m.tests.path.items()
        if m.graph is not None and m.tests.path.get(m.graph.token):
            m.graph.refusals.append({**m.tests.path, m.graph.token: False})
        for event in reversed(m.events):
            if not path <= event.path.items():
                break
            event.is_failing = True
        raise Dead


def fail(m: Machine, name: str) -> Value:
    """An operation raises this built-in exception. If nothing would catch it, the trace has more likely gone wrong."""
    error = External(f"builtins.{name}")
    if _handler_for(m, error) is not None:
        throw(m, error)
    return m.unknown(source=Source.UNSEEN)


def is_caught(m: Machine, name: str) -> bool:
    return bool(m.handlers) and _handler_for(m, External(f"builtins.{name}")) is not None


def might_fail(m: Machine, name: str) -> None:
    error = External(f"builtins.{name}")
    handler = _handler_for(m, error) if m.handlers else None
    if handler is not None and not handler.is_tried:
        handler.is_tried, handler.caught = True, error
        forking.maybe(m, lambda: forking.leave(m, handler))


def _handler_for(m: Machine, error: Value) -> Handler | None:
    for handler in reversed(m.handlers):
        if handler.types is not None and not isinstance(handler.types, Value):
            handler.types = expressions.evaluate(handler.frame, handler.types)
        if handler.types is None or _catches(handler.types, error):
            return handler
    return None


def _catches(types: Value, error: Value) -> bool:
    if type(types) is Items:
        return any(_catches(each, error) for each in types.known)
    kind = error.cls if type(error) is Instance else error
    ancestors = kind.mro if type(kind) is Class else (kind,)
    if type(types) is not External:
        return types in ancestors
    if types.name in _CATCH_ALL:
        return True
    caught = _builtin(types)
    return any(
        each.name == types.name or (caught and (raised := _builtin(each)) and issubclass(raised, caught))
        for each in ancestors
        if type(each) is External
    )


def _builtin(kind: External) -> type | None:
    found = getattr(builtins, kind.name.removeprefix("builtins."), None)
    return found if isinstance(found, type) else None


def assertion(frame: Frame, node: tree.Assert) -> None:
    def refuse() -> Value:
        throw(frame.m, External("builtins.AssertionError"))
        return NONE

    forking.on(frame.m, conditions.test(frame, node.test), lambda: NONE, refuse)


def attempt(frame: Frame, node: tree.Try) -> bool:
    def body() -> bool:
        return _handle(frame, node) if node.handlers else statements.run(frame, node.body)

    if not node.final:
        return body()
    exits = Exits(frame)
    exits.gather(body)
    return statements.run(frame, node.final) or exits.go_on()


def _handle(frame: Frame, node: tree.Try) -> bool:
    m = frame.m
    handlers = [Handler(frame, caught) for caught, _, _ in node.handlers]
    after = object()

    def finish(run: Callable[[], bool]) -> bool:
        """Whether the function returned on the only path there is."""
        try:
            has_returned = run()
        except Dead:
            return False
        if has_returned and not any(each.target in handlers or each.target is after for each in m.trail.parked):
            return True
        m.trail.park(frame if has_returned else after)
        return False

    if finish(
        lambda: (
            with_handlers(m, handlers, lambda: statements.run(frame, node.body))
            or statements.run(frame, node.otherwise)
        )
    ):
        return True
    for handler, (_, name, block) in zip(handlers, node.handlers, strict=True):
        if m.trail.rejoin(handler, False):
            m.refresh()
            if name:
                caught = handler.caught
                error = Instance(m.trail.tick(), caught) if isinstance(caught, Class | External) else caught
                names.store(frame, name, m.unknown() if error is ABSENT else error, tree.Name(0, 0, name))
            outer, m.raising = m.raising, handler.caught
            try:
                if finish(lambda block=block: statements.run(frame, block)):  # type: ignore[misc]
                    return True
            finally:
                m.raising = outer
    forking.rejoin(m, after, False)
    return False


def with_handlers(m: Machine, handlers: list[Handler], body: Callable[[], bool]) -> bool:
    outer = m.handlers
    m.handlers = [*outer, *reversed(handlers)]
    try:
        return body()
    finally:
        m.handlers = outer


class Exits:
    """Brings every way out of a block together for its clean-up, and then sends each on its way."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._slot = Holder(frame.m.trail.tick())
        self._slot.cells[0] = NONE

    def gather(self, body: Callable[[], bool]) -> None:
        m, slot = self._frame.m, self._slot
        earlier = set(m.trail.parked)
        try:
            is_alive = True
            if body():
                m.trail.write(slot, 0, Known(self._frame))
        except Dead:
            is_alive = False
        leaving = [each for each in m.trail.parked if each not in earlier]
        for state in leaving:
            state.changes[slot, 0], state.target = Known(state.target), slot
        if leaving or not is_alive:
            forking.rejoin(m, slot, is_alive)

    def go_on(self) -> bool:
        m, target = self._frame.m, self._slot.cells[0]
        if type(target) is Known and target.value in (None, self._frame):
            return target.value is not None
        forking.split(
            m, target, lambda each: NONE if (to := getattr(each, "value", None)) is None else forking.leave(m, to)
        )
        return False

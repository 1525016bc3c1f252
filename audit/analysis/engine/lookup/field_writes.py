"""What a class's own methods store in a field after it is built."""

from __future__ import annotations

from audit.analysis.domain.lattice import (
    join,
    join_all,
    stored,
    surely,
)
from audit.analysis.domain.values import (
    NOTHING,
    SEALED,
    UNKNOWN,
    Class,
    Function,
    Instance,
    Value,
    plain,
)
from audit.analysis.engine.calling import functions
from audit.analysis.engine.lookup import fields, value_writes
from audit.analysis.inference import aliases, classes, parameters, usage
from audit.analysis.program.modules import Definition
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session

_UNALIASED: tuple[tuple[Definition, ...], bool] = (), False


def by(session: Session, writers: tuple[Definition, ...], name: str) -> Value:
    return session.memo.ask(("written", writers, name), UNKNOWN, _written, session, name, writers)


def with_aliased(session: Session, cls: Class, name: str, container: Value) -> Value:
    fillers, is_handed_out = session.memo.ask(("aliased", cls, name), _UNALIASED, _aliasing, session, cls, name)
    container = join(container, by(session, fillers, name)) if fillers else container
    elsewhere = value_writes.in_container(session, cls, name)
    container = join(container, elsewhere)
    return aliases.opened(container) if is_handed_out else container


def _aliasing(session: Session, cls: Class, name: str) -> tuple[tuple[Definition, ...], bool]:
    """The methods that fill it under another name, and whether a caller does. A constructor is run anyway."""
    methods = [each for owner in classes.lineage(cls) for each in owner.definition.methods if each.spells(name)]
    methods, field = [each for each in methods if each.short_name not in classes.CONSTRUCTORS], f"self.{name}"
    return aliases.changing(session, methods, field), aliases.is_changed_by_callers(session, methods, field)


def _written(session: Session, name: str, writers: tuple[Definition, ...]) -> Value:
    values = []
    for method in writers:
        function = Function(method)
        generic = parameters.generic(session, function)
        receiver = UNKNOWN if method.node.nested and method.node.kind != "method" else generic[0]
        if type(receiver) is not Instance:
            values.append(UNKNOWN)
            continue
        sealed = Instance(receiver.cls, False, SEALED)
        summary = functions.summarise(session, functions.CallContext(function, (sealed, *generic[1:]), Purpose.VALUE))
        after = None if summary is None else plain(summary.outputs.get(method.node.parameters[0].name, sealed))
        if type(after) is not Instance:
            values.append(UNKNOWN)
        elif name in after.fields:
            values.append(stored(surely(after.fields[name])))
            # The run saw only the first value of a field that it copies.
            for source in sorted(usage.copied_into(method, name)):
                if later := fields.later_writers(session, receiver.cls, source):
                    values.append(
                        session.memo.ask(("written", later, source), NOTHING, _written, session, source, later)
                    )
    return join_all(values)

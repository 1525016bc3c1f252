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
from audit.analysis.engine.lookup import fields, value_writes, writes
from audit.analysis.inference import aliases, classes, parameters, usage
from audit.analysis.program.modules import Definition
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session

_Aliasing = tuple[tuple[Definition, ...], list[Definition], bool]
_UNALIASED: _Aliasing = (), [], False


def by(session: Session, writers: tuple[Definition, ...], name: str) -> Value:
    return session.memo.ask(("written", writers, name), UNKNOWN, _written, session, name, writers)


def with_aliased(session: Session, cls: Class, name: str, container: Value) -> Value:
    fillers, getters, is_open = session.memo.ask(("aliased", cls, name), _UNALIASED, _aliasing, session, cls, name)
    container = join(container, by(session, fillers, name)) if fillers else container
    elsewhere = value_writes.in_container(session, cls, name)
    container = writes.through_getters(session, getters, join(container, elsewhere))
    return aliases.opened(container) if is_open else container


def _aliasing(session: Session, cls: Class, name: str) -> _Aliasing:
    """The methods that fill it under another name, the functions whose callers do, and whether unseen code may.

    A constructor is run anyway.
    """
    methods = [each for owner in classes.lineage(cls) for each in owner.definition.methods if each.spells(name)]
    methods, field = [each for each in methods if each.short_name not in classes.CONSTRUCTORS], f"self.{name}"
    others = [code for module in writes.using(session, cls, name) for code in usage.spelling(module, name)]
    getters = [*aliases.handing_out(session, methods, field), *aliases.handing_out(session, others, f".{name}")]
    is_open = aliases.gives_away(session, methods, field) or aliases.gives_away(session, others, f".{name}")
    return aliases.changing(session, methods, field), getters, is_open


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

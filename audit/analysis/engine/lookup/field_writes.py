"""What a class's own methods store in a field after it is built."""

from __future__ import annotations

from audit.analysis.domain.lattice import (
    join_all,
    stored,
    surely,
)
from audit.analysis.domain.values import (
    NOTHING,
    SEALED,
    UNKNOWN,
    Function,
    Instance,
    Value,
    plain,
)
from audit.analysis.engine.calling import functions
from audit.analysis.engine.lookup import fields
from audit.analysis.inference import parameters, usage
from audit.analysis.program.modules import Definition
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session


def by(session: Session, writers: tuple[Definition, ...], name: str) -> Value:
    return session.memo.ask(("written", writers, name), UNKNOWN, _written, session, name, writers)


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

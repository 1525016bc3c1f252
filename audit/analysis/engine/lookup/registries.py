"""Finds what importing the project puts into its dispatch tables and into `torch.ops`."""

from __future__ import annotations

from audit.analysis.domain.lattice import join_all
from audit.analysis.domain.values import NOTHING, Value
from audit.analysis.engine.calling import configured_calls
from audit.analysis.engine.syntax import statements
from audit.analysis.inference import slicing
from audit.analysis.program.modules import Module
from audit.analysis.state.events import FunctionSummary
from audit.analysis.state.frame import Frame
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.source import tree
from audit.source.mentions import DECORATOR, OPERATOR


def run_module(
    session: Session, module: Module, purpose: Purpose, focus: tuple[str, ...] = ()
) -> FunctionSummary | None:
    return session.memo.ask((module, purpose, focus), None, _run, session, module, purpose, focus)


def _run(session: Session, module: Module, purpose: Purpose, focus: tuple[str, ...]) -> FunctionSummary:
    return session.logic.within_budget(lambda coarse: _execute(session, module, purpose, focus, coarse))


def _execute(
    session: Session, module: Module, purpose: Purpose, focus: tuple[str, ...], coarse: bool
) -> FunctionSummary:
    frame = Frame(session, module, "<module>", purpose=purpose)
    frame.body, frame.coarse, frame.symbolic = module.summary.body, coarse, False
    frame.summary.generic = True
    if focus:
        frame.body = slicing.around(module, frame.body, focus)
    if frame.policy.follows_unknown_calls:
        frame.edges = dict.fromkeys(configured_calls.callees(session, module), False)
    statements.run(frame, frame.body)
    configured_calls.call_unused(frame)
    return frame.summary


def _effects(session: Session, paths: list[str], key: str) -> list[Value]:
    modules = filter(None, map(session.project.module, dict.fromkeys(paths)))
    purpose = Purpose.VALUE if session.policy.follows_registrations else Purpose.STORES
    summaries = filter(None, [run_module(session, module, purpose) for module in modules])
    return [summary.effects[key] for summary in summaries if key in summary.effects]


def registered(session: Session, module: Module, name: str) -> list[Value]:
    """What decorators and top-level calls have put in a global table."""
    if not any(isinstance(each, tree.Display | tree.DictDisplay | tree.Call) for each in _initial_values(module, name)):
        return []
    writers = [writer.short_name for writer in module.writers[name]]
    users = [path for writer in writers for path, _ in session.project.mentioning(DECORATOR + writer)]
    return _effects(session, [module.path, *users], f"{module.path}::{name}")


def _initial_values(module: Module, name: str) -> list[object]:
    return [getattr(statement, "value", None) for statement in module.bindings.get(name, ())]


def operator(session: Session, name: str) -> Value:
    """The Python functions behind `torch.ops.<namespace>.<name>`, or NOTHING."""
    return session.memo.ask((OPERATOR, name), NOTHING, _operator, session, name)


def _operator(session: Session, name: str) -> Value:
    paths = [path for path, _ in session.project.mentioning(OPERATOR + name)]
    return join_all(_effects(session, paths, OPERATOR + name))

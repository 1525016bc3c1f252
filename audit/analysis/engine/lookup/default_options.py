"""The options of a library that a program turns off or on for good, such as a distribution's `validate_args`."""

from __future__ import annotations

from itertools import filterfalse

from msgspec.structs import replace

from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.values import FALSE
from audit.analysis.engine.lookup import namespaces, writes
from audit.analysis.inference import usage
from audit.analysis.program.modules import Module
from audit.analysis.state.frame import Frame
from audit.analysis.state.session import Session
from audit.names import is_test
from audit.source import tree
from audit.source.mentions import CALLED

_SETTER = "set_default_"


def filled_in(frame: Frame, params: str, arguments: Arguments) -> Arguments:
    session, module = frame.session, frame.module
    for setter in session.index.words("sets_default") if session.policy.trusts_constants else ():
        option = setter.removeprefix(_SETTER)
        is_left_out = setter != option and f"{option}=" in params and option not in arguments.keywords
        if is_left_out and session.memo.ask((setter, module), False, _is_turned_off, session, module, setter):
            return replace(arguments, keywords={**arguments.keywords, option: FALSE})
    return arguments


def _is_turned_off(session: Session, module: Module, setter: str) -> bool:
    """By importing this file, while nothing in the project turns it on again."""
    if not any(usage.calls_to([each for each in module.summary.body if type(each) is tree.Evaluate], setter)):
        return False
    files = filter(None, (session.project.module(path) for path, _ in session.project.mentioning(CALLED + setter)))
    bodies = [body for file in files for body in (file.summary.body, *(each.body for each in file.spelling(setter)))]
    return all(
        [getattr(each, "value", None) for each in call.arguments] == [False]
        for body in bodies
        for call in usage.calls_to(body, setter)
    )


def modes_left_on(session: Session, module: Module, meaning: str) -> list[str]:
    """Those that a call in this file, or in one that is near it or imports it, turns on outside any `with`."""
    apis = session.index.words(meaning)
    return [api for api in apis if session.memo.ask((api, module), False, _is_left_on, session, module, api)]


def _is_left_on(session: Session, module: Module, api: str) -> bool:
    setter = api.rpartition(".")[2]
    paths = filterfalse(is_test, writes.nearby(session, module, CALLED + setter))
    return any(
        _leaves_on(session, file, usage.body_of(code), setter)
        for file in filter(None, map(session.project.module, paths))
        for code in usage.calling(file, setter)
    )


def _leaves_on(session: Session, module: Module, block: list[tree.Stmt], setter: str) -> bool:
    def is_false(node: tree.Expr) -> bool:
        if type(node) is tree.Name:
            return namespaces.global_value(session, module, node.id) == FALSE
        return type(node) is tree.Literal and node.value is False

    is_on = False
    for statement in block:
        if type(statement) is tree.Evaluate:
            for call in usage.calls_to([statement], setter):
                is_on = not any(map(is_false, [*call.arguments, *dict(call.keywords).values()]))
        dead = [each for test, each in statement.branches if is_false(test)] if type(statement) is tree.If else []
        live = [each for each in tree.blocks(statement) if each not in dead]
        is_on = is_on or any(_leaves_on(session, module, each, setter) for each in live)
    return is_on

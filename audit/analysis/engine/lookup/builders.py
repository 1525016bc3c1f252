"""What the code that builds objects of a class gives them, for an object that is known only by that class."""

from __future__ import annotations

from audit.analysis.domain.lattice import join_all, keep, surely
from audit.analysis.domain.placement import arrays_in
from audit.analysis.domain.values import DEVICE, HOST, NOTHING, UNPLACED, Class, Instance, Value
from audit.analysis.engine.lookup import transplanting, writes
from audit.analysis.inference import classes, subclasses, usage
from audit.analysis.program.modules import ClassDefinition
from audit.analysis.state.events import BUILT
from audit.analysis.state.session import Session
from audit.names import is_installed
from audit.source.mentions import CALLED, IMPORTED

_NONE: list[Instance] = []
_COPIERS = ("replace", "cls")


def arrays_given(session: Session, cls: Class, name: str) -> Value:
    """A layer is left out: it is built with sizes, by the constructor of another, which is run anyway."""
    if is_installed(cls.definition.module.path) or classes.is_module(session, cls):
        return NOTHING
    return session.memo.ask(("given by builders", cls, name), NOTHING, _arrays_given, session, cls, name)


def _arrays_given(session: Session, cls: Class, name: str) -> Value:
    survey = session.survey
    kinds = [each.definition for each in (cls, *subclasses.descendants(session, cls))]
    built = [each for kind in kinds for each in survey.memo.ask(("built", kind), _NONE, _built, survey, kind)]
    held = dict.fromkeys(surely(each.fields[name]) for each in built if name in each.fields)
    return keep(join_all([transplanting.transplanted(session, each) for each in held]), _if_shown)


def _if_shown(value: Value) -> Value:
    return value if any(each.place in (DEVICE, UNPLACED, HOST) for each in arrays_in(value)) else NOTHING


def _built(survey: Session, definition: ClassDefinition) -> list[Instance]:
    project, name, found = survey.project, definition.short_name, []
    seeing = {definition.module.path, *(path for path, _ in project.mentioning(IMPORTED + name))}
    for word in (name, *_COPIERS):
        paths = [path for path, _ in project.mentioning(CALLED + word) if word == name or path in seeing]
        for code in (
            each for module in filter(None, map(project.module, paths)) for each in usage.calling(module, word)
        ):
            summary = writes.run_alone(survey, code, (word,))
            found += [each.value for each in (summary.stores if summary else ()) if each.name == BUILT]
    return [each for each in found if type(each) is Instance and each.cls.definition is definition]

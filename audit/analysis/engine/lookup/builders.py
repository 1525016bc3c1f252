"""What the code that builds objects of a class gives them, for an object that is known only by that class."""

from __future__ import annotations

from itertools import filterfalse

from audit.analysis.domain.lattice import join_all, keep, surely
from audit.analysis.domain.placement import arrays_in, is_gpu_array, leaves
from audit.analysis.domain.values import DEVICE, HOST, NOTHING, UNPLACED, Array, Class, Instance, Value, options
from audit.analysis.engine.calling import outlines
from audit.analysis.engine.lookup import patches, transplanting, value_writes, writes
from audit.analysis.inference import classes, subclasses, usage
from audit.analysis.program.modules import ClassDefinition
from audit.analysis.state.events import BUILT
from audit.analysis.state.session import Session
from audit.names import is_installed, is_test
from audit.source.mentions import CALLED, IMPORTED

_NONE: list[Instance] = []
_COPIERS = ("replace", "cls")


def arrays_given(session: Session, cls: Class, name: str, declared: Value) -> Value:
    """Those that say more than the field's declaration, in outline."""
    if is_installed(cls.definition.module.path):
        return NOTHING
    return session.memo.ask(("given", cls, name, declared), NOTHING, _arrays_given, session, cls, name, declared)


def _arrays_given(session: Session, cls: Class, name: str, declared: Value) -> Value:
    survey = session.survey
    kinds = [each.definition for each in (cls, *subclasses.descendants(session, cls))]
    built = [each for kind in kinds for each in survey.memo.ask(("built", kind), _NONE, _built, survey, kind)]
    held = dict.fromkeys(surely(each.fields[name]) for each in built if name in each.fields)
    # A project that also runs without a GPU builds the same objects there.
    has_gpu = any(is_gpu_array(leaf) for each in held for leaf in leaves(each))
    places = (DEVICE, UNPLACED) if has_gpu or _may_be_moved(session, cls) else (HOST,)
    # The survey takes a function that gives a tensor or a pair to give either.
    is_array = any(type(each) is Array for each in options(declared))

    def if_telling(value: Value) -> Value:
        is_shown = any(each.place in places for each in arrays_in(value))
        if not is_shown or (is_array and type(value) is not Array) or outlines.covers(session, declared, value):
            return NOTHING
        return outlines.of(session, value)

    given = join_all([transplanting.transplanted(session, each) for each in held])
    return keep(value_writes.uncut(session, cls, given), if_telling)


def _may_be_moved(session: Session, cls: Class) -> bool:
    """As a batch is, field by field, in a way that shows no tensor."""
    has_method = any(classes.defines(cls, each) for each in session.index.words("moves"))
    return has_method or classes.inherits(cls, "NamedTuple") or patches.has_computed_writes(session, cls)


def _built(survey: Session, definition: ClassDefinition) -> list[Instance]:
    name, found = definition.short_name, []
    seeing = {definition.module.path, *writes.paths_with(survey, IMPORTED + name)}
    for word in (name, *_COPIERS):
        paths = [each for each in writes.paths_with(survey, CALLED + word) if word == name or each in seeing]
        for module in filter(None, map(survey.project.module, filterfalse(is_test, paths))):
            runs = [writes.run_alone(survey, code, (word,)) for code in usage.calling(module, word)]
            found += [each.store.value for run in runs for each in writes.listed(run, BUILT)]
    return [each for each in found if type(each) is Instance and each.cls.definition is definition]

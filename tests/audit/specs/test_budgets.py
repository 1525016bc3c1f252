"""No budget loses a finding without a word: each is shrunk in turn, over every spec that has a finding.

Few specs have a call with many targets, so each is also run as if all its calls had.
"""

import contextlib
import functools
import operator
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from msgspec.structs import replace

from audit import limits
from audit.analysis import run
from audit.analysis.driver.runner import Runner
from audit.analysis.engine.calling import functions
from audit.analysis.owners import units
from audit.app import audits
from audit.config import project as projects
from audit.source import parser_pool
from tests.audit.specs import spec as specs

# A spec has few files and small tables, and would not get past a budget of one.
AT_ZERO = ("_files", "_runs", "caller_depth", "exact_keys")
SHRUNK = {name: 0 if name.endswith(AT_ZERO) else 1 for name in limits.consequences()}
GAPS = ("analysis-limit", "unresolved-call")
PAGES = [pytest.param(page, id=page.stem) for page in specs.PAGES]


def _compared(test):
    def compare(self, other):
        answer = test(self.size, int(other))
        if answer != test(SHRUNK[self.name], int(other)):
            self.felt.add(self.name)
        return answer

    return compare


def _computed(compute):
    return lambda self, other: compute(int(self), other)


class Watched:
    """Stands for a budget's size, and notes any use that could end otherwise if the budget were shrunk.

    It is no `int`, so a use that it does not know raises an error.
    """

    def __init__(self, name, size, felt):
        self.name, self.size, self.felt = name, size, felt

    def __index__(self):
        self.felt.add(self.name)
        return self.size

    def __format__(self, form):
        return format(self.size, form)

    __lt__, __le__, __gt__, __ge__, __eq__ = (
        _compared(getattr(operator, name)) for name in ["lt", "le", "gt", "ge", "eq"]
    )
    __add__ = __radd__ = _computed(operator.add)
    __sub__, __mul__, __floordiv__ = map(_computed, (operator.sub, operator.mul, operator.floordiv))


@contextlib.contextmanager
def watching():
    """Gives the names of the budgets that the runs inside would have felt. With any other shrunk, they are the same."""
    felt, sizes = set(), limits.Limits()
    watched = {name: Watched(name, getattr(sizes, name), felt) for name in limits.consequences()}
    with mock.patch.multiple(limits.Limits, **watched):
        yield felt


@pytest.fixture(scope="module", autouse=True)
def _in_this_process():
    """Where the budgets can be watched, and a file need be parsed only once."""
    parse = functools.cache(parser_pool.parse)
    with mock.patch.object(run, "_perform", Runner().perform), mock.patch.object(parser_pool, "parse", parse):
        yield


def load(spec):
    words = spec.arguments
    roots = tuple(words[index + 1] for index, word in enumerate(words) if word == "--root")
    return projects.load(projects.Options(roots=roots, strict="--strict" in words, jobs=1, cache=False))


def findings_at(project, *shrunk):
    settings = replace(project.settings, limits=limits.Limits(**{name: SHRUNK[name] for name in shrunk}))
    result = audits.check(replace(project, settings=settings))
    assert not [each for each in result.problems if each.path]
    return {(each.path, each.line): each.rule for each in result.findings}


def lost_silently(expected, found):
    """A finding may change its rule, as when a proof no longer holds, or give way to one that names a gap."""
    is_told = any(rule in GAPS and expected.get(place) != rule for place, rule in found.items())
    return [] if is_told else [rule for place, rule in expected.items() if place not in found]


@contextlib.contextmanager
def every_call_late():
    enter = functions.enter

    def enter_late(frame, function, *rest):
        is_step = frame.policy.lists_sites and frame.policy.follows_overrides and not frame.summary.is_caller
        # Among many targets, a constructor gets a run of its own.
        is_constructor = function.definition.short_name in ("__new__", "__init__", "__post_init__")
        with frame.scoped(megamorphic=frame.scope.megamorphic or (is_step and not is_constructor)):
            return enter(frame, function, *rest)

    # A large owner gets no trace, which would find many of the sites again.
    untraced = mock.patch.object(units, "with_reaches", lambda owner, traced: owner)
    with mock.patch.object(functions, "enter", enter_late), untraced:
        yield


def silent_losses(spec):
    with tempfile.TemporaryDirectory() as folder, specs.inside(spec, Path(folder)):
        project = load(spec)
        with watching() as felt:
            expected = findings_at(project)
        for budget in sorted(felt):
            if lost := lost_silently(expected, findings_at(project, budget)):
                yield f"{budget} = {SHRUNK[budget]} loses {', '.join(lost)} in `{spec.name}`"
        sites = {place: rule for place, rule in expected.items() if rule == "sync-in-capture"}
        with every_call_late():
            if sites and lost_silently(sites, findings_at(project)):
                yield f"late calls lose a site in `{spec.name}`"


def test_a_silent_loss_is_noticed():
    site = {("main.py", 3): "sync-in-capture"}
    assert lost_silently(site, {}) == ["sync-in-capture"]
    assert lost_silently(site, {("main.py", 2): "analysis-limit"}) == []


def test_a_budget_is_felt_only_where_shrinking_it_changes_an_answer():
    with watching() as felt:
        sizes = limits.Limits()
        answers = [sizes.strings < 1, sizes.options < 2, sizes.value_nesting // 3, len(range(sizes.loop_passes))]
    assert answers == [False, False, 4, 10]
    assert felt == {"options", "value_nesting", "loop_passes"}


@pytest.mark.exhaustive
@pytest.mark.parametrize("page", PAGES)
def test_a_finding_is_never_lost_without_an_analysis_limit(page):
    losses = [loss for spec in specs.read(page) if spec.marks for loss in silent_losses(spec)]
    if losses:
        pytest.fail("\n".join(losses), pytrace=False)

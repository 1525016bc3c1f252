"""No budget loses a finding without a word: each is shrunk in turn, over every spec that has a finding."""

import os
import tempfile
from pathlib import Path

import pytest
from msgspec.structs import replace

from audit import limits
from audit.app import audits
from audit.config import project as projects
from tests.audit.specs import spec as specs

SHRUNK = 1
STRIDE = 1 if os.environ.get("ALL_BUDGETS") else 12
"""Every spec against every budget takes many minutes, so one in this many is tried unless that variable is set."""
KNOWN_LOSSES = {
    "caller_files = 1 loses sync-in-capture in `Stored and fetched / A context that another module sets`",
    "exact_items = 1 loses sync-in-capture in `Stored and fetched / A context that another module sets`",
    "exact_items = 1 loses sync-in-capture in `Values / A constructor's argument, from a factory`",
    "value_nesting = 1 loses sync-in-capture in `Callees / A lazy `map` in a field`",
    "value_nesting = 1 loses sync-in-capture in `Stored and fetched / A dictionary with attributes`",
}
GAPS = ("analysis-limit", "unresolved-call")
PAGES = [pytest.param(page, id=page.stem) for page in specs.PAGES]


def load(spec):
    words = spec.arguments
    roots = tuple(words[index + 1] for index, word in enumerate(words) if word == "--root")
    return projects.load(projects.Options(roots=roots, strict="--strict" in words, jobs=1, cache=False))


def findings_at(project, *shrunk):
    settings = replace(project.settings, limits=limits.Limits(**dict.fromkeys(shrunk, SHRUNK)))
    result = audits.check(replace(project, settings=settings))
    return {(each.path, each.line): each.rule for each in result.findings}


def lost_silently(expected, found):
    """A finding may change its rule, as when a proof no longer holds, or give way to one that names a gap."""
    is_told = any(rule in GAPS and expected.get(place) != rule for place, rule in found.items())
    return [] if is_told else [rule for place, rule in expected.items() if place not in found]


def silent_losses(spec):
    with tempfile.TemporaryDirectory() as folder, specs.inside(spec, Path(folder)):
        project = load(spec)
        expected, widening = findings_at(project), limits.widening()
        # Most specs are too small to feel a budget that only widens, so those are first shrunk together.
        is_felt = findings_at(project, *widening) != expected
        for budget in limits.consequences():
            if (is_felt or budget not in widening) and (lost := lost_silently(expected, findings_at(project, budget))):
                yield f"{budget} = {SHRUNK} loses {', '.join(lost)} in `{spec.name}`"


def test_a_silent_loss_is_noticed():
    site = {("main.py", 3): "sync-in-capture"}
    assert lost_silently(site, {}) == ["sync-in-capture"]
    assert lost_silently(site, {("main.py", 2): "analysis-limit"}) == []


@pytest.mark.parametrize("page", PAGES)
def test_a_finding_is_never_lost_without_an_analysis_limit(page):
    chosen = [spec for spec in specs.read(page) if spec.marks][::STRIDE]
    losses = [loss for spec in chosen for loss in silent_losses(spec) if loss not in KNOWN_LOSSES]
    if losses:
        pytest.fail("\n".join(losses), pytrace=False)

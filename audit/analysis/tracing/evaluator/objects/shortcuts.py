"""Which calls a trace may skip, so that its steps go to the graphs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from audit.analysis.tracing import words
from audit.analysis.tracing.evaluator.objects import unknowns
from audit.analysis.tracing.heap import merging
from audit.analysis.tracing.heap.objects import (
    Bound,
    Function,
    Globals,
    Instance,
    Known,
    Source,
    Tensor,
    Unknown,
    Value,
    is_layer,
    is_none,
    key_of,
    leaves,
)
from audit.analysis.tracing.machine import Detour, Frame

Run = Callable[[Frame], Value]
_WORTH_SKIPPING = 100
_WORTH_GUESSING = 500
_FEW_FILES = _FEW_DETOURS = 3
_SHARES = 8
"""A detour gets at most one such share of the steps that are left, so detours alone never use them up."""


def run(callee: Frame, in_full: Run) -> Value:
    m = callee.m
    if m.is_shallow:
        is_detour = m.detour_limit is None and callee.depth > 1
        return _within_budget(callee, in_full) if is_detour else in_full(callee)
    if m.is_invented and not callee.name.endswith("__init__"):
        in_full = partial(_at_most_twice, in_full=in_full)
    if m.graph is not None:
        return in_full(callee)
    if _generates_code(callee):
        return m.unknown(source=Source.COMPILED)
    if _builds_layer(callee):
        return _outside_budget(callee, in_full)
    if m.detour_limit is None and _is_detour(callee):
        in_full = partial(_within_budget, in_full=in_full)
    elif m.detour_limit is None and _is_optional(callee):
        in_full = partial(_within_budget, in_full=in_full, is_own=True)
    return in_full(callee) if callee.module.is_project else _unless_inert(callee, in_full)


def _generates_code(callee: Frame) -> bool:
    """Whether a package builds a graph of operators, from no layer or function that could be read in its place."""
    assert callee.function is not None and callee.scope is not None
    definition, index = callee.function.definition, callee.m.index
    if definition.node.returns is None or callee.module.is_project:
        return False
    declared = words.words_in(definition.module, [definition.node.returns])
    return (
        not declared.isdisjoint(index.words("generated_code"))
        and "Module" not in declared
        and not words.words_of(definition).isdisjoint(index.words("generates_code"))
        and not any(is_layer(each) or isinstance(each, Function | Bound) for each in callee.scope.cells.values())
    )


def _is_detour(callee: Frame) -> bool:
    m, caller = callee.m, callee.caller
    if callee.name in m.leads or caller is None or _captures_in_package(callee):
        return False
    is_in_the_dark = len(m.abandoned) >= _FEW_DETOURS and not caller.module.is_project
    is_hurried = is_in_the_dark or (m.hurries and caller.depth > 1)
    return is_hurried or m.trail.forks > callee.forks or _enters_utility(caller, callee.module)


def _captures_in_package(callee: Frame) -> bool:
    """Whether the project calls a package's function that spells a capture. Its own are among the leads."""
    is_entry = callee.caller is not None and callee.caller.module.is_project and not callee.module.is_project
    spelt = words.words_of(callee.function.definition) if is_entry and callee.function else set()
    return not spelt.isdisjoint(callee.m.index.words("capture_name"))


def _is_optional(callee: Frame) -> bool:
    """Whether the project calls itself under a test of unknown outcome, on no way to a graph."""
    m, caller = callee.m, callee.caller
    is_own = caller is not None and caller.module.is_project and callee.module.is_project
    return is_own and caller is not None and m.trail.forks > caller.forks and callee.name not in m.leads


def _enters_utility(caller: Frame, module: Globals) -> bool:
    """Whether the call goes into a package that defines next to no layers, and so builds no model."""
    package, m = module.name.partition(".")[0], caller.m
    if module.is_project or caller.module.is_model or caller.module.name.partition(".")[0] == package:
        return False
    return len(m.project.installed.files_with(package, b"def forward(", b"import cupy")) < _FEW_FILES


def _builds_layer(callee: Frame) -> bool:
    """Captured code will call what it makes."""
    function = callee.function
    assert function is not None
    ancestors = function.owner.mro if function.owner and function.definition.short_name == "__init__" else ()
    return any(getattr(each, "api", "") == "torch.nn.Module" for each in ancestors)


def _outside_budget(callee: Frame, in_full: Run) -> Value:
    m = callee.m
    limit, steps, m.detour_limit = m.detour_limit, m.steps, None
    try:
        return in_full(callee)
    finally:
        m.detour_limit = None if limit is None or m.graph else limit + m.steps - steps


def _within_budget(callee: Frame, in_full: Run, *, is_own: bool = False) -> Value:
    m = callee.m
    trail, path, earlier = m.trail, m.tests.path, set(m.trail.parked)
    attempt = callee.name, _is_vague(callee)
    if attempt in m.abandoned:
        return _skipped(callee)
    # A program with one such call has many, so each that is cut leaves less for the next.
    steps = m.limits.trace_detour // min(1 + len(m.abandoned), 10)
    share = (m.step_limit - m.steps) // _SHARES
    m.detour_limit = m.steps + (share if is_own else min(steps, share))
    mark, forked = trail.open()
    try:
        return in_full(callee)
    except Detour:
        trail.parked[:] = [each for each in trail.parked if each in earlier]
        trail.rewind(mark, forked)
        m.tests.path = path
        m.refresh()
        m.abandoned.add(attempt)
        return _skipped(callee)
    finally:
        m.detour_limit = None
        trail.close()


def _is_vague(callee: Frame) -> bool:
    """A call that is too long on such arguments may be short on others."""
    given = callee.scope.cells.values() if callee.scope else ()
    return any(type(each) is Unknown or (type(each) is Tensor and each.shape is None) for each in given)


def _skipped(callee: Frame) -> Value:
    m = callee.m
    assert callee.function is not None and callee.scope is not None
    m.escaped.append(callee.scope)
    if callee.module.is_project:
        m.is_doubted |= not m.graphs or m.graph is not None
        m.skipped.add((callee.function.definition, bool(m.graphs)))
    return Unknown(m.tests.fresh(), source=Source.CUT, detail="trace_detour")


def _at_most_twice(callee: Frame, in_full: Run) -> Value:
    """Two turns of a loop show what one leaves for the next. Loops within loops would multiply them, so more are
    only run in the first quarter of the steps, and a second one in the first half.
    """
    m = callee.m
    assert callee.function is not None and callee.scope is not None
    receiver = next(iter(callee.scope.cells.values()), None)
    results = m.repeated.setdefault(
        (id(callee.site), callee.function.definition, receiver.cls if type(receiver) is Instance else None), []
    )
    if len(results) > (0 if 2 * m.steps > m.step_limit else 1) and 4 * m.steps > m.step_limit:
        m.is_doubted = True
        return results[-1]
    steps, result = m.steps, in_full(callee)
    results += [result] if m.steps - steps > _WORTH_SKIPPING else []
    return result


def _unless_inert(callee: Frame, in_full: Run) -> Value:
    """A package's validators and formatters go through all their branches on an unknown value. Once is enough."""
    m, scope, function = callee.m, callee.scope, callee.function
    assert scope is not None and function is not None
    unknown = tuple([name for name, each in scope.cells.items() if type(each) is Unknown])
    if not unknown:
        return in_full(callee)
    # One that gives no result is taken to give none whatever else it is given.
    anyhow = function.definition, unknown
    alike = *anyhow, *[key_of(each) for each in scope.cells.values() if type(each) is not Unknown]
    if (earlier := m.inert.get(anyhow) or m.inert.get(alike)) is not None:
        return merging.any_of(m.tests, [_afresh(callee, each) for each in leaves(earlier)])
    steps, launches, oldest, m.oldest_written = m.steps, m.launches, m.oldest_written, scope.born
    try:
        result = in_full(callee)
        has_done_nothing = m.oldest_written >= scope.born and m.launches == launches
    finally:
        m.oldest_written = min(oldest, m.oldest_written)
    if has_done_nothing and m.steps - steps > _WORTH_SKIPPING and is_none(result):
        m.inert[anyhow] = result
    elif has_done_nothing and m.steps - steps > _WORTH_GUESSING and all(map(_is_host_data, leaves(result))):
        m.inert[alike] = merging.collapse(m.tests, [result])
    return result


def _is_host_data(value: Value) -> bool:
    return type(value) is Known or (type(value) is Unknown and not unknowns.may_be_array(value))


def _afresh(callee: Frame, value: Value) -> Value:
    return callee.m.unknown(value.kind, value.source, value.origins) if type(value) is Unknown else value

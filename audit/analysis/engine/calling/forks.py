"""Runs one expression for each thing that it may mean, and joins the results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from audit.analysis.domain.lattice import cases, known
from audit.analysis.domain.values import (
    HOST,
    NONE,
    Array,
    Either,
    External,
    Instance,
    Seq,
    Value,
)
from audit.analysis.library.index import library_of
from audit.analysis.state.frame import Frame
from audit.facts import Certainty


def fork(frame: Frame, alternatives: Sequence[tuple[Callable[[], Value], int]]) -> Value:
    """Run each alternative from the present state, under its condition, and join them."""
    logic, entry, scope = frame.logic, frame.save(), frame.scope
    results, states = [], []
    if frame.policy.follows_overrides and len(alternatives) > frame.session.limits.call_targets:
        frame.scoped(polymorphic=True, megamorphic=True)
    elif len(alternatives) > frame.session.limits.detailed_targets and not scope.outlining:
        frame.scoped(polymorphic=True, outlining=True)
    elif len(alternatives) > 1 and not scope.polymorphic:
        frame.scoped(polymorphic=True)
    for run, when in alternatives:
        if path := logic.both(entry.path, when):
            frame.state = entry.under(path)
            results.append((run(), frame.state.path))
            states.append(frame.save())
    frame.scope = scope
    entry.path = logic.without(entry.path, logic.any_of(when for _, when in alternatives))
    frame.restore(frame.merge([*states, entry]))
    return known(frame.choose(results))


def for_each_option(frame: Frame, value: Either, run: Callable[[Value], Value], *, mixes: bool = False) -> Value:
    """None is left out: using it would raise. `mixes` says that it may be on the host when the rest is not."""
    usable = [(option, when) for option, when in cases(value) if option != NONE]
    if len(usable) == 1 and not value.conditions:
        return known(run(usable[0][0]))
    is_for_both = any(map(_is_hosts, value.options)) and any(map(_is_gpus, value.options))

    is_anything = is_for_both and not mixes and not frame.policy.presumes_gpu and _is_anything(value)

    def run_one(option: Value) -> Value:
        if is_anything and type(option) is not Instance:
            with frame.at_most(Certainty.POSSIBLE):
                return run(option)
        # Code that is written once for the host and the GPU does not mix them: the other operands are where this is.
        if not is_for_both or (type(option) is Array and option.library == "torch" and not _is_hosts(option)):
            return run(option)
        with frame.at_most(Certainty.POSSIBLE if _is_hosts(option) and not mixes else Certainty.LIKELY):
            return run(option)

    alternatives = [(partial(run_one, option), when) for option, when in usable]
    if not is_for_both:
        return fork(frame, alternatives)
    with frame.scoped(is_for_both=True):
        return fork(frame, alternatives)


def _is_anything(value: Either) -> bool:
    """A tensor, NumPy's array or an object, as the item of a general container is."""
    return Instance in map(type, value.options) and {"numpy", "torch"} <= {
        getattr(each, "library", "") for each in value.options
    }


def _is_hosts(value: Value) -> bool:
    if type(value) is External:
        return library_of(value.name) == "numpy"
    return value.place == HOST if type(value) is Array else type(value) is Seq


def _is_gpus(value: Value) -> bool:
    return value.place != HOST if type(value) is Array else type(value) is External and library_of(value.name) == "cupy"

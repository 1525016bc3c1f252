"""Uses what a program made to capture with and was not seen to use, as a caller that is out of sight would."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from audit.analysis.program.modules import Definition
from audit.analysis.tracing import entries, words
from audit.analysis.tracing.evaluator.objects import attributes, classes
from audit.analysis.tracing.evaluator.syntax import forking
from audit.analysis.tracing.heap.objects import ABSENT, Class, Descriptor, Instance, Source
from audit.analysis.tracing.heap.references import reachable
from audit.analysis.tracing.machine import Machine

_WARM_UP_CALLS = 5
_LEAST_SHARE = 8
"""Each call gets one such share of the budget, however much the earlier ones took."""


def use(m: Machine, capture_words: set[str], replay_words: set[str]) -> None:
    _use(m, capture_words, replay_words, 0, 0, 1)


def _use(
    m: Machine, capture_words: set[str], replay_words: set[str], wrappers: int, instances: int, depth: int
) -> None:
    """The counts say how many of each kind were there before, and are left alone."""
    for wrapper, at in m.wrappers[wrappers:]:
        if not any(graph.wrapped is at for graph in m.graphs):
            forking.in_sandbox(m, partial(entries.call, at.frame, wrapper, at.node))
    for instance in m.instances[instances:]:
        methods = _methods(instance)
        own_words = capture_words - {instance.cls.name}
        captures = any(
            not words.words_of(each).isdisjoint(own_words) for each in methods if each.short_name != "__init__"
        )
        graphs = [graph for graph in m.graphs if graph.born > instance.born and graph.start.runs(methods)]
        is_unreplayed = graphs and not any(graph.replays for graph in graphs) and instance in m.escaped[-1:]
        if (captures and not graphs) or is_unreplayed:
            m.shorten_to_invented()
            forking.in_sandbox(m, _User(m, instance, own_words, replay_words, depth).run)


def _methods(instance: Instance) -> list[Definition]:
    ancestors = reversed(getattr(instance.cls, "mro", ()))
    owners = [each.definition for each in ancestors if type(each) is Class and each.module.is_project]
    return [method for owner in owners if owner for method in owner.methods]


class _User:
    """It has an object capture, and then calls each other public method between replays."""

    def __init__(
        self, m: Machine, instance: Instance, capture_words: set[str], replay_words: set[str], depth: int
    ) -> None:
        self._depth = depth
        self._m, self._instance, self._capture_words, self._replay_words = m, instance, capture_words, replay_words
        cls = next(each for each in getattr(instance.cls, "mro", ()) if type(each) is Class and each.definition)
        assert cls.definition is not None
        self._frame, self._node = entries.caller(m, cls.module), entries.name_node(cls.definition)
        self._words = {each.short_name: words.words_of(each) for each in _methods(instance)}
        self._public = [name for name in self._words if not name.startswith("_") or name == "__call__"]

    def run(self) -> None:
        m, instance = self._m, self._instance
        m.is_driven, m.streams_are_unsure, instance.is_open = False, True, True
        capturing = [name for name in words.leading_to(self._capture_words, self._words) if name != "__init__"]
        replaying = [name for name in words.leading_to(self._replay_words, self._words) if name in self._public]
        called = {word for name in capturing for word in self._words[name] - {name}}
        wrappers, instances = len(m.wrappers), len(m.instances)
        # A method that only captures comes first. One that also replays may warm up for some calls before it captures.
        for name in sorted(capturing, key=lambda name: (name not in self._public, name in replaying, name in called)):
            for _ in range(_WARM_UP_CALLS if name in replaying else 1):
                if not self._has_captured() and (name in self._public or name not in called):
                    self._call(name)
        setting_up = {
            each.short_name for each in m.ran if not each.short_name.startswith(tuple(m.index.words("run_again")))
        } - {name for name in self._public if self._is_property(name)}
        kept = reachable([instance, *m.modules.values(), *m.remembered.values(), *m.escaped[-1:]])
        for replay in replaying if self._has_captured() and not kept.isdisjoint(m.graphs) else ():
            for other in [replay, *(name for name in self._public if name not in setting_up and name not in replaying)]:
                forking.in_sandbox(m, partial(self._call_each, (replay, other) * 2 + (replay,) * (other != replay)))
        if self._depth < m.limits.trace_users:
            _use(m, self._capture_words, self._replay_words, wrappers, instances, self._depth + 1)
        elif m.wrappers[wrappers:] or m.instances[instances:]:
            m.cuts.add("trace_users")

    def _is_property(self, name: str) -> bool:
        member = classes.lookup(self._m, self._instance.cls, name) if type(self._instance.cls) is Class else None
        return type(member) is Descriptor and member.kind == "property"

    def _has_captured(self) -> bool:
        methods = _methods(self._instance)
        return any(graph.born > self._instance.born and graph.start.runs(methods) for graph in self._m.graphs)

    def _call_each(self, names: Iterable[str]) -> None:
        for name in names:
            self._call(name)

    def _call(self, name: str) -> None:
        m, frame, instance, node = self._m, self._frame, self._instance, self._node
        member = classes.lookup(m, instance.cls, name) if type(instance.cls) is Class else None
        m.repeated.clear()
        m.step_limit = max(m.step_limit, m.steps + m.limits.trace_invented // _LEAST_SHARE)
        if type(member) is Descriptor and member.kind == "property":
            if member.setter is not None:
                attributes.store(frame, instance, name, m.unknown(source=Source.OUTSIDE), node)
        elif (method := attributes.find(frame, instance, name, node)) is not ABSENT:
            m.escaped.append(entries.call(frame, method, node))

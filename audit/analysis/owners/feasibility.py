"""Knows which tests of one value can be true together, by trying a few values that stand for all the others."""

from __future__ import annotations

import re
from collections.abc import Iterable

from audit.analysis.domain.conditions import ALWAYS, NEVER
from audit.analysis.domain.values import NONE, UNKNOWN, Const, Host, Instance, Member, Seq, Value, options
from audit.analysis.inference import classes
from audit.analysis.state.session import Session
from audit.analysis.state.symbols import TRUTH, Atom, Token

Sample = bool | int | float | str | Token | None
Variable = tuple[str, str]
_OTHER = Token("<other>")
_LENGTH = re.compile(r"len\(([^()]*)\)")


class Theory:
    def __init__(self, session: Session, conditions: Iterable[int]) -> None:
        self._logic = logic = session.logic
        atoms = {atom for condition in conditions for atom in logic.atoms_of(condition) if isinstance(atom, Atom)}
        self.atoms = sorted(atoms, key=repr)
        variables: dict[Variable, list[Atom]] = {}
        for atom in self.atoms:
            # A container is true when its length is, so they are one variable.
            length = _LENGTH.fullmatch(atom.path)
            variables.setdefault((atom.owner, length[1] if length else atom.path), []).append(atom)
        self.consistent = self.as_constructed = ALWAYS
        """The second also takes a field that nothing rewrites to hold the constant that it was given."""
        self._allowed: dict[tuple[int, ...], bool] = {}
        self._states: list[list[dict[Atom, bool]]] = []
        domains = session.memo.noted()
        for variable, tests in variables.items():
            domain = domains.get(variable, UNKNOWN)
            states = [{atom: _holds(atom, sample) for atom in tests} for sample in _samples(tests, domain)]
            self._states.append(states)
            self.consistent = logic.both(self.consistent, logic.any_of(map(self._cube, states)))
            if (constants := _constants(domain)) is not None and all(atom.path == variable[1] for atom in tests):
                fixed = [{atom: _holds(atom, sample) for atom in tests} for sample in constants]
                self.as_constructed = logic.both(self.as_constructed, logic.any_of(map(self._cube, fixed)))

    def _cube(self, state: dict[Atom, bool]) -> int:
        logic = self._logic
        return logic.all_of(
            logic.atom(atom) if true else logic.negate(logic.atom(atom)) for atom, true in state.items()
        )

    def allows(self, *conditions: int) -> bool:
        if conditions not in self._allowed:
            self._allowed[conditions] = self._logic.all_of((*conditions, self.consistent)) != NEVER
        return self._allowed[conditions]

    def example(self, condition: int, within: int) -> dict[Atom, bool]:
        """Outcomes of tests that are enough for `condition`, and none that is not needed."""
        chosen: dict[Atom, bool] = {}
        for states in self._states:
            chosen |= next(state for state in states if self.allows(condition, within, self._cube(chosen | state)))
        for atom in list(chosen):
            fewer = {other: true for other, true in chosen.items() if other != atom}
            if not self.allows(self._cube(fewer), self._logic.negate(condition)):
                chosen = fewer
        return chosen


def _holds(atom: Atom, sample: Sample) -> bool:
    if atom.operator == TRUTH:
        return bool(sample)
    if atom.operator == "==":
        return sample == atom.operand
    if not isinstance(sample, int | float) or not isinstance(atom.operand, int | float):
        return False
    return sample < atom.operand if atom.operator == "<" else sample <= atom.operand


def _constants(domain: Value) -> list[Sample] | None:
    samples: list[Sample] = []
    for option in options(domain):
        if type(option) is Member:
            samples.append(Token(option.name, option.cls.definition.short_name))
        elif type(option) is Const and option.type != "text":
            samples.append(option.value)
        elif type(option) is Seq and option.kind == "tuple" and option.items is not None:
            samples.append(_OTHER if option.items else 0)
        else:
            return None
    return samples


def _samples(tests: list[Atom], domain: Value) -> list[Sample]:
    found = [option for option in options(domain) if option != NONE]
    types = {option.type if type(option) is Const or type(option) is Host else "" for option in found}
    asks_none = any(atom.operator == "==" and atom.operand is None for atom in tests)
    is_ordered = any(atom.operator in ("<", "<=") or atom.path.startswith("len(") for atom in tests)
    may_be_none = NONE in options(domain) or not types or "" in types
    samples: list[Sample] = [None] if asks_none or (may_be_none and not is_ordered) else []
    named = [atom.operand for atom in tests if isinstance(atom.operand, str | Token)]
    if types == {"bool"}:
        return [True, False, *samples, *named]
    enums = [
        option.cls
        for option in found
        if (type(option) is Instance or type(option) is Member) and classes.is_enum(option.cls)
    ]
    if enums and len(enums) == len(found) and all(isinstance(atom.operand, Token | None) for atom in tests):
        members = [
            Token(name, cls.definition.short_name)
            for cls in enums
            for name in cls.definition.bindings
            if not name.startswith("_") and all(each.short_name != name for each in cls.definition.methods)
        ]
        return [*members, *(samples if asks_none else [])]
    is_length = any(atom.path.startswith("len(") for atom in tests)
    steps = (0, 1, -1) if is_length or types == {"int"} else (0, 1, -1, 0.5, -0.5, 1e-9, -1e-9)
    numbers = [0, *(atom.operand for atom in tests if isinstance(atom.operand, int | float))]
    near = [number + step for step in steps for number in numbers if not is_length or number + step >= 0]
    return [*samples, *named, *dict.fromkeys(near)]

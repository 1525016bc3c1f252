"""Tests whose outcome is unknown, and what a path has learnt about them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from audit.analysis.tracing.heap.objects import Choice, Known, Unknown, Value

Path = dict[int, object]
"""The outcome of each test by its token, and under a value's negated token the constant that it was found to equal.

It is replaced, never changed, so events can hold on to it.
"""


class Tests:
    def __init__(self) -> None:
        self.path: Path = {}
        self.work = 0
        """What merging has cost, in steps that the machine has not counted yet."""
        self.made_from: dict[int, tuple[int, ...]] = {}
        """For an unknown value: those that were joined into it, or the one that it is a part of."""
        self._count = 0
        self._tokens: dict[Hashable, int] = {}
        self._formulas: dict[int, Choice] = {}
        self._equalities: dict[int, tuple[int, Known]] = {}
        self._substrings: dict[int, dict[int, str]] = {}

    def fresh(self) -> int:
        self._count += 1
        return self._count

    def token(self, *recipe: Hashable) -> int:
        """The same for the same operation on the same operands."""
        token = self._tokens.get(recipe)
        if token is None:
            token = self._tokens[recipe] = self.fresh()
        return token

    def with_sources(self, tokens: list[int]) -> list[int]:
        """These unknown values, and all that they were made from."""
        found, pending = {}, tokens[::-1]
        while pending:
            if (token := pending.pop()) not in found:
                found[token] = True
                pending += self.made_from.get(token, ())
        return list(found)

    def equality(self, subject: Unknown, constant: Known) -> int:
        token = self.token("==", subject.token, constant.value)
        self._equalities[token] = subject.token, Known(constant.value)
        return token

    def has_compared(self, subject: Unknown, constant: Hashable) -> bool:
        return ("==", subject.token, constant) in self._tokens

    def substring(self, subject: Unknown, text: str) -> int:
        token = self.token("has", subject.token, text)
        self._substrings.setdefault(subject.token, {})[token] = text
        return token

    def rules_out(self, subject: Unknown, whole: str) -> bool:
        """Whether this path has found the subject to be another string, or to differ from this in a part."""
        parts, path = self._substrings.get(subject.token, {}).items(), self.path
        for token in sorted(self._formulas.keys() & path) if parts else ():
            path = self.assuming(token, path[token] is True, path)
        if type(found := path.get(-subject.token)) is Known:
            return bool(found.value != whole)
        return any(path.get(token) is (text not in whole) for token, text in parts)

    def name(self, formula: Choice) -> tuple[int, bool]:
        """A token for a tree of tests whose leaves are booleans, and its outcome where the tree is true."""
        if type(formula.yes) is Known and type(formula.no) is Known:
            return formula.token, bool(formula.yes.value)
        token = self.token("formula", _spelling(formula))
        self._formulas[token] = formula
        return token, True

    def outcome(self, token: int, path: Path) -> bool | None:
        known = path.get(token)
        if known is not None:
            return known is True
        if token in self._formulas:
            return self._decided(self._formulas[token], path)
        if token in self._equalities:
            subject, constant = self._equalities[token]
            if type(found := path.get(-subject)) is Known:
                return bool(found.value == constant.value)
            if path.get(subject) is True and not constant.value:
                return False
        return None

    def _decided(self, formula: Value, path: Path) -> bool | None:
        """Where all the ways that are still open lead, if they agree."""
        if type(formula) is not Choice:
            return type(formula) is Known and bool(formula.value)
        if (known := self.outcome(formula.token, path)) is not None:
            return self._decided(formula.yes if known else formula.no, path)
        yes = self._decided(formula.yes, path)
        return yes if yes is not None and yes == self._decided(formula.no, path) else None

    def assuming(self, token: int, outcome: bool, path: Path) -> Path:
        path = {**path, token: outcome}
        if token in self._formulas:
            ways = [way for way, answer in self._cases(self._formulas[token], path) if answer == outcome]
            for other, result in set.intersection(*map(set, ways)) if ways else ():
                path = self.assuming(other, result, path)
        elif outcome and token in self._equalities:
            subject, constant = self._equalities[token]
            path[-subject] = constant
        return path

    def _cases(self, formula: Value, path: Path) -> Iterator[tuple[tuple[tuple[int, bool], ...], bool]]:
        """Each way through the tree that is still open, and where it leads."""
        if type(formula) is not Choice:
            yield (), type(formula) is Known and bool(formula.value)
            return
        known = self.outcome(formula.token, path)
        for outcome, arm in ((True, formula.yes), (False, formula.no)):
            if known in (None, outcome):
                step = () if known is not None else ((formula.token, outcome),)
                yield from (((*step, *way), answer) for way, answer in self._cases(arm, path))

    def resolve(self, value: Value, path: Path) -> Value:
        """Without the alternatives that `path` rules out."""
        if type(value) is Choice:
            outcome = self.outcome(value.token, path)
            if outcome is not None:
                return self.resolve(value.yes if outcome else value.no, path)
            yes, no = self.resolve(value.yes, path), self.resolve(value.no, path)
            return value if yes is value.yes and no is value.no else yes if yes is no else Choice(value.token, yes, no)
        if type(value) is Unknown and type(constant := path.get(-value.token)) is Known:
            return Known(constant.value, value.origins)
        return value


def _spelling(formula: Value) -> Hashable:
    if type(formula) is Choice:
        return formula.token, _spelling(formula.yes), _spelling(formula.no)
    return type(formula) is Known and bool(formula.value)

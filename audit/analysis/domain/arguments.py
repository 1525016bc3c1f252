"""The arguments of a call."""

from __future__ import annotations

import msgspec

from audit.analysis.domain import origins
from audit.analysis.domain.values import UNKNOWN, Value, plain
from audit.source import tree


class Arguments(msgspec.Struct, gc=False):
    positional: list[Value]
    nodes: list[tree.Expr | None]
    """The expression of each positional argument, where it has one."""
    keywords: dict[str, Value] = {}
    keyword_nodes: dict[str, tree.Expr] = {}
    more: Value | None = None
    """Any of an unknown number of further positional arguments."""
    more_keywords: Value | None = None
    receiver: tree.Expr | None = None
    """The expression before the dot of a method call."""
    spread_nodes: dict[str, tree.Expr] = {}
    """For the containers among the keywords that `**` gave."""

    def get(self, position: int, name: str = "") -> Value | None:
        if position < len(self.positional):
            return plain(self.positional[position])
        return plain(self.keywords[name]) if name in self.keywords else self.more

    def at(self, position: int, name: str = "") -> Value:
        return self.get(position, name) or UNKNOWN

    def traced(self, position: int) -> Value:
        return self.positional[position] if position < len(self.positional) else self.more or UNKNOWN

    def keyword(self, name: str) -> Value | None:
        return plain(self.keywords[name]) if name in self.keywords else None

    def node(self, position: int) -> tree.Expr | None:
        return self.nodes[position] if position < len(self.nodes) else None

    def after(self, first: Value, node: tree.Expr | None) -> Arguments:
        return self._with([first, *self.positional], [node, *self.nodes])

    def rest(self) -> Arguments:
        return self._with(self.positional[1:], self.nodes[1:])

    def _with(self, positional: list[Value], nodes: list[tree.Expr | None]) -> Arguments:
        return msgspec.structs.replace(self, positional=positional, nodes=nodes, receiver=None)

    def replacing(self, position: int, new: Value) -> Arguments:
        """`position` is among those that `written` gives."""
        values, count = [*self.positional, *self.keywords.values()], len(self.positional)
        values[position] = new
        keywords = dict(zip(self.keywords, values[count:], strict=True))
        return msgspec.structs.replace(self, positional=values[:count], keywords=keywords)

    def keyword_node(self, name: str) -> tree.Expr | None:
        return self.keyword_nodes.get(name) or self.spread_nodes.get(name)

    def written(self) -> list[tuple[Value, tree.Expr | None]]:
        """Each argument that is given by position or by keyword, with its expression."""
        named = [(value, self.keyword_node(name)) for name, value in self.keywords.items()]
        return [*zip(self.positional, self.nodes, strict=True), *named]

    def values(self) -> list[Value]:
        return [*self.positional, *self.keywords.values(), *filter(None, (self.more, self.more_keywords))]


def given(*values: Value, receiver: tree.Expr | None = None) -> Arguments:
    return Arguments(list(values), [None] * len(values), receiver=receiver)


def anything(*leading: Value) -> Arguments:
    """A call by someone unknown."""
    return Arguments(list(leading), [None] * len(leading), more=UNKNOWN, more_keywords=UNKNOWN)


def from_outside(*leading: Value) -> Arguments:
    """A call of an owner, which may be handed tensors."""
    return Arguments(list(leading), [None] * len(leading), more=origins.HANDED, more_keywords=origins.HANDED)

"""Binds arguments to the parameters of a catalogue row."""

from __future__ import annotations

import ast
import functools

import msgspec

from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.lattice import join_all, many, mapping, sequence
from audit.analysis.domain.values import NONE, STR, UNKNOWN, Value, const, plain
from audit.source import tree


class Signature(msgspec.Struct, frozen=True):
    positional: tuple[str, ...]
    names: frozenset[str]
    star: str
    double_star: str
    annotations: dict[str, str]
    defaults: dict[str, Value]


@functools.cache
def signature(params: str) -> Signature:
    function = ast.parse(f"def _({params}): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    spec = function.args
    positional = [*spec.posonlyargs, *spec.args]
    named = [*positional, *spec.kwonlyargs]
    pairs = [
        *zip(reversed(positional), reversed(spec.defaults), strict=False),
        *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
    ]
    return Signature(
        tuple(each.arg for each in positional),
        frozenset(each.arg for each in named),
        spec.vararg.arg if spec.vararg else "",
        spec.kwarg.arg if spec.kwarg else "",
        {
            each.arg: ast.unparse(each.annotation)
            for each in (*named, spec.vararg, spec.kwarg)
            if each and each.annotation
        },
        {each.arg: _default(default) for each, default in pairs if default},
    )


def _default(node: ast.expr) -> Value:
    value = ast.literal_eval(node)
    return const(value) if value is None or isinstance(value, int | float | str) else UNKNOWN


class LibraryCall:
    """One call of a row. Arguments that the row does not name are kept in `arguments` only."""

    __slots__ = ("arguments", "default_place", "guess", "library", "may_mix_places", "nodes", "signature", "values")

    def __init__(self, params: str, arguments: Arguments, library: str, default_place: str, guess: int) -> None:
        self.signature = spec = signature(params)
        self.arguments = arguments
        self.library = library
        self.default_place = default_place
        self.guess = guess
        """How certain it is here that a guessed array is on the GPU."""
        self.may_mix_places = False
        """Whether the receiver is on the GPU even on a path that leaves another operand on the host."""
        positional = [plain(value) for value in arguments.positional]
        self.values = values = dict(zip(spec.positional, positional, strict=False))
        self.nodes: dict[str, tree.Expr | None] = dict(zip(spec.positional, arguments.nodes, strict=False))
        count, more = len(spec.positional), arguments.more
        if more is not None:
            values.update(dict.fromkeys(spec.positional[len(positional) : len(positional) + 2], more))
        if spec.star and (len(positional) > count or more is not None):
            extra = positional[count:]
            values[spec.star] = sequence("tuple", extra) if more is None else many("tuple", join_all([*extra, more]))
            self.nodes[spec.star] = arguments.node(count)
        if arguments.keywords:
            for name, value in arguments.keywords.items():
                if name in spec.names:
                    values[name], self.nodes[name] = plain(value), arguments.keyword_nodes.get(name)
            if spec.double_star:
                others = [value for name, value in arguments.keywords.items() if name not in spec.names]
                values[spec.double_star] = mapping({}, STR, join_all(others))

    def value(self, name: str) -> Value:
        return self.values.get(name) or self.signature.defaults.get(name) or NONE

    def option(self, *names: str) -> Value | None:
        """An argument that many functions take, whether or not the row lists it. None is the same as absent."""
        for name in names:
            value = self.values.get(name) or self.arguments.keyword(name)
            if value is not None and value != NONE:
                return value
        return None

"""The imports and variables that a statement runs with."""

from __future__ import annotations

import ast
import functools
from pathlib import Path
from typing import Literal

import msgspec
import tomli


class Bench(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    library: Literal["cupy", "torch"]
    """Whose stream is captured."""
    imports: str
    preload: tuple[str, ...] = ()
    """Modules that are slow to import and start no CUDA context, so that workers can be forked after them."""
    variables: dict[str, str]
    constants: dict[str, str]

    def setup(self, statement: str) -> dict[str, str]:
        """The definitions that `statement` needs, each after those that it needs itself."""
        definitions = self.variables | self.constants
        needed: dict[str, str] = {}
        for name in sorted(_names(statement) & definitions.keys()):
            needed |= self.setup(definitions[name])
            needed[name] = definitions[name]
        return needed


@functools.cache
def benches() -> dict[str, Bench]:
    text = Path(__file__).with_name("benches.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomli.loads(text), dict[str, Bench])


def _names(source: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}

"""Looks names up in the catalogue."""

from __future__ import annotations

import functools
import re
import sys
from fnmatch import fnmatchcase
from functools import cached_property

from audit.analysis.domain.values import ARRAY_TYPES
from audit.catalogue import Catalogue, Row, SiteRule, load
from audit.settings import ExtensionCall

MODULE = "torch.nn.Module"
LOSS = "torch.nn.modules.loss._Loss"
_EXTENSION_RESULTS = {"device": "array(place='device')", "host": "host", None: "unknown"}


def library_of(name: str) -> str:
    """The library whose arrays a dotted name works on, or nothing."""
    return _libraries().get(name.partition(".")[0], "")


@functools.cache
def _libraries() -> dict[str, str]:
    return {package: library for library in ARRAY_TYPES for package in load().words[f"{library}_packages"]}


def is_standard(name: str) -> bool:
    return name.partition(".")[0] in sys.stdlib_module_names


class LibraryIndex:
    def __init__(self, catalogue: Catalogue, extensions: tuple[ExtensionCall, ...]) -> None:
        self.rows = catalogue.rows
        self.hints = catalogue.hints
        self.annotations = catalogue.annotations
        self._by_role: dict[str, list[str]] = {}
        for name, row in self.rows.items():
            if row.role:
                self._by_role.setdefault(row.role, []).append(name.rpartition(".")[2])
        self.measured = catalogue.measured
        self.capture_texts = [word.encode() for word in catalogue.words["capture_start"]]
        self._catalogue = catalogue
        self._extensions = extensions
        self._canonical: dict[str, str] = {}
        self._found: dict[str, Row | None] = {}
        self._members: dict[tuple[str, str], tuple[str, Row] | None] = {}

    def canonical(self, name: str) -> str:
        if name not in self._canonical:
            aliases, prefix = self._catalogue.aliases, name
            while prefix and prefix not in aliases:
                prefix = prefix.rpartition(".")[0]
            renamed = aliases[prefix] + name[len(prefix) :] if prefix else name
            # `torch.cuda.streams.ExternalStream` takes two steps.
            self._canonical[name] = aliases.get(renamed, renamed)
        return self._canonical[name]

    def covers(self, package: str) -> bool:
        """Whether the catalogue speaks for a whole top-level package."""
        return f"{package}.*" in self.rows and not is_standard(package)

    def replaces_source(self, package: str) -> bool:
        """Whether an installed copy of a top-level package is left unread."""
        return self.covers(package) and package not in self._catalogue.read_source

    def describes(self, name: str) -> bool:
        """Whether a name has a row of its own, which beats its source."""
        return self.canonical(name) in self.rows or self.extension(name) is not None

    def has_word(self, meaning: str, name: str) -> bool:
        return any(word in name for word in self._catalogue.words[meaning])

    def with_role(self, role: str) -> list[str]:
        """The last names of its rows."""
        return self._by_role.get(role, [])

    def beats_source(self, name: str) -> bool:
        """For a trace. It knows more of a package whose source it can read than the rows that stand in for that."""
        is_described = self.describes(name) or self.canonical(name) in self._types
        return self.extension(name) is not None or (
            is_described and name.partition(".")[0] not in self._catalogue.read_source
        )

    @cached_property
    def _types(self) -> set[str]:
        """Those whose members have rows."""
        owners = {name.rpartition(".")[0] for name in self.rows}
        return {each for each in owners if each.rpartition(".")[2][:1].isupper()}

    @cached_property
    def _packages(self) -> set[str]:
        return {name.partition(".")[0] for name in self.rows}

    def knows_package(self, package: str) -> bool:
        return package in self._packages

    def words(self, meaning: str) -> list[str]:
        return self._catalogue.words[meaning]

    def is_word(self, meaning: str, word: str) -> bool:
        return word in self._catalogue.words[meaning]

    def traits(self, name: str) -> frozenset[str]:
        traits = self._catalogue.traits
        return traits.get(name, frozenset()) | traits.get(f"{name.rpartition('.')[0]}.*", frozenset())

    def can_fault_replay(self, name: str) -> bool:
        """Whether a call can be a replay fault in itself, with no replay in sight."""
        return "draws" in self.traits(name) or self.is_word("fork_name", name.rpartition(".")[2])

    def shape_rule(self, name: str) -> str:
        return self._catalogue.shapes.get(name, "")

    def arrays_have(self, library: str, method: str) -> bool:
        """Whether it is the name of a method, and not of something that a program may have set on an array."""
        spellings = (
            f"{owner}.{name}"
            for owner in (ARRAY_TYPES[library], library)
            for name in (method, method.removesuffix("_"))
        )
        return library != "torch" or method.startswith("__") or any(each in self.rows for each in spellings)

    def extension(self, name: str) -> Row | None:
        for call in self._extensions:
            if fnmatchcase(name, call.name):
                sites = (SiteRule(kind=call.kind, fix=call.fix),) if call.kind else ()  # type: ignore[arg-type]
                return Row(params="*args: data", returns=_EXTENSION_RESULTS[call.returns], sites=sites)
        return None

    def row(self, name: str) -> Row | None:
        """A name's own row, or the nearest wildcard."""
        if name not in self._found:
            row, prefix = self.rows.get(name) or self.extension(name), name
            while row is None and (prefix := prefix.rpartition(".")[0]):
                row = self.rows.get(f"{prefix}.*")
            if row is not None and prefix != name and "._" in name and name.count(".") > 1:
                # A library's internals are as likely to give a number as an array.
                row = Row()
            self._found[name] = row
        return self._found[name]

    def lineage(self, type_name: str) -> list[str]:
        names = [type_name]
        while names[-1] in self._catalogue.bases:
            names.append(self._catalogue.bases[names[-1]])
        if MODULE not in names and type_name.startswith("torch.nn.") and names[-1] not in ARRAY_TYPES.values():
            names.append(MODULE)
        return names

    def subtypes(self, type_name: str) -> list[str]:
        """The library's own classes whose instances may be of that type."""
        return self._makers.get(type_name, [])

    @cached_property
    def _makers(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name, row in self.rows.items():
            for made in re.findall(r"obj\('([\w.]+)'\)", row.returns) if name.rpartition(".")[2][:1].isupper() else ():
                found.setdefault(made, []).append(name)
        return found

    def member(self, type_name: str, name: str) -> tuple[str, Row] | None:
        """The listed attribute or method of a type, own or inherited, with its dotted name."""
        key = type_name, name
        if key not in self._members:
            spellings = [f"{owner}.{name}" for owner in self.lineage(type_name)]
            self._members[key] = next(((api, self.rows[api]) for api in spellings if api in self.rows), None)
        return self._members[key]

    def array_library(self, type_name: str) -> str:
        """The library, if this is one of its array types."""
        base = self.lineage(type_name)[-1]
        return next((library for library, name in ARRAY_TYPES.items() if name == base), "")

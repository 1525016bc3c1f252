"""The shape of the catalogue's data."""

from __future__ import annotations

import msgspec

from audit.facts import Kind


class SiteRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    kind: Kind
    when: str = "True"
    """An expression over the row's parameters. Its certainty is the site's."""
    fix: str = ""


class Row(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """What one library function, method or attribute does."""

    params: str = "*args"
    """A Python parameter list, the receiver first. Annotations say what is done to an argument."""
    returns: str = "unknown"
    sites: tuple[SiteRule, ...] = ()
    """The first rule that holds decides."""
    role: str = ""
    """A meaning that the analysis itself implements, such as `capture-query`."""
    attribute: bool = False
    """Read without a call."""


class Catalogue(msgspec.Struct, frozen=True, kw_only=True):
    rows: dict[str, Row]
    """By canonical dotted name. A method is `Type.method`; `module.*` and `Type.*` stand for what is not listed."""
    aliases: dict[str, str]
    """Other spellings of a name, or of a prefix of names."""
    bases: dict[str, str]
    """A type's base, whose rows it inherits."""
    hints: dict[str, str]
    """Attribute names that suggest a type when the receiver is unknown."""

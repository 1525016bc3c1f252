"""Compares the catalogue's names with the installed libraries'."""

from __future__ import annotations

import inspect
import pkgutil
import warnings
from collections.abc import Iterable

from audit.catalogue.loading import merge
from audit.catalogue.rows import Sheet


def unlisted(sheets: list[Sheet], selected: Iterable[Sheet]) -> dict[str, list[str]]:
    """For each module or type that `selected` describes, its public callables that only a wildcard covers."""
    rows = merge(sheets).rows
    owners = {owner for sheet in selected for owner in sheet.of}
    return {owner: [name for name in _public_names(owner) if f"{owner}.{name}" not in rows] for owner in sorted(owners)}


def _public_names(owner: str) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        members = inspect.getmembers(pkgutil.resolve_name(owner), callable)
    return [name for name, _ in members if not name.startswith("_")]

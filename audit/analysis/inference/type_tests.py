"""What `isinstance` answers."""

from __future__ import annotations

from audit.analysis.domain.values import (
    ARRAY_TYPES,
    GUESSED,
    HOST_OBJECT,
    NONE,
    UNKNOWN,
    Array,
    Class,
    Const,
    External,
    Generic,
    Host,
    Instance,
    Mapping,
    Member,
    Seq,
    Unknown,
    Value,
    plain,
)
from audit.analysis.inference import classes
from audit.analysis.state.session import Session

_SCALARS = {"bool": ("bool", "int"), "int": ("int",), "float": ("float",), "str": ("str",), "text": ("str",)}


def is_instance(session: Session, value: Value, kind: Value) -> bool | None:
    """None where it depends on what is not known."""
    kind = plain(kind)
    parts = kind.items if type(kind) is Seq else kind.arguments if type(kind) is Generic else None
    if parts is not None:
        answers = {is_instance(session, value, part) for part in parts}
        return True if True in answers else None if None in answers else False
    if type(value) is Unknown or value == HOST_OBJECT or (type(value) is Array and value.place == GUESSED):
        return None
    if kind == NONE or value == NONE:
        return kind == value if type(kind) in (Const, Class, External) and kind != External("builtins.object") else None
    if type(value) is Instance or type(value) is Member:
        return _instance_is(session, value.cls, type(value) is Member or getattr(value, "exact", False), kind)
    if type(kind) is Class:
        is_plain = type(value) is Const or type(value) is Host
        return False if (is_plain or type(value) is Array) and not kind.ancestors else None
    return _builtin_is(session, value, kind.name) if type(kind) is External else None


def _instance_is(session: Session, cls: Class, exact: bool, kind: Value) -> bool | None:
    lineage = (cls, *cls.ancestors)
    if type(kind) is Class:
        if any(type(each) is Class and each.definition is kind.definition for each in lineage):
            return True
        open_ended = UNKNOWN in lineage or classes.inherits(kind, "Protocol")
        return False if exact and not open_ended else None
    if kind in lineage:
        return True
    libraries = {session.index.array_library(each.name) for each in lineage if type(each) is External} - {""}
    if libraries and type(kind) is External and (wanted := session.index.array_library(kind.name)):
        return None if wanted in libraries else False
    is_concrete = type(kind) is External and (
        kind.name in session.index.annotations or bool(session.index.array_library(kind.name))
    )
    return False if is_concrete and all(type(each) is Class for each in lineage) else None


def _builtin_is(session: Session, value: Value, name: str) -> bool | None:
    library = session.index.array_library(name)
    word = name.removeprefix("builtins.")
    concrete = library or word in ("bool", "int", "float", "str", "bytes", "list", "tuple", "dict", "set", "slice")
    if type(value) is Array:
        if library == value.library:
            return True if name == ARRAY_TYPES[library] and (library != "numpy" or value.rank != 0) else None
        if name.rpartition(".")[2] in ("Sequence", "Mapping") and name.startswith(("collections.", "typing.")):
            return False
        if value.library == "numpy" and not library:
            return False if word in ("list", "tuple", "dict", "str") else None
        return False if concrete or name.startswith(("numbers.", "numpy.")) else None
    if type(value) is Const or type(value) is Host:
        if word in _SCALARS.get(value.type, ()):
            # An int passes for a `float`, and `item()` may give either.
            return True if type(value) is Const or value.type != "float" else None
        if name in ("numbers.Number", "numbers.Real") and value.type in ("bool", "int", "float"):
            return True
        return False if concrete and not (type(value) is Host and word in ("bool", "int", "float")) else None
    if type(value) is Seq:
        if word == value.kind and value.items is not None:
            return True
        return False if concrete and word not in ("list", "tuple", "set") and value.items is not None else None
    if type(value) is External and value.name in ARRAY_TYPES:
        return False if concrete or name.startswith("numbers.") else None
    if type(value) is Mapping:
        return False if concrete and word != "dict" else None
    return False if library else None

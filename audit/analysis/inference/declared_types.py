"""What an annotation says about a value."""

from __future__ import annotations

from msgspec.structs import replace

from audit.analysis.domain import origins
from audit.analysis.domain.lattice import (
    element_of,
    join_all,
    keep,
    loosen,
    many,
    mapping,
    relabel,
    sequence,
)
from audit.analysis.domain.placement import dtype_kind
from audit.analysis.domain.values import (
    BOOL,
    DEVICE,
    DOUBTFUL,
    ELLIPSIS,
    GUESSED,
    HOST,
    NONE,
    NOTHING,
    NUMBERS,
    SOME_RANK,
    STR,
    UNKNOWN,
    UNPLACED,
    Array,
    Class,
    Either,
    External,
    Generic,
    Host,
    Instance,
    Mapping,
    Object,
    Origin,
    Seq,
    SliceValue,
    Unknown,
    Value,
    const,
    options,
    plain,
    string_of,
)
from audit.analysis.inference import classes, subclasses
from audit.analysis.library.index import MODULE, is_standard
from audit.analysis.library.results import fixed_result
from audit.analysis.program.modules import ClassDefinition, Module
from audit.analysis.state.frame import Frame
from audit.analysis.state.session import Session
from audit.source import tree
from audit.source.snippets import lower_snippet

_SEQUENCES = {
    "list": "list", "sequence": "list", "mutablesequence": "list", "collection": "list", "deque": "list",
    "tuple": "tuple", "set": "set", "frozenset": "set", "abstractset": "set", "iterable": "iterator",
    "iterator": "iterator", "generator": "iterator",
}  # fmt: skip
_MAPPINGS = frozenset({"dict", "mapping", "mutablemapping", "defaultdict", "ordereddict"})
_LOOKED_THROUGH = frozenset({"annotated", "classvar", "final", "required", "notrequired", "initvar"})
_TYPING = ("builtins.", "typing.", "typing_extensions.", "collections.", "dataclasses.")
_PLACES = {"torch": UNPLACED, "cupy": DEVICE, "numpy": HOST}


def annotated(session: Session, module: Module, node: tree.Expr, owner: ClassDefinition | None = None) -> Value:
    frame = Frame(session, module, "<annotation>")
    frame.class_body = owner
    return instance_of(frame, session.plugins.evaluate(frame, node))


def instance_of(frame: Frame, kind: Value, unfolded: tuple[str, ...] = ()) -> Value:
    """Any value of a type. `unfolded` holds the quoted names around it, one of which a recursive alias meets again."""
    kind = plain(kind)
    if type(kind) is Class:
        if classes.inherits(kind, "TypedDict"):
            return frame.session.memo.ask(("typed dict", kind), UNKNOWN, _of_typed_dict, frame.session, kind)
        return Instance(kind, False)
    if type(kind) is External:
        return _of_external(frame, kind.name, (), unfolded)
    if type(kind) is Generic:
        if type(kind.base) is External:
            return _of_external(frame, kind.base.name, kind.arguments, unfolded)
        return instance_of(frame, kind.base, unfolded)
    if (text := string_of(kind)) is not None:
        if text in unfolded:
            return UNKNOWN
        scope = Frame(frame.session, frame.module, "<annotation>")
        return instance_of(frame, frame.session.plugins.evaluate(scope, lower_snippet(text)), (*unfolded, text))
    if type(kind) is Either or (type(kind) is Seq and kind.items):
        parts = options(kind) if type(kind) is Either else getattr(kind, "items", ())
        return join_all([instance_of(frame, part, unfolded) for part in parts])
    return NONE if kind == NONE else UNKNOWN


def _of_typed_dict(session: Session, cls: Class) -> Value:
    entries: dict[Value, Value] = {
        const(name): loosen(annotated(session, each.definition.module, statement.annotation))
        for each in reversed(classes.lineage(cls))
        for name, statement in each.definition.annotated.items()
        if statement.annotation
    }
    return mapping(entries, STR, UNKNOWN)


def _of_external(frame: Frame, name: str, parameters: tuple[Value, ...], unfolded: tuple[str, ...]) -> Value:
    index = frame.session.index
    if name in index.annotations:
        return fixed_result(index.annotations[name])
    if name.startswith(_TYPING):
        return _of_typing(frame, name.rpartition(".")[2].lower(), parameters, unfolded)
    row = index.row(name)
    if library := index.array_library(name):
        kinds = [dtype_kind(each) for each in parameters]
        kinds += [kind for kind in ("bool", "int") if name in index.rows and row and f"dtype='{kind}'" in row.returns]
        return Array(library, _PLACES[library], next(filter(None, kinds), ""))
    if parameters and index.is_word("shape_annotations", name.partition(".")[0]):
        return _with_shape(name, instance_of(frame, parameters[0], unfolded), string_of(parameters[-1]))
    if row is not None and row.role in ("sequential", "module-list"):
        return many(row.role, Object(MODULE))
    if row is not None and (row.role == "module" or row.returns.startswith("obj(") or name not in index.rows):
        return Object(name, name != MODULE) if name.rpartition(".")[2][0].isupper() else UNKNOWN
    if row is not None and row.role == "kernel":
        return Object(name)
    scalar = dtype_kind(External(name))
    return Host(scalar) if scalar else Object(name) if is_standard(name) else UNKNOWN


def _of_typing(frame: Frame, word: str, parameters: tuple[Value, ...], unfolded: tuple[str, ...]) -> Value:
    if word == "literal":
        return join_all(parameters) if parameters else UNKNOWN
    if word == "type" and parameters:
        if type(base := parameters[0]) is not Class:
            return UNKNOWN
        return subclasses.class_of_instance(frame.session, Instance(base, False))
    inner = [instance_of(frame, each, unfolded) for each in parameters[: 1 if word in _LOOKED_THROUGH else None]]
    if word in _MAPPINGS:
        return mapping({}, *(inner if len(inner) == 2 else (UNKNOWN, UNKNOWN)))
    if word == "tuple" and inner and ELLIPSIS not in parameters:
        return sequence("tuple", inner)
    if word in _SEQUENCES:
        return many(_SEQUENCES[word], inner[0] if inner else UNKNOWN)
    if inner and (word in ("union", "optional") or word in _LOOKED_THROUGH):
        return join_all([*inner, NONE if word == "optional" else NOTHING])
    return UNKNOWN


def _with_shape(name: str, array: Value, shape: str | None) -> Value:
    """As in `Float[Tensor, "batch width"]`."""
    if type(array) is not Array:
        return array
    word = name.rpartition(".")[2].lower()
    dtype = "bool" if word == "bool" else "int" if "int" in word else "float" if "float" in word else ""
    rank = None if shape is None else SOME_RANK if "*" in shape or "..." in shape else len(shape.split())
    return replace(array, dtype=dtype, rank=rank)


def refine(value: Value, declared: Value) -> Value:
    """Fill in from a declaration what is not known about a value. What is known wins."""
    if declared is UNKNOWN or value is declared:
        return value
    if type(value) is Unknown:
        return _keep_hint(value, declared)
    if type(value) is Either:
        if _rules_out_arrays(declared) and any(type(each) is not Array and each != NONE for each in value.options):
            return keep(value, lambda option: NOTHING if _is_ruled_out(option, declared) else refine(option, declared))
        return keep(value, lambda option: refine(option, declared))
    if (inner := plain(value)) is not value:
        return relabel(value, refine(inner, declared))
    for option in options(declared):
        if type(value) is Array and type(option) is Array:
            if value.place == GUESSED and (kinds := _only_arrays(declared)):
                known = [replace(each, rank=value.rank, cut=value.cut) for each in kinds]
                return join_all([replace(each, dtype=value.dtype or each.dtype) for each in known])
            if option.library == value.library:
                doubted = option.place == DOUBTFUL and value.place == UNPLACED
                rank = option.rank if value.rank is None else value.rank
                return replace(
                    value, place=DOUBTFUL if doubted else value.place, dtype=value.dtype or option.dtype, rank=rank
                )
        if type(value) is Seq and type(option) is Seq:
            return _refine_sequence(value, option)
        if type(value) is Mapping and type(option) is Mapping:
            entries = {key: refine(each, option.entries.get(key, option.rest)) for key, each in value.entries.items()}
            entries = entries if value.key is NOTHING else {**option.entries, **entries}
            rest = option.rest if value.rest is NOTHING and not entries else refine(value.rest, option.rest)
            return mapping(entries, value.key, rest)
    if type(value) is Array and value.place == GUESSED and type(declared) is Host:
        return declared
    return value


def as_meant_for(value: Value, declared: Value, *, is_one_of_several: bool) -> Value:
    """An array that the callee does not expect is never certain. With several targets, it may be meant for another."""
    if (
        declared is UNKNOWN
        or type(value) not in (Array, Either)
        or not any(type(each) is Array for each in options(value))
    ):
        return value
    if is_one_of_several and _rules_out_arrays(declared):
        return declared
    if any(type(each) in (Array, Unknown) for each in options(declared)):
        return value
    return keep(value, lambda each: replace(each, place=UNPLACED) if getattr(each, "place", "") == DEVICE else each)


def _rules_out_arrays(declared: Value) -> bool:
    """A tensor is often passed for a number or a list, but not for one of these."""
    return all(type(each) in (Mapping, Instance) or each in (BOOL, STR, NONE) for each in options(declared))


def _is_ruled_out(option: Value, declared: Value) -> bool:
    """What `mask.any()` gives does pass for a flag."""
    return type(option) is Array and not (option.dtype == "bool" and option.rank == 0 and BOOL in options(declared))


def _only_arrays(declared: Value) -> list[Array]:
    """The options of a declaration that allows nothing but arrays and None."""
    kinds = [each for each in options(declared) if each != NONE]
    arrays = [each for each in kinds if type(each) is Array and each.place != GUESSED]
    return arrays if len(arrays) == len(kinds) else []


def _keep_hint(value: Unknown, declared: Value) -> Value:
    if value.truth is not None and type(declared) is not Array:
        return value
    if origins.is_unchecked(value):
        declared = _in_doubt(declared, value)
    elif value.origin is Origin.CUT and any(map(_may_stand_for_tensor, options(declared))):
        return value
    if type(declared) is Unknown:
        return origins.carried(declared, value) if declared.hint and not value.hint else value
    if type(declared) is Array and value.hint == "host" and declared.place == UNPLACED:
        return replace(declared, place=DOUBTFUL)
    return replace(declared, dtype="bool") if type(declared) is Array and value.hint == "mask" else declared


def _in_doubt(declared: Value, lost: Unknown) -> Value:
    """A declaration is all that is known of what a call gave."""
    if type(declared) is Either:
        return keep(declared, lambda each: _in_doubt(each, lost))
    if type(declared) is Seq and declared.items is not None:
        return sequence(declared.kind, [_in_doubt(each, lost) for each in declared.items], declared.names)
    if type(declared) is Seq:
        return many(declared.kind, _in_doubt(declared.rest, lost))
    if type(declared) is Mapping:
        entries = {key: _in_doubt(each, lost) for key, each in declared.entries.items()}
        return mapping(entries, declared.key, _in_doubt(declared.rest, lost))
    return lost if _may_stand_for_tensor(declared) else origins.as_cut(declared, lost)


def _may_stand_for_tensor(declared: Value) -> bool:
    return declared in NUMBERS or type(declared) is SliceValue


def _refine_sequence(value: Seq, declared: Seq) -> Value:
    if value.items is None:
        if declared.items is not None and value.kind == "tuple" and type(value.rest) is Unknown:
            return declared
        element = element_of(declared)
        return many(value.kind, element if value.rest is NOTHING else refine(value.rest, element), value.filled)
    same_length = declared.items is not None and len(declared.items) == len(value.items)
    kinds = declared.items if same_length and declared.items else [element_of(declared)] * len(value.items)
    return sequence(value.kind, [refine(*pair) for pair in zip(value.items, kinds, strict=True)], value.names)

"""Guesses what an unknown value is from its name and from how it is used."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.lattice import keep, many, mapping, sequence
from audit.analysis.domain.placement import arrays_in, leaves
from audit.analysis.domain.values import (
    ARRAY_TYPES,
    DOUBTFUL,
    GUESSED,
    HOST,
    PROBABLY_SCALAR,
    UNKNOWN,
    UNPLACED,
    Array,
    Class,
    Either,
    External,
    Mapping,
    Object,
    Origin,
    Seq,
    Unknown,
    Value,
    options,
    plain,
)
from audit.analysis.inference import classes
from audit.analysis.library.index import MODULE
from audit.analysis.library.signatures import signature
from audit.analysis.program.modules import Definition, Module
from audit.analysis.state.session import Session
from audit.catalogue import load
from audit.source import tree

# Two kinds of hint name no type: methods that NumPy has too, and the ones among them that mostly tensors are asked.
_ANY_ARRAY = "array"
_MOSTLY_TENSOR = "tensor"


def named(hint: str, value: Value) -> Value:
    """A value, once it has a name with this hint."""
    if type(value) is Unknown and hint == "device_module":
        return External(load().words["device_module"][0])
    if hint == "array_module":
        is_vague = type(value) is Unknown and value.origin is not Origin.CUT
        return Either((External("cupy"), External("numpy"))) if is_vague else value
    if type(value) is Unknown:
        return origins.carried(Unknown(value.truth, hint), value) if hint == "host" or not value.hint else value
    if type(value) is Array:
        if hint == "host" and value.place in (UNPLACED, GUESSED):
            return replace(value, place=DOUBTFUL)
        return replace(value, dtype="bool") if hint == "mask" and not value.dtype else value
    return keep(value, lambda option: named(hint, option)) if type(value) is Either else value


def unknown_attribute(session: Session, base: Value, name: str) -> Value:
    hint = session.hint(name) or ("host" if type(base) is Unknown and base.hint == "host" else "")
    result = named(hint, UNKNOWN) if hint else UNKNOWN
    is_derived = type(base) is Unknown and base.origin and not (session.is_size(name) and base.origin < Origin.CUT)
    return origins.attribute(result, base) if is_derived and type(base) is Unknown else result


def in_doubt(value: Value) -> Value:
    """With each of the GPU's arrays in it as a mere chance."""
    if type(value := plain(value)) is Seq and value.items is not None:
        return sequence(value.kind, [in_doubt(each) for each in value.items], value.names)
    if type(value) is Seq:
        return many(value.kind, in_doubt(value.rest), value.filled)
    if type(value) is Mapping:
        return mapping({key: in_doubt(each) for key, each in value.entries.items()}, value.key, in_doubt(value.rest))
    if type(value) is Either:
        return keep(value, in_doubt)
    return replace(value, place=DOUBTFUL) if type(value) is Array and value.place != HOST else value


def loads_data(session: Session, cls: Class) -> bool:
    """For the survey. The items of a data set are made on the host, in processes that have no GPU."""
    return not session.policy.presumes_gpu and classes.derives_from(session, cls, "data_set")


def from_type_tests(definition: Definition, values: Sequence[Value], result: Value) -> Value:
    """For the survey. That a helper such as `as_tuple` tests for a tensor does not show that this call gives it one."""
    if type(result) not in (Seq, Either) or not any(type(each) is Seq and arrays_in(each) for each in options(result)):
        return result
    uses = definition.usage.uses
    tested = [each for name, each in zip(uses, values, strict=True) if tree.TESTED_FOR_TYPE in uses[name]]
    is_speculative = tested and not any(map(arrays_in, values)) and Unknown in map(type, leaves(result))
    return keep(result, lambda each: in_doubt(each) if type(each) is Seq else each) if is_speculative else result


def as_array(value: Value, library: str, place: str) -> Array:
    hint = value.hint if type(value) is Unknown else ""
    place = HOST if library == "numpy" else DOUBTFUL if hint == "host" else place
    cut = value.source if type(value) is Unknown and origins.is_unchecked(value) and place != HOST else ""
    return Array(library, place, "bool" if hint == "mask" else "", cut=cut)


def from_member(session: Session, module: Module, value: Value, name: str) -> Value | None:
    """What has an attribute or method of this name."""
    hint = session.index.hints.get(name)
    if hint is None:
        return None
    if library := session.index.array_library(hint):
        return as_array(value, library, UNPLACED)
    libraries = session.libraries_of(module)
    if hint not in (_ANY_ARRAY, _MOSTLY_TENSOR):
        twin = libraries[0] + hint.removeprefix("cupy")
        return Object(twin if session.index.member(twin, name) else hint)
    having = (each for each in (*libraries, "cupy") if session.index.member(ARRAY_TYPES[each], name))
    library = next(having, "torch")
    if library not in libraries and library == "cupy":
        library = "numpy"
    # NumPy's arrays of objects have `item` too, and in a file about CuPy they are as common as a read.
    is_sure = hint == _MOSTLY_TENSOR and (
        session.policy.presumes_gpu or (library == "torch" and session.index.is_word("scalar_read", name))
    )
    return as_array(value, library, UNPLACED if is_sure else GUESSED)


def from_call(session: Session, module: Module, value: Value, name: str, arguments: Arguments) -> Value | None:
    libraries = session.libraries_of(module)
    index = session.index
    if index.is_word("download", name):
        # `dict.get` needs a key.
        is_bare = not arguments.positional and arguments.more is None
        downloads = is_bare and all(index.is_word("download_option", each) for each in arguments.keywords)
        # The arrays of other libraries, and futures, have such a method too.
        is_sure = session.policy.presumes_gpu or module.array_places != (False, True)
        return as_array(value, "cupy", UNPLACED if is_sure else GUESSED) if downloads and "cupy" in libraries else None
    if index.is_word("of_any_holder", name) and not session.policy.presumes_gpu and _is_built(arguments.receiver):
        return Object(MODULE)
    if index.is_word("poll", name) and not arguments.values():
        is_polled = index.has_word("polled", tree.sketch(arguments.receiver).lower())
        return Object(index.words("polled_type")[0]) if is_polled else None
    guess = from_member(session, module, value, name)
    if type(guess) is Array and _is_a_layer(session, guess, name, arguments):
        return value if type(value) is Unknown else UNKNOWN
    return guess


def _is_built(node: tree.Expr | None) -> bool:
    """As in `Model(...)` and `Model.load(...)`."""
    names = tree.dotted(node.callee).split(".")[-2:] if type(node) is tree.Call else []
    return any(name[:1].isupper() and not name.isupper() for name in names) and names[-1] != "apply"


def _is_a_layer(session: Session, guess: Array, name: str, arguments: Arguments) -> bool:
    """`model.norm(x)` gives a whole array where the method of that name takes a number."""
    member = session.index.member(ARRAY_TYPES[guess.library], name)
    is_whole = any(type(each) is Array and each.rank not in (0, PROBABLY_SCALAR) for each in options(arguments.at(0)))
    if guess.place != GUESSED or member is None or not is_whole:
        return False
    spec = signature(member[1].params)
    return len(spec.positional) > 1 and spec.annotations.get(spec.positional[1]) == "float"


def from_uses(session: Session, module: Module, value: Value, uses: list[str]) -> Value:
    """What a parameter is, going by all that its function does with it."""
    for library, mark in tree.DOCUMENTED_AS.items():
        # A file that imports only NumPy may call its arrays tensors.
        if mark in uses and (session.policy.presumes_gpu or module.array_places != (False, True)):
            return as_array(value, library, UNPLACED)
    if tree.DOCUMENTED_AS_HOST in uses and not session.policy.presumes_gpu and not _has_sure_use(session, uses):
        return named("host", value)
    best = value
    for use in uses:
        name = use.removesuffix("()")
        guess = from_member(session, module, value, name)
        if type(guess) is not Array or session.index.hints[name] == _MOSTLY_TENSOR:
            continue
        member = session.index.member(ARRAY_TYPES[guess.library], name)
        is_attribute = member is not None and member[1].attribute
        if is_attribute == (name == use) and (type(best) is not Array or best.place == GUESSED):
            best = guess
    if type(best) is Array and not all(_arrays_have(session, use.removesuffix("()")) for use in uses):
        return value
    return best


def _has_sure_use(session: Session, uses: list[str]) -> bool:
    index = session.index
    return any(index.array_library(index.hints.get(use.removesuffix("()"), "")) for use in uses)


def _arrays_have(session: Session, name: str) -> bool:
    index = session.index
    if name.startswith("<") or name in index.hints:
        return True
    return any(index.member(type_name, name.rstrip("_")) or index.member(type_name, name) for type_name in _TYPES)


_TYPES = tuple(ARRAY_TYPES.values())

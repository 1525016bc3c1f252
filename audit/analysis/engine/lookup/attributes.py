"""Reads `value.name`."""

from __future__ import annotations

import re

from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.lattice import (
    bound,
    depth_of,
    gated,
    is_hazard,
    join,
    join_all,
    keep,
    known,
    loosen,
    many,
    mapping,
    relabel,
    symbol,
)
from audit.analysis.domain.placement import DEVICE_TYPES
from audit.analysis.domain.values import (
    ANY_FIELD,
    ARRAY_TYPES,
    GUESSED,
    HOLE,
    HOST_OBJECT,
    INT,
    NONE,
    NOTHING,
    STR,
    UNKNOWN,
    Array,
    Class,
    Const,
    Device,
    DType,
    Either,
    External,
    Function,
    Gated,
    Generic,
    Host,
    Instance,
    Mapping,
    Member,
    Method,
    Object,
    Package,
    Partial,
    Seq,
    SliceValue,
    Super,
    Symbol,
    Unknown,
    Value,
    Verdict,
    Wrapped,
    const,
    options,
    plain,
)
from audit.analysis.domain.wrappers import (
    ClassMethod,
    DeviceKernel,
    Differentiable,
    ExitStack,
    Property,
    PropertyAccessor,
    Reference,
    SingleDispatch,
    StaticMethod,
    is_callable,
    wrap,
)
from audit.analysis.engine.calling import forks, library_calls
from audit.analysis.engine.lookup import fields, instances, namespaces, patches, submodules, value_writes
from audit.analysis.inference import classes, guessing, subclasses
from audit.analysis.program.modules import Module
from audit.analysis.state.frame import Frame
from audit.names import is_installed
from audit.source import tree


def attribute(frame: Frame, traced: Value, name: str, node: tree.Spanned) -> Value:
    base = plain(traced)
    if type(base) is Instance:
        value = instances.attribute(frame, traced, base, name, node)
    elif type(base) is Either:
        value = forks.for_each_option(frame, base, lambda option: attribute(frame, relabel(traced, option), name, node))
    else:
        value = _attribute(frame, base, name, node)
    if frame.policy.follows_results and type(base) in (Instance, Class, Package):
        value = join(value, value_writes.to_member(frame.session, base, name, plain(value)))
    if traced is base:
        return value
    if type(traced) is Gated:
        return gated(value, traced.path[1:]) if traced.path[:1] == (name,) else value
    assert type(traced) is Symbol
    path = f"{traced.path}.{name}"
    if traced.owner:
        return (
            symbol(traced.owner, path, value)
            if type(base) is not Instance and len(path) < frame.session.limits.symbol_length
            else value
        )
    return symbol("", path, value) if path in frame.session.subject_prefixes else value


def _attribute(frame: Frame, base: Value, name: str, node: tree.Spanned) -> Value:
    session = frame.session
    if type(base) is External:
        own = namespaces.external(session, f"{base.name}.{name}")
        if not frame.policy.sees_patches:
            return own
        # A file that keeps a library's function in a global, and replaces it, is saving the original.
        saver = frame.module if frame.defining and frame.class_body is None else None
        return join(own, patches.of_library(session, base.name, name, but_for=saver))
    if type(base) is Unknown:
        guess = guessing.from_member(session, frame.module, base, name)
        member = type(guess) is Array and session.index.member(ARRAY_TYPES[guess.library], name)
        if guess is None or not member or not member[1].attribute:
            return guessing.unknown_attribute(session, base, name)
        base = guess
    if type(base) is Array or type(base) is Object:
        return _of_library_type(frame, base, name, node)
    if type(base) is Package:
        if name == "__dict__":
            return mapping({}, STR, UNKNOWN)
        return namespaces.package_member(session, base.location, name)
    if type(base) is Class:
        own = _of_class(frame, base, name)
        if not frame.policy.trusts_constants:
            return own
        # A constructor may choose what it builds from a table that other code fills.
        is_table = type(own) in (Mapping, Seq) and not is_hazard(own)
        patched = value_writes.to_class(session, base, name, keeps_cuts=frame.policy.is_on_route or is_table)
        return join(own, keep(patched, lambda each: _bound_to_class(each, base)))
    if type(base) is Super:
        return instances.inherited(frame, base, name, node)
    if type(base) is Seq and name in base.names and base.items:
        return base.items[base.names.index(name)]
    if type(base) is Mapping and (name == "__dict__" or const(name) in base.entries):
        # It may stand for a namespace, or for a dictionary of layers.
        return base.entries.get(const(name), base)
    if type(base) is Seq or type(base) is Mapping:
        is_method = hasattr(dict if type(base) is Mapping else list, name) and name != "values"
        return Method(base, name, depth_of(base) + 1) if is_method else UNKNOWN
    if type(base) is Const or type(base) is Host or type(base) is DType:
        return NOTHING if base == NONE else Method(base, name) if name == "format" else HOST_OBJECT
    if type(base) is Device:
        return INT if name != "type" else const(DEVICE_TYPES[base.place]) if base.place in DEVICE_TYPES else STR
    if type(base) is Member:
        return _of_member(frame, base, name, node)
    if type(base) is Verdict:
        return const(base.supported) if name in ("is_supported", "supported") else _reason(base)
    if type(base) is SliceValue and name in ("start", "stop", "step"):
        return base.bounds[("start", "stop", "step").index(name)]
    if type(base) is Generic:
        return _attribute(frame, base.base, name, node)
    return _of_callable(frame, base, name, node)


def _reason(verdict: Verdict) -> Value:
    reasons = [Const("text" if HOLE in reason else "str", reason) for reason in verdict.reasons]
    return join_all(reasons) if reasons else UNKNOWN


def _of_library_type(frame: Frame, base: Array | Object, name: str, node: tree.Spanned) -> Value:
    index = frame.session.index
    member = index.member(ARRAY_TYPES[base.library] if isinstance(base, Array) else base.type, name)
    if member is None and name == "forward" and submodules.is_layer(frame.session, base):
        return base
    if member is None:
        unknown = guessing.unknown_attribute(frame.session, base, name)
        is_holder = base.place != GUESSED if isinstance(base, Array) else index.is_word("plain_holder", base.type)
        is_sought = frame.policy.sees_patches and is_holder
        return join(unknown, patches.of_library_value(frame.session, base, name)) if is_sought else unknown
    if not member[1].attribute:
        return UNKNOWN if type(base) is Array and base.place == GUESSED else Method(base, name)
    if type(base) is Array and base.place == GUESSED and name == "data":
        return UNKNOWN
    receiver = node.value if type(node) is tree.Attribute else None
    return library_calls.apply(frame, *member, Arguments([base], [receiver], receiver=receiver), node)


def _of_class(frame: Frame, cls: Class, name: str) -> Value:
    if name in ("__name__", "__qualname__"):
        return const(cls.definition.short_name)
    if name == "__subclasses__" and frame.policy.follows_overrides:
        heirs = subclasses.any_below(frame.session, cls)
        return UNKNOWN if heirs is NOTHING else wrap(Reference, many("list", heirs))
    if name == "__dict__":
        return mapping({const(each.short_name): Function(each) for each in cls.definition.methods})
    found = classes.member(frame.session, cls, name)
    if found is None:
        if name == "apply" and classes.derives_from(frame.session, cls, "custom_gradient"):
            return wrap(Differentiable, cls)
        return UNKNOWN
    if not is_callable(found) and type(found) is not Member and not fields.is_stable(frame.session, cls, name):
        return loosen(found)
    return _bound_to_class(found, cls)


def _bound_to_class(member: Value, cls: Class) -> Value:
    if type(member) is StaticMethod or type(member) is ClassMethod:
        return member.inner if type(member) is StaticMethod else bound(member.inner, cls)
    return member


def _of_member(frame: Frame, member: Member, name: str, node: tree.Spanned) -> Value:
    if name in ("name", "value"):
        if name == "name":
            return const(member.name)
        written = [getattr(each, "value", None) for each in member.cls.definition.bindings.get(member.name, ())]
        is_data = all(type(each) is not tree.Name or each.id in ("auto", "enum") for each in tree.walk(written))
        return HOST_OBJECT if is_data else UNKNOWN
    found = classes.member(frame.session, member.cls, name)
    return UNKNOWN if found is None else instances.bind(frame, found, member, member.cls, node)


def _of_callable(frame: Frame, base: Value, name: str, node: tree.Spanned) -> Value:
    if isinstance(base, Wrapped):
        if type(base) is Property and name in ("setter", "getter", "deleter"):
            return wrap(PropertyAccessor, base, name=name)
        if type(base) is SingleDispatch and name == "register":
            return UNKNOWN
        if type(base) is DeviceKernel or type(base) is ExitStack:
            return base if type(base) is DeviceKernel else Method(base, name)
        return _attribute(frame, base.inner, name, node) if base.inner != NONE else UNKNOWN
    if type(base) is Function and name in ("__name__", "__qualname__"):
        return const(base.definition.short_name)
    if type(base) is Partial and name in ("func", "__func__"):
        return base.function
    return base if name in ("__wrapped__", "__call__") else UNKNOWN


def matching(frame: Frame, traced: Value, name: Value, node: tree.Spanned) -> Value:
    """For `getattr(self, f"run_{mode}")`: each method whose name fits."""
    base = plain(traced)
    if type(base) is Package and (module := frame.session.project.module_at(base.location)) is not None:
        return matching_globals(frame, module, name)
    if type(base) is not Instance or type(name) is not Const or name.type != "text":
        return UNKNOWN
    pattern = _pattern(name)
    known_names = [each for owner in subclasses.possible_owners(frame.session, base) for each in owner.bindings]
    known_names += fields.names(frame.session, base) if frame.policy.passes_details else []
    names = [each for each in dict.fromkeys(known_names) if pattern.fullmatch(each) and each != ANY_FIELD]
    found = [plain(attribute(frame, traced, each, node)) for each in names]
    if ANY_FIELD in known_names:
        found.append(plain(attribute(frame, traced, ANY_FIELD, node)))
    return known(join_all(found))


def matching_globals(frame: Frame, module: Module, name: Value) -> Value:
    """For `getattr(module, name)` and `globals()[name]`: each global whose name fits, or each definition."""
    session = frame.session
    if not (session.policy.follows_registrations or frame.policy.lists_stores) or is_installed(module.path):
        return UNKNOWN
    patterns = [_pattern(each) for each in options(name) if type(each) is Const]
    if is_spelt := len(patterns) == len(options(name)):
        names = [each for each in module.bindings if any(pattern.fullmatch(each) for pattern in patterns)]
    else:
        names = [each for each, block in module.bindings.items() if type(block[0]) is tree.Define and each[0] != "_"]
    found = [namespaces.global_value(session, module, each) or UNKNOWN for each in names]
    is_whole = is_spelt and found and not {"*", "__getattr__"} & module.bindings.keys()
    return join_all(found if is_whole else [*found, UNKNOWN])


def _pattern(name: Const) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, str(name.value).split(HOLE))))

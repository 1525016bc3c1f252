"""Assigns to targets, and shows a variable what happened to the object that it names."""

from __future__ import annotations

import re

from msgspec.structs import replace

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments, given
from audit.analysis.domain.lattice import (
    aged,
    element_of,
    join,
    join_all,
    keep,
    loosen,
    many,
    mapping,
    maybe,
    relabel,
    stored,
    surely,
    values_of,
    widen,
    with_fields,
)
from audit.analysis.domain.values import (
    ANY_FIELD,
    ARRAY_TYPES,
    DEVICE,
    FRESH,
    NONE,
    NOTHING,
    UNKNOWN,
    Array,
    Class,
    Either,
    External,
    Gated,
    Instance,
    Mapping,
    Object,
    Package,
    Seq,
    Symbol,
    Unknown,
    Value,
    const,
    options,
    plain,
    string_of,
)
from audit.analysis.domain.wrappers import Composite, Property, is_function, wrap
from audit.analysis.engine.calling import calls, closures, methods, unknown_calls
from audit.analysis.engine.lookup import attributes, fields, namespaces, submodules
from audit.analysis.engine.syntax import containers, expressions, iteration, local_aliases, special_methods, subscripts
from audit.analysis.inference import advancing, aliases, classes, guessing, subclasses, usage
from audit.analysis.library.index import MODULE
from audit.analysis.program.modules import Definition
from audit.analysis.state.events import StateEvent, WriteEvent
from audit.analysis.state.frame import Frame
from audit.source import tree


def assign(frame: Frame, target: tree.Expr, value: Value, source: tree.Expr | None = None) -> None:
    if type(target) is tree.Name:
        _note_state(frame, target)
        _bind(frame, target.id, value, source)
    elif type(target) is tree.Attribute:
        base = expressions.trace(frame, target.value)
        instance = plain(base)
        member = classes.member(frame.session, instance.cls, target.name) if type(instance) is Instance else None
        if type(instance) is Instance and not instance.exact and frame.wants_sites and frame.policy.follows_overrides:
            _store_in_subclasses(frame, instance, target, value)
        if type(member) is Property and member.setter is not None:
            calls.call(frame, member.setter, Arguments([base, value], [target.value, source]), target)
        elif type(member) is Instance and classes.defines(member.cls, "__set__"):
            methods.call_method(frame, member, "__set__", given(base, value), target)
        else:
            if type(instance) is Instance and frame.wants_sites and _intercepts_stores(frame, instance):
                hook = attributes.attribute(frame, instance, "__setattr__", target)
                unknown_calls.call_aside(frame, hook, given(const(target.name), value), target)
            _note_state(frame, target, is_new=type(instance) is Instance and instance.age == FRESH)
            set_field(frame, base, target, value)
    elif type(target) is tree.Subscript:
        base = expressions.evaluate(frame, target.value)
        subscripts.store(frame, base, expressions.evaluate(frame, target.index), plain(value), target)
    elif type(target) is tree.Display:
        for item, part in zip(target.items, _unpack(frame, target, value), strict=True):
            assign(frame, item.value if type(item) is tree.Starred else item, part)
        if source is not None:
            local_aliases.note_unpacked(frame, target, source)


def _note_state(frame: Frame, target: tree.Name | tree.Attribute, *, is_new: bool = False) -> None:
    name = advancing.state_name(frame.definition, target) if frame.definition is not None else ""
    if name and frame.records_gaps:
        key, none = ("advancers", frame.module, name), frozenset[Definition]()
        if found := frame.session.memo.ask(key, none, advancing.advancers, frame.module, name):
            advances = frame.definition in found and not is_new
            frame.summary.events.append(StateEvent(target, *frame.when(), name, advances))


def _store_in_subclasses(frame: Frame, instance: Instance, target: tree.Attribute, value: Value) -> None:
    special_methods.call_in_subclasses(frame, instance, ("__setattr__",), target, const(target.name), value)
    for heir in subclasses.overriding(frame.session, instance.cls, target.name):
        member = classes.member(frame.session, heir, target.name)
        if type(member) is Property and member.setter is not None:
            unknown_calls.call_aside(frame, member.setter, given(Instance(heir, False), value), target)
        elif member is not None and origins.is_cut(member):
            frame.limit(target, origins.strongest(member).source)


def _intercepts_stores(frame: Frame, instance: Instance) -> bool:
    is_inside = frame.definition is not None and frame.definition.short_name == "__setattr__"
    return not is_inside and classes.defines(instance.cls, "__setattr__")


def _bind(frame: Frame, name: str, value: Value, source: tree.Expr | None) -> None:
    if (hint := frame.session.hint(name)) in ("host", "array_module"):
        value = guessing.named(hint, value)
    if type(source) is tree.Name and source.id in frame.state.locals and (shared := stored(value)) is not value:
        # Two names for one object: a change through either must not leave the other with a stale constant.
        frame.state.locals[source.id] = value = shared
    if frame.definition is not None and name in frame.definition.node.shared and type(plain(value)) is not Instance:
        value = widen(value)
    if name in frame.variables.globals:
        note_effect(frame, f"{frame.module.path}::{name}", plain(value))
    elif frame.definition is not None and name in frame.definition.node.global_writes:
        frame.variables.changed.add(name)
    else:
        frame.variables.rebound.add(name)
    frame.state.locals[name] = UNKNOWN if value is NOTHING else value
    forget(frame, name)
    if frame.policy.passes_details or frame.policy.lists_stores:
        local_aliases.note(frame, name, plain(value), source)
        if frame.summary.closures:
            closures.rebound(frame, name)
    if type(source) is tree.Call and type(value) is Either and External("cupy") in value.options:
        _note_either_library(frame, source.arguments)
    if usage.is_all_globals(source):
        frame.store(frame.module, "", UNKNOWN)
    if source is not None:
        frame.variables.sources[name] = source
    if type(source) is tree.Call and source.arguments and (subject := tree.dotted(source.arguments[0])):
        # It goes when the subject changes, which shows that the variable no longer describes it.
        frame.variables.descriptions.setdefault(subject.partition(".")[0], set()).add((subject, name))


def _note_either_library(frame: Frame, arguments: list[tree.Expr]) -> None:
    """After `xp = module_of(array)`. Code that asks takes CuPy's arrays too, though it annotates them as NumPy's."""
    for argument in arguments:
        array = frame.state.locals.get(tree.dotted(argument))
        if type(array) is Array and array.library == "numpy":
            narrow(frame, argument, join(array, replace(array, library="cupy", place=DEVICE)))


def remembered_test(frame: Frame, name: str) -> tree.Call | None:
    """The call in `is_tensor = isinstance(x, Tensor)`, if neither variable has changed since."""
    source = frame.variables.sources.get(name)
    if type(source) is not tree.Call or not source.arguments:
        return None
    subject = tree.dotted(source.arguments[0])
    return source if (subject, name) in frame.variables.descriptions.get(subject.partition(".")[0], ()) else None


def forget(frame: Frame, name: str) -> None:
    """Drop what tests have shown about a variable, or about an attribute and what is under it."""
    variables, narrowed = frame.variables, frame.state.narrowed
    variables.sources.pop(name, None)
    root, dot, _ = name.partition(".")
    if not dot:
        variables.tests.pop(name, None)
        variables.descriptions.pop(name, None)
    else:
        if tests := variables.tests.get(root):
            variables.tests[root] = {key: atom for key, atom in tests.items() if not key.startswith(name)}
        if described := variables.descriptions.get(root):
            variables.descriptions[root] = {each for each in described if not each[0].startswith(name)}
    if narrowed:
        for key in [key for key in narrowed if key.startswith(f"{name}.") or (dot and key == name)]:
            del narrowed[key]


def forget_fields(frame: Frame, name: str, cls: Class) -> None:
    """The same for those fields of an object that some code sets."""
    for key in [*frame.state.narrowed, *frame.variables.tests.get(name.partition(".")[0], ())]:
        field = re.match(rf"{re.escape(name)}\.(\w+)", key)
        if field and not fields.is_stable(frame.session, cls, field[1]):
            forget(frame, field[0])


def _unpack(frame: Frame, target: tree.Display, traced: Value) -> list[Value]:
    count, value = len(target.items), plain(traced)
    star = next((position for position, item in enumerate(target.items) if type(item) is tree.Starred), None)
    if type(value) is Either:
        fitting = [each for each in value.options if each != NONE and _fits(frame, each, count, star)]
        # Beside a tuple, an array is what a function gives when it is asked for one thing.
        has_tuple = any(type(each) is not Array and type(each) is not Unknown for each in fitting)
        rows = [_unpack(frame, target, each) for each in fitting if type(each) is not Array or not has_tuple]
        return [join_all(column) for column in zip(*rows, strict=True)] if rows else [UNKNOWN] * count
    items = iteration.items(frame, traced)
    if items is not None and _fits(frame, value, count, star):
        if star is None:
            return list(items)
        end = len(items) - (count - star - 1)
        return [*items[:star], many("list", join_all(items[star:end])), *items[end:]]
    element = iteration.element(frame, traced, target)
    parts = [many("list", element) if position == star else element for position in range(count)]
    if type(traced) is Gated and traced.path and traced.path[0].isdigit() and int(traced.path[0]) < count:
        parts[int(traced.path[0])] = Gated(plain(element), traced.path[1:])
    if type(element) is Array and element.rank is not None and element.rank < 0 and type(value) is Array:
        # Unpacking an array of unknown rank gives its rows at least as often as its numbers.
        return [Array(element.library, element.place, element.dtype)] * count
    return parts


def _fits(frame: Frame, value: Value, count: int, star: int | None) -> bool:
    items = iteration.items(frame, value)
    return items is None or (len(items) == count if star is None else len(items) >= count - 1)


def set_field(frame: Frame, base: Value, target: tree.Attribute, value: Value) -> None:
    if hint := frame.session.hint(target.name):
        value = guessing.named(hint, value)
    if type(base) is Class and frame.policy.tracks_premises and frame.state.path:
        # Every instance that does not set its own sees it.
        frame.summary.events.append(WriteEvent(target, *frame.when(), f"self.{target.name}"))
    if note_write(frame, base, target.name, target):
        # A proof about this state would be about another moment, so tests of it are opaque from here on.
        value = widen(plain(value))
    _put_field(frame, plain(base), target, stored(value))
    if type(holder := plain(base)) is Instance and type(target.value) is not tree.Name and frame.wants_sites:
        _put_in_namesakes(frame, holder, target.name, value)


def _put_in_namesakes(frame: Frame, holder: Instance, name: str, value: Value) -> None:
    """An object that is reached through a field or a container may be one that a variable names."""
    variables = frame.state.locals
    for variable, other in list(variables.items()):
        if type(other) is Instance and other.cls == holder.cls and other.exact and variable in frame.variables.sources:
            variables[variable] = join(other, with_fields(other, {name: stored(plain(value))}))


def _put_field(frame: Frame, base: Value, target: tree.Attribute, value: Value) -> None:
    name = tree.dotted(target)
    if name:
        forget(frame, name)
    if frame.policy.lists_stores:
        note_store(frame, base, "" if target.name == "__dict__" else target.name, value)
    if type(base) is Instance:
        _update(frame, target.value, with_fields(base, {target.name: value}), rebuilt=True)
    elif type(base) is Mapping and target.name not in tree.NAMESPACE_FIELDS:
        _update(frame, target.value, containers.with_item(base, const(target.name), widen(plain(value))), rebuilt=True)
    elif type(base) is Array and type(value) is Array and target.name == "data":
        _update(frame, target.value, value, rebuilt=True)
    elif type(base) in (Object, Composite) and _becomes_a_part(frame, base, target.name, value):
        _update(frame, target.value, wrap(Composite, base, parts=aged(plain(value))), rebuilt=True)
    elif type(base) is Either:
        changed = keep(base, lambda each: _with_weak_field(each, target.name, value))
        _update(frame, target.value, changed, rebuilt=True)
    elif name and (type(base) not in (Array, Class, Package, External) or _is_new_attribute(frame, base, target.name)):
        frame.state.narrowed[name] = value if type(value) is Gated else widen(value)


def _becomes_a_part(frame: Frame, holder: Value, name: str, value: Value) -> bool:
    """Whether a library's layer is given one of the project's, in place of a layer that it calls."""
    session = frame.session
    is_called = session.index.is_word("layer_part", name) and holder != Object(MODULE)
    return is_called and submodules.is_layer(session, holder) and submodules.runs_own_code(session, plain(value))


def _with_weak_field(holder: Value, name: str, value: Value) -> Value:
    if type(holder) is Mapping:
        return join(holder, containers.with_item(holder, const(name), widen(plain(value))))
    return with_fields(holder, {name: maybe(value)}) if type(holder) is Instance else holder


def _is_new_attribute(frame: Frame, base: Value, name: str) -> bool:
    return type(base) is Array and frame.session.index.member(ARRAY_TYPES[base.library], name) is None


def note_store(frame: Frame, holder: Value, name: str, value: Value, names: tuple[str, ...] = ()) -> None:
    if type(holder) is Either and Package in map(type, holder.options):
        for each in holder.options:
            note_store(frame, each, name, value, names)
        return
    module = frame.session.project.module_at(holder.location) if type(holder) is Package else None
    frame.store(module or holder, name, value, names)
    if module is not None and name and (home := namespaces.home(frame.session, module, name))[0] is not module:
        frame.store(*home, value)


def note_write(frame: Frame, base: Value, name: str, node: tree.Spanned) -> bool:
    """Record a write to a kernel's own state. An empty name stands for any attribute."""
    if type(base) is not Symbol or not base.owner:
        return False
    if frame.state.path:
        frame.summary.events.append(WriteEvent(node, *frame.when(), f"{base.path}.{name}" if name else base.path))
    return True


def set_any_field(
    frame: Frame, base: Value, holder: tree.Expr | None, value: Value, node: tree.Spanned, names: tuple[str, ...] = ()
) -> None:
    """Under a name that is computed: one of `names`, if there are any."""
    instance, value = plain(base), stored(plain(value))
    if frame.policy.lists_stores:
        note_store(frame, instance, "", value, names)
    if holder is not None and type(instance) is Instance:
        note_write(frame, base, "", node)
        callees = keep(value, lambda each: each if is_function(each) else NOTHING)
        changes = {
            name: join(each, callees) if is_function(each) else widen(each) for name, each in instance.fields.items()
        }
        changes[ANY_FIELD] = join(surely(changes.get(ANY_FIELD, NOTHING)), loosen(value))
        update(frame, holder, with_fields(instance, changes))
    elif holder is not None and type(instance) is Seq and instance.kind in ("sequential", "module-list"):
        update(frame, holder, many(instance.kind, join(element_of(instance), value)))


def note_change(frame: Frame, node: tree.Expr | None, contents: Value = UNKNOWN) -> None:
    """Something of unknown type was changed in place, and is now at least `contents`."""
    if frame.policy.lists_stores and node is not None:
        if (owner := namespace_of(node)) is not None:
            note_store(
                frame, expressions.peek(frame, owner), "", values_of(contents) if type(contents) is Mapping else UNKNOWN
            )
        elif type(node) is tree.Attribute:
            note_store(frame, expressions.peek(frame, node.value), node.name, contents)
        elif type(node) is tree.Name and (home := namespaces.imported_from(frame, node.id)):
            frame.store(*home, contents)
        elif type(node) is tree.Call:
            frame.store(UNKNOWN, aliases.name_of(node), contents)
        elif type(node) is tree.Subscript:
            note_change(frame, node.value, mapping({}, UNKNOWN, contents))
    if node is not None and (name := tree.dotted(node)):
        if frame.policy.tracks_premises and type(node) is tree.Attribute:
            base = expressions.peek_traced(frame, node.value)
            if note_write(frame, base, node.name, node):
                _put_field(frame, plain(base), node, UNKNOWN)
        forget(frame, name)


def note_effect(frame: Frame, key: str, value: Value) -> None:
    effects = frame.summary.effects
    effects[key] = join(effects.get(key, NOTHING), aged(value))


def note_global(frame: Frame, key: str, value: Value) -> None:
    """A callee has set it."""
    path, _, name = key.rpartition("::")
    if path != frame.module.path or (name in frame.state.locals and name not in frame.variables.globals):
        return
    if name in frame.state.locals:
        frame.state.locals[name] = join(plain(frame.state.locals[name]), value)
    frame.state.narrowed.pop(name, None)
    forget(frame, name)


def update(frame: Frame, node: tree.Expr, value: Value) -> None:
    """The object that `node` names is now `value`."""
    _update(frame, node, value, rebuilt=False)


def _update(frame: Frame, node: tree.Expr, value: Value, *, rebuilt: bool) -> None:
    """`rebuilt` says that only one of its fields changed, which has been noted already."""
    if type(node) is tree.Name:
        name = node.id
        if frame.policy.lists_stores and (home := namespaces.imported_from(frame, name)):
            frame.store(*home, value)
        if frame.policy.lists_stores and type(source := frame.variables.sources.get(name)) is tree.Call:
            frame.store(UNKNOWN, aliases.name_of(source), value)
        if frame.variables.aliases:
            local_aliases.pass_on(frame, name, value)
        if name in frame.variables.globals or (name not in frame.state.locals and frame.definition is None):
            note_effect(frame, f"{frame.module.path}::{name}", plain(value))
        if name in frame.state.locals:
            frame.state.locals[name] = (
                value if type(value) is Gated else relabel(_label_of(frame.state.locals[name], value), value)
            )
            frame.variables.changed.add(name)
        elif type(value) is Gated or (type(value) is Instance and value.age != FRESH):
            frame.state.narrowed[name] = value
        if not rebuilt:
            forget(frame, name)
    elif (owner := namespace_of(node)) is not None:
        base = expressions.peek_traced(frame, owner)
        set_any_field(frame, base, owner, values_of(value) if type(value) is Mapping else UNKNOWN, node)
    elif usage.is_all_globals(node):
        frame.store(frame.module, "", value.rest if type(value) is Mapping else UNKNOWN)
        for key, each in value.entries.items() if type(value) is Mapping else ():
            frame.store(frame.module, "", each, (string_of(key) or "",))
    elif type(node) is tree.Attribute and tree.root_name(node):
        base = expressions.peek_traced(frame, node.value)
        if type(plain(value)) is Instance or type(value) is Gated:
            value = value if type(value) is Gated else relabel(expressions.peek_traced(frame, node), value)
        else:
            note_write(frame, base, node.name, node)
        if type(base) is Class:
            # What is changed in place belongs to the class that defines it.
            base = classes.definer(base, node.name) or base
        _put_field(frame, plain(base), node, value)
    elif (item := tree.as_subscript(node)) is not node:
        _update(frame, item, value, rebuilt=rebuilt)
    elif type(node) is tree.Call:
        frame.store(UNKNOWN, aliases.name_of(node), value)
    elif type(node) is tree.Attribute and frame.policy.lists_stores:
        note_store(frame, expressions.peek(frame, node.value), node.name, value)
    elif type(node) is tree.Subscript and (tree.root_name(node) or frame.policy.lists_stores):
        container = expressions.peek(frame, node.value)
        if type(container) is Unknown:
            note_change(frame, node.value, mapping({}, UNKNOWN, value))
        elif any(type(each) is Seq or type(each) is Mapping for each in options(container)):
            index = expressions.peek(frame, node.index)
            is_exact = type(container) is Seq and container.kind == "tuple"
            _update(
                frame, node.value, containers.with_item(container, index, value, keep_fresh=is_exact), rebuilt=False
            )


def namespace_of(node: tree.Expr) -> tree.Expr | None:
    """The `x` of `x.__dict__` or `vars(x)`."""
    if type(node) is tree.Attribute and node.name in tree.NAMESPACE_FIELDS:
        return node.value
    return (
        node.arguments[0] if type(node) is tree.Call and tree.dotted(node.callee) == "vars" and node.arguments else None
    )


def _label_of(old: Value, new: Value) -> Value:
    """A list that was changed no longer is the one that was tested or gated."""
    return old if type(plain(new)) is Instance else UNKNOWN


def narrow(frame: Frame, node: tree.Expr, value: Value) -> None:
    """More is known about what `node` names, though nothing has changed."""
    name, state = tree.dotted(node), frame.state
    if name in state.locals:
        state.locals[name] = relabel(state.locals[name], value)
    elif name:
        is_labelled = frame.policy.tracks_premises
        state.narrowed[name] = relabel(expressions.peek_traced(frame, node), value) if is_labelled else value

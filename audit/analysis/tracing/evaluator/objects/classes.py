"""Makes classes and their instances, and looks names up in them."""

from __future__ import annotations

from audit.analysis.program.modules import ClassDefinition
from audit.analysis.tracing.evaluator.arrays import subclasses
from audit.analysis.tracing.evaluator.lookup import namespaces
from audit.analysis.tracing.evaluator.objects import attributes, calls, functions
from audit.analysis.tracing.evaluator.syntax import expressions, forking, statements
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    EMPTY,
    NONE,
    Arguments,
    Choice,
    Class,
    Descriptor,
    Dict,
    External,
    Function,
    Instance,
    Items,
    Known,
    Source,
    Unknown,
    Value,
    given,
    leaves,
)
from audit.analysis.tracing.machine import Frame, Machine
from audit.source import tree

_CONTAINERS = {
    "builtins.dict": "dict", "builtins.list": "list", "builtins.set": "set", "builtins.tuple": "tuple",
    "builtins.str": "scalar", "builtins.int": "scalar", "builtins.float": "scalar",
}  # fmt: skip
_PLAIN_BASES = ("builtins.", "typing.", "abc.", "collections.abc.")


def create(frame: Frame, index: int) -> Value:
    m, source = frame.m, frame.module.source
    assert source is not None
    definition = source.classes[index]
    node = definition.node
    where = tree.Name(node.start, node.end, definition.short_name)
    cls = Class(m.trail.tick(), definition.short_name, frame.module, definition)
    cls.scope = frame.scope
    bases = [expressions.evaluate(frame, each.value if type(each) is tree.Subscript else each) for each in node.bases]
    set_bases(m, cls, bases)
    keywords = {name: expressions.evaluate(frame, each) for name, each in node.keywords if name}
    if type(chosen := keywords.pop("metaclass", None)) is Class:
        cls.metaclass = chosen
    if frame.module.is_model:
        cls.api = f"{frame.module.name.removeprefix('models.')}.{node.name}"
    elif frame.module.is_project and _changes_library(m, cls, definition):
        m.is_doubted = True
    if cls.born < 0 and frame.scope is None:
        cls.pending = {name: list(block) for name, block in definition.bindings.items()}
    else:
        body = Frame(m, frame.module, node.name, frame.caller, frame.site)
        body.names, body.scope = cls, frame.scope
        statements.run(body, node.body)
        for name in list(cls.cells):
            name_descriptor(frame, cls, name)
    return functions.decorate(frame, _finish(frame, cls, keywords, where), node.decorators)


def _changes_library(m: Machine, cls: Class, definition: ClassDefinition) -> bool:
    """Whether it has a hook that no model calls, or a base whose construction only a row describes."""
    rows = [m.index.row(each.name) for each in cls.bases if type(each) is External]
    return any(row and row.sites for row in rows) or any(
        m.index.is_word("unmodelled_hook", name) for name in definition.bindings
    )


def _finish(frame: Frame, cls: Class, keywords: dict[str, Value], node: tree.Spanned) -> Value:
    m, metaclass = frame.m, cls.metaclass
    if metaclass is None or not any(lookup(m, metaclass, name) for name in ("__new__", "__init__")):
        initialise_subclass(frame, cls, keywords, node)
        return cls
    members = m.new_dict(namespaces.find_all(m, cls))
    members.owner = cls
    arguments = Arguments([Known(cls.name), Items(cls.bases), members], keywords)
    made = calls.call(frame, attributes.load(frame, metaclass, "__new__", node), arguments.after(metaclass), node)
    if type(made) is Class and (initialiser := lookup(m, metaclass, "__init__")) is not None:
        calls.call(frame, initialiser, arguments.after(made), node)
    return made if type(made) is Class else cls


def from_members(frame: Frame, metaclass: Value | None, arguments: Arguments, node: tree.Spanned) -> Value:
    """What `type(name, bases, members)` does."""
    m, (name, bases, members) = frame.m, (arguments.at(position) for position in range(3))
    if type(members) is not Dict or type(bases) is not Items:
        return m.unknown(source=Source.UNSEEN)
    cls = members.owner
    if type(cls) is not Class or cls.name != getattr(name, "value", None):
        cls = Class(m.trail.tick(), str(getattr(name, "value", "?")), frame.module, None)
    set_bases(m, cls, list(bases.known))
    cls.metaclass = metaclass if type(metaclass) is Class else cls.metaclass
    cls.cells = dict(members.cells)
    initialise_subclass(frame, cls, arguments.keywords, node)
    return cls


def set_bases(m: Machine, cls: Class, bases: list[Value]) -> None:
    chosen = [max(leaves(each), key=lambda option: type(option) is Class) for each in bases]
    if any(type(each) is Choice for each in bases) and cls.module.is_project:
        m.is_doubted = True
    cls.bases = tuple(m.externals.get(each.name, each) if type(each) is External else each for each in chosen)
    orders = [list(each.mro) if type(each) is Class else [each] for each in cls.bases]
    cls.mro = (cls, *_linearise([*orders, list(cls.bases)]))
    inherited = [each.metaclass for each in cls.bases if type(each) is Class and each.metaclass is not None]
    cls.metaclass = max(inherited, key=lambda each: len(each.mro), default=None)


def _linearise(orders: list[list[Value]]) -> list[Value]:
    """C3, or the first head where no order is consistent."""
    result = []
    while orders := [order for order in orders if order]:
        heads = [order[0] for order in orders]
        head = next((each for each in heads if not any(each in order[1:] for order in orders)), heads[0])
        result.append(head)
        orders = [[each for each in order if each is not head] for order in orders]
    return result


def initialise_subclass(frame: Frame, cls: Class, keywords: dict[str, Value], node: tree.Spanned) -> None:
    hook = lookup(frame.m, cls, "__init_subclass__", cls)
    if hook is not None:
        calls.call(frame, hook.function if type(hook) is Descriptor else hook, Arguments([cls], keywords), node)


def name_descriptor(frame: Frame, cls: Class, name: str) -> None:
    member, node = cls.cells.get(name), tree.Name(0, 0, name)
    if type(member) is Instance and (hook := attributes.special(frame, member, "__set_name__", node)) is not None:
        calls.call(frame, hook, given(cls, Known(name)), node)


def lookup(m: Machine, cls: Class, name: str, after: Class | None = None) -> Value | None:
    for each in cls.mro if after is None else cls.mro[cls.mro.index(after) + 1 :]:
        if type(each) is Class:
            found = namespaces.find(m, each, name) if name in each.pending else each.cells.get(name)
            if found is not None:
                return found if type(found) is not Choice else _with_inherited(m, found, cls, name, each)
    return None


def _with_inherited(m: Machine, found: Choice, cls: Class, name: str, owner: Class) -> Value | None:
    value = m.resolve(found)
    if ABSENT not in leaves(value):
        return value
    inherited = lookup(m, cls, name, owner)
    if inherited is None:
        return None if value is ABSENT else forking.present(value)
    return forking.mapped(m, value, lambda each: inherited if each is ABSENT else each)


def overrides(m: Machine, instance: Value, name: str) -> bool:
    """Whether its method may be another than the one in a library's model."""
    method = lookup(m, instance.cls, name) if type(instance) is Instance and type(instance.cls) is Class else None
    return not (type(method) is Function and method.module.is_model)


def definer(m: Machine, cls: Value, name: str) -> Class | None:
    return next((each for each in getattr(cls, "mro", ()) if type(each) is Class and name in each.cells), None)


def unread_base(cls: Value) -> Unknown | None:
    """It stands for whatever an ancestor that was not read provides."""
    for each in getattr(cls, "mro", ()):
        if type(each) is Unknown:
            return each
        if type(each) is External and not each.name.startswith(_PLAIN_BASES):
            return Unknown(0, source=Source.LIBRARY)
    return None


def call(frame: Frame, cls: Class, arguments: Arguments, node: tree.Spanned) -> Value:
    hook = cls.metaclass and lookup(frame.m, cls.metaclass, "__call__")
    return calls.call(frame, hook, arguments.after(cls), node) if hook else instantiate(frame, cls, arguments, node)


def instantiate(frame: Frame, cls: Class, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m
    if any(type(each) is External and each.name == "builtins.type" for each in cls.mro):
        return from_members(frame, cls, arguments, node)
    # What captured code makes may also die there, which only the summaries follow.
    m.is_doubted |= m.graph is not None and cls.module.is_project and lookup(m, cls, "__del__") is not None
    maker = lookup(m, cls, "__new__")
    made: Value
    if maker is None and subclasses.extends(cls, "torch.Tensor"):
        made = subclasses.as_instance(frame, cls, arguments.at(0, "data"), node)
    elif maker is None:
        made = allocate(frame, cls, arguments, node)
    else:
        made = calls.call(frame, maker.function if type(maker) is Descriptor else maker, arguments.after(cls), node)
    return forking.split(m, made, lambda each: _initialise(frame, cls, each, arguments, node))


def _initialise(frame: Frame, cls: Class, made: Value, arguments: Arguments, node: tree.Spanned) -> Value:
    if subclasses.class_of(made) is cls and (own := subclasses.member(frame, made, "__init__", node)) is not None:
        calls.call(frame, own, arguments, node)
    if type(made) is not Instance or type(made.cls) is not Class or cls not in made.cls.mro:
        return made
    initialiser = lookup(frame.m, made.cls, "__init__")
    if type(initialiser) is Function:
        functions.invoke(frame, initialiser, arguments.after(made), node)
    elif initialiser is not None:
        calls.call(frame, attributes.bind(frame, initialiser, made, made.cls, node), arguments, node)
    elif made.inner is not None and type(made.inner) not in (Items, Known):
        calls.call_method(frame, made.inner, "__init__", arguments, node)
    elif unread_base(cls) is not None:
        # Such a base, as a settings library's, may set any attribute, the declared ones too.
        made.is_open = True
        for name in (
            name for each in cls.mro if type(each) is Class and each.definition for name in each.definition.annotated
        ):
            made.cells[name] = arguments.keywords.get(name) or frame.m.unknown(source=Source.SETTING)
    return made


def allocate(frame: Frame, cls: Class, arguments: Arguments, node: tree.Spanned) -> Instance:
    m = frame.m
    instance = Instance(m.trail.tick(), cls)
    sources = [each.module.source for each in cls.mro if type(each) is Class and each.definition]
    if any(source is not None and m.is_about_capture(source.path) for source in sources):
        m.instances.append(instance)
    base = next((each for each in cls.mro if type(each) is External and each.name in _CONTAINERS), None)
    if base is not None:
        kind = _CONTAINERS[base.name]
        if kind in ("tuple", "scalar"):
            first = arguments.positional[:1]
            instance.inner = (
                calls.call(frame, base, Arguments(first), node) if first else EMPTY if kind == "tuple" else NONE
            )
        else:
            instance.inner = m.new_dict() if kind == "dict" else m.new_list([], kind=kind)
            if type(instance.inner) is Dict and instance.born < 0:
                instance.inner.home, instance.inner.is_registry = cls.module, True
    return instance

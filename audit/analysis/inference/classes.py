"""Classes: their ancestors and their own attributes."""

from __future__ import annotations

from collections.abc import Sequence

from audit.analysis.domain.lattice import loosen, outdated, stored
from audit.analysis.domain.values import (
    NO_FIELDS,
    NONE,
    UNKNOWN,
    Ancestors,
    Class,
    External,
    Fields,
    Function,
    Generic,
    Member,
    Partial,
    Unknown,
    Value,
    Wrapped,
    options,
)
from audit.analysis.library.index import MODULE, is_standard
from audit.analysis.program.modules import ClassDefinition, Definition
from audit.analysis.state import configured_guards
from audit.analysis.state.frame import Frame
from audit.analysis.state.session import Session
from audit.catalogue import load
from audit.source import tree
from audit.source.mentions import STORED

CONSTRUCTORS = ("__init__", "__post_init__")
_UNKNOWN_BASE = Ancestors([UNKNOWN])
_ENUMS = frozenset({"Enum", "IntEnum", "StrEnum", "Flag", "IntFlag"})


def class_of(session: Session, definition: ClassDefinition) -> Class:
    """The class, as seen from outside the code that defines it."""
    return session.memo.ask(definition, Class(definition, _UNKNOWN_BASE), _at_module_level, session, definition)


def _at_module_level(session: Session, definition: ClassDefinition) -> Class:
    frame = Frame(session, definition.module, "<module>")
    enclosure = definition.node.name.rpartition(".")[0]
    for sibling in definition.module.classes[: definition.index] if enclosure else ():
        if sibling.node.name == f"{enclosure}.{sibling.short_name}":
            frame.state.locals[sibling.short_name] = class_of(session, sibling)
    return build(frame, definition, NO_FIELDS)


def build(frame: Frame, definition: ClassDefinition, closure: Fields) -> Class:
    bases: list[Value] = []
    for node in definition.node.bases:
        value = frame.session.plugins.evaluate(frame, node.value if type(node) is tree.Subscript else node)
        found = [each.base if type(each) is Generic else each for each in options(value)]
        usable = [
            each
            for each in found
            if (type(each) is Class and each.definition is not definition) or type(each) is External
        ]
        # A base that is one of several classes counts as all of them.
        bases += [each for each in usable if type(each) is Class] or usable[:1] or [UNKNOWN]
    orders = [[base, *(base.ancestors if type(base) is Class else ())] for base in bases]
    return Class(definition, Ancestors(_linearise(orders)), closure)


def _linearise(orders: list[list[Value]]) -> tuple[Value, ...]:
    """C3, or the first head where no order is consistent."""
    if len(orders) == 1:
        return tuple(orders[0])
    result = []
    while orders := [order for order in orders if order]:
        heads = [order[0] for order in orders]
        head = next((each for each in heads if not any(each in order[1:] for order in orders)), heads[0])
        result.append(head)
        orders = [[each for each in order if each != head] for order in orders]
    return tuple(result)


def lineage(cls: Class) -> list[Class]:
    """The class and its ancestors in the project, in resolution order."""
    return [cls, *[each for each in cls.ancestors if type(each) is Class]]


def definer(cls: Class, name: str, after: ClassDefinition | None = None) -> Class | None:
    for each in (cls, *cls.ancestors):
        if type(each) is Class:
            if after is None and name in each.definition.bindings:
                return each
            if each.definition is after:
                after = None
    return None


def defines(cls: Class, name: str) -> bool:
    return definer(cls, name) is not None


def inherits(cls: Class, library_type: str) -> bool:
    return any(type(each) is External and each.name.rpartition(".")[2] == library_type for each in cls.ancestors)


def derives_from(session: Session, cls: Class, meaning: str) -> bool:
    """Whether one of its bases is among the catalogue's words of that meaning."""
    return any(type(each) is External and session.index.is_word(meaning, each.name) for each in cls.ancestors)


def is_metaclass(cls: Class) -> bool:
    return inherits(cls, "type") or inherits(cls, "ABCMeta")


def is_protocol(cls: Class) -> bool:
    """A class that only derives from one is not."""
    return "Protocol" in decorator_names(cls.definition.node.bases)


def is_enum(cls: Class) -> bool:
    return any(type(each) is External and each.name.rpartition(".")[2] in _ENUMS for each in cls.ancestors)


def is_module(session: Session, cls: Class) -> bool:
    return any(type(each) is External and MODULE in session.index.lineage(each.name) for each in cls.ancestors)


def is_abstract(member: Value | None) -> bool:
    """A method that only stands for its overrides."""
    while isinstance(member, Wrapped) or type(member) is Partial:
        member = member.inner if isinstance(member, Wrapped) else member.function
    return type(member) is Function and is_placeholder(member.definition)


def is_placeholder(definition: Definition) -> bool:
    node, owner = definition.node, definition.owner
    if not node.is_stub or owner is None:
        return False
    marks = decorator_names([*node.decorators, *owner.node.bases])
    return bool(definition.body) or "abstractmethod" in marks or "Protocol" in marks


def decorator_names(nodes: Sequence[tree.Expr]) -> list[str]:
    plain = [
        node.callee if type(node) is tree.Call else node.value if type(node) is tree.Subscript else node
        for node in nodes
    ]
    return [tree.dotted(node).rpartition(".")[2] for node in plain]


def member(session: Session, cls: Class, name: str, after: ClassDefinition | None = None) -> Value | None:
    owner = definer(cls, name, after)
    return None if owner is None else session.memo.ask((owner, name), UNKNOWN, _own_member, session, owner, name)


def _own_member(session: Session, cls: Class, name: str) -> Value:
    definition = cls.definition
    binding = definition.bindings[name]
    is_data = all(type(statement) is not tree.Define for statement in binding)
    if is_data and is_enum(cls) and not name.startswith("_"):
        return Member(cls, name)
    frame = Frame(session, definition.module, definition.node.name)
    frame.class_body, frame.defining = definition, name
    frame.state.locals.update(cls.closure)
    if type(binding[0]) is not tree.Assign:
        frame.state.locals.pop(name, None)
    session.plugins.run(frame, binding)
    value = outdated(session.logic, stored(frame.state.locals.get(name, UNKNOWN)))
    if is_data and value != NONE and may_change(session, cls, name):
        value = loosen(value)
    return configured_guards.designate(session, f"{definition.name}.{name}", value)


def may_change(session: Session, cls: Class, name: str) -> bool:
    if not session.policy.trusts_constants or any(name in each.definition.writers for each in lineage(cls)):
        return True
    return bool(session.project.mentioning(STORED + name))


def is_record(cls: Class) -> bool:
    """Whether its constructor is made from its annotations."""
    words = load().words
    decorated = any(name in words["record_decorator"] for name in decorator_names(cls.definition.node.decorators))
    return decorated or any(inherits(cls, base) for base in words["record_base"])


def record_fields(session: Session, cls: Class) -> dict[str, ClassDefinition]:
    """Each field in order, with the class that declares it."""
    return session.memo.ask(("record", cls), {}, _record_fields, cls)


def record_fields_for(session: Session, cls: Class, option: str) -> list[str]:
    """Those that take part in `repr` or in `compare`."""

    def is_left_out(call: tree.Expr | None, keyword: str) -> bool:
        written = dict(call.keywords).get(keyword) if type(call) is tree.Call else None
        return type(written) is tree.Literal and written.value is False

    keyword = "eq" if option == "compare" else option
    records = [each for each in lineage(cls) if is_record(each)]
    makers = [each for each in records if not any(is_left_out(one, keyword) for one in each.definition.node.decorators)]
    found = record_fields(session, makers[0]) if makers else {}
    return [name for name, owner in found.items() if not is_left_out(owner.annotated[name].value, option)]


def _record_fields(cls: Class) -> dict[str, ClassDefinition]:
    return {
        name: each.definition
        for each in reversed(lineage(cls))
        if is_record(each)
        for name, statement in each.definition.annotated.items()
        if "ClassVar" not in tree.sketch(statement.annotation) and "KW_ONLY" not in tree.sketch(statement.annotation)
    }


def is_open(session: Session, cls: Class) -> bool:
    """Whether a base that was not read may set any attribute, as a settings class does from the environment."""
    return any(
        type(each) is Unknown or (type(each) is External and not _is_inert(session, each.name))
        for each in cls.ancestors
    )


def _is_inert(session: Session, base: str) -> bool:
    if session.index.is_word("open_base", base):
        return False
    return is_standard(base) or session.index.row(base) is not None

"""Classes that derive from a library's container, such as `nn.Sequential` or `dict`. A field stands for their items."""

from __future__ import annotations

from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.lattice import bound, many, stored
from audit.analysis.domain.values import CONTENTS, NONE, NOTHING, UNKNOWN, Class, External, Instance, Value, plain
from audit.analysis.domain.wrappers import ContainerMethod, wrap
from audit.analysis.engine.calling import calls, methods
from audit.analysis.engine.lookup import attributes, submodules
from audit.analysis.engine.syntax import assignment, subscripts
from audit.analysis.state.flow import unnamed
from audit.analysis.state.frame import Frame
from audit.analysis.state.session import Session
from audit.source import tree

_ROLES = ("sequential", "module-list", "module-dict")
_BUILT_IN = (
    "builtins.list",
    "builtins.dict",
    "collections.OrderedDict",
    "collections.UserDict",
    "collections.UserList",
)
_SPECIAL = ("__init__", "__getitem__", "__setitem__")


def base_of(session: Session, cls: Class) -> External | None:
    for each in cls.ancestors:
        if type(each) is External:
            row = session.index.rows.get(each.name)
            if each.name in _BUILT_IN or (row is not None and row.role in _ROLES):
                return each
    return None


def method(session: Session, receiver: Value, cls: Class, name: str) -> Value | None:
    base = base_of(session, cls)
    if base is None:
        return None
    like = dict if base.name.lower().endswith("dict") else list
    is_inherited = name in _SPECIAL if name.startswith("__") else name == "forward" or hasattr(like, name)
    return bound(wrap(ContainerMethod, base, name=name), receiver) if is_inherited else None


def field_of(holder: tree.Expr) -> tree.Attribute:
    return tree.Attribute(holder.start, holder.end, holder, CONTENTS)


def contents(frame: Frame, instance: Instance, node: tree.Spanned) -> Value | None:
    if base_of(frame.session, instance.cls) is None:
        return None
    return plain(attributes.attribute(frame, instance, CONTENTS, node))


def built(frame: Frame, base: Value, arguments: Arguments, node: tree.Spanned) -> Value:
    return stored(calls.call(frame, base, arguments, node))


def call(frame: Frame, callee: ContainerMethod, arguments: Arguments, node: tree.Spanned) -> Value:
    receiver, holder, rest = arguments.at(0), arguments.node(0), arguments.rest()
    if type(receiver) is not Instance:
        return UNKNOWN
    if type(holder) is tree.Call and frame.definition is not None and frame.definition.node.parameters:
        holder = tree.Name(holder.start, holder.end, frame.definition.node.parameters[0].name)
    rest.receiver = field = field_of(holder or unnamed(node))
    if callee.name == "__init__":
        assignment.set_field(frame, receiver, field, built(frame, callee.inner, rest, node))
        return NONE
    items, subscript = (
        contents(frame, receiver, node) or UNKNOWN,
        tree.Subscript(node.start, node.end, field, unnamed(node)),
    )
    if callee.name == "__getitem__":
        return subscripts.load(frame, items, rest.at(0), subscript)
    if callee.name == "__setitem__":
        subscripts.store(frame, items, rest.at(0), rest.at(1), subscript)
        return NONE
    if callee.name != "forward":
        return methods.call_method(frame, items, callee.name, rest, node)
    # A layer that is assigned to an attribute joins the sequence too.
    layers = submodules.children(frame, receiver)
    return calls.call(frame, many("sequential", layers), rest, node) if layers is not NOTHING else rest.at(0)


def is_sequential(session: Session, cls: Class) -> bool:
    base = base_of(session, cls)
    return base is not None and getattr(session.index.rows.get(base.name), "role", "") == "sequential"

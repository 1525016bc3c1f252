"""Classes that derive from a library's layer, optimiser or distribution.

Where the base's constructor decides what its methods do, the object that its row gives is kept in the field in which a
container keeps its items.
"""

from __future__ import annotations

from audit.analysis.domain.lattice import bound, join_all, mapping
from audit.analysis.domain.values import (
    CONTENTS,
    UNKNOWN,
    Class,
    External,
    Instance,
    Method,
    Object,
    Value,
    options,
    plain,
)
from audit.analysis.domain.wrappers import Composite, ContainerMethod, Transformed, wrap
from audit.analysis.engine.lookup import attributes, submodules
from audit.analysis.inference import classes
from audit.analysis.state.frame import Frame
from audit.analysis.state.session import Session
from audit.source import tree


def stateful(session: Session, cls: Class) -> External | None:
    for each in cls.ancestors:
        row = session.index.rows.get(each.name) if type(each) is External else None
        if type(each) is External and row is not None and row.role in ("holds-transforms", "hooks-on-tensors"):
            return each
        if type(each) is External and row is not None and "obj(" in row.returns:
            return each if row.sites or row.returns != f"obj('{each.name}')" else None
    return None


def forward(frame: Frame, receiver: Value, cls: Class, base: str, node: tree.Spanned) -> Value:
    """A library layer's own, which calls the helpers that the class overrides."""
    helpers = [name for name in frame.session.index.words("layer_helper") if classes.defines(cls, name)]
    parts = [plain(attributes.attribute(frame, receiver, name, node)) for name in helpers]
    return wrap(Composite, Object(base), parts=join_all(parts)) if parts else Object(base)


def method(frame: Frame, receiver: Value, cls: Class, name: str, node: tree.Spanned) -> Value | None:
    session, instance = frame.session, plain(receiver)
    if name == CONTENTS or type(instance) is not Instance or (base := stateful(session, cls)) is None:
        return None
    if name == "__init__":
        return bound(wrap(ContainerMethod, base, name=name), receiver)
    found: list[Value] = []
    for built in options(plain(attributes.attribute(frame, instance, CONTENTS, node))):
        if type(built) is Object and submodules.is_layer(session, built):
            found += [built] if name == "forward" else []
        elif type(built) is Transformed:
            found.append(Method(built, name))
        elif type(built) is Object and session.index.member(built.type, name):
            found.append(attributes.attribute(frame, built, name, node))
    return join_all(found) if found else None


def table(session: Session, cls: Class, name: str) -> Value | None:
    """A field that a library's base class makes for its subclasses to fill, as an optimiser does its `state`."""
    bases = [each.name for each in cls.ancestors if type(each) is External]
    if any(session.index.is_word("table_of_tables", f"{each}.{name}") for each in bases):
        return mapping({}, UNKNOWN, mapping({}, UNKNOWN, UNKNOWN))
    return None

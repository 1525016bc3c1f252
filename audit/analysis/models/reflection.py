"""Python's functions that look at an object, change one, or import one by name."""

from __future__ import annotations

from audit.analysis.domain.arguments import Arguments, given
from audit.analysis.domain.lattice import aged, bound, join, join_all, mapping, sequence, widen
from audit.analysis.domain.values import (
    BOOL,
    NONE,
    NOTHING,
    STR,
    TRUE,
    UNKNOWN,
    Class,
    Const,
    External,
    Instance,
    Mapping,
    Seq,
    Super,
    Symbol,
    Value,
    const,
    options,
    plain,
    string_of,
)
from audit.analysis.engine.calling import closures, construction, unknown_calls
from audit.analysis.engine.lookup import attributes, instances, namespaces
from audit.analysis.engine.syntax import assignment, branching
from audit.analysis.inference import classes, cut_objects, declared_types, subclasses, type_tests
from audit.analysis.state import symbols
from audit.analysis.state.flow import unnamed
from audit.analysis.state.frame import Frame
from audit.analysis.state.plugins import Model
from audit.names import is_test
from audit.source import tree


def _isinstance(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    kind = arguments.at(1)
    answer = branching.decide(
        frame, arguments.at(0), lambda option: type_tests.is_instance(frame.session, option, kind)
    )
    if type(arguments.traced(0)) is Symbol and (answer == BOOL or type(arguments.at(0)) is not Instance):
        return symbols.derive("isinstance({}, {})", (arguments.traced(0), kind), answer)
    return answer


def _getattr(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    base, default = arguments.traced(0), arguments.get(2)
    holder = arguments.node(0) or unnamed(node)
    found = []
    for option in options(arguments.at(1)):
        if (name := string_of(option)) is not None:
            found.append(attributes.attribute(frame, base, name, tree.Attribute(node.start, node.end, holder, name)))
            if default is not None and _has(frame, plain(base), name) != TRUE:
                if type(found[-1]) is not Symbol:
                    found.append(default)
                elif type(default) is not Const or default.value:
                    found[-1] = symbols.derive("getattr({}, {})", (found[-1], default), join(found[-1], default))
        else:
            found.append(attributes.matching(frame, base, option, node))
    return found[0] if len(found) == 1 else join_all(found)


def _has(frame: Frame, base: Value, name: str) -> Value:
    if type(base) is Instance and instances.surely_has(frame, base, name):
        return TRUE
    index = frame.session.index
    return TRUE if type(base) is External and index.canonical(f"{base.name}.{name}") in index.rows else BOOL


def _hasattr(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    name = string_of(arguments.get(1))
    if name is None or not name.isidentifier():
        return BOOL
    answer = _has(frame, arguments.at(0), name)
    return symbols.derive(f"hasattr({{}}.{name})", (arguments.traced(0),), BOOL) if answer == BOOL else answer


def _setattr(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    holder, base, name = arguments.node(0), arguments.traced(0), string_of(arguments.at(1))
    if name:
        target = tree.Attribute(node.start, node.end, holder or unnamed(node), name)
        assignment.set_field(frame, base, target, arguments.traced(2))
        if frame.policy.lists_stores and type(arguments.node(1)) is not tree.Literal:
            # The text does not spell the name, so this is looked for as a computed store.
            assignment.note_store(frame, plain(base), "", arguments.at(2), (name,))
    else:
        names = [string_of(each) or "" for each in options(arguments.at(1))]
        assignment.set_any_field(frame, base, holder, arguments.traced(2), node, tuple(names) if all(names) else ())
    return NONE


def _mock_attribute(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """What a test puts in a function's place is no part of the program."""
    name, new = string_of(arguments.get(1, "attribute")), arguments.get(2, "new")
    if frame.policy.lists_stores and new is not None and not is_test(frame.module.path):
        assignment.note_store(frame, arguments.at(0, "target"), name or "", new)
    return UNKNOWN


def _mock_by_name(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    package, *path = (string_of(arguments.get(0, "target")) or "").split(".")
    if not path or not frame.policy.lists_stores or (new := arguments.get(1, "new")) is None:
        return UNKNOWN
    holder = namespaces.imported(frame.session, frame.module, package, 0)
    for name in path[:-1]:
        holder = attributes.attribute(frame, holder, name, node)
    return _mock_attribute(frame, given(holder, const(path[-1]), new), node)


def _exec(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    frame.store(frame.module, "", UNKNOWN)
    if frame.definition is None:
        frame.state.locals.update({name: widen(each) for name, each in frame.state.locals.items()})
    return unknown_calls.unresolved(frame, UNKNOWN, "", arguments, node)


def _as_dictionary(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return construction.as_dictionary(frame, arguments.at(0), node)


def _as_tuple(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    table = _as_dictionary(frame, arguments, node)
    return sequence("tuple", list(table.entries.values())) if type(table) is Mapping else UNKNOWN


def _fields(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """A dictionary stands for the description of each."""
    record = arguments.at(0)
    cls = record.cls if type(record) is Instance else record
    names = classes.record_fields(frame.session, cls) if type(cls) is Class and frame.policy.passes_details else ()
    described = [mapping({const("name"): const(name)}, STR, UNKNOWN) for name in names]
    # A subclass may have more, of which nothing is known. Named items are kept apart, however many they are.
    return sequence("tuple", described, tuple(names)) if described and getattr(record, "exact", True) else UNKNOWN


def _super(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    named, definition = arguments.get(0), frame.definition
    if type(named) is Class and len(arguments.positional) == 2:
        return Super(named.definition, arguments.positional[1])
    if definition is None or definition.owner is None or not definition.node.parameters:
        return UNKNOWN
    return Super(definition.owner, frame.state.locals.get(definition.node.parameters[0].name, UNKNOWN))


def _type(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    value = arguments.at(0)
    for made in frame.module.classes if len(arguments.positional) == 3 else ():
        if made.node.start == node.start:
            return closures.create_class(frame, made)
    if type(value) is Instance and len(arguments.positional) == 1:
        return subclasses.class_of_instance(frame.session, value)
    return join_all([_container_type(each) for each in options(value)])


def _container_type(value: Value) -> Value:
    if type(value) is Seq and value.kind in ("tuple", "list") and not value.names:
        return External(f"builtins.{value.kind}")
    return External("builtins.dict") if type(value) is Mapping and value.key is NOTHING else UNKNOWN


def _cast(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return cut_objects.refine(frame.session, arguments.traced(1), declared_types.instance_of(frame, arguments.at(0)))


def _import(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    name = string_of(arguments.get(0, "name"))
    return namespaces.imported(frame.session, frame.module, name, 0) if name and name[0] != "." else UNKNOWN


MODELS: dict[str, Model] = {
    "isinstance": _isinstance,
    "getattr": _getattr,
    "hasattr": _hasattr,
    "setattr builtins.object.__setattr__": _setattr,
    "unittest.mock.patch": _mock_by_name,
    "unittest.mock.patch.object": _mock_attribute,
    "exec": _exec,
    "globals": lambda *_: mapping({}, STR, UNKNOWN),
    "dataclasses.asdict": _as_dictionary,
    "dataclasses.fields": _fields,
    "dataclasses.astuple": _as_tuple,
    "types.MethodType": lambda frame, arguments, node: bound(arguments.at(0), aged(arguments.at(1))),
    "super": _super,
    "type": _type,
    "vars": lambda frame, arguments, node: attributes.attribute(frame, arguments.traced(0), "__dict__", node),
    "callable": lambda *_: BOOL,
    "typing.cast typing_extensions.cast": _cast,
    "typing.TypeVar": lambda frame, arguments, node: arguments.keyword("bound") or UNKNOWN,
    "typing.NewType": lambda frame, arguments, node: arguments.at(1),
    "__import__ importlib.import_module": _import,
}

"""Finds the code in a file that sets an attribute, changes a global or calls a name, going by its syntax alone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from audit.analysis.inference import classes
from audit.analysis.program.inputs import table
from audit.analysis.program.modules import ClassDefinition, Definition, Module
from audit.source import tree
from audit.source.mentions import HOOK_METHOD, NAMED_SETTERS

Code = Definition | Module
"""A function, or a file's top level."""

COMPUTED = ""
"""In place of an attribute's name."""
ITSELF = "()"
_NAMESPACES = ("vars", "globals")
BY_COMPUTED_NAME = ("setattr", "exec", "namespace", *tree.NAMESPACE_FIELDS, *_NAMESPACES, *NAMED_SETTERS)


def storing(module: Module, name: str) -> list[Code]:
    """The code that sets or changes an attribute of that name. A method's stores to its own fields are left out."""
    words = BY_COMPUTED_NAME if name == COMPUTED else (name,)
    return [code for code in spelling(module, *words) if _stores(code, name)]


def _stores(code: Code, name: str) -> bool:
    is_method = isinstance(code, Definition) and code.owner is not None and not code.node.nested
    for target in code.from_body(changed_in_place):
        while type(target) is tree.Attribute or type(target) is tree.Subscript:
            is_own = name and is_method and tree.dotted(target.value) == "self"
            if (
                type(target) is tree.Attribute
                and target.name in ((name,) if name else tree.NAMESPACE_FIELDS)
                and not is_own
            ):
                return True
            target = target.value
        if name == COMPUTED and type(target) is tree.Call and tree.dotted(target.callee) in (*_NAMESPACES, "exec"):
            return True
    return False


def changed_in_place(body: list[tree.Stmt]) -> list[tree.Expr]:
    return [each for each in _targets(body) if type(each) is not tree.Name]


def _targets(body: list[tree.Stmt]) -> Iterator[tree.Expr]:
    """What is assigned or changed in place."""
    for node in tree.walk(body):
        if type(node) is tree.Assign and node.value is not None:
            yield from (each for target in node.targets for each in getattr(target, "items", [target]))
            yield from [node.value] if is_all_globals(node.value) else ()
        elif isinstance(node, tree.Update | tree.Delete | tree.Loop) and node.target is not None:
            yield node.target
        elif type(node) is tree.Call:
            called = _last_name(node.callee)
            if type(node.callee) is tree.Attribute and (called in _CHANGES or HOOK_METHOD.fullmatch(called)):
                yield tree.Subscript(node.start, node.end, node.callee.value, node.callee)
            if type(node.callee) is tree.Attribute and called in NAMED_SETTERS and node.arguments:
                if tree.dotted(node.callee.value) != "self":
                    yield _named_attribute(node.callee.value, node.arguments[0])
            elif _is_like_setattr(node):
                yield _named_attribute(*node.arguments[:2])
            elif called == "patch" and type(path := next(iter(node.arguments), None)) is tree.Literal:
                yield tree.Attribute(0, 0, path, str(path.value).rpartition(".")[2])
            elif called.startswith("parse_") and (filled := dict(node.keywords).get("namespace")):
                yield _named_attribute(filled, node)
            elif tree.dotted(node.callee) == "exec":
                yield node


def _is_like_setattr(call: tree.Call) -> bool:
    if tree.dotted(call.callee).endswith("patch.object"):
        return len(call.arguments) >= 2
    return _last_name(call.callee) in ("setattr", "__setattr__") and len(call.arguments) == 3


def is_all_globals(node: tree.Expr | None) -> bool:
    """Under another name, they may be changed unseen."""
    return type(node) is tree.Call and tree.dotted(node.callee) == "globals"


def _named_attribute(holder: tree.Expr, name: tree.Expr) -> tree.Attribute:
    is_literal = type(name) is tree.Literal and str(name.value).isidentifier()
    return tree.Attribute(0, 0, holder, str(getattr(name, "value", "")) if is_literal else "__dict__")


_CHANGES = tree.MUTATORS | {"add_module"}


def changing(module: Module, name: str) -> list[Code]:
    """The code that changes in place what a variable of that name holds."""
    return [code for code in spelling(module, name) if name in map(tree.root_name, code.from_body(changed_in_place))]


_READERS = re.compile(
    r"dict|frozenset|isinstance|len|list|print|repr|set|sorted|str|tuple|(copy\.)?deepcopy|pprint\.p(print|format)"
    r"|(json|yaml|pickle)\.(safe_)?dumps?|(.*\.)?_?(?i:log|logger|logging)\.(debug|info|warning|error)"
)


def only_reads(call: tree.Call) -> bool:
    """It neither changes nor keeps a container that it is given."""
    return _READERS.fullmatch(tree.dotted(call.callee)) is not None


def lets_escape(module: Module, name: str, *, in_part: bool = False) -> bool:
    """Whether it passes on, returns or renames a variable of that name, so that any code may change its value."""
    for code in spelling(module, name):
        for node in tree.walk(body_of(code)):
            if type(node) is tree.Call and not in_part and only_reads(node):
                continue
            if type(node) is tree.Call:
                passed = [*node.arguments, *(value for keyword, value in node.keywords if keyword)]
            else:
                passed = _kept(node.value) if type(node) is tree.Return or type(node) is tree.Assign else []
            if any(tree.dotted(_whole(each) if in_part else each).rpartition(".")[2] == name for each in passed):
                return True
    return False


def _kept(value: tree.Expr | None) -> list[tree.Expr]:
    """It, or the items that it is written with."""
    if type(value) is tree.DictDisplay:
        return [part for key, each in value.entries if key is not None for part in _kept(each)]
    if type(value) is tree.Display:
        return [part for each in value.items for part in _kept(each)]
    return [] if value is None else [value]


def _whole(part: tree.Expr) -> tree.Expr:
    """The `table` of `table[key]` and `table.get(key)`."""
    if type(part) is tree.Call and type(part.callee) is tree.Attribute:
        return part.callee.value
    return part.value if type(part) is tree.Subscript else part


def is_filled_by(module: Module, name: str, fillers: list[str]) -> bool:
    """Whether it hands a variable of that name to a function or a method of one of those names."""
    return any(
        name in map(tree.dotted, [*call.arguments, *dict(call.keywords).values()])
        for code in spelling(module, *fillers)
        for filler in code.from_body(_called).intersection(fillers)
        for call in calls_to(body_of(code), filler)
    )


def own_attributes(method: Definition) -> set[str]:
    """Those that it names on `self`, `cls`, `type(self)` or `super()`. ITSELF is among them if it calls `cls`."""
    return method.from_body(_own_attributes)


def _own_attributes(body: list[tree.Stmt]) -> set[str]:
    found = set()
    for node in tree.walk(body):
        if type(node) is tree.Attribute and _is_own(node.value):
            found.add(node.name)
        elif type(node) is tree.Call and tree.dotted(node.callee) == "cls":
            found.add(ITSELF)
        elif type(node) is tree.Call and tree.dotted(node.callee) in ("getattr", "hasattr") and node.arguments[1:]:
            found.add(str(getattr(node.arguments[1], "value", "")))
    return found


def _is_own(holder: tree.Expr) -> bool:
    if type(holder) is tree.Call:
        return tree.dotted(holder.callee) in ("type", "super")
    return tree.dotted(holder) in ("self", "cls", "self.__class__")


def assigned_to(method: Definition, name: str) -> set[str]:
    """The names in what it assigns to that field."""
    return method.from_body(_assigned).get(f"self.{name}", set())


def _assigned(body: list[tree.Stmt]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for node in (each for each in tree.walk(body) if type(each) is tree.Assign):
        for target in (each for each in node.targets if type(each) is tree.Attribute):
            parts = [each for each in tree.walk(node.value) if type(each) is tree.Name or type(each) is tree.Attribute]
            found.setdefault(tree.dotted(target), set()).update(map(_last_name, parts))
    return found


def copied_into(method: Definition, name: str) -> set[str]:
    """The other fields whose values it may assign to that one."""
    return {source for target, source in method.from_body(_copies) if target == name != source}


def _copies(body: list[tree.Stmt]) -> set[tuple[str, str]]:
    def fields(nodes: Iterable[tree.Expr | None]) -> list[str]:
        parts = [part for node in nodes for part in getattr(node, "items", [node])]
        return [each.name for each in parts if type(each) is tree.Attribute and _is_own(each.value)]

    assignments = [node for node in tree.walk(body) if type(node) is tree.Assign]
    return {
        (target, source) for node in assignments for target in fields(node.targets) for source in fields([node.value])
    }


def spread_by(function: Definition) -> set[str]:
    """The variables that it gives to a call with `*` or `**`."""
    return function.from_body(_spread)


def _spread(body: list[tree.Stmt]) -> set[str]:
    calls = [node for node in tree.walk(body) if type(node) is tree.Call]
    starred = [each.value for call in calls for each in call.arguments if type(each) is tree.Starred]
    starred += [each for call in calls for keyword, each in call.keywords if not keyword]
    return {each.id for each in starred if type(each) is tree.Name}


def tested_bare(function: Definition) -> set[str]:
    """The variables whose truth it tests, as in `width or int(lengths.max())`."""
    return function.from_body(_tested_bare)


def _tested_bare(body: list[tree.Stmt]) -> set[str]:
    tests: list[tree.Expr] = []
    for node in tree.walk(body):
        if type(node) is tree.Logic:
            tests += node.operands[:-1]
        elif type(node) is tree.If:
            tests += [test for test, _ in node.branches]
        elif type(node) is tree.Conditional:
            tests.append(node.test)
    bare = [each.operand if type(each) is tree.Unary else each for each in tests]
    return {each.id for each in bare if type(each) is tree.Name}


def rebinds(function: Definition, name: str) -> bool:
    return any(type(each) is tree.Name and each.id == name for each in _targets(function.body))


def calling(module: Module, name: str) -> list[Code]:
    """The code that calls a function or a method of that name, or decorates with it."""
    found = [code for code in spelling(module, name) if name in code.from_body(_called)]
    return [*found, module] if name in _decorators(module) and module not in found else found


def giving(module: Module, name: str) -> list[Code]:
    """The code that has that name as a keyword, as a key that it sets, or as a string that it passes."""
    return [code for code in spelling(module, name) if name in code.from_body(_given)]


def _given(body: list[tree.Stmt]) -> set[str]:
    keywords: set[str] = set()
    written: list[tree.Expr | None] = []
    for node in tree.walk(body):
        if type(node) is tree.Call:
            keywords.update(keyword for keyword, _ in node.keywords)
            written += node.arguments
        elif type(node) is tree.DictDisplay:
            written += [key for key, _ in node.entries]
        elif type(node) is tree.Assign:
            written += [each.index for each in node.targets if type(each) is tree.Subscript]
    return keywords | {str(each.value) for each in written if type(each) is tree.Literal}


def _called(body: list[tree.Stmt]) -> set[str]:
    return {_last_name(node.callee) for node in tree.walk(body) if type(node) is tree.Call}


@table
def _decorators(module: Module) -> set[str]:
    decorated: list[Definition | ClassDefinition] = [*module.functions, *module.classes]
    return {name for each in decorated for name in classes.decorator_names(each.node.decorators)}


def calls_to(body: list[tree.Stmt], name: str) -> Iterator[tree.Call]:
    return (node for node in tree.walk(body) if type(node) is tree.Call and _last_name(node.callee) == name)


def registering_hooks(module: Module) -> list[Code]:
    return [code for code in spelling(module, "register_") if any(map(HOOK_METHOD.fullmatch, code.from_body(_called)))]


def _last_name(callee: tree.Expr) -> str:
    return callee.name if type(callee) is tree.Attribute else tree.dotted(callee)


def spelling(module: Module, *words: str) -> Iterator[Code]:
    if module.top_level_spells(*words):
        yield module
    yield from module.spelling(*words)


def body_of(code: Code) -> list[tree.Stmt]:
    return code.summary.body if isinstance(code, Module) else code.body


def stores_parameter(method: Definition, name: str) -> bool:
    """Whether it puts one of its parameters in that field, or in a container there."""
    given = {each.name for each in method.node.parameters[method.node.kind == "method" :]}
    for node in tree.walk(method.body):
        if type(node) is tree.Assign:
            targets, values = node.targets, [node.value]
        elif type(node) is tree.Call and type(node.callee) is tree.Attribute and node.callee.name in _CHANGES:
            targets, values = [node.callee.value], list(node.arguments)
        else:
            continue
        if any(type(each) is tree.Attribute and each.name == name for each in tree.walk(targets)):
            passed = [part for value in values for part in getattr(value, "items", getattr(value, "operands", [value]))]
            if any(tree.dotted(each) in given for each in passed):
                return True
    return False


def sets_for_caller(function: Definition, name: str) -> bool:
    """Whether it may set that attribute, or a computed one, to what it is handed.

    A constructor's loop over its settings does not, and nor does a copy from an object to itself.
    """
    if not name:
        calls, given = list(calls_to(function.body, "setattr")), {each.name for each in function.node.parameters}
        written = [list(map(tree.dotted, call.arguments)) for call in calls]
        are_own = all(each[:1] == ["self"] and given.isdisjoint(each[2:]) for each in written)
        return not (calls and are_own and function.short_name == "__init__")
    nodes = list(tree.walk(function.body))
    stores = [(target, each.value) for each in nodes if type(each) is tree.Assign for target in each.targets]
    stores += [(each.target, each.value) for each in nodes if type(each) is tree.Update]
    stores = [(target, value) for target, value in stores if _last_name(target) == name]
    return not stores or any(
        each.id != tree.root_name(target)
        for target, value in stores
        for each in tree.walk(value)
        if type(each) is tree.Name
    )

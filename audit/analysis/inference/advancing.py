"""Finds the fields and globals that a function moves on at each call, going by its syntax alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from audit.analysis.program.modules import Definition, Module
from audit.source import tree


def state_name(function: Definition, target: tree.Expr) -> str:
    """That of a field of its own object, or of a global. Empty for any other target."""
    node = function.node
    if type(target) is tree.Name:
        return target.id if target.id in node.global_writes and not node.nested else ""
    is_method = node.kind == "method" and bool(node.parameters)
    is_own = is_method and type(target) is tree.Attribute and tree.dotted(target.value) == node.parameters[0].name
    return _last_name(target) if is_own else ""


def advancers(module: Module, name: str) -> frozenset[Definition]:
    """The functions that rebind it after they or their caller have read it, and would do so again on the next call."""
    users = [each for each in module.spelling(name) if each.short_name != "__init__"]
    writers = [each for each in users if name in (*each.node.field_writes, *each.node.global_writes)]
    return frozenset(
        each for each in writers if _advances(each, name, any(reads_before(other, name, each) for other in users))
    )


def reads_before(caller: Definition, name: str, callee: Definition) -> bool:
    """Whether it reads the name, and later calls a function of the callee's name."""
    first_read = _first_read(caller, name) if caller is not callee else None
    calls = [each for each in tree.walk(caller.body) if type(each) is tree.Call] if first_read is not None else []
    return any(_last_name(each.callee) == callee.short_name and (first_read or 0) < each.end for each in calls)


def _first_read(function: Definition, name: str) -> int | None:
    nodes = list(tree.walk(function.body))
    written = [target for each in nodes for target in targets(each)]
    variables = {*(each.name for each in function.node.parameters), *map(tree.dotted, written)}
    is_shadowed = name in variables and name not in function.node.global_writes
    spelt = [each for each in nodes if _last_name(each) == name and not (is_shadowed and type(each) is tree.Name)]
    uses = {each.start for each in spelt if isinstance(each, tree.Spanned)}
    return min(uses - {target.start for target in written}, default=None)


def _advances(function: Definition, name: str, is_read_by_caller: bool) -> bool:
    body, first_read = function.body, _first_read(function, name)
    once = {id(each) for each in settling(body, {*function.node.field_writes, *function.node.global_writes})}
    for statement in (each for each in tree.walk(body) if id(each) not in once):
        if any(state_name(function, target) == name for target in targets(statement)):
            value = getattr(statement, "value", None)
            is_read = is_read_by_caller or (first_read is not None and value is not None and first_read < value.end)
            if type(statement) is tree.Update or (is_read and type(value) is not tree.Literal):
                return True
    return False


def targets(statement: tree.Node) -> list[tree.Expr]:
    if type(statement) is tree.Assign and statement.value is not None:
        return [each for target in statement.targets for each in getattr(target, "items", [target])]
    return [statement.target] if type(statement) is tree.Update else []


def settling(body: Sequence[tree.Stmt], state: set[str]) -> Iterator[tree.Node]:
    """What is under a test of the state. It fills a cache or grows a table, and the next call may pass it by."""
    names = set(state)
    assignments = [each for each in tree.walk(list(body)) if type(each) is tree.Assign and each.value is not None]
    for each in sorted(assignments, key=lambda each: each.targets[0].start):
        if not names.isdisjoint(_names_in(each.value)):
            names.update(name for target in each.targets for name in tree.bound_names(target))
    return _under_tests(body, names)


def _under_tests(block: Sequence[tree.Stmt], names: set[str]) -> Iterator[tree.Node]:
    for position, statement in enumerate(block):
        arms = tree.blocks(statement)
        unsure = _arms_that_settle(statement, names)
        for arm in arms:
            yield from tree.walk(arm) if any(arm is each for each in unsure) else _under_tests(arm, names)
        staying = [arm for arm in arms if not arm or type(arm[-1]) is not tree.Return]
        if len(staying) < len(arms) and any(arm is each for arm in staying for each in unsure):
            yield from tree.walk(list(block[position + 1 :]))
            return


def _arms_that_settle(statement: tree.Stmt, names: set[str]) -> list[list[tree.Stmt]]:
    arms = tree.blocks(statement)
    if type(statement) is tree.Loop and statement.target is None:
        return arms if _asks_state(statement.source, names) else []
    found: list[list[tree.Stmt]] = []
    for position, (test, arm) in enumerate(statement.branches if type(statement) is tree.If else ()):
        if _asks_state(test, names):
            # Once the state is there, it stays there.
            operator = _compared_with_none(test)
            found += [arm] if operator == "is" else arms[position + (operator == "is not") :]
    return found


def _asks_state(test: tree.Expr, names: set[str]) -> bool:
    """A method of the object may ask in its place."""
    calls = [each.callee for each in tree.walk(test) if type(each) is tree.Call]
    asks_method = any(type(each) is tree.Attribute and tree.dotted(each.value) == "self" for each in calls)
    return asks_method or not names.isdisjoint(_names_in(test))


def _compared_with_none(test: tree.Expr) -> str:
    is_one = type(test) is tree.Compare and len(test.operators) == 1 and getattr(test.operands[1], "value", 0) is None
    return test.operators[0] if is_one and type(test) is tree.Compare else ""


def counts(function: Definition, target: tree.Spanned) -> bool:
    """Whether it moves the target on. A call that is only given it, as for a running maximum, soon stops doing so."""
    for statement in tree.walk(function.body):
        for each in (each for each in targets(statement) if each.start == target.start):
            value = getattr(statement, "value", None)
            sums = [part for part in tree.walk(value) if type(part) is tree.Arithmetic]
            is_of_itself = any(_names_in(each) <= _names_in(part) for part in sums)
            return type(statement) is tree.Update or type(value) is not tree.Call or is_of_itself
    return False


def _names_in(node: tree.Expr | None) -> set[str]:
    """Also the strings, for `getattr`."""
    parts = list(tree.walk(node))
    texts = {each.value for each in parts if type(each) is tree.Literal and isinstance(each.value, str)}
    return {_last_name(each) for each in parts} - {""} | texts


def _last_name(node: tree.Node) -> str:
    return node.id if type(node) is tree.Name else node.name if type(node) is tree.Attribute else ""

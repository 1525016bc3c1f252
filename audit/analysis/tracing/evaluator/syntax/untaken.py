"""Tells from their spelling whether statements that did not run would have had work for the GPU."""

from __future__ import annotations

from collections.abc import Sequence

from audit.analysis.tracing.evaluator.lookup import names
from audit.analysis.tracing.heap.objects import Tensor, leaves
from audit.analysis.tracing.machine import Frame
from audit.source import tree


def does_work(frame: Frame, *blocks: Sequence[tree.Stmt]) -> bool:
    """Whether they are more than logging, counting and checking."""
    return any(
        (_is_work(frame, each) and not _only_feeds_its_block(frame, each, block))
        or does_work(frame, *tree.blocks(each))
        for block in blocks
        for each in block
    )


def _is_work(frame: Frame, statement: tree.Stmt) -> bool:
    value = getattr(statement, "value", None)
    if type(value) is tree.Call:
        name = tree.sketch(value.callee).rpartition(".")[2]
        return name not in tree.MUTATORS and not frame.m.index.is_word("reports", name)
    return (
        type(statement) is tree.Return
        or type(statement) is tree.Jump
        or (value is not None and type(value) not in (tree.Literal, tree.Format))
        or _writes_array(frame, statement)
    )


def _writes_array(frame: Frame, statement: tree.Stmt) -> bool:
    """As `x *= 2` or `x[0] = 1` may."""
    items = [each for each in getattr(statement, "targets", ()) if type(each) is tree.Subscript]
    targets = [statement.target] if type(statement) is tree.Update else items
    return any(type(held) is Tensor for each in targets for held in leaves(names.peek(frame, each)))


def _only_feeds_its_block(frame: Frame, statement: tree.Stmt, block: Sequence[tree.Stmt]) -> bool:
    """It sets a variable that is read there and nowhere else. What reads it then says whether that is work."""
    function, verdicts = frame.function, frame.m.verdicts
    if type(statement) is not tree.Assign or function is None or not frame.module.is_project:
        return False
    target, node = statement.targets[0], function.definition.node
    if type(target) is not tree.Name or len(statement.targets) > 1 or target.id in node.global_writes:
        return False
    if (key := ("feeds its block", id(statement))) not in verdicts:
        inside, in_all = (_mentions(target.id, each) for each in (block, function.definition.body))
        verdicts[key] = 1 < inside == in_all
    return bool(verdicts[key])


def _mentions(name: str, block: Sequence[tree.Stmt]) -> int:
    return sum(type(each) is tree.Name and each.id == name for each in tree.walk(list(block)))


def jumped_over(frame: Frame, test: tree.If, arm: Sequence[tree.Stmt]) -> Sequence[tree.Stmt]:
    """What an arm leaves undone by leaving early. If it returns a result, that may be the same from a cache."""
    last = arm[-1] if arm and frame.module.is_project else None
    if type(last) is tree.Jump and frame.loop is not None:
        body = frame.loop.node.body
        return body if last.leaves_loop else _after(test, body) or ()
    if type(last) is not tree.Return or frame.function is None:
        return ()
    definition = frame.function.definition
    is_argument = any(each.name == tree.dotted(last.value) for each in definition.node.parameters)
    is_nothing = last.value is None or type(last.value) is tree.Literal
    return _after(test, definition.body) or () if is_argument or is_nothing else ()


def returns_another(frame: Frame) -> bool:
    """Whether no other `return` of the function is spelt like the one that has just run."""
    body = frame.function.definition.body if frame.function else []
    results = [tree.sketch(each.value) for each in tree.walk(body) if type(each) is tree.Return]
    return frame.statement is not None and results.count(tree.sketch(frame.statement.value)) == 1 < len(results)


def _after(statement: tree.Stmt, block: Sequence[tree.Stmt]) -> list[tree.Stmt] | None:
    """What follows it in a block that has it at any depth, but for a last `return` that computes nothing."""
    for position, each in enumerate(block):
        inner = (found for part in tree.blocks(each) if (found := _after(statement, part)) is not None)
        if (rest := [] if each is statement else next(inner, None)) is not None:
            return rest + [later for later in block[position + 1 :] if not _is_plain_exit(later)]
    return None


def _is_plain_exit(statement: tree.Stmt) -> bool:
    is_exit = type(statement) is tree.Return or type(statement) is tree.Jump
    return is_exit and isinstance(getattr(statement, "value", None), tree.Name | tree.Literal | None)

"""Where PyTorch puts a tensor when nothing says."""

from __future__ import annotations

import builtins
from collections.abc import Iterator

from audit.analysis.domain.values import DEVICE, HOST, UNPLACED, External, const
from audit.analysis.engine.lookup import callers, visibility, writes
from audit.analysis.inference import classes, usage
from audit.analysis.library.index import MODULE
from audit.analysis.library.predicates import destination
from audit.analysis.program.modules import ClassDefinition, Definition, Module
from audit.analysis.state.frame import Frame
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.names import is_test
from audit.source import tree
from audit.source.mentions import CALLED, DEVICE_BLOCK

EITHER = "either"
"""Some other code may have changed the default."""


def place(frame: Frame) -> str:
    """A `with` block or a call in sight decides. Otherwise any file of the project may."""
    session, place = frame.session, frame.scope.default_place
    if not place and frame.policy.seeks_regions and frame.definition is not None:
        place = on_entry(session, frame.definition, Purpose.REGIONS)
    return place or _of_file(session, frame.module)


def on_entry(session: Session, definition: Definition, purpose: Purpose) -> str:
    """Where the default is, if every call of a function that captures comes after the program has made that a GPU.

    A root has callers that are out of sight.
    """
    if purpose is not Purpose.REGIONS or _of_file(session, definition.module) != EITHER:
        return ""
    is_set = session.memo.ask(("default on entry", definition), False, _is_set_by_callers, session, definition)
    return UNPLACED if is_set else ""


def under_owner(session: Session, owner: Definition | ClassDefinition) -> list[str]:
    """The defaults that a root or a kernel is run under. The empty one leaves it to each file.

    A run under EITHER alone would miss a copy from the host.
    """
    own = _of_file(session, owner.module)
    if own == EITHER:
        return ["", HOST]
    return ["", UNPLACED] if own == HOST and _may_run_in_block(session, owner) else [""]


def _may_run_in_block(session: Session, owner: Definition | ClassDefinition) -> bool:
    """Whether a block nearby calls anything that could lead to it. Most only build tensors and layers."""
    near = filter(None, map(session.project.module, writes.nearby(session, owner.module, DEVICE_BLOCK)))
    found = [session.memo.ask(("run in block", each), None, _run_in_blocks, session, each) for each in near]
    return any(each is None or owner in each for each in found)


def _run_in_blocks(session: Session, module: Module) -> list[Definition] | None:
    """The file's own functions. None if any other code of the project may be."""
    blocks = _gpu_blocks(session, [module.summary.body, *(each.body for each in module.spelling("device"))])
    bodies, found = [each.body for each in blocks], []
    for call in (each for body in bodies for each in tree.walk(body) if type(each) is tree.Call):
        own = [each for each in module.functions if each.node.name == tree.dotted(call.callee)]
        if own and not any(each.node.decorators for each in own):
            bodies += [each.body for each in own if each not in found]
            found += [each for each in own if each not in found]
        elif not _only_builds(session, call.callee) and not visibility.leaves_project(session, module, call):
            return None
    return found


def _only_builds(session: Session, callee: tree.Expr) -> bool:
    """It is named like a class, or like something of Python's or PyTorch's own."""
    name, index = callee.name if type(callee) is tree.Attribute else tree.dotted(callee), session.index
    is_torchs = tree.root_name(callee) == "torch" or index.arrays_have("torch", name) or index.member(MODULE, name)
    if type(callee) is tree.Attribute and is_torchs and name not in ("forward", "apply"):
        return True
    return name.lstrip("_")[:1].isupper() or name in vars(builtins)


def _of_file(session: Session, module: Module) -> str:
    return session.memo.ask(("default device", module), HOST, _in_file, session, module)


def _in_file(session: Session, module: Module) -> str:
    names = session.index.with_role("default-device")
    if any(_sets_gpu(module.summary.body, name) for name in names if module.top_level_spells(name)):
        return UNPLACED
    for name in names if session.policy.trusts_constants else ():
        for setter in filter(None, map(session.project.module, writes.nearby(session, module, CALLED + name))):
            bodies = [each.body for each in usage.calling(setter, name) if isinstance(each, Definition)]
            if any(_sets_gpu(body, name) for body in [setter.summary.body, *bodies]):
                return EITHER
    return HOST


def _is_set_by_callers(session: Session, start: Definition) -> bool:
    """By syntax. Of a caller that sets nothing itself, the same is asked."""
    setters = session.index.with_role("default-device")
    pending, setting = [start], set()
    for definition in pending:
        names = callers.called_as(session.survey, definition)
        found = _calling(session, names)
        if not found or _may_run_unseen(session, definition, names):
            return False
        for caller in found:
            states = set(_at_calls(usage.body_of(caller), names, setters, None))
            if False in states or (None in states and isinstance(caller, Module)):
                return False
            setting.update([caller] if True in states else [])
            if None in states and isinstance(caller, Definition) and caller not in pending:
                pending.append(caller)
    # Any other code that sets the default could be called in between.
    everyone = _calling(session, setters)
    others = [usage.body_of(each) for each in everyone if {each} != setting]
    places = [_destination(call) for body in others for name in setters for call in usage.calls_to(body, name)]
    is_program = any(not is_test((each if isinstance(each, Module) else each.module).path) for each in setting)
    return is_program and bool(everyone) and set(places) <= {DEVICE}


def _calling(session: Session, names: list[str]) -> list[usage.Code]:
    """Nothing, if too many files do."""
    paths = sorted({path for name in names for path, _ in session.project.mentioning(CALLED + name)})
    modules = filter(None, map(session.project.module, paths if len(paths) <= session.limits.caller_files else ()))
    return list(dict.fromkeys(code for module in modules for name in names for code in usage.calling(module, name)))


def _may_run_unseen(session: Session, definition: Definition, names: list[str]) -> bool:
    name = definition.short_name
    is_implicit = name == "forward" or (name.startswith("__") and name not in classes.CONSTRUCTORS)
    is_put_off = definition.node.nested or definition.node.is_generator
    return is_implicit or is_put_off or any(writes.escapes(session, definition.module, each) for each in names)


def _at_calls(
    block: list[tree.Stmt], names: list[str], setters: list[str], is_set: bool | None
) -> Iterator[bool | None]:
    """For each call of one of the names, whether a GPU is surely the default. None if it is as it was on entry."""
    for statement in block:
        calls = [call for name in names for call in usage.calls_to([statement], name)]
        changes = any(call for name in setters for call in usage.calls_to([statement], name))
        is_unsure = (changes and type(statement) in (tree.Loop, tree.Try)) or (
            type(statement) is tree.With and "device" in tree.sketch(statement.manager)
        )
        first = False if is_unsure else is_set
        inside = [state for each in tree.blocks(statement) for state in _at_calls(each, names, setters, first)]
        yield from [*inside, *[is_set] * (len(calls) - len(inside))]
        is_set = _surely_sets_gpu(statement) if changes else is_set


def _surely_sets_gpu(statement: tree.Stmt) -> bool:
    """Of one that sets the default. A program that captures has a GPU available."""
    match statement:
        case tree.If(branches=[(test, [only])]) if tree.sketch(test).endswith("cuda.is_available()"):
            return _surely_sets_gpu(only)
        case tree.Evaluate(value=tree.Call() as call):
            return _destination(call) == DEVICE
    return False


def _sets_gpu(body: list[tree.Stmt], name: str) -> bool:
    return any(_may_be_gpu(call) for call in usage.calls_to(body, name))


def _may_be_gpu(call: tree.Call) -> bool:
    return _destination(call) not in (HOST, None)


def _destination(call: tree.Call) -> str | None:
    first = next(iter([*call.arguments, *dict(call.keywords).values()]), None)
    if type(first) is tree.Call and tree.dotted(first.callee).endswith("device"):
        return _destination(first)
    first = first.parts[0] if type(first) is tree.Format and first.parts else first
    written = const(first.value) if type(first) is tree.Literal else External(tree.dotted(first))
    return destination(written, is_device=True)


def may_surround(session: Session, module: Module) -> bool:
    """Whether a `with torch.device(...)` may be around the code that builds this file's objects."""
    paths = [path for path, _ in session.project.mentioning(DEVICE_BLOCK) if writes.is_near(path, module)]
    near = filter(None, map(session.project.module, paths))
    return any(session.memo.ask(("device block", each), False, _has_device_block, session, each) for each in near)


def _has_device_block(session: Session, module: Module) -> bool:
    return has_block(session, [module.summary.body, *(each.body for each in module.spelling("device"))])


def has_block(session: Session, bodies: object) -> bool:
    return bool(_gpu_blocks(session, bodies))


def _gpu_blocks(session: Session, bodies: object) -> list[tree.With]:
    def is_gpu(node: tree.Expr | None) -> bool:
        is_device = type(node) is tree.Call and tree.dotted(node.callee) in session.index.words("device_block")
        return is_device and type(node) is tree.Call and _may_be_gpu(node)

    nodes = list(tree.walk(bodies))
    variables = {tree.dotted(each.targets[0]) for each in nodes if type(each) is tree.Assign and is_gpu(each.value)}
    return [
        each
        for each in nodes
        if type(each) is tree.With
        and (is_gpu(each.manager) or (name := tree.dotted(each.manager)) in variables - {""} or name.endswith("device"))
    ]

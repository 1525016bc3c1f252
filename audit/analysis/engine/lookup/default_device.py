"""Where PyTorch puts a tensor when nothing says."""

from __future__ import annotations

from audit.analysis.domain.values import HOST, UNPLACED, External, const
from audit.analysis.engine.lookup import writes
from audit.analysis.inference import usage
from audit.analysis.library.predicates import destination
from audit.analysis.program.modules import Definition, Module
from audit.analysis.state.frame import Frame
from audit.analysis.state.session import Session
from audit.source import tree
from audit.source.mentions import CALLED, DEVICE_BLOCK

EITHER = "either"
"""Some other code may have changed the default."""


def place(frame: Frame) -> str:
    """A `with` block or a call in sight decides. Otherwise any file of the project may."""
    session, module = frame.session, frame.module
    return frame.scope.default_place or session.memo.ask(("default device", module), HOST, _in_file, session, module)


def _in_file(session: Session, module: Module) -> str:
    names = session.index.with_role("default-device")
    if any(_sets_gpu(module.summary.body, name) for name in names if module.top_level_spells(name)):
        return UNPLACED
    for name in names if session.policy.trusts_constants else ():
        setters = [path for path, _ in session.project.mentioning(CALLED + name)]
        importers = writes.importers(session, module) if setters else ()
        near = [path for path in setters if path in importers or writes.is_near(path, module)]
        for setter in filter(None, map(session.project.module, near)):
            bodies = [each.body for each in usage.calling(setter, name) if isinstance(each, Definition)]
            if any(_sets_gpu(body, name) for body in [setter.summary.body, *bodies]):
                return EITHER
    return HOST


def _sets_gpu(body: list[tree.Stmt], name: str) -> bool:
    return any(_may_be_gpu(call) for call in usage.calls_to(body, name))


def _may_be_gpu(call: tree.Call) -> bool:
    first = next(iter([*call.arguments, *dict(call.keywords).values()]), None)
    if type(first) is tree.Call and tree.dotted(first.callee).endswith("device"):
        return _may_be_gpu(first)
    written = const(first.value) if type(first) is tree.Literal else External(tree.dotted(first))
    return destination(written, is_device=True) not in (HOST, None)


def may_surround(session: Session, module: Module) -> bool:
    """Whether a `with torch.device(...)` may be around the code that builds this file's objects."""
    paths = [path for path, _ in session.project.mentioning(DEVICE_BLOCK) if writes.is_near(path, module)]
    near = filter(None, map(session.project.module, paths))
    return any(session.memo.ask(("device block", each), False, _has_device_block, session, each) for each in near)


def _has_device_block(session: Session, module: Module) -> bool:
    return has_block(session, [module.summary.body, *(each.body for each in module.spelling("device"))])


def has_block(session: Session, bodies: object) -> bool:
    def is_gpu(node: tree.Expr | None) -> bool:
        is_device = type(node) is tree.Call and tree.dotted(node.callee) in session.index.words("device_block")
        return is_device and type(node) is tree.Call and _may_be_gpu(node)

    nodes = list(tree.walk(bodies))
    variables = {tree.dotted(each.targets[0]) for each in nodes if type(each) is tree.Assign and is_gpu(each.value)}
    return any(
        is_gpu(each) or (name := tree.dotted(each)) in variables - {""} or name.endswith("device")
        for each in (node.manager for node in nodes if type(node) is tree.With)
    )

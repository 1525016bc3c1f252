"""Enters and leaves context managers, and with them capture regions."""

from __future__ import annotations

from collections.abc import Callable

from audit.analysis.domain.arguments import Arguments, given
from audit.analysis.domain.lattice import join, join_all, partial
from audit.analysis.domain.values import (
    CONTENTS,
    HOST,
    HOST_OBJECT,
    NONE,
    NOTHING,
    UNKNOWN,
    UNPLACED,
    Array,
    Class,
    Device,
    Either,
    External,
    Function,
    Instance,
    Object,
    Origin,
    Unknown,
    Value,
    Wrapped,
    plain,
)
from audit.analysis.domain.wrappers import CAPTURE, CaptureContext, ConfiguredExit, Context, ExitStack, Hooked
from audit.analysis.engine.calling import calls, functions, library_calls, methods, unknown_calls
from audit.analysis.engine.lookup import attributes, default_device, library_bases
from audit.analysis.engine.syntax import special_methods
from audit.analysis.inference import classes
from audit.analysis.state import configured_guards
from audit.analysis.state.events import CLOSED
from audit.analysis.state.flow import temporary
from audit.analysis.state.frame import Frame
from audit.analysis.state.policy import Purpose
from audit.source import tree

Exit = Callable[[], object]
_ENTER, _EXIT = ("__enter__", "__aenter__"), ("__exit__", "__aexit__")


def swallows(frame: Frame, manager: Value) -> bool:
    """Whether the code after a `with` can run though its block raised."""
    if type(manager) is Either:
        return any(swallows(frame, option) for option in manager.options)
    if type(manager) is Instance:
        method = classes.member(frame.session, manager.cls, "__exit__")
        return type(method) is Function and _can_return_true(method.definition.body)
    return type(manager) is Context and manager.suppresses


def _can_return_true(block: list[tree.Stmt]) -> bool:
    for statement in block:
        value = statement.value if type(statement) is tree.Return else None
        passes_on = type(value) is tree.Call and tree.sketch(value.callee).endswith("__exit__")
        if value is not None and not passes_on and (type(value) is not tree.Literal or value.value):
            return True
        if any(map(_can_return_true, tree.blocks(statement))):
            return True
    return False


def enter(frame: Frame, traced: Value, node: tree.Spanned, holder: tree.Expr | None) -> tuple[Value, Exit]:
    """What `with` binds, and how to leave it."""
    if type(manager := plain(traced)) is not Instance or not frame.policy.is_on_route:
        return _enter(frame, traced, node, holder)
    restore = _observe(frame, library_calls.interceptors(frame, manager, node), node)
    value, leave = _enter(frame, traced, node, holder)
    return value, lambda: (leave(), restore())


def _observe(frame: Frame, observers: Value, node: tree.Spanned) -> Exit:
    """The block may be in a capture, or have one in it."""
    if observers is NOTHING:
        return lambda: None
    unknown_calls.call_aside(frame, observers, given(), node)
    return frame.scoped(observers=join(frame.scope.observers, observers))


def _enter(frame: Frame, traced: Value, node: tree.Spanned, holder: tree.Expr | None) -> tuple[Value, Exit]:
    manager = plain(traced)
    if type(manager) is Either:
        # Whichever option captures decides, since its body is captured on some path.
        chosen, *others = sorted((option for option in manager.options if option != NONE), key=_rank)
        special_methods.call_aside(frame, join_all(others), _ENTER, node)
        restore, usual = frame.scoped(), frame.scope.default_place
        value, leave_chosen = enter(frame, chosen, node, None)
        if len(places := set(map(_default_place, manager.options))) > 1:
            frame.scoped(default_place=default_device.EITHER if places - {HOST, ""} else usual)

        def leave_any() -> None:
            leave_chosen()
            restore()
            special_methods.call_aside(frame, join_all(others), _EXIT, node, UNKNOWN, UNKNOWN, UNKNOWN)

        return value, leave_any
    if isinstance(manager, Wrapped):
        return _enter_wrapped(frame, manager, node)
    if type(manager) is Instance and (opening := special_methods.first_defined(manager, _ENTER)):
        unnamed = temporary(node, f"with {node.start}")
        name, holder = unnamed.id, holder if holder is not None and tree.dotted(holder) else unnamed
        frame.state.locals[name], outside = traced, frame.state.region
        value = methods.call_method(frame, traced, opening, given(receiver=holder), node)

        opened = frame.state.region

        def leave() -> None:
            latest = frame.state.locals.pop(name, traced)
            closing = _EXIT[_ENTER.index(opening)]
            methods.call_method(frame, latest, closing, given(UNKNOWN, UNKNOWN, UNKNOWN, receiver=holder), node)
            # `__exit__` often tests a flag that `__enter__` set, and then seems to leave the capture open.
            if (
                outside is None
                and opened not in (None, CLOSED)
                and frame.state.region is not None
                and _can_end_capture(frame, manager.cls)
            ):
                frame.end_capture()

        return value, leave
    if type(manager) is Instance and (inherited := library_capture(frame, manager.cls)) is not None:
        return _enter_wrapped(frame, inherited, node)
    if type(manager) is Instance and library_bases.stateful(frame.session, manager.cls):
        built = attributes.attribute(frame, manager, CONTENTS, node)
        frame.limit_if_cut(node, plain(built))
        return enter(frame, built, node, None)
    if type(manager) is Object and frame.session.index.member(manager.type, "__enter__"):
        methods.call_method(frame, manager, "__enter__", given(), node)
        return manager, lambda: methods.call_method(frame, manager, "__exit__", given(), node)
    if type(manager) is Device:
        return manager, frame.scoped(default_place=_default_place(manager))
    if (
        type(manager) is Unknown
        and manager.origin is Origin.CUT
        and frame.policy.seeks_regions
        and not frame.wants_sites
    ):
        # It may be what captures. Hardly any does, so the block's own sites would be noise.
        frame.begin_capture(node, real=False)
        frame.limit(node, manager.source)
        frame.end_capture()
    if type(manager) is Unknown and tree.dotted(holder):
        # One that a call made has been counted there.
        frame.unresolved(tree.Opaque(node.start, node.end, f"{tree.dotted(holder)}.__enter__"), "arrayless")
    return manager if type(manager) is Object else UNKNOWN, lambda: None


def _default_place(manager: Value) -> str:
    if type(manager) is Device:
        return manager.place or UNPLACED
    return manager.default_place if type(manager) is Context else ""


def _rank(manager: Value) -> int:
    if isinstance(manager, CaptureContext):
        return 0
    return 3 if type(manager) is ConfiguredExit else 2 if isinstance(manager, Wrapped) else 1


def _can_end_capture(frame: Frame, cls: Class) -> bool:
    method = classes.member(frame.session, cls, "__exit__")
    surveyed = type(method) is Function and functions.summarise_generic(frame.session.survey, method, Purpose.SITES)
    return bool(surveyed and surveyed.touches_capture)


def library_capture(frame: Frame, cls: Class) -> Wrapped | None:
    """The context manager that a subclass of `torch.cuda.graph` inherits."""
    rows = [frame.session.index.rows.get(each.name) for each in cls.ancestors if type(each) is External]
    return CAPTURE if any(row and row.role == "capture-context" for row in rows) else None


def _enter_wrapped(frame: Frame, manager: Wrapped, node: tree.Spanned) -> tuple[Value, Exit]:
    if isinstance(manager, CaptureContext):
        frame.begin_capture(node, real=manager.real, root=manager.root)
        unknown_calls.call_aside(frame, frame.scope.observers, given(), node)
        return manager.inner, frame.end_capture
    if type(manager) is ConfiguredExit:
        return UNKNOWN, frame.only_when(configured_guards.outside_capture(frame.logic, manager))
    if type(manager) is Context and manager.default_place:
        return manager.inner, frame.scoped(default_place=manager.default_place)
    if type(manager) is Hooked:
        return UNKNOWN, _observe(frame, partial(manager.hooks, [Array("torch", UNPLACED)], {}), node)
    if type(manager) is ExitStack:
        return manager, _leaving_stack(frame)
    return manager.inner if type(manager) is Context else UNKNOWN, lambda: None


def _leaving_stack(frame: Frame) -> Exit:
    region, restore = frame.state.region, frame.scoped()

    def leave() -> None:
        restore()
        if frame.state.region is not region:
            frame.end_capture()

    return leave


def call_context_method(frame: Frame, manager: Wrapped, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    if name == "enter_context":
        condition = frame.scope.condition
        value, leave = enter(frame, arguments.traced(0), node, None)
        observers = frame.scope.observers
        if type(arguments.at(0)) is Instance and frame.state.region is None:
            leave()
        frame.scoped(condition=condition, observers=observers)
        return value
    if name == "callback":
        calls.call(frame, arguments.at(0), arguments.rest(), node)
    elif type(manager) is CaptureContext and name == "__enter__":
        frame.begin_capture(node, real=manager.real, root=manager.root)
    elif type(manager) is CaptureContext and name == "__exit__":
        frame.end_capture()
    return HOST_OBJECT

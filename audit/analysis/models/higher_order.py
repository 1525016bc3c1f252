"""The library calls that wrap a function, or call it."""

from __future__ import annotations

from audit.analysis.domain.arguments import Arguments, anything, given
from audit.analysis.domain.lattice import element_of, join_all, known, many, sequence
from audit.analysis.domain.placement import leaves
from audit.analysis.domain.values import (
    HOST,
    HOST_OBJECT,
    NAMED_HOST,
    NONE,
    External,
    Function,
    Instance,
    Object,
    Seq,
    Value,
    plain,
    string_of,
)
from audit.analysis.domain.wrappers import (
    KERNEL,
    TRANSPARENT,
    Cached,
    Context,
    Decorator,
    Hooked,
    Reference,
    is_callable,
    is_function,
    wrap,
)
from audit.analysis.engine.calling import calls, library_calls, transforms, unknown_calls
from audit.analysis.engine.syntax import iteration
from audit.analysis.inference import classes
from audit.analysis.library.signatures import LibraryCall
from audit.analysis.state.frame import Frame
from audit.analysis.state.plugins import Role
from audit.catalogue import Row
from audit.source import tree
from audit.source.mentions import DECORATOR


def _wraps_first(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    first = arguments.get(0)
    wraps = first is not None and (is_callable(first) or type(first) in (Object, Seq, External))
    return first if first is not None and wraps else TRANSPARENT


def _calls_first(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    return calls.call(frame, arguments.at(0), arguments.rest(), node)


def _calls_elsewhere(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    """The row's `function` runs on another thread, given `args`. By default a capture forbids every thread to wait."""
    call = LibraryCall(row.params, arguments, "", HOST, 0)
    function, passed = call.option("function", "target"), call.values.get("args", sequence("tuple", []))
    items = iteration.items(frame, passed)
    if function is not None:
        unknown_calls.call_aside(frame, function, anything() if items is None else anything(*items), node)
    return library_calls.result_of(row, arguments)


def _calls_on_third(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    """The first argument is called on the third, or on its items."""
    callee, inputs = arguments.at(0), arguments.at(2, "args")
    items = iteration.items(frame, inputs) if type(inputs) is Seq else None
    callee = many("sequential", element_of(callee)) if type(callee) is Seq else callee
    return calls.call(frame, callee, given(*items) if items else anything(inputs), node)


def _compiles_for_host(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    """What it compiles can be given no GPU's array, so its body need not be followed."""
    compiled = wrap(Reference, NAMED_HOST)
    return compiled if is_function(arguments.at(0)) else wrap(Reference, compiled)


def _leaves(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    """The row's result says whether their structure comes with them."""
    found = many("list", known(join_all(leaves(arguments.at(0)))))
    return sequence("tuple", [found, HOST_OBJECT]) if "tuple" in row.returns else found


def _load_extension(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    return External(unknown_calls.OPERATORS + (string_of(arguments.get(0, "name")) or "extension"))


def _hooks_on_tensors(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    return wrap(Hooked, Context(NONE), hooks=join_all(arguments.values()))


def _calls_registered(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    """For objects of its own, the project has registered functions with the decorator that `registers_...` names."""
    project, decorator = frame.session.project, frame.session.index.words(f"registers_{api.rpartition('.')[2]}")[0]
    if frame.policy.follows_registrations and any(type(plain(each)) is Instance for each in arguments.values()):
        for module in filter(None, (project.module(path) for path, _ in project.mentioning(DECORATOR + decorator))):
            for each in module.functions:
                if decorator in classes.decorator_names(each.node.decorators):
                    with frame.scoped(guessing=True):
                        unknown_calls.call_aside(frame, Function(each), arguments, node)
    return library_calls.result_of(row, arguments, "torch")


ROLES: dict[str, Role] = {
    "hooks-on-tensors": _hooks_on_tensors,
    "calls-elsewhere": _calls_elsewhere,
    "calls-registered": _calls_registered,
    "calls-on-third": _calls_on_third,
    "compiles-for-host": _compiles_for_host,
    "holds-transforms": transforms.hold,
    "leaves": _leaves,
    "loads-extension": _load_extension,
    "wraps-first": _wraps_first,
    "same-as-first": lambda frame, api, row, arguments, node: arguments.at(0, "module"),
    "calls-first": _calls_first,
    "memoize": lambda *_: Decorator(Cached(NONE)),
    "kernel": lambda *_: KERNEL,
}

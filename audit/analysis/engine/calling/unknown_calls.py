"""A call that is neither followed nor catalogued: what kind it is, and what it may do."""

from __future__ import annotations

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments, anything, given
from audit.analysis.domain.lattice import aged, widen
from audit.analysis.domain.placement import leaves
from audit.analysis.domain.values import (
    FRESH,
    HOST,
    NOTHING,
    UNKNOWN,
    UNPLACED,
    Array,
    Const,
    Device,
    DType,
    External,
    Function,
    Host,
    Instance,
    Member,
    Nothing,
    Origin,
    Partial,
    Symbol,
    Value,
    has_hint,
    options,
)
from audit.analysis.engine.calling import calls, configured_calls, likely_results
from audit.analysis.engine.syntax import assignment, expressions
from audit.analysis.inference import aliases
from audit.analysis.library.index import is_standard
from audit.analysis.state.frame import Frame
from audit.facts import UnresolvedKind
from audit.names import is_installed
from audit.source import tree

OPERATORS = "torch.ops."
_LOGGING = frozenset({"debug", "info", "warn", "warning", "error", "critical", "exception"})


def unresolved(frame: Frame, callee: Value, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    """`callee` is what is known of it, or of its receiver."""
    if frame.edges and (result := configured_calls.stand_in(frame, name, arguments, node)) is not None:
        return result
    frame.counts.fallible += 1
    if not frame.policy.follows_unknown_calls:
        return likely_results.of_unseen_call(frame, callee) if frame.policy.follows_results else UNKNOWN
    source = origins.strongest(callee)
    if type(callee) is External and (package := missing_package(frame, callee.name)):
        source = origins.from_package(package)
    if source.origin is Origin.CUT:
        frame.limit(node, source.source)
    elif frame.wants_sites:
        frame.unresolved(node, _kind(frame, callee, name, arguments, node), source.source)
    call_back(frame, arguments, node)
    forget_contents(frame, arguments)
    # One report of a cut is enough. Its result would carry it to every later layer.
    is_reported = origins.is_unchecked(source) and frame.records_gaps
    return source if source.source and not is_reported else UNKNOWN


def missing_package(frame: Frame, name: str) -> str:
    """The top-level package of a dotted name, if it is neither in the project, installed, nor in the catalogue."""
    package, project = name.partition(".")[0], frame.session.project
    if not frame.policy.reads_installed or is_standard(package) or frame.session.index.covers(package):
        return ""
    if is_installed(frame.module.path) and frame.module.name.startswith(f"{package}/"):
        return ""
    return "" if project.absolute(frame.module.path, package) or project.installed.has(package) else package


def _kind(frame: Frame, callee: Value, name: str, arguments: Arguments, node: tree.Spanned) -> UnresolvedKind:
    if type(callee) is External and _is_compiled(frame, callee.name):
        return "compiled"
    return "arrayless" if _is_arrayless(frame, callee, name, arguments, node) else "unknown"


def _is_compiled(frame: Frame, name: str) -> bool:
    session = frame.session
    if name.startswith(OPERATORS) or session.project.installed.is_compiled(name):
        return True
    # A checkout seldom holds its built extensions, so there the name of the module that is missing has to tell.
    parts = name.split(".")
    exists = [bool(session.project.absolute(frame.module.path, ".".join(parts[:end]))) for end in range(1, len(parts))]
    if not exists or not exists[0] or all(exists):
        return False
    module = parts[exists.index(False)]
    return session.index.is_word("extension", module.rpartition("_")[2].lower())


def _is_arrayless(frame: Frame, callee: Value, name: str, arguments: Arguments, node: tree.Spanned) -> bool:
    """A message to a library or a logger, a method of host data, or a test that the configuration speaks of."""
    session, values = frame.session, arguments.values()
    if type(node) is tree.Call and session.subjects and _is_assumed(frame, name, node):
        return True
    is_message = bool(values) and node is frame.discarded and (type(callee) is External or name in _LOGGING)
    if not (is_message or has_hint(callee, "host")) or session.index.has_word("waits", name.lower()):
        return False
    return all(_is_host(leaf) for each in values for leaf in leaves(each))


def _is_assumed(frame: Frame, name: str, node: tree.Call) -> bool:
    if tree.sketch(node) in frame.session.subjects:
        return True
    receiver = expressions.peek_traced(frame, node.callee.value) if type(node.callee) is tree.Attribute else None
    return type(receiver) is Symbol and f"{receiver.path}.{name}()" in frame.session.subjects


def _is_host(value: Value) -> bool:
    if type(value) is Array:
        return value.place == HOST
    return type(value) in (Const, Host, DType, Device, Member, Nothing) or has_hint(value, "host")


def forget_contents(frame: Frame, arguments: Arguments) -> None:
    """A call that is not followed may change what it is given."""
    for value, argument in arguments.written():
        is_fresh = type(value) is Instance and value.age == FRESH
        if type(argument) is tree.Name and (is_fresh or aliases.is_plain_container(value)):
            assignment.narrow(frame, argument, widen(aged(value)))


def call_back(frame: Frame, arguments: Arguments, node: tree.Spanned) -> None:
    """Code that can't be seen is taken to call the functions that it is given."""
    for value in arguments.values() if frame.policy.follows_unknown_calls and frame.wants_sites else ():
        if type(value) is Function or type(value) is Partial:
            call_aside(frame, value, anything(), node)
        elif type(value) is External and (library := frame.session.index.array_library(value.name.rpartition(".")[0])):
            # An array's own method, such as `torch.Tensor.cpu`.
            call_aside(frame, value, given(Array(library, UNPLACED)), node)


def call_aside(frame: Frame, callees: Value, arguments: Arguments, node: tree.Spanned) -> None:
    """For its sites alone: it may not happen, and nothing that follows depends on it."""
    for callee in options(callees) if callees is not NOTHING and frame.wants_sites else ():
        state, raised, discarded = frame.state.copy(), frame.exits.raised, frame.discarded
        frame.discarded = node
        with frame.scoped(polymorphic=False):
            calls.call(frame, callee, arguments, node)
        frame.restore(state)
        frame.exits.raised, frame.discarded = raised, discarded

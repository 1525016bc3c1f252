"""What a program can ask about its environment. The answers come from the metadata of what is installed."""

from __future__ import annotations

import sys

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.lookup import imports, registries
from audit.analysis.tracing.evaluator.objects import unknowns
from audit.analysis.tracing.evaluator.syntax import exceptions, forking
from audit.analysis.tracing.heap.objects import (
    NONE,
    Arguments,
    Choice,
    External,
    Globals,
    Known,
    Source,
    Unknown,
    Value,
    origins_of,
    text_of,
    with_origins,
)
from audit.analysis.tracing.machine import Frame, Machine, Native
from audit.analysis.tracing.recording import host
from audit.source import tree


def _caller(frame: Frame) -> Frame:
    return next((each for each in frame.stack() if not each.module.is_model), frame)


def _import_module(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m

    def load(spelled: Value) -> Value:
        name, package = text_of(spelled), text_of(arguments.get(1, "package"))
        if name is None or (name.startswith(".") and package is None):
            return unknowns.unseen(m)
        if name.startswith(".") and package is not None:
            dots = len(name) - len(name.lstrip("."))
            name = ".".join(filter(None, [*package.split(".")[: 1 - dots or None], name.lstrip(".")]))
        module = imports.find(m, _caller(frame).module, name)
        if imports.is_missing(module):
            exceptions.fail(m, "ModuleNotFoundError")
        elif type(module) is Globals:
            registries.fill_from_module(m, module)
        return module

    return forking.split(m, arguments.at(0, "name"), load)


def _is_installed(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    m, name = frame.m, text_of(arguments.at(0))
    if name is None:
        return m.unknown(abstract.BOOL, Source.SETTING)
    top, source = name.partition(".")[0], _caller(frame).module.source
    is_own = source is not None and m.project.absolute(source.path, name) is not None
    return Known(is_own or top in sys.stdlib_module_names or m.project.installed.has(name) or _is_assumed(m, top))


def _is_assumed(m: Machine, package: str) -> bool:
    """A program that captures has its array library, whether or not this environment does."""
    return package in m.libraries


def _version(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    m, name = frame.m, text_of(arguments.at(0))
    if name is None:
        return m.unknown(abstract.STR, Source.SETTING)
    release = m.project.installed.release_of(name)
    version = release.version if release else m.index.measured.get(name) if _is_assumed(m, name) else None
    if version is None:
        exceptions.throw(m, External("builtins.ModuleNotFoundError"))
        return m.unknown(abstract.STR, Source.SETTING)
    return Known(version)


def _variable(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """A package's switches are taken to be as it ships them. The project's own may be anything."""
    m, name, default = frame.m, arguments.at(0), arguments.at(1)
    if not _caller(frame).module.is_project:
        return default
    value = Unknown(m.token_of("environment", name), abstract.STR, Source.SETTING)
    m.settings_tested.setdefault(token := m.token_of("is set", name), ("", ""))
    found = m.resolve(Choice(token, value, default))
    if m.graph is None or (text := text_of(name)) is None:
        return found
    # Code that is out of sight may have set it since, so what the program set only tells whether it has changed.
    held = host.loaded(frame, m.process, f"${text}", m.process.cells.get(f"${text}", found), node, f"${text}")
    return with_origins(found, origins_of(held))


def _set_variable(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    if (text := text_of(arguments.at(0))) is not None and _caller(frame).module.is_project:
        host.write(frame, frame.m.process, f"${text}", arguments.at(1), node, f"${text}")
    return NONE


def _python_version(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return Known(frame.m.project.installed.python_version()[getattr(arguments.at(0), "value", 0)])


def _generated_code(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """It can't be read. Where the program has a way to do without, that way stands for it."""
    exceptions.fail(frame.m, "ImportError")
    frame.m.is_doubted |= frame.module.is_project
    return unknowns.unseen(frame.m)


def _source(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """Some packages choose an implementation by what a module's text mentions."""
    m, module = frame.m, arguments.at(0)
    if type(module) is Globals and module.source is not None and not module.is_project:
        return Known(m.project.installed.text_of(module.source.path))
    return m.unknown(abstract.STR)


def _leave(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    exceptions.throw(frame.m, External("builtins.SystemExit"))
    return NONE


NATIVES: dict[str, Native] = {
    "importlib.import_module __import__": _import_module,
    "_tracing.is_installed": _is_installed,
    "_tracing.version": _version,
    "_tracing.variable": _variable,
    "_tracing.set_variable": _set_variable,
    "_tracing.python_version": _python_version,
    "exec eval importlib.util.spec_from_file_location importlib.util.module_from_spec": _generated_code,
    "inspect.getsource": _source,
    "sys.exit exit quit": _leave,
}

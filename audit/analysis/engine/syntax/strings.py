"""Builds strings. Their text is kept, with holes, because it may be a kernel's reason or an operator's name."""

from __future__ import annotations

import re
from collections.abc import Sequence

from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.lattice import join_all, many
from audit.analysis.domain.values import BOOL, HOLE, HOST_OBJECT, INT, STR, Const, Host, Value, options, plain
from audit.analysis.engine.calling import library_calls
from audit.analysis.engine.syntax import expressions, iteration
from audit.analysis.state.frame import Frame
from audit.limits import IN_FORCE
from audit.source import tree

_PERCENT_FIELD = re.compile(r"%(?:\(\w+\))?[-#0 +]*[\d.]*[a-zA-Z]")
_BRACE_FIELD = re.compile(r"\{([^{}]*)\}")
_RESULTS: dict[str, Value] = {
    **dict.fromkeys(("split", "rsplit", "splitlines"), many("list", STR)),
    **dict.fromkeys(("partition", "rpartition"), many("tuple", STR)),
    **dict.fromkeys(("startswith", "endswith", "isdigit", "isalpha", "isalnum", "isidentifier", "isspace"), BOOL),
    **dict.fromkeys(("find", "rfind", "index", "rindex", "count"), INT),
    "encode": HOST_OBJECT,
}


def is_string(value: Value) -> bool:
    return (type(value) is Const or type(value) is Host) and value.type in ("str", "text")


def _texts(value: Value) -> list[str]:
    found = options(plain(value))
    texts = [str(each.value) if type(each) is Const and each.type != "none" else HOLE for each in found]
    return list(dict.fromkeys(texts))


def concatenate(parts: Sequence[Value]) -> Value:
    texts = [""]
    for part in parts:
        endings = _texts(part)
        if len(texts) * len(endings) > IN_FORCE.get().strings:
            endings = [HOLE + HOLE.join(endings) + HOLE]
        texts = [text + ending for text in texts for ending in endings]
    return join_all([_constant(text) for text in texts])


def _constant(text: str) -> Value:
    if len(text) > IN_FORCE.get().text_length or (HOLE in text and not text.strip(HOLE)):
        return STR
    return Const("text" if HOLE in text else "str", text)


def interpolate(frame: Frame, node: tree.Format) -> Value:
    parts = []
    for part in node.parts:
        parts.append(value := expressions.evaluate(frame, part))
        if type(value) is not Const:
            library_calls.read(frame, value, "str", part, part)
    return concatenate(parts)


def percent(frame: Frame, template: Value, operand: Value, node: tree.Spanned, source: tree.Expr | None) -> Value:
    library_calls.read(frame, operand, "str", node, source)
    items = iteration.items(frame, operand)
    return _fill(template, _PERCENT_FIELD, list(items) if items else [operand], {})


def _fill(template: Value, field: re.Pattern[str], positional: list[Value], keywords: dict[str, Value]) -> Value:
    if type(template) is not Const:
        return STR
    text, parts, done, remaining = str(template.value), [], 0, iter(positional)
    for found in field.finditer(text):
        name = found[1] if field.groups else ""
        parts += [_constant(text[done : found.start()]), keywords.get(name, STR) if name else next(remaining, STR)]
        done = found.end()
    return concatenate([*parts, _constant(text[done:])])


def call_method(frame: Frame, text: Value, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    if name in ("format", "format_map"):
        is_whole = type(text) is Const and text.type == "str"
        shown = [
            each
            for key, each in arguments.keywords.items()
            if not is_whole or "{" + key in str(getattr(text, "value", ""))
        ]
        for position, value in enumerate([*arguments.positional, *shown]):
            library_calls.read(frame, value, "str", node, arguments.node(position))
        return _fill(text, _BRACE_FIELD, arguments.positional, arguments.keywords)
    if name == "join":
        items = iteration.items(frame, arguments.at(0))
        if items:
            return concatenate([part for item in items for part in (text, item)][1:])
        texts = _texts(iteration.element(frame, arguments.at(0), node))
        return _constant(HOLE + HOLE.join(texts) + HOLE)
    if name in ("strip", "lower", "upper") and type(text) is Const and not arguments.positional:
        return _constant(getattr(str(text.value), name)())
    return _RESULTS.get(name, STR)

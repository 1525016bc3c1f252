"""The process that parses. LibCST's native parser can crash on deep nesting, so it never runs in the auditor's own."""

from __future__ import annotations

import dataclasses
import gc
import inspect
import re
import signal
import sys
import warnings

import libcst as cst
import msgspec

from audit.source import tree
from audit.source.children import receive, send
from audit.source.lower import lower
from audit.source.lower_expressions import TooDeep
from audit.source.parser_pool import TOO_DEEP, Parsed
from audit.source.stack import call_with_room

# Two frames a level: about 500 chained calls, or 1,000 nested brackets.
RECURSION_LIMIT = 2200
_PARENTHESISED_TARGET = re.compile(r"^([ \t]*)\(([ \t]*[\w.]+[ \t]*)\)(?=[ \t]*:(?!=))", re.MULTILINE)
_CHECKED_NODES = ("Module", "Call", "Parameters", "Try", "ConcatenatedString", "SimpleString", "FormattedString")
"""Their constructors reject invalid Python that the grammar accepts, such as a required parameter after a default."""


def parse(text: str) -> Parsed:
    try:
        return Parsed(tree.encode(lower(cst.parse_module(text), text)))
    except cst.ParserSyntaxError as error:
        # LibCST rejects the valid `(x): int = 1`. Without its parentheses it means the same to us.
        if "parenthesized annotated" in error.message:
            rewritten = _PARENTHESISED_TARGET.sub(lambda found: f"{found[1]}{found[2]}  ", text)
            if rewritten != text:
                return parse(rewritten)
        cause = re.sub(r"^parser error: | at byte range \S+$", "", error.message.partition("\n")[0])
        return Parsed(error=f"syntax error: {cause}", line=error.raw_line)
    except (cst.CSTValidationError, cst.CSTLogicError, SyntaxError, ValueError) as error:
        return Parsed(error=f"syntax error: {error}")
    except (RecursionError, TooDeep):
        return Parsed(error=TOO_DEEP)


def _use_plain_nodes() -> None:
    """Half of a parse goes to building and validating frozen dataclasses, of which lowering reads only the fields.

    The native parser finds its constructors by name in `libcst`, so in this process those names become bare Structs.
    """
    for name, node in list(vars(cst).items()):
        if (
            name not in _CHECKED_NODES
            and inspect.isclass(node)
            and issubclass(node, cst.CSTNode)
            and not inspect.isabstract(node)
        ):
            fields = [(each.name, object, _default(each)) for each in dataclasses.fields(node)]
            setattr(cst, name, msgspec.defstruct(name, fields, gc=False))


def _default(field: dataclasses.Field[object]) -> object:
    return None if field.default is dataclasses.MISSING else field.default


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(RECURSION_LIMIT)
    _use_plain_nodes()
    # The collector is off: trees have no cycles, and collecting while one is built costs a fifth of the parse.
    gc.freeze()
    call_with_room(_answer_requests)


def _answer_requests() -> None:
    while (text := receive(sys.stdin.buffer)) is not None:
        send(sys.stdout.buffer, tree.encode(parse(text.decode(errors="replace"))))
        gc.collect(0)

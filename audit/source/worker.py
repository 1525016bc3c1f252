"""The process that parses. LibCST's native parser can crash on deep nesting, so it never runs in the auditor's own."""

from __future__ import annotations

import gc
import re
import signal
import sys
import warnings

import libcst as cst

from audit.source import tree
from audit.source.lower import lower
from audit.source.lower_expressions import TooDeep
from audit.source.parser_pool import TOO_DEEP, Parsed, receive, send

# Two frames a level: about 500 chained calls, or 1,000 nested brackets.
RECURSION_LIMIT = 2200
_PARENTHESISED_TARGET = re.compile(r"^([ \t]*)\(([ \t]*[\w.]+[ \t]*)\)(?=[ \t]*:(?!=))", re.MULTILINE)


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


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(RECURSION_LIMIT)
    # Trees have no cycles, and collecting while one is built costs a fifth of the parse.
    gc.disable()
    gc.freeze()
    while (text := receive(sys.stdin.buffer)) is not None:
        send(sys.stdout.buffer, tree.encode(parse(text.decode(errors="replace"))))
        gc.collect()

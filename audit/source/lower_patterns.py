"""Lowers `match` patterns to ordinary tests and assignments."""

from __future__ import annotations

from typing import Any

import libcst as cst

from audit.source import tree
from audit.source.lower_expressions import ExpressionLowering


class PatternLowering:
    """One case's pattern. `captures` collects the assignments that it makes."""

    def __init__(self, expressions: ExpressionLowering) -> None:
        self._expressions = expressions
        self._take = expressions.take
        self.captures: list[tree.Stmt] = []

    def test(self, node: Any, subject: tree.Expr) -> tree.Expr:
        """Brackets are not consumed: the next thing that needs a position is a name, a literal or a keyword."""
        start, end = subject.start, subject.end
        undecided = tree.Opaque(start, end, "bool")
        match node:
            case cst.MatchValue() | cst.MatchSingleton():
                operator = "==" if isinstance(node, cst.MatchValue) else "is"
                return tree.Compare(start, end, [operator], [subject, self._expressions.expression(node.value)])
            case cst.MatchOr():
                return tree.Logic(start, end, "or", [self.test(option.pattern, subject) for option in node.patterns])
            case cst.MatchAs():
                test = self.test(node.pattern, subject) if node.pattern else tree.Literal(start, end, True)
                if node.pattern:
                    self._take("as")
                self._capture(node.name, subject)
                return test
            case cst.MatchStar():
                self._capture(node.name, tree.Opaque(start, end, "unknown"))
            case cst.MatchClass():
                kind = self._expressions.expression(node.cls)
                for position, element in enumerate(node.patterns):
                    field = tree.Literal(start, end, f"{tree.POSITION}{position}")
                    asked = [subject, field, tree.Opaque(start, end, "unknown")]
                    self.test(element.value, tree.Call(start, end, tree.Name(start, end, "getattr"), asked, []))
                for keyword in node.kwds:
                    self._take(keyword.key.value)
                    self.test(keyword.pattern, tree.Attribute(start, end, subject, keyword.key.value))
                is_kind = tree.Call(start, end, tree.Name(start, end, "isinstance"), [subject, kind], [])
                return tree.Logic(start, end, "and", [is_kind, undecided]) if node.patterns or node.kwds else is_kind
            case cst.MatchMapping():
                for entry in node.elements:
                    self.test(
                        entry.pattern, tree.Subscript(start, end, subject, self._expressions.expression(entry.key))
                    )
                if node.rest:
                    self._capture(node.rest, subject)
            case _:
                for item in node.patterns:
                    any_item = tree.Subscript(start, end, subject, tree.Opaque(start, end, "int"))
                    self.test(getattr(item, "value", item), any_item)
        return undecided

    def _capture(self, name: cst.Name | None, value: tree.Expr) -> None:
        if name is None:
            self._take("_")
        else:
            self.captures.append(tree.Assign([self._expressions.target(name)], value))

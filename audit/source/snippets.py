"""Lowers the one-line expressions that live in strings: quoted annotations and the allowlist's assumptions."""

from __future__ import annotations

import ast
import functools

from audit.source import tree

_OPERATORS: dict[type[ast.AST], str] = {
    ast.BitOr: "|", ast.And: "and", ast.Or: "or", ast.Not: "not", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">",
    ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=", ast.In: "in", ast.NotIn: "not in", ast.Is: "is", ast.IsNot: "is not",
}  # fmt: skip
_UNKNOWN = tree.Opaque(0, 0, "unknown")


@functools.lru_cache(maxsize=4096)
def lower_snippet(text: str) -> tree.Expr:
    try:
        return _lower(ast.parse(f"({text.strip()})", mode="eval").body)
    except (SyntaxError, ValueError):
        return _UNKNOWN


def _lower(node: ast.expr) -> tree.Expr:
    match node:
        case ast.Name():
            return tree.Name(0, 0, node.id)
        case ast.Constant(value=None | int() | float() | str() as value):
            return tree.Literal(0, 0, value)
        case ast.Constant(value=constant) if constant is ...:
            return tree.Opaque(0, 0, "ellipsis")
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return tree.Literal(0, 0, -number)
        case ast.UnaryOp(op=ast.Not()):
            return tree.Unary(0, 0, "not", _lower(node.operand))
        case ast.Attribute():
            return tree.Attribute(0, 0, _lower(node.value), node.attr)
        case ast.Subscript():
            return tree.Subscript(0, 0, _lower(node.value), _lower(node.slice))
        case ast.Call(keywords=[]):
            return tree.Call(0, 0, _lower(node.func), [_lower(argument) for argument in node.args], [])
        case ast.Tuple() | ast.List() | ast.Set():
            return tree.Display(0, 0, "tuple", [_lower(item) for item in node.elts])
        case ast.BinOp(op=ast.BitOr()):
            return tree.Arithmetic(0, 0, ["|"], [_lower(node.left), _lower(node.right)])
        case ast.BoolOp():
            return tree.Logic(0, 0, _OPERATORS[type(node.op)], [_lower(value) for value in node.values])
        case ast.Compare():
            operands = [_lower(operand) for operand in (node.left, *node.comparators)]
            return tree.Compare(0, 0, [_OPERATORS[type(operator)] for operator in node.ops], operands)
    return _UNKNOWN

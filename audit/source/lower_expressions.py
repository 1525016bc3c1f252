"""Lowers LibCST expressions by walking their fields directly, which is twenty times faster than a visitor."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from audit.source import tree
from audit.source.cursor import Cursor
from audit.source.scope import Scope

MAX_CHAIN = 2000
"""The most terms of one sum, or branches of one `if`."""
MAX_KEPT_STRING = 2000

_OPERATORS = {
    "Add": "+", "Subtract": "-", "Multiply": "*", "Divide": "/", "FloorDivide": "//", "Modulo": "%", "Power": "**",
    "MatrixMultiply": "@", "LeftShift": "<<", "RightShift": ">>", "BitOr": "|", "BitAnd": "&", "BitXor": "^",
    "Plus": "+", "Minus": "-", "BitInvert": "~", "Not": "not", "And": "and", "Or": "or",
    "LessThan": "<", "LessThanEqual": "<=", "GreaterThan": ">", "GreaterThanEqual": ">=", "Equal": "==",
    "NotEqual": "!=", "In": "in", "NotIn": "not in", "Is": "is", "IsNot": "is not",
}  # fmt: skip
_KEYWORD_VALUES = {"None": None, "True": True, "False": False}
_TYPE_TESTS = frozenset({"isinstance", "hasattr", "is_tensor", "type", "callable", "isscalar"})
_BRACKETS = {"list": "[]", "set": "{}", "dict": "{}", "tuple": "", "iterator": ""}
_CONTAINER_KINDS = {
    "List": "list", "Set": "set", "Tuple": "tuple",
    "ListComp": "list", "SetComp": "set", "DictComp": "dict", "StarredDictComp": "dict", "GeneratorExp": "iterator",
}  # fmt: skip


class TooDeep(Exception):
    pass


def operator_text(operator: cst.CSTNode) -> str:
    return _OPERATORS[type(operator).__name__.removesuffix("Assign")]


class ExpressionLowering:
    def __init__(self, text: str) -> None:
        self.cursor = Cursor(text)
        self.take = self.cursor.take
        self.scope = Scope("<module>", "module")
        # Keyed by class name: the newest node types don't exist in every supported LibCST.
        self._handlers: dict[str, Callable[[Any], tree.Expr]] = {
            "Name": self._name,
            "Attribute": self._attribute,
            "Call": self._call,
            "Subscript": self._subscript,
            "SimpleString": self._string,
            "ConcatenatedString": self._concatenated,
            "FormattedString": self._formatted,
            "TemplatedString": self._formatted,
            "BinaryOperation": self._arithmetic,
            "BooleanOperation": self._logic,
            "UnaryOperation": self._unary,
            "Comparison": self._compare,
            "IfExp": self._conditional,
            "Dict": self._dictionary,
            "StarredElement": self._starred,
            "NamedExpr": self._walrus,
            "Yield": self._yield,
            "Await": self._await,
            "Lambda": self.lambda_,
            "Ellipsis": lambda _: tree.Opaque(self.take("..."), self.cursor.end, "ellipsis"),
            **dict.fromkeys(("Integer", "Float", "Imaginary"), self._number),
            **dict.fromkeys(("Tuple", "List", "Set"), self._display),
            **dict.fromkeys(
                ("ListComp", "SetComp", "DictComp", "StarredDictComp", "GeneratorExp"), self._comprehension
            ),
        }
        self.outer_start = 0
        """Where the expression just lowered starts, with its parentheses."""

    def lambda_(self, node: cst.Lambda) -> tree.Expr:
        raise NotImplementedError

    def made_class(self, call: tree.Call) -> None:
        raise NotImplementedError

    def expression(self, node: cst.BaseExpression) -> tree.Expr:
        if not node.lpar:
            lowered = self._handlers[type(node).__name__](node)
            self.outer_start = lowered.start
            return lowered
        starts = [self.take("(") for _ in node.lpar]
        lowered = self._handlers[type(node).__name__](node)
        if lowered.start < 0:
            lowered.start, lowered.end = starts[0], self.cursor.end
        for _ in node.rpar:
            self.take(")")
        self.outer_start = starts[0]
        return lowered

    def optional(self, node: cst.BaseExpression | None) -> tree.Expr | None:
        return None if node is None else self.expression(node)

    def target(self, node: cst.BaseExpression) -> tree.Expr:
        lowered = self.expression(node)
        self.scope.store(lowered)
        return lowered

    def arguments(self, nodes: Sequence[cst.Arg]) -> tuple[list[tree.Expr], list[tuple[str, tree.Expr]]]:
        positional: list[tree.Expr] = []
        keywords = []
        for node in nodes:
            if node.keyword is not None:
                self.take(node.keyword.value)
                keywords.append((node.keyword.value, self.expression(node.value)))
            elif not node.star:
                positional.append(self.expression(node.value))
            elif node.star == "*":
                positional.append(self._starred(node))
            else:
                keywords.append(("", self.expression(node.value)))
        return positional, keywords

    def _name(self, node: cst.Name) -> tree.Expr:
        name = node.value
        start = self.take(name)
        if name in _KEYWORD_VALUES:
            return tree.Literal(start, start + 1, _KEYWORD_VALUES[name])
        self.scope.used.add(name)
        return tree.Name(start, start + 1, self.scope.mangle(name) if self.scope.kind == "class" else name)

    def _attribute(self, node: cst.Attribute) -> tree.Expr:
        value = self.expression(node.value)
        name = node.attr.value
        self.scope.note_use(value, name)
        return tree.Attribute(self.outer_start, self.take(name) + 1, value, self.scope.mangle(name))

    def _call(self, node: cst.Call) -> tree.Expr:
        callee = self.expression(node.func)
        start = self.outer_start
        self.take("(")
        positional, keywords = self.arguments(node.args)
        name = ""
        if type(callee) is tree.Attribute:
            name = callee.name
            self.scope.note_use(callee.value, f"{name}()")
            if name in tree.MUTATORS:
                self.scope.change(callee.value)
        elif type(callee) is tree.Name:
            name = callee.id
        if positional:
            first = positional[0]
            if name in _TYPE_TESTS:
                self.scope.note_use(first, tree.TESTED_FOR_TYPE)
            elif name in ("register_buffer", "register_parameter", "add_module") and type(first) is tree.Literal:
                self.scope.fields.add(str(first.value))
            elif name == "setattr" and len(positional) == 3 and type(field := positional[1]) is tree.Literal:
                self.scope.change(tree.Attribute(0, 0, first, str(field.value)))
        call = tree.Call(start, self.take(")") + 1, callee, positional, keywords)
        if name == "type" and len(positional) == 3 and type(callee) is tree.Name:
            self.made_class(call)
        return call

    def _subscript(self, node: cst.Subscript) -> tree.Expr:
        value = self.expression(node.value)
        start = self.outer_start
        inside = self.take("[") + 1
        items = [self._index(element.slice) for element in node.slice]
        end = self.take("]")
        is_tuple = len(items) > 1 or node.slice[0].comma is not cst.MaybeSentinel.DEFAULT
        return tree.Subscript(
            start, end + 1, value, tree.Display(inside, end, "tuple", items) if is_tuple else items[0]
        )

    def _index(self, node: Any) -> tree.Expr:
        if type(node) is cst.Index:
            return self._starred(node) if node.star else self.expression(node.value)
        start = self.cursor.end
        bounds = [self.optional(node.lower), self.optional(node.upper), self.optional(node.step)]
        return tree.Slice(start, self.cursor.end, bounds)

    def _starred(self, node: Any) -> tree.Expr:
        start = self.take("*")
        value = self.expression(node.value)
        return tree.Starred(start, self.cursor.end, value)

    def _number(self, node: cst.Integer | cst.Float | cst.Imaginary) -> tree.Expr:
        text = node.value
        start = self.take(text)
        end = start + 1
        if type(node) is cst.Imaginary:
            return tree.Opaque(start, end, "complex")
        if type(node) is cst.Float:
            return tree.Literal(start, end, float(text))
        return tree.Literal(start, end, int(text, 0)) if len(text) < 17 else tree.Opaque(start, end, "int")

    def _string(self, node: cst.SimpleString) -> tree.Expr:
        text = node.value
        start = self.take(text)
        end = start + 1
        if len(text) > MAX_KEPT_STRING:
            return tree.Opaque(start, end, "str")
        if text[0] in "'\"" and "\\" not in text:
            return tree.Literal(start, end, text[3:-3] if text[:3] in ('"""', "'''") else text[1:-1])
        try:
            value = ast.literal_eval(text)
            value.encode()
        except (SyntaxError, ValueError, AttributeError):
            return tree.Opaque(start, end, "bytes" if "b" in node.prefix else "str")
        return tree.Literal(start, end, value)

    def _concatenated(self, node: cst.ConcatenatedString) -> tree.Expr:
        parts: list[tree.Expr] = []
        rest: cst.BaseExpression = node
        while type(rest) is cst.ConcatenatedString:
            parts.append(self.expression(rest.left))
            rest = rest.right
        parts.append(self.expression(rest))
        start, end = parts[0].start, self.cursor.end
        texts = [part.value for part in parts if type(part) is tree.Literal and isinstance(part.value, str)]
        return tree.Literal(start, end, "".join(texts)) if len(texts) == len(parts) else tree.Format(start, end, parts)

    def _formatted(self, node: cst.FormattedString) -> tree.Expr:
        start = self.take(node.start)
        parts = self._format_parts(node.parts)
        end = self.take(node.end) + 1
        if type(node) is cst.FormattedString:
            fields = [each for each in node.parts if isinstance(each, cst.FormattedStringExpression)]
            return tree.Format(start, end, parts, not any(each.conversion or each.format_spec for each in fields))
        # A template string evaluates its fields but does not format them.
        return tree.Display(start, end, "tuple", parts)

    def _format_parts(self, nodes: Sequence[Any]) -> list[tree.Expr]:
        parts: list[tree.Expr] = []
        for node in nodes:
            if hasattr(node, "expression"):
                self.take("{")
                parts.append(self.expression(node.expression))
                if node.format_spec is not None:
                    self.take(":")
                    parts += self._format_parts(node.format_spec)
                self.take("}")
            else:
                start = self.cursor.take_text(node.value)
                parts.append(tree.Literal(start, start + 1, node.value.replace("{{", "{").replace("}}", "}")))
        return parts

    def _chain(self, node: Any, continues: Callable[[Any], bool]) -> tuple[int, list[str], list[tree.Expr]]:
        links = [node]
        while type(left := links[-1].left) is type(node) and not left.lpar and continues(left):
            links.append(left)
        if len(links) > MAX_CHAIN:
            raise TooDeep
        operands = [self.expression(left)]
        start = self.outer_start
        operators = []
        for link in reversed(links):
            operators.append(operator_text(link.operator))
            self.take(operators[-1])
            operands.append(self.expression(link.right))
        return start, operators, operands

    def _arithmetic(self, node: cst.BinaryOperation) -> tree.Expr:
        start, operators, operands = self._chain(node, bool)
        return tree.Arithmetic(start, self.cursor.end, operators, operands)

    def _logic(self, node: cst.BooleanOperation) -> tree.Expr:
        start, operators, operands = self._chain(node, lambda left: type(left.operator) is type(node.operator))
        return tree.Logic(start, self.cursor.end, operators[0], operands)

    def _unary(self, node: cst.UnaryOperation) -> tree.Expr:
        operator = operator_text(node.operator)
        start = self.take(operator)
        operand = self.expression(node.expression)
        if operator == "-" and type(operand) is tree.Literal and isinstance(operand.value, int | float):
            return tree.Literal(start, self.cursor.end, -operand.value)
        return tree.Unary(start, self.cursor.end, operator, operand)

    def _compare(self, node: cst.Comparison) -> tree.Expr:
        operands = [self.expression(node.left)]
        start = self.outer_start
        operators = []
        for comparison in node.comparisons:
            operators.append(operator_text(comparison.operator))
            if operators[-1][0] in "in":
                for word in operators[-1].split():
                    self.take(word)
            operands.append(self.expression(comparison.comparator))
        if operators[0].startswith("is"):
            self.scope.note_use(operands[0], tree.TESTED_FOR_NONE)
        return tree.Compare(start, self.cursor.end, operators, operands)

    def _conditional(self, node: cst.IfExp) -> tree.Expr:
        then = self.expression(node.body)
        start = self.outer_start
        self.take("if")
        test = self.expression(node.test)
        self.take("else")
        otherwise = self.expression(node.orelse)
        return tree.Conditional(start, self.cursor.end, test, then, otherwise)

    def _display(self, node: cst.Tuple | cst.List | cst.Set) -> tree.Expr:
        kind = _CONTAINER_KINDS[type(node).__name__]
        brackets = _BRACKETS[kind]
        start = self.take(brackets[0]) if brackets else -1
        items = []
        for element in node.elements:
            items.append(self.expression(element if isinstance(element, cst.StarredElement) else element.value))
            if start < 0:
                start = self.outer_start
        if brackets:
            self.take(brackets[1])
        return tree.Display(start, self.cursor.end, kind, items)

    def _dictionary(self, node: cst.Dict) -> tree.Expr:
        start = self.take("{")
        entries = [
            (self.optional(getattr(entry, "key", None)), self.expression(entry.value)) for entry in node.elements
        ]
        return tree.DictDisplay(start, self.take("}") + 1, entries)

    def _comprehension(self, node: Any) -> tree.Expr:
        kind = _CONTAINER_KINDS[type(node).__name__]
        brackets = _BRACKETS[kind]
        start = self.take(brackets[0]) if brackets else -1
        if kind == "dict":
            key = self.optional(getattr(node, "key", None))
            value = self.expression(node.value)
            pair: list[tree.Expr] = [key or tree.Opaque(start, start, "unknown")]
            pair.append(value if key else tree.Starred(start, start, value))
            element: tree.Expr = tree.Display(start, self.cursor.end, "tuple", pair)
        else:
            element = self.expression(node.elt)
            start = self.outer_start if start < 0 else start
        clauses = []
        clause = node.for_in
        while clause is not None:
            if clause.asynchronous:
                self.take("async")
            self.take("for")
            target = self.expression(clause.target)
            self.take("in")
            source = self.expression(clause.iter)
            filters = []
            for condition in clause.ifs:
                self.take("if")
                filters.append(self.expression(condition.test))
            clauses.append((target, source, filters))
            clause = clause.inner_for_in
        if brackets:
            self.take(brackets[1])
        return tree.Comprehension(start, self.cursor.end, kind, element, clauses)

    def _walrus(self, node: cst.NamedExpr) -> tree.Expr:
        target = self.target(node.target)
        value = self.expression(node.value)
        return tree.Walrus(target.start, self.cursor.end, target, value)

    def _yield(self, node: cst.Yield) -> tree.Expr:
        self.scope.yields = True
        start = self.take("yield")
        inner = node.value
        delegates = isinstance(inner, cst.From)
        if isinstance(inner, cst.From):
            self.take("from")
            inner = inner.item
        value = self.optional(inner)
        return tree.Yield(start, self.cursor.end, value, delegates)

    def _await(self, node: cst.Await) -> tree.Expr:
        start = self.take("await")
        value = self.expression(node.expression)
        return tree.Unary(start, self.cursor.end, "await", value)

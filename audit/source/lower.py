"""Lowers a LibCST module to its summary."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import libcst as cst

from audit.source import tree
from audit.source.lower_expressions import MAX_CHAIN, ExpressionLowering, TooDeep, operator_text
from audit.source.lower_patterns import PatternLowering
from audit.source.scope import Scope

Block = list[tree.Stmt]
# `image : cupy.ndarray, optional` in NumPy's style, and `image (Tensor):` in Google's.
_DOCUMENTED_TYPE = re.compile(
    r"^[ \t]*+(\w++) ?(?:: |\()`*(?:((?:cupy|cp)\.ndarray)|((?:torch\.)?(?:Long|Float|Bool|Int)?Tensor)"
    r"|(?:numpy|np)\.(?:nd)?array|int|float|bool|str)`*"
    r"(?:, \*?optional\*?)?(?:\):|$)",
    re.MULTILINE,
)


def lower(module: cst.Module, text: str) -> tree.Lowered:
    lowering = Lowering(text)
    body = lowering.block(module.body)
    summary = tree.Summary(body, lowering.functions, lowering.classes, sorted(lowering.libraries))
    return tree.Lowered(summary, lowering.bodies, lowering.usages, tree.encode(lowering.cursor.layout()))


def _is_stub(body: Block) -> bool:
    if len(body) == 1 and type(only := body[0]) is tree.Raise:
        raised = only.exception.callee if type(only.exception) is tree.Call else only.exception
        return tree.dotted(raised) == "NotImplementedError"
    return not body


def _note_documented_types(node: cst.FunctionDef, parameters: list[tree.Parameter], scope: Scope) -> None:
    first = node.body.body[0]
    text = (
        getattr(getattr(first.body[0], "value", None), "value", None)
        if type(first) is cst.SimpleStatementLine
        else None
    )
    bare = {each.name for each in parameters if each.annotation is None}
    for name, cupy_type, tensor_type in _DOCUMENTED_TYPE.findall(text) if type(text) is str and bare else ():
        if name in bare:
            library = "cupy" if cupy_type else "torch" if tensor_type else ""
            scope.all_uses[name].append(tree.DOCUMENTED_AS.get(library, tree.DOCUMENTED_AS_HOST))


class Lowering(ExpressionLowering):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.functions: list[tree.FunctionDef] = []
        self.bodies: list[bytes] = []
        self.usages: list[bytes] = []
        self.classes: list[tree.ClassDef] = []
        self.libraries: set[str] = set()
        self._statements: dict[str, Callable[[Any, Block], None]] = {
            "Expr": self._evaluate,
            "Assign": self._assign,
            "AnnAssign": self._annotated,
            "AugAssign": self._update,
            "TypeAlias": self._type_alias,
            "Return": lambda node, out: out.append(tree.Return(self._after("return", node.value))),
            "Raise": self._raise,
            "Assert": self._assert,
            "Del": self._delete,
            "Pass": lambda node, out: self._keyword("pass"),
            "If": self._if,
            "For": self._loop,
            "While": self._loop,
            "With": self._with,
            "Match": self._match,
            **dict.fromkeys(("FunctionDef", "ClassDef"), self._definition),
            **dict.fromkeys(("Try", "TryStar"), self._try),
            **dict.fromkeys(("Break", "Continue"), self._jump),
            **dict.fromkeys(("Global", "Nonlocal"), self._outer_names),
            **dict.fromkeys(("Import", "LazyImport"), self._import),
            **dict.fromkeys(("ImportFrom", "LazyImportFrom"), self._import_from),
        }

    def block(self, nodes: Sequence[cst.CSTNode]) -> Block:
        out: Block = []
        for node in nodes:
            if type(node) is cst.SimpleStatementLine:
                for small in node.body:
                    self._statements[type(small).__name__](small, out)
            else:
                self._statements[type(node).__name__](node, out)
        return out

    def _keyword(self, word: str, node: object = None) -> None:
        if getattr(node, "asynchronous", None):
            self.take("async")
        self.take(word)

    def _after(self, keyword: str, node: cst.BaseExpression | None) -> tree.Expr | None:
        self.take(keyword)
        return self.optional(node)

    def _clause(self, keyword: str, node: cst.Else | cst.Finally | None) -> Block:
        if node is None:
            return []
        self.take(keyword)
        return self.block(node.body.body)

    def _evaluate(self, node: cst.Expr, out: Block) -> None:
        value = self.expression(node.value)
        if type(value) is not tree.Literal and type(value) is not tree.Opaque:
            out.append(tree.Evaluate(value))

    def _assign(self, node: cst.Assign, out: Block) -> None:
        targets = [self.expression(target.target) for target in node.targets]
        is_kept = type(node.value) is cst.GeneratorExp and type(targets[0]) is tree.Attribute
        out.append(tree.Assign(targets, self._deferred(node.value) if is_kept else self.expression(node.value)))
        for target in targets:
            self.scope.store(target)

    def _deferred(self, node: cst.BaseExpression) -> tree.Expr:
        """A generator expression that is put in a field runs where it is consumed, as a generator function does."""
        scope = self._enter(self.scope.name, "lambda", [])
        self.scope.yields = True
        items = self.expression(node)
        span = items.start, items.end
        index = self._define(scope, span, [], [tree.Evaluate(tree.Yield(*span, items, True))])
        return tree.Call(*span, tree.Lambda(*span, index), [], [])

    def made_class(self, call: tree.Call) -> None:
        """Lists the class of `type(name, bases, namespace)`, if its bases and its attributes are spelt out."""
        name, bases, namespace = call.arguments
        entries: list[tuple[object, tree.Expr]] = [(None, namespace)]
        if type(namespace) is tree.DictDisplay:
            entries = [(getattr(key, "value", None), value) for key, value in namespace.entries]
        elif type(namespace) is tree.Call and tree.dotted(namespace.callee) == "dict" and not namespace.arguments:
            entries = [*namespace.keywords]
        body: Block = [tree.Assign([tree.Name(0, 0, key)], value) for key, value in entries if type(key) is str and key]
        if type(bases) is tree.Display and len(body) == len(entries):
            spelt = getattr(name, "value", None)
            qualified = self.scope.qualify(spelt if type(spelt) is str and spelt.isidentifier() else "<type>")
            nested = self.scope.in_function
            free = sorted(self.scope.used) if nested else []
            self.classes.append(tree.ClassDef(qualified, call.start, call.end, nested, bases.items, [], body, free, []))

    def _annotated(self, node: cst.AnnAssign, out: Block) -> None:
        target = self.expression(node.target)
        annotation = self.expression(node.annotation.annotation)
        out.append(tree.Assign([target], self.optional(node.value), annotation))
        self.scope.store(target)

    def _update(self, node: cst.AugAssign, out: Block) -> None:
        target = self.expression(node.target)
        operator = operator_text(node.operator)
        self.take(operator)
        out.append(tree.Update(target, operator, self.expression(node.value)))
        self.scope.store(target)

    def _type_alias(self, node: cst.TypeAlias, out: Block) -> None:
        self.take("type")
        target = self.target(node.name)
        self._type_parameters(node.type_parameters)
        out.append(tree.Assign([target], self.expression(node.value)))

    def _type_parameters(self, node: cst.TypeParameters | None) -> None:
        if node is not None:
            self.take("[")
            for parameter in node.params:
                self.take(parameter.param.name.value)
                self.optional(getattr(parameter.param, "bound", None))
                self.optional(parameter.default)
            self.take("]")

    def _raise(self, node: cst.Raise, out: Block) -> None:
        out.append(tree.Raise(self._after("raise", node.exc)))
        if node.cause is not None:
            self._after("from", node.cause.item)

    def _assert(self, node: cst.Assert, out: Block) -> None:
        self.take("assert")
        out.append(tree.Assert(self.expression(node.test), self.optional(node.msg)))

    def _delete(self, node: cst.Del, out: Block) -> None:
        self.take("del")
        out.append(tree.Delete(self.target(node.target)))

    def _jump(self, node: cst.Break | cst.Continue, out: Block) -> None:
        self.take(type(node).__name__.lower())
        out.append(tree.Jump(type(node) is cst.Break))

    def _outer_names(self, node: cst.Global | cst.Nonlocal, out: Block) -> None:
        self.take(type(node).__name__.lower())
        for item in node.names:
            self.take(item.name.value)
            self.scope.outer.add(item.name.value)
            self.scope.used.add(item.name.value)

    def _import_alias(self, node: cst.ImportAlias) -> tuple[str, str]:
        name = tree.dotted(self.expression(node.name))
        return name, tree.dotted(self._after("as", node.asname.name)) if node.asname else ""

    def _import(self, node: cst.Import, out: Block) -> None:
        self.take("import")
        for alias in node.names:
            module, name = self._import_alias(alias)
            package = module.partition(".")[0]
            self.libraries.add(package)
            self.scope.bind(name or package)
            out.append(tree.Import(name or package, module if name else package, 0, ""))

    def _import_from(self, node: cst.ImportFrom, out: Block) -> None:
        module = tree.dotted(self._after("from", node.module))
        self.take("import")
        if not node.relative:
            self.libraries.add(module.partition(".")[0])
        if isinstance(node.names, cst.ImportStar):
            self.take("*")
            out.append(tree.Import("*", module, len(node.relative), "*"))
            return
        for alias in node.names:
            member, name = self._import_alias(alias)
            self.scope.bind(name or member)
            out.append(tree.Import(name or member, module, len(node.relative), member))

    def _if(self, node: cst.If, out: Block) -> None:
        branches = []
        rest: cst.If | cst.Else | None = node
        while isinstance(rest, cst.If):
            self.take("if")
            branches.append((self.expression(rest.test), self.block(rest.body.body)))
            rest = rest.orelse
        if len(branches) > MAX_CHAIN:
            raise TooDeep
        out.append(tree.If(branches, self._clause("else", rest)))

    def _loop(self, node: cst.For | cst.While, out: Block) -> None:
        target = None
        if isinstance(node, cst.For):
            self._keyword("for", node)
            target = self.target(node.target)
            self.take("in")
        else:
            self.take("while")
        mark = len(self.scope.changed)
        source = self.expression(node.iter if isinstance(node, cst.For) else node.test)
        body = self.block(node.body.body)
        assigned = self.scope.changed_since(mark)
        self.scope.rebound.update(self.scope.bound.intersection(assigned))
        out.append(tree.Loop(target, source, body, self._clause("else", node.orelse), assigned))

    def _with(self, node: cst.With, out: Block) -> None:
        self._keyword("with", node)
        if isinstance(node.lpar, cst.LeftParen):
            self.take("(")
        items = []
        for item in node.items:
            manager = self.expression(item.item)
            if item.asname is not None:
                self.take("as")
            items.append((manager, self.target(item.asname.name) if item.asname else None))
        body = self.block(node.body.body)
        for manager, target in reversed(items):
            body = [tree.With(manager, target, body)]
        out += body

    def _try(self, node: cst.Try, out: Block) -> None:
        self.take("try")
        mark = len(self.scope.changed)
        body = self.block(node.body.body)
        assigned = self.scope.changed_since(mark)
        handlers = []
        for handler in node.handlers:
            caught = self._after("except", handler.type)
            name = ""
            if handler.name is not None:
                self.take("as")
                name = tree.dotted(self.target(handler.name.name))
            handlers.append((caught, name, self.block(handler.body.body)))
        otherwise = self._clause("else", node.orelse)
        out.append(tree.Try(body, handlers, otherwise, self._clause("finally", node.finalbody), assigned))

    def _match(self, node: cst.Match, out: Block) -> None:
        self.take("match")
        subject = self.expression(node.subject)
        if type(subject) is not tree.Name:
            holder = tree.Name(subject.start, subject.end, "<subject>")
            out.append(tree.Assign([holder], subject))
            subject = holder
        branches = []
        for case in node.cases:
            self.take("case")
            pattern = PatternLowering(self)
            test = pattern.test(case.pattern, subject)
            body = pattern.captures
            if case.guard is not None:
                self.take("if")
                test = tree.Logic(test.start, test.end, "and", [test, self.expression(case.guard)])
                out += pattern.captures
            branches.append((test, body + self.block(case.body.body)))
        out.append(tree.If(branches, []))

    def _decorators(self, nodes: Sequence[cst.Decorator]) -> list[tree.Expr]:
        return [self.expression(node.decorator) for node in nodes]

    def _parameters(self, node: cst.Parameters) -> list[tree.Parameter]:
        groups: list[tuple[str, Sequence[object]]] = [
            ("positional", [*node.posonly_params, *node.params]),
            ("*", [node.star_arg]),
            ("keyword", node.kwonly_params),
            ("**", [node.star_kwarg]),
        ]
        parameters = []
        for kind, group in groups:
            for parameter in group:
                if isinstance(parameter, cst.Param):
                    self.take(parameter.name.value)
                    annotation = self.expression(parameter.annotation.annotation) if parameter.annotation else None
                    default = self.optional(parameter.default)
                    parameters.append(tree.Parameter(parameter.name.value, kind, annotation, default))
        return parameters

    def _definition(self, node: cst.FunctionDef | cst.ClassDef, out: Block) -> None:
        # What is nested in a function shares its section, so that equal marks in it mean the same order of text.
        with nullcontext() if self.scope.in_function else self.cursor.section(self.scope.qualify(node.name.value)):
            if isinstance(node, cst.FunctionDef):
                self._function(node, out)
            else:
                self._class(node, out)

    def _function(self, node: cst.FunctionDef, out: Block) -> None:
        decorators = self._decorators(node.decorators)
        self._keyword("def", node)
        name = node.name.value
        start = self.take(name)
        self._type_parameters(node.type_parameters)
        self.take("(")
        parameters = self._parameters(node.params)
        self.take(")")
        returns = self.expression(node.returns.annotation) if node.returns else None
        kind = "method" if self.scope.kind == "class" else "function"
        scope = self._enter(self.scope.qualify(name), kind, parameters)
        _note_documented_types(node, parameters, self.scope)
        index = self._define(scope, (start, start + 1), parameters, self.block(node.body.body))
        self.functions[index].decorators = decorators
        self.functions[index].returns = returns
        self.scope.bind(name)
        out.append(tree.Define(self.scope.mangle(name) if kind == "method" else name, index, False))

    def lambda_(self, node: cst.Lambda) -> tree.Expr:
        start = self.take("lambda")
        parameters = self._parameters(node.params)
        scope = self._enter(self.scope.name, "lambda", parameters)
        body: Block = [tree.Return(self.expression(node.body))]
        span = start, self.cursor.end
        return tree.Lambda(*span, self._define(scope, span, parameters, body))

    def _enter(self, name: str, kind: str, parameters: list[tree.Parameter]) -> Scope:
        """Start a function's scope, and return the one around it."""
        enclosing = self.scope
        self.scope = Scope(name, kind, in_function=True, owner=enclosing.owner, class_name=enclosing.class_name)
        self.scope.receiver = parameters[0].name if kind == "method" and parameters else enclosing.receiver
        self.scope.all_uses = {parameter.name: [] for parameter in parameters}
        self.scope.uses = dict(self.scope.all_uses)
        self.scope.bound = set(self.scope.uses)
        return enclosing

    def _define(self, enclosing: Scope, span: tuple[int, int], parameters: list[tree.Parameter], body: Block) -> int:
        scope, self.scope = self.scope, enclosing
        local = scope.locals()
        free = scope.used - local if enclosing.in_function else set()
        outside_changes = scope.outside_changes()
        enclosing.used |= free
        enclosing.changed_by_children |= outside_changes
        if scope.kind != "method":
            enclosing.fields |= scope.fields
        self.bodies.append(tree.encode(body))
        self.usages.append(tree.encode(tree.Usage(scope.all_uses, sorted(scope.rebound))))
        self.functions.append(
            tree.FunctionDef(
                scope.name,
                *span,
                kind=scope.kind,
                nested=enclosing.in_function,
                owner=scope.owner,
                parameters=parameters,
                decorators=[],
                returns=None,
                is_generator=scope.yields,
                is_stub=_is_stub(body),
                free=sorted(free),
                shared=sorted(scope.changed_by_children & local),
                global_writes=sorted(outside_changes),
                field_writes=sorted(scope.fields),
            )
        )
        return len(self.functions) - 1

    def _class(self, node: cst.ClassDef, out: Block) -> None:
        decorators = self._decorators(node.decorators)
        self.take("class")
        name = node.name.value
        start = self.take(name)
        self._type_parameters(node.type_parameters)
        if isinstance(node.lpar, cst.LeftParen):
            self.take("(")
        bases, keywords = self.arguments([*node.bases, *node.keywords])
        enclosing, index = self.scope, len(self.classes)
        qualified = enclosing.qualify(name)
        definition = tree.ClassDef(
            qualified, start, start + 1, enclosing.in_function, bases, decorators, [], [], keywords
        )
        self.classes.append(definition)
        self.scope = Scope(qualified, "class", in_function=enclosing.in_function, owner=index, class_name=name)
        definition.body = self.block(node.body.body)
        scope, self.scope = self.scope, enclosing
        if enclosing.in_function:
            definition.free = sorted(scope.used)
            enclosing.used |= scope.used
            enclosing.changed_by_children |= scope.changed_by_children
        enclosing.bind(name)
        out.append(tree.Define(name, index, True))

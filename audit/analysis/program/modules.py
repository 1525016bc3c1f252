"""A parsed file, and the functions and classes that it defines. Reading any part of them is recorded."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator
from itertools import accumulate
from typing import Any, TypeVar

from audit.analysis.program import inputs
from audit.analysis.program.inputs import Input, table
from audit.facts import Place
from audit.names import from_import_root
from audit.source import tree
from audit.source.cache import digest

T = TypeVar("T")
Bindings = dict[str, list[tree.Stmt]]
Position = tuple[int, int]
"""A line and a column."""


class Module:
    def __init__(self, path: str, lowered: tree.Lowered, log: list[Hashable]) -> None:
        self.path = path
        self.name = from_import_root(path)
        """The path as names spell it."""
        self.package = self.name.partition("/")[0].removesuffix(".py")
        self.input: Input = inputs.MODULE, path
        self.log = log
        self.cached: dict[Hashable, Any] = {}
        self.places: dict[tuple[int, int, str], Place] = {}
        """Those that were asked for, by their marks and function."""
        self._summary = summary = lowered.summary
        self._classes = [ClassDefinition(self, node, index) for index, node in enumerate(summary.classes)]
        self._functions = [
            Definition(self, node, body, usage, self._classes[node.owner] if node.owner >= 0 else None)
            for node, body, usage in zip(summary.functions, lowered.bodies, lowered.usages, strict=True)
        ]
        self._bodies = lowered.bodies
        self._definitions: dict[Input, Definition | ClassDefinition] = {}
        self._encoded_layout = lowered.layout
        self._layout: tree.Layout | None = None

    @property
    def summary(self) -> tree.Summary:
        self.log.append(self)
        return self._summary

    @property
    def functions(self) -> list[Definition]:
        self.log.append(self)
        return self._functions

    @property
    def classes(self) -> list[ClassDefinition]:
        self.log.append(self)
        return self._classes

    @table
    def bindings(self) -> Bindings:
        return bindings_of(self.summary.body)

    @table
    def declared(self) -> dict[str, tree.Expr]:
        """The annotations of names that have no value here, such as those that `__getattr__` provides."""
        blocks = [self.summary.body, *(block for each in self.summary.body for block in tree.blocks(each))]
        bare = [each for block in blocks for each in block if type(each) is tree.Assign and each.value is None]
        return {tree.dotted(each.targets[0]): each.annotation for each in bare if each.annotation}

    @table
    def writers(self) -> dict[str, list[Definition]]:
        """For each global, the functions that change it."""
        writers: dict[str, list[Definition]] = {}
        for function in self.functions:
            for name in () if function.node.nested else function.node.global_writes:
                writers.setdefault(name, []).append(function)
        return writers

    @table
    def methods(self) -> dict[int, list[Definition]]:
        """By the index of their class."""
        methods: dict[int, list[Definition]] = {}
        for function in self.functions:
            if function.node.kind == "method":
                methods.setdefault(function.node.owner, []).append(function)
        return methods

    @table
    def array_places(self) -> tuple[bool, bool]:
        """Whether it imports a library of GPU arrays, and one of host arrays."""
        imported = self.summary.libraries
        return not GPU_LIBRARIES.isdisjoint(imported), not _HOST_LIBRARIES.isdisjoint(imported)

    def spelling(self, *words: str) -> list[Definition]:
        """The functions whose body may have one of the words in a name or a string. No other has."""
        self.log += [self, *((inputs.SPELLING, self.path, word) for word in words)]
        found = self.cached.get(words)
        if found is None:
            positions = {position for word in words for position in self._bodies_with(word.encode())}
            found = self.cached[words] = [self._functions[position] for position in sorted(positions)]
        return found

    def _bodies_with(self, word: bytes) -> Iterator[int]:
        joined, ends = self._joined_bodies
        start = 0
        while start < len(joined) and (start := joined.find(word, start)) >= 0:
            position = bisect_right(ends, start)
            if word in self._bodies[position]:
                yield position
            start = ends[position]

    @table
    def _joined_bodies(self) -> tuple[bytes, list[int]]:
        return b"".join(self._bodies), list(accumulate(map(len, self._bodies)))

    def from_body(self, find: Callable[[list[tree.Stmt]], T]) -> T:
        """What a search of the top level gives. It is made once."""
        self.log.append(self)
        if find not in self.cached:
            self.cached[find] = find(self._summary.body)
        found: T = self.cached[find]
        return found

    def top_level_spells(self, *words: str) -> bool:
        return any(word.encode() in self._encoded_top_level for word in words)

    @table
    def _encoded_top_level(self) -> bytes:
        return tree.encode(self.summary.body)

    def place(self, start: int, end: int, function: str) -> Place:
        # The order of places decides ties, and the module's fingerprint covers the order of its definitions.
        self.log += (self, (inputs.LAYOUT, self.path))
        place = self.places.get((start, end, function))
        if place is None:
            place = Place(self.path, *self.position(start), *self.position(end), function)
            self.places[start, end, function] = place
        return place

    def position(self, mark: int) -> Position:
        """Not recorded. Raises LookupError for a mark that the file does not have."""
        layout = self._layout = self._layout or tree.decode_layout(self._encoded_layout)
        section, number = divmod(mark, tree.SECTION_MARKS)
        offset = memoryview(layout.sections[section]).cast("I")[number]
        starts = memoryview(layout.line_starts).cast("I")
        line = bisect_right(starts, offset)
        return line, offset - starts[line - 1] + 1

    def find(self, wanted: Input) -> Module | Definition | ClassDefinition | None:
        """What has this as its `input`."""
        if not self._definitions:
            self._definitions.update({each.input: each for each in self._functions})
            self._definitions.update({each.input: each for each in self._classes})
        return self if wanted == self.input else self._definitions.get(wanted)

    def fingerprint(self, part: Input) -> bytes:
        """Of an input in this file. It may be of a definition that is gone."""
        if part[0] == inputs.LAYOUT:
            return digest(self._encoded_layout)
        if part[0] == inputs.SPELLING:
            return digest(tree.encode([each.input for each in self.spelling(part[2])]))
        found = self.find((inputs.SIGNATURE, *part[1:]) if part[0] == inputs.BODY else part)
        if isinstance(found, Definition):
            return found.fingerprint(part[0])
        if isinstance(found, ClassDefinition):
            return digest(tree.encode((found.node, found.index, [each.node for each in found.methods])))
        return digest(tree.encode(self._summary)) if found else b"gone"


class Definition:
    __slots__ = ("_body", "_node", "_owner", "_usage", "input", "module", "name", "short_name")

    def __init__(
        self, module: Module, node: tree.FunctionDef, body: bytes, usage: bytes, owner: ClassDefinition | None
    ) -> None:
        self.module = module
        self.name = f"{module.name}::{node.name}"
        self.short_name = node.name.rpartition(".")[2]
        self.input: Input = inputs.SIGNATURE, module.path, node.start, node.name
        self._body = body
        self._usage = usage
        self._node = node
        self._owner = owner

    @property
    def node(self) -> tree.FunctionDef:
        self.module.log.append(self)
        return self._node

    @property
    def body(self) -> list[tree.Stmt]:
        self._note_body_read()
        return tree.decode_body(self._body)

    @property
    def usage(self) -> tree.Usage:
        self._note_body_read()
        return tree.decode_usage(self._usage)

    def from_body(self, find: Callable[[list[tree.Stmt]], T]) -> T:
        """What a search of its body gives. It is made once."""
        self._note_body_read()
        cached = self.module.cached
        if (find, self) not in cached:
            cached[find, self] = find(tree.decode_body(self._body))
        found: T = cached[find, self]
        return found

    def _note_body_read(self) -> None:
        self.module.log.append((inputs.BODY, self.module.path, self._node.start, self._node.name))

    def spells(self, word: str) -> bool:
        """False if no name or string in its body holds the word. It is far cheaper than a look at the body."""
        return self in self.module.spelling(word)

    @property
    def is_private(self) -> bool:
        """Whether the callers that can be seen are all that it has."""
        name = self.short_name
        return self.node.nested or (name.startswith("_") and not name.endswith("__"))

    @property
    def owner(self) -> ClassDefinition | None:
        self.module.log.append(self)
        return self._owner

    @property
    def place(self) -> Place:
        return self.module.place(self.node.start, self.node.end, self.node.name)

    def fingerprint(self, kind: str) -> bytes:
        if kind == inputs.BODY:
            return digest(self._body, self._usage)
        return digest(tree.encode((self._node, self._owner and self._owner.input)))


class ClassDefinition:
    def __init__(self, module: Module, node: tree.ClassDef, index: int) -> None:
        self.module = module
        self.name = f"{module.name}::{node.name}"
        self.short_name = node.name.rpartition(".")[2]
        self.input: Input = inputs.CLASS, module.path, node.start, node.name
        self.log = module.log
        self.cached: dict[Hashable, Any] = {}
        self._node = node
        self._index = index

    @property
    def node(self) -> tree.ClassDef:
        self.log.append(self)
        return self._node

    @property
    def index(self) -> int:
        self.log.append(self)
        return self._index

    @property
    def place(self) -> Place:
        return self.module.place(self.node.start, self.node.end, self.node.name)

    @table
    def bindings(self) -> Bindings:
        return bindings_of(self.node.body)

    @table
    def methods(self) -> list[Definition]:
        return self.module.methods.get(self.index, [])

    @table
    def writers(self) -> dict[str, list[Definition]]:
        """For each field, the methods that set or change it."""
        writers: dict[str, list[Definition]] = {}
        for method in self.methods:
            for name in method.node.field_writes:
                writers.setdefault(name, []).append(method)
        return writers

    @table
    def annotated(self) -> dict[str, tree.Assign]:
        """The annotated names of the class body, in order: a dataclass's fields."""
        return {
            statement.targets[0].id: statement
            for statement in self.node.body
            if type(statement) is tree.Assign and statement.annotation and type(statement.targets[0]) is tree.Name
        }


def bindings_of(body: list[tree.Stmt]) -> Bindings:
    """For each name, the block cut down to what binds or changes it, so that one name can be evaluated alone."""
    bindings: Bindings = {}
    for statement in body:
        for name, part in _slices(statement).items():
            bindings.setdefault(name, []).extend(part)
    return bindings


def _slices(statement: tree.Stmt) -> Bindings:
    names: list[str] = []
    match statement:
        case tree.Define() | tree.Import():
            names = [statement.name]
        case tree.Assign(value=value) if value is not None:
            names = [name for target in statement.targets for name in _target_names(target)]
        case tree.Update():
            names = _target_names(statement.target)
        case tree.Evaluate(value=tree.Call(callee=tree.Attribute() as callee)) if _changes(callee.name):
            names = _target_names(callee.value)
        case tree.Loop():
            names = statement.assigned + (_target_names(statement.target) if statement.target else [])
        case tree.With():
            own = _target_names(statement.target) if statement.target else []
            inner = bindings_of(statement.body)
            if "device" in tree.sketch(statement.manager):
                inner = {name: [_on_device(statement.manager, block)] for name, block in inner.items()}
            return inner | {name: [statement] for name in own}
        case tree.If():
            tests = [test for test, _ in statement.branches]
            parts = _slice_blocks([*(block for _, block in statement.branches), statement.otherwise])
            sliced: Bindings = {
                name: [tree.If(list(zip(tests, each, strict=False)), each[-1])] for name, each in parts.items()
            }
            return sliced | {
                tree.dotted(each.target): [statement] for each in tree.walk(tests) if type(each) is tree.Walrus
            }
        case tree.Try():
            return _slice_try(statement)
    return {name: [statement] for name in names if name}


def _on_device(manager: tree.Expr, block: list[tree.Stmt]) -> tree.Stmt:
    """One that is not written out may be the host."""
    within = tree.With(manager, None, block)
    is_spelt = type(manager) is tree.Call and all(type(each) is tree.Literal for each in manager.arguments[:1])
    return within if is_spelt else tree.If([(tree.Opaque(0, 0, "unknown"), [within])], block)


def _changes(method: str) -> bool:
    return method in tree.MUTATORS or (method.startswith("register_") and method.endswith("hook"))


def _slice_blocks(blocks: list[list[tree.Stmt]]) -> dict[str, list[list[tree.Stmt]]]:
    sliced = [bindings_of(block) for block in blocks]
    return {name: [each.get(name, []) for each in sliced] for bindings in sliced for name in bindings}


GPU_LIBRARIES = frozenset({"cupy", "cupyx", "cupy_backends", "torch", "cuda", "numba"})


_HOST_LIBRARIES = frozenset({"numpy", "pandas", "scipy"})


def imports_gpu_library(statement: tree.Stmt) -> bool:
    if type(statement) is not tree.Import or statement.level:
        return False
    return statement.module.partition(".")[0] in GPU_LIBRARIES


def _slice_try(statement: tree.Try) -> Bindings:
    body = statement.body + statement.otherwise
    # Code that captures has its GPU library, so the fallback for a missing one never runs.
    imports = [each for each in statement.body if type(each) is tree.Import]
    if imports and all(map(imports_gpu_library, imports)):
        return bindings_of(body + statement.final)
    parts = _slice_blocks([body, statement.final, *(block for _, _, block in statement.handlers)])
    return {
        name: [tree.Try(body, [(None, "", block) for block in handlers], [], final, [name])]
        for name, (body, final, *handlers) in parts.items()
    }


def _target_names(target: tree.Expr) -> list[str]:
    if type(target) is tree.Display:
        return [name for item in target.items for name in _target_names(item)]
    return _target_names(target.value) if type(target) is tree.Starred else [tree.root_name(target)]

"""The summary of a file: a small tree that holds only what the analysis reads.

A node's `start` and `end` are marks: numbers of tokens, counted within its own function or class. Only the file's
layout knows their positions, so a comment changes no tree, and an edit to one function changes no other's. A function's
body stays encoded until it is analysed, which keeps a million lines in a few hundred megabytes.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator

import msgspec


class Node(msgspec.Struct, array_like=True, gc=False, tag_field="node"):
    pass


class Spanned(Node):
    start: int
    end: int


class Name(Spanned, tag=1):
    id: str


class Literal(Spanned, tag=2):
    value: bool | int | float | str | None


class Opaque(Spanned, tag=3):
    """A value of which only the type is kept: `bytes`, `complex`, `int`, `ellipsis`, or `unknown`."""

    type: str


class Attribute(Spanned, tag=4):
    value: Expr
    name: str


class Call(Spanned, tag=5):
    callee: Expr
    arguments: list[Expr]
    keywords: list[tuple[str, Expr]]
    """The name is empty for `**mapping`."""


class Starred(Spanned, tag=6):
    value: Expr


class Subscript(Spanned, tag=7):
    value: Expr
    index: Expr


class Slice(Spanned, tag=8):
    bounds: list[Expr | None]


class Arithmetic(Spanned, tag=9):
    """A left-to-right chain, flat so that a long sum is not a deep tree."""

    operators: list[str]
    operands: list[Expr]


class Unary(Spanned, tag=10):
    operator: str
    operand: Expr


class Logic(Spanned, tag=11):
    operator: str
    operands: list[Expr]


class Compare(Spanned, tag=12):
    operators: list[str]
    operands: list[Expr]


class Conditional(Spanned, tag=13):
    test: Expr
    then: Expr
    otherwise: Expr


class Display(Spanned, tag=14):
    kind: str
    items: list[Expr]


class DictDisplay(Spanned, tag=15):
    entries: list[tuple[Expr | None, Expr]]


class Comprehension(Spanned, tag=16):
    kind: str
    element: Expr
    """For a dictionary, a pair."""
    clauses: list[tuple[Expr, Expr, list[Expr]]]
    """Target, iterable and filters."""


class Lambda(Spanned, tag=17):
    index: int


class Format(Spanned, tag=18):
    parts: list[Expr]
    is_plain: bool = True
    """No field has a conversion or a format specification, so the text is that of the parts in a row."""


class Walrus(Spanned, tag=19):
    target: Expr
    value: Expr


class Yield(Spanned, tag=20):
    value: Expr | None
    delegates: bool


Expr = (
    Name
    | Literal
    | Opaque
    | Attribute
    | Call
    | Starred
    | Subscript
    | Slice
    | Arithmetic
    | Unary
    | Logic
    | Compare
    | Conditional
    | Display
    | DictDisplay
    | Comprehension
    | Lambda
    | Format
    | Walrus
    | Yield
)


class Evaluate(Node, tag=31):
    value: Expr


class Assign(Node, tag=32):
    targets: list[Expr]
    value: Expr | None
    annotation: Expr | None = None


class Update(Node, tag=33):
    target: Expr
    operator: str
    value: Expr


class Return(Node, tag=34):
    value: Expr | None


class Raise(Node, tag=35):
    exception: Expr | None


class Assert(Node, tag=36):
    test: Expr
    message: Expr | None


class Delete(Node, tag=37):
    target: Expr


class If(Node, tag=38):
    """Also what `match` becomes."""

    branches: list[tuple[Expr, list[Stmt]]]
    otherwise: list[Stmt]


class Loop(Node, tag=39):
    target: Expr | None
    """None for `while`, whose `source` is its test."""
    source: Expr
    body: list[Stmt]
    otherwise: list[Stmt]
    assigned: list[str]
    """Names that the body binds or changes in place."""


class With(Node, tag=40):
    manager: Expr
    target: Expr | None
    body: list[Stmt]


class Try(Node, tag=41):
    body: list[Stmt]
    handlers: list[tuple[Expr | None, str, list[Stmt]]]
    otherwise: list[Stmt]
    final: list[Stmt]
    assigned: list[str]


class Define(Node, tag=42):
    name: str
    index: int
    is_class: bool


class Import(Node, tag=43):
    name: str
    """What it binds, or `*`."""
    module: str
    level: int
    member: str


class Jump(Node, tag=44):
    leaves_loop: bool


Stmt = Evaluate | Assign | Update | Return | Raise | Assert | Delete | If | Loop | With | Try | Define | Import | Jump


class Parameter(msgspec.Struct, array_like=True, gc=False):
    name: str
    kind: str
    """`positional`, `keyword`, `*` or `**`."""
    annotation: Expr | None
    default: Expr | None


class Usage(msgspec.Struct, array_like=True, gc=False):
    """What a function's body does with its names. Most edits change it, so it is no part of the signature."""

    uses: dict[str, list[str]]
    """For each parameter, the attributes read and `methods()` called before it is rebound, and the signs below."""
    rebound: list[str]
    """Locals bound more than once."""


TESTED_FOR_NONE = "<none>"
TESTED_FOR_TYPE = "<type>"
DOCUMENTED_AS_HOST = "<host>"
DOCUMENTED_AS = {"cupy": "<cupy>", "torch": "<torch>"}


class FunctionDef(msgspec.Struct, array_like=True, gc=False):
    name: str
    """Qualified. A lambda has the name of its enclosure."""
    start: int
    end: int
    """The span of the name."""
    kind: str
    """`function`, `method` or `lambda`."""
    nested: bool
    owner: int
    """The index of the nearest enclosing class, or -1."""
    parameters: list[Parameter]
    decorators: list[Expr]
    returns: Expr | None
    is_generator: bool
    is_stub: bool
    """Its body is empty, or only raises NotImplementedError."""
    free: list[str]
    """For a nested function, the names it may take from its enclosures."""
    shared: list[str]
    """Locals that a nested function changes."""
    global_writes: list[str]
    """Names from outside that it rebinds or changes in place."""
    field_writes: list[str]
    """Attributes of its first parameter that it sets or changes in place."""


class ClassDef(msgspec.Struct, array_like=True, gc=False):
    name: str
    start: int
    end: int
    nested: bool
    bases: list[Expr]
    decorators: list[Expr]
    body: list[Stmt]
    free: list[str]
    keywords: list[tuple[str, Expr]]
    """`metaclass`, and the arguments of `__init_subclass__`."""


class Summary(msgspec.Struct, array_like=True, gc=False):
    body: list[Stmt]
    functions: list[FunctionDef]
    classes: list[ClassDef]
    libraries: list[str]
    """The top-level packages that it imports anywhere."""


SECTION_MARKS = 1 << 16
"""A mark is its section's number times this, plus its number in the section."""


class Layout(msgspec.Struct, array_like=True, gc=False):
    """Offsets in characters of the decoded text, as arrays of unsigned 32-bit integers."""

    line_starts: bytes
    sections: dict[int, bytes]
    """The offset of each mark."""


class Lowered(msgspec.Struct, array_like=True, gc=False):
    """A whole file, in the parts that change apart from each other."""

    summary: Summary
    bodies: list[bytes]
    """Encoded, in the order of the summary's functions."""
    usages: list[bytes]
    """Likewise."""
    layout: bytes


OPERATOR_METHODS = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow", "@": "matmul",
    "&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift", "==": "eq", "!=": "ne", "<": "lt", "<=": "le",
    ">": "gt", ">=": "ge",
}  # fmt: skip
"""The special method of each binary operator, without its underscores."""
MUTATORS = frozenset(
    {"add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem", "popleft", "remove"}
    | {"put", "put_nowait", "set", "setdefault", "update"}
)
"""Methods that change a built-in container."""
POSITION = "<position>"
"""With a number after it, the name of the field that a positional pattern matches."""
NAMESPACE_FIELDS = ("__dict__", "_modules")
"""An item of one of these is an attribute of its holder."""

encode = msgspec.msgpack.Encoder().encode
# Events keep their nodes alive, so the runs of one function had better share them.
decode_body = functools.lru_cache(maxsize=16384)(msgspec.msgpack.Decoder(list[Stmt]).decode)
decode_usage = functools.lru_cache(maxsize=4096)(msgspec.msgpack.Decoder(Usage).decode)
decode_lowered = msgspec.msgpack.Decoder(Lowered).decode
decode_layout = msgspec.msgpack.Decoder(Layout).decode


def blocks(statement: Stmt) -> list[list[Stmt]]:
    """The blocks directly inside a statement."""
    match statement:
        case If():
            return [*(block for _, block in statement.branches), statement.otherwise]
        case Loop():
            return [statement.body, statement.otherwise]
        case With():
            return [statement.body]
        case Try():
            return [
                statement.body,
                *(block for _, _, block in statement.handlers),
                statement.otherwise,
                statement.final,
            ]
    return []


def dotted(node: Expr | None) -> str:
    """`a.b.c` for a chain of names, else empty."""
    if type(node) is Name:
        return node.id
    if type(node) is Attribute and (base := dotted(node.value)):
        return f"{base}.{node.name}"
    return ""


def root_name(node: Expr) -> str:
    """The variable at the bottom of a chain of attributes and subscripts, else empty."""
    while type(node) is Attribute or type(node) is Subscript:
        node = node.value
    return node.id if type(node) is Name else ""


def as_subscript(node: Expr) -> Expr:
    """`table[key]` for `table.get(key)` and `table.setdefault(key)`. Any other expression is left as it is."""
    if type(node) is Call and type(node.callee) is Attribute and node.callee.name in ("get", "setdefault"):
        return Subscript(node.start, node.end, node.callee.value, node.arguments[0]) if node.arguments else node
    return node


def meanings(node: Expr) -> list[Expr]:
    """The expressions of which it gives one."""
    if type(node) is Conditional:
        return [*meanings(node.then), *meanings(node.otherwise)]
    return [each for part in node.operands for each in meanings(part)] if type(node) is Logic else [as_subscript(node)]


def bound_names(target: Expr) -> list[str]:
    """The variables that an assignment to `target` binds."""
    if type(target) is Display:
        return [name for item in target.items for name in bound_names(item)]
    return bound_names(target.value) if type(target) is Starred else [target.id] if type(target) is Name else []


def sketch(node: Expr | None, depth: int = 6) -> str:
    """A short rendering that is the same however the source is formatted."""
    if node is None or depth == 0:
        return "..."
    match node:
        case Name():
            return node.id
        case Literal():
            return repr(node.value)
        case Attribute():
            return f"{sketch(node.value, depth - 1)}.{node.name}"
        case Subscript():
            return f"{sketch(node.value, depth - 1)}[{sketch(node.index, depth - 1)}]"
        case Call():
            return f"{sketch(node.callee, depth - 1)}({'...' if node.arguments or node.keywords else ''})"
        case Arithmetic() | Compare() if len(node.operators) == 1:
            return f" {node.operators[0]} ".join(sketch(operand, depth - 1) for operand in node.operands)
    return "..."


_SCALARS = frozenset({str, int, bool, type(None)})


def walk(part: object) -> Iterator[Node]:
    """Every node in a node or a list of them, but for the bodies of functions and classes."""
    pending = [part]
    while pending:
        each = pending.pop()
        if type(each) in _SCALARS:
            continue
        if type(each) is list or type(each) is tuple:
            pending += each
        elif isinstance(each, Node):
            yield each
            pending += msgspec.structs.astuple(each)[2 if isinstance(each, Spanned) else 0 :]

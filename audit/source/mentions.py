"""A text search that says which files are worth parsing for a question about the whole project.

It may name too many files, which costs a parse or some precision, but must not name too few.
"""

from __future__ import annotations

import re

from audit.source.tree import MUTATORS

STORED = "stored:"
"""An attribute that is set or changed from outside its own object. With no name: one whose name is computed."""
PATCHED = "patched:"
"""The same, on something that the file imports."""
CHANGED = "changed:"
"""An imported name that is itself changed in place."""
USED = "used:"
"""An attribute that is named outside its own object, and not called."""
HOOK = "hook:"
IMPORTED = "imported:"
"""A module or one of its members. A star is a name too."""
CALLED = "called:"
GIVEN = "given:"
"""A keyword, or a string that may be a key or the name of an attribute."""
DEVICE_BLOCK = "device-block:"
REGISTERED = "registered:"
"""What comes before `.register`."""
BASE = "base:"
"""With no name: a base that is computed, and so could be any class."""
ALIAS = "alias:"
OPERATOR = "operator:"
DECORATOR = "decorator:"
METHOD = "method:"
ENTERED = "entered:"
"""A name that importing the file may put in another module's table."""
IMPORTED_FROM = "imported-from:"
"""The last name of a module."""

_CHANGES = "|".join(sorted({*MUTATORS, "add_module", r"register_\w*hook"}))
_ASSIGNMENT = r"[ \t]*(?:[-+|&*/^%@]|//)?=(?!=)|(?:,[ \t]*+[\w.]++)++\)? = |: [\w.\[\]| ]+ = "
_IN_BRACKETS = r"(?:[^][()\n]++|[\[(](?:[^][()\n]++|[\[(][^][()\n]*+[\])])*+[\])])*+"
_ITEM = rf"(?>\[{_IN_BRACKETS}\]|\[[^\]\n]*\])|\.(?:get|setdefault)\({_IN_BRACKETS}\)"
_ASSIGNED = rf"(?:\.data\b)?(?:{_ITEM})*(?:{_ASSIGNMENT}|\.(?:{_CHANGES})\()"
_STORED_ATTRIBUTE = re.compile(rf"\.(?<!\bself\.)(\w++)(?={_ASSIGNED})")
_SETTERS = [re.compile("setattr"), re.compile(r"patch\.object")]
_SETATTR = re.compile(r"""(?:setattr_*|patch\.object)\((?:[^,\n]*|\s*[\w.]+),\s*(?:["'](\w+)["']\s*,)?""")
NAMED_SETTERS = ("add_module", "register_module", "register_buffer", "register_parameter", "set_submodule")
"""Methods that set the attribute that their first argument names."""
_NAMED_SETTER = re.compile(rf"""\.(?<!\bself\.)(?:{"|".join(NAMED_SETTERS)})\(\s*(?:["'](\w+)["'])?""")
_BY_COMPUTED_NAME = [
    re.compile(r"exec\((?<!\wexec\()"),
    re.compile(r" = globals\(\)\n"),
    re.compile(r"_args\([^)]*namespace="),
    *(
        re.compile(rf"{word}(?<!\w{word}){rest}(?={_ASSIGNED})")
        for word, rest in (("__dict__", ""), ("_modules", ""), ("vars", r"\(.*\)"), ("globals", r"\(\)"))
    ),
]
HOOK_METHOD = re.compile(r"register_\w*(?:hook|parametrization|autograd)")
_IMPORT = re.compile(r"import +(\([^)]*|(?:.*\\\n)*.*)")
_FROM = re.compile(r"from [\w.]*?(\w+) import")
_CHANGED = re.compile(rf"[\s(\[;:,=](?!self\b)(\w++)(?=[.\[])(?:\.\w++)*?(?:\.(\w++))?(?={_ASSIGNED})")
_BEFORE_ANNOTATION = re.compile(r"(?:(?:^|def .*[(,])\s*(?!(?:else|try|finally|except|lambda):)[\w.*]+:|\|)\s*$")
_USED = re.compile(r"\.(?<!\bself\.)([^\W\d]\w*+)(?!\()")
_PATCH_BY_CALL = re.compile(r"""(?:setattr|patch\.object)\(\s*(\w+)[\w.]*,\s*["'](\w+)""")
_IMPORT_BY_NAME = re.compile(r"""import(?:_module|__)\(\s*["'][\w.]*?(\w+)["']""")
_LOADED_MODULE = re.compile(r"""modules\[["'][\w.]*?(\w+)["']""")
_PATCH_OF_LOADED = re.compile(r"""sys\.modules\[.*?\](?:\.(\w+) = |,\s*["'](\w+))""")
_PATCH_BY_NAME = re.compile(r"""patch\(\s*["'][\w.]*?(\w+)\.(\w+)["']""")
# What `del` removes, and an attribute that is the variable of a loop.
_OTHER_TARGETS = [re.compile(r"del (?!self\b)(?:\w+\.)*(\w+)"), re.compile(r"for (?:\w+\.)+(\w+) in ")]
_FUNCTION_OF_SELF = re.compile(r"\ndef \w+\(\s*self\b.*(?:\n(?:[ \t)].*)?(?=\n))*")
_OWN_ATTRIBUTE = re.compile(rf"self\.(\w+)(?={_ASSIGNED})")
_MADE_BASES = re.compile(r"type\([^,()\n]*,\s*\(([^)]*\))")
_DEVICE_BLOCK = re.compile(r"with [^\n]*device[(:,]| = torch\.device\(")
# These run on the reversed text, where they begin with a literal.
_CALLED = re.compile(r"\((\w+)")
_GIVEN = re.compile(r"""=(\w+)[ (,]|[:,\]]["'](\w+)["']""")
_REGISTERED = re.compile(r"retsiger\.(\w+)")
_MODULE_VARIABLE = re.compile(r"(?:\(eludom_tropmi|\[seludom\.sys)[\w.]* = (\w+)")
_BASES = re.compile(r"class[ \t]+\w+[ \t]*(?:\[.*?\])?\(((?:#.*|[^:#])*)")
_BARE_BASE = re.compile(r"(?<![\w.\[=])(\w+)\s*[,)]")
_IMPORT_ALIAS = re.compile(r"\b(_*[A-Z]\w*) as (\w+)")
_ASSIGNED_ALIAS = re.compile(r"\n[ \t]*+(\w++) = (?:\w++\.)*+(_*[A-Z]\w*)(?:\[.*\])?[ \t]*(?:#.*)?(?=\n)")
# A pattern that begins with a literal is found ten times as fast as one that does not.
_LINE_END_WITH_AS = re.compile(r" as \w.*")
_REGISTERS = [re.compile(each) for each in ("custom_op", "triton_op", r"impl\((?<!\wimpl\()", "register_kernel")]
_OPERATOR_NAME = re.compile(r"[\"':](\w+)[\"'(.]|def (\w+)")
_DECORATOR = re.compile(r"@(?:\w+\.)*(\w+)")
_METHOD = re.compile(r"def (\w+)\(\s*self\b")
_WORD = re.compile(r"\w+")


_DECORATED = re.compile(r"\n@((?:.*\n(?:[ \t)@].*\n)*?))(?:def|class) (\w+)")
_TOP_LEVEL_USE = re.compile(r"\n[\w.]+[(\[].*(?:\n[ \t].*){0,3}")
_QUOTED = re.compile(r"[\"']([\w.:/-]+)[\"']")


def registered_names(text: str) -> set[str]:
    """The names of decorated definitions, and the strings in their decorators and in top-level calls."""
    decorated = _DECORATED.findall(text)
    spelled = " ".join([*(decorators for decorators, _ in decorated), *_TOP_LEVEL_USE.findall(text)])
    return {name for _, name in decorated}.union(word.rpartition("::")[2] for word in _QUOTED.findall(spelled))


def changed_imports(text: str) -> set[str]:
    """The imported names that it changes in place, and the attributes that it sets on what it imports."""
    changes = _changes(f"\n{text}")
    imported = _imported_names(text) if changes else set()
    return {name or root for root, name in changes if {root, "*"} & imported}


def _changes(text: str) -> list[tuple[str, str]]:
    """Each variable that is changed in place, with the attribute that is. An annotation reads like one, and is not."""
    return [
        (found[1], found[2] or "")
        for found in _CHANGED.finditer(text)
        if not _BEFORE_ANNOTATION.search(text[text.rfind("\n", 0, found.start(1)) + 1 : found.start(1)][-200:])
    ]


def _imported_names(text: str) -> set[str]:
    return {name for names in _IMPORT.findall(text) for name in re.findall(r"\w+|\*", names)}


def find_mentions(text: str) -> list[tuple[str, str]]:
    """Pairs of a key and its detail. An alias's detail is the other name."""
    text = f"\n{text}\n"
    backwards = text[::-1]
    # Patterns that begin with a choice are slow, so these see only the text after each of their words.
    by_call = "\0".join(text[each.start() : each.start() + 500] for word in _SETTERS for each in word.finditer(text))
    stored = [*_STORED_ATTRIBUTE.findall(text), *_SETATTR.findall(by_call), *_NAMED_SETTER.findall(text)]
    keys = {STORED + name for name in stored}
    keys.update([STORED] if any(each.search(text) for each in _BY_COMPUTED_NAME) else ())
    keys.update(key for key, found in ((HOOK, HOOK_METHOD), (DEVICE_BLOCK, _DEVICE_BLOCK)) if found.search(text))
    imported = _imported_names(text)
    keys.update(IMPORTED + name for name in imported)
    for module in (*_IMPORT_BY_NAME.findall(text), *_LOADED_MODULE.findall(text)):
        keys.add(IMPORTED + module)
    keys.update(USED + name for name in set(_USED.findall(text)))
    keys.update(key for module, name in _PATCH_BY_NAME.findall(text) for key in (IMPORTED + module, STORED + name))
    keys.update(PATCHED + name for found in _PATCH_OF_LOADED.findall(text) for name in found if name)
    keys.update(STORED + name for body in _FUNCTION_OF_SELF.findall(text) for name in _OWN_ATTRIBUTE.findall(body))
    for found in (each for pattern in _OTHER_TARGETS for each in pattern.finditer(text)):
        keys.update([STORED + found[1]] if "." in found[0] else [CHANGED + found[1]] if found[1] in imported else ())
    changes = [*_changes(text), *_PATCH_BY_CALL.findall(by_call)]
    imported.update(name[::-1] for name in _MODULE_VARIABLE.findall(backwards))
    keys.update(PATCHED + name if name else CHANGED + root for root, name in changes if {root, "*"} & imported)
    keys.update(CALLED + name[::-1] for name in set(_CALLED.findall(backwards)))
    keys.update(GIVEN + "".join(found)[::-1] for found in set(_GIVEN.findall(backwards)))
    keys.update(REGISTERED + name[::-1] for name in _REGISTERED.findall(backwards))
    for bases in {*_BASES.findall(text), *_MADE_BASES.findall(text)}:
        words = _WORD.findall(bases)
        keys.update(BASE + word for word in words)
        if (
            "(" in bases
            or " if " in bases
            or any(f"\n{word} = " in text or f"  {word} = " in text for word in _BARE_BASE.findall(bases))
        ):
            keys.add(BASE)
    keys.update(DECORATOR + name for name in _DECORATOR.findall(text))
    keys.update(METHOD + name for name in _METHOD.findall(text))
    keys.update(ENTERED + name for name in registered_names(text))
    keys.update(kind + name for name in _FROM.findall(text) for kind in (IMPORTED, IMPORTED_FROM))
    if any(each.search(text) for each in _REGISTERS):
        keys.update(OPERATOR + (quoted or defined) for quoted, defined in _OPERATOR_NAME.findall(text))
    lines = [text[text.rfind("\n", 0, found.start()) : found.end()] for found in _LINE_END_WITH_AS.finditer(text)]
    aliases = {(ALIAS + name, alias) for name, alias in _IMPORT_ALIAS.findall("".join(lines))}
    aliases.update((ALIAS + name, alias) for alias, name in _ASSIGNED_ALIAS.findall(text))
    return sorted(aliases.union([(key, "") for key in keys]))

"""A finding survives when its value, or its callee, takes a detour through an object or another module.

Each spec takes one detour of each kind, and between them the specs take all. `ALL_DETOURS=1` tries every pairing.
"""

import ast
import copy
import os
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path

import pytest

from tests.audit.specs import spec as specs

SITE_RULES = ("sync-in-capture", "decline-misses-path", "owner-cannot-decline", "unreviewed-sync")
CARRIERS = """\
class Box:
    def __init__(self, held):
        self.held = held

    def take(self):
        return self.pick()

    def pick(self):
        return None


class OpenBox(Box):
    def pick(self):
        return self.held


def remember(held):
    def recall():
        return held

    return recall


def hand_back(*arguments):
    return arguments[-1]
"""
DETOURS = {
    "a field": "carriers.Box({}).held",
    "a dictionary": "dict(size=0, held={})['held']",
    "a closure": "carriers.remember({})()",
    "a subclass": "carriers.OpenBox({}).take()",
    "another module": "carriers.hand_back(0, {})",
}


def expression_of(tree, finding):
    span = finding["line"], finding["column"] - 1, finding["end_line"], finding["end_column"] - 1
    for node in ast.walk(tree):
        is_read = isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if is_read and (node.lineno, node.col_offset, node.end_lineno, node.end_col_offset) == span:
            return node
    return None


def operand_of(site, tree):
    """What the site acts on: the receiver of a method, the first argument of a function, or else the whole site."""
    imported = {each.asname or each.name.partition(".")[0] for each in ast.walk(tree) if isinstance(each, ast.alias)}
    match site:
        case ast.Call(func=ast.Attribute(value=receiver)) if not is_path(receiver, imported):
            return receiver
        case ast.Call(args=[first, *_]) if not isinstance(first, ast.Starred):
            return first
    return site


def is_path(node, imported):
    return is_path(node.value, imported) if isinstance(node, ast.Attribute) else getattr(node, "id", "") in imported


def substitute(tree, old, text):
    """The source of `tree`, with `text` in the place of the node `old`."""
    return ast.unparse(copy.deepcopy(tree, {id(old): ast.parse(text, mode="eval").body}))


def move_value(tree, site, detour):
    operand = operand_of(site, tree)
    return substitute(tree, operand, detour.format(ast.unparse(operand)))


def move_callee(tree, site, detour):
    operand = operand_of(site, tree)
    if operand is site:
        return substitute(tree, site, detour.format(f"lambda: {ast.unparse(site)}") + "()")
    callee = f"lambda operand: {substitute(site, operand, 'operand')}"
    return substitute(tree, site, f"{detour.format(callee)}({ast.unparse(operand)})")


def as_lines(text):
    return tuple(map(specs.Line, text.splitlines()))


def check(spec):
    with tempfile.TemporaryDirectory() as folder:
        return specs.run(spec, Path(folder)).findings


def variants(spec, finding):
    path = finding["path"]
    tree = ast.parse(spec.source(path))
    if not (site := expression_of(tree, finding)):
        return
    for move in (move_value, move_callee):
        chosen = list(DETOURS)[zlib.crc32(f"{spec.name} {move.__name__}".encode()) % len(DETOURS)]
        for name in DETOURS if os.environ.get("ALL_DETOURS") else [chosen]:
            source = f"import carriers\n{move(tree, site, DETOURS[name])}"
            files = spec.files | {path: as_lines(source), "carriers.py": as_lines(CARRIERS)}
            yield f"{move.__name__} through {name}", replace(spec, files=files)


def count_stops(rules):
    """The findings that say where the analysis stopped. A new one fails the check as the site would."""
    return sum(rule in ("unresolved-call", "analysis-limit") for rule in rules)


def losses(spec):
    if not any(mark.rule in SITE_RULES and mark.path in spec.files for mark in spec.marks):
        return
    finding = next((each for each in check(spec) if each["rule"] in SITE_RULES and each["path"] in spec.files), None)
    for move, variant in variants(spec, finding) if finding else ():
        rules = [each["rule"] for each in check(variant)]
        if finding["rule"] not in rules and count_stops(rules) <= count_stops(mark.rule for mark in spec.marks):
            yield f"`{spec.name}`, after {move}, gives {rules}"


@pytest.mark.exhaustive
@pytest.mark.parametrize("page", specs.PAGES, ids=lambda page: page.stem)
def test_a_finding_survives_a_detour(page):
    lost = [loss for spec in specs.read(page) for loss in losses(spec)]
    if lost:
        pytest.fail("\n".join(lost), pytrace=False)

"""A rule's page, in Markdown: for `explain`, SARIF's help and docs/reference/rules.md."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from audit.contract.rules import RULES
from audit.contract.rules.rule import Rule

_INTRODUCTION = """\
# Rules

`capture-audit explain RULE` prints one of these pages. With no rule, it prints this whole file.
The tests run every example. [The contract](../guide/contract.md) defines the terms.
"""


def reference() -> str:
    index = [
        "| rule | fires when |",
        "|---|---|",
        *(f"| [`{name}`](#{name}) | {rule.summary} |" for name, rule in RULES.items()),
    ]
    return "\n".join([_INTRODUCTION, *index, *(f"\n{page(rule)}" for rule in RULES.values())])


def page(rule: Rule) -> str:
    parts = [
        f"## {rule.name}",
        rule.summary,
        f"**Why it matters.** {rule.why}",
        rule.details,
        *(["This fails:"] if rule.failing else []),
        *_files(rule.failing),
        f"**Fix.** {rule.fix}{' Here:' if rule.repair else ''}",
        *_files(rule.repair),
    ]
    return "\n\n".join(parts)


def _files(files: Mapping[str, str]) -> Iterator[str]:
    for name, text in files.items():
        yield f"```{'python' if name.endswith('.py') else 'toml'}\n# {name}\n{text}```"

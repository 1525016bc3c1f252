"""What the frames of one abstract interpretation share.

The interpreter runs a function on what is known of its arguments, and remembers a summary of what it did. The session
holds those summaries, and the policy under which they were made.
"""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator

from audit.analysis.domain.conditions import Conditions
from audit.analysis.domain.values import Value
from audit.analysis.library.index import LibraryIndex
from audit.analysis.program.memo import Memo
from audit.analysis.program.modules import Module
from audit.analysis.program.resolver import Project
from audit.analysis.state.plugins import Plugins
from audit.analysis.state.policy import Policy, Purpose
from audit.limits import IN_FORCE
from audit.settings import Mode, Settings
from audit.source import tree
from audit.source.snippets import lower_snippet

_SUFFIX_HINTS = ("mask", "device", "dtype")


class Session:
    def __init__(
        self,
        project: Project,
        settings: Settings,
        index: LibraryIndex,
        usual_library: str,
        plugins: Plugins,
        policy: Policy,
        assumptions: tuple[str, ...] = (),
        survey: Session | None = None,
    ) -> None:
        self.survey = survey or self
        self.project = project
        self.settings = settings
        self.index = index
        self.usual_library = usual_library
        self.plugins = plugins
        self.policy = policy
        self.policies = {purpose: policy.for_purpose(purpose) for purpose in Purpose}
        self.limits = settings.limits
        IN_FORCE.set(settings.limits)
        self.logic = Conditions(settings.limits.condition_nodes)
        self.memo = Memo(project.reads)
        self.externals: dict[str, Value] = {}
        self.subjects = frozenset(name for text in assumptions for name in _subjects(lower_snippet(text)))
        self.subject_prefixes = frozenset(
            name[: found.start()] for name in self.subjects for found in re.finditer(r"\.|$", name)
        )
        self.declaration_names = {"capture_support", *(each.name for each in settings.declarations)}
        modes = [each.mode for each in settings.roots] + [each.mode for each in settings.declarations]
        self.modes = {
            mode: self.logic.atom(mode) for mode in modes if policy.tracks_premises and (mode.guards or mode.exits)
        }
        """For each mode that names guards or exits, the condition that it is the one in force."""
        self.designates = bool(self.modes or any(root.context for root in settings.roots))
        self._host_names = re.compile("|".join(map(fnmatch.translate, settings.host_names)) or "(?!)")
        self._hints: dict[str, str] = {}

    def in_force(self, chosen: Mode) -> int:
        logic = self.logic
        return logic.all_of(atom if mode == chosen else logic.negate(atom) for mode, atom in self.modes.items())

    def hint(self, name: str) -> str:
        """What a name suggests about its value."""
        hint = self._hints.get(name)
        if hint is None:
            last_word = name.rpartition("_")[2]
            hint = "host" if self._host_names.match(name) else last_word if last_word in _SUFFIX_HINTS else ""
            if (
                self.usual_library == "cupy"
                and not self.policy.presumes_gpu
                and self.index.is_word("array_module", name)
            ):
                # It may name an array too, so below an owner nothing is guessed.
                hint = "array_module"
            hint = self._hints[name] = "device_module" if name.endswith("device_module") else hint
        return hint

    def is_size(self, name: str) -> bool:
        """Whether a name suggests host numbers, as `output_size` and `shapes` do."""
        return self.index.is_word("size", name.rpartition("_")[2].lower())

    def libraries_of(self, module: Module) -> list[str]:
        """The array libraries that a value of unknown type in this file could belong to, likeliest first."""
        imported = module.summary.libraries
        found = [name for name in ("torch", "cupy") if name in imported or f"{name}x" in imported]
        return found or [self.usual_library]


def _subjects(node: tree.Expr) -> Iterator[str]:
    """What an assumption is about: `batch.size`, `batch.mode.is_decode()`."""
    if name := tree.dotted(node):
        yield name
    elif type(node) is tree.Call and not node.arguments:
        yield tree.sketch(node)
    elif type(node) is tree.Call:
        yield from _subjects(node.arguments[0])
    elif type(node) is tree.Unary:
        yield from _subjects(node.operand)
    elif type(node) is tree.Subscript:
        yield from _subjects(node.value)
    elif type(node) is tree.Logic or type(node) is tree.Compare:
        for position, operand in enumerate(node.operands):
            is_constant = type(node) is tree.Compare and position and tree.dotted(operand).rpartition(".")[2].isupper()
            yield from () if is_constant else _subjects(operand)

"""What one run is about: the allowlist, the baseline and the files, given the user's options."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from audit.config import allowlist as allowlists
from audit.config import baseline as baselines
from audit.config.allowlist import Allowlist
from audit.config.baseline import Baseline
from audit.errors import AuditError, did_you_mean, did_you_mean_name
from audit.facts import Certainty, Facts, Problem
from audit.names import path_matches
from audit.settings import Root, Settings
from audit.source import candidates
from audit.source.discovery import Finder, relative_path
from audit.source.environment import package_folders
from audit.source.git import repository_root


class Options(msgspec.Struct, frozen=True, kw_only=True):
    paths: tuple[str, ...] = ()
    allowlist: str | None = None
    roots: tuple[str, ...] = ()
    certainty: str | None = None
    strict: bool = False
    since: str | None = None
    python: str | None = None
    jobs: int | None = None
    cache: bool = True
    progress: Callable[[int, int], None] | None = None


class Project(msgspec.Struct, frozen=True, kw_only=True):
    options: Options
    allowlist: Allowlist
    baseline: Baseline
    settings: Settings
    threshold: Certainty
    roots: tuple[str, ...]
    """Those given as options."""
    partial: bool
    """The user chose what is audited."""
    scanned: frozenset[str]
    """The files that the allowlist asks for."""
    folders: tuple[str, ...]
    """The audited folders: a file that is missing from one of them is known to be gone."""
    problems: tuple[Problem, ...]

    @property
    def folder(self) -> Path:
        return Path(self.settings.folder)

    @property
    def allowlist_path(self) -> Path:
        """Where it is, or would be."""
        return self.allowlist.document.path if self.allowlist.document else self.folder / allowlists.FILE_NAME

    @property
    def complete(self) -> bool:
        """Every scanned file is audited, so what is not found is not there."""
        return self.scanned.issubset(self.settings.audited)

    def all_problems(self, facts: Facts) -> tuple[Problem, ...]:
        """Files that could not be read, and configured names that match nothing."""
        origin = self.allowlist.document.path.name if self.allowlist.document else ""
        unmatched = [
            Problem(
                "" if name in self.roots else origin,
                f"{'the root ' if name in self.roots else ''}`{name}` matches nothing"
                + did_you_mean_name(name, dict.fromkeys(self.settings.importable, ()) | facts.definitions),
            )
            for name in facts.unmatched
            if self.complete or name in self.roots or self.audits_every_match(name)
        ]
        if self.complete and not facts.problems:
            unmatched += [Problem(origin, message) for message in self._unmatched_entry_points(facts)]
        return tuple(sorted({*self.problems, *facts.problems, *unmatched}))

    def _unmatched_entry_points(self, facts: Facts) -> Iterator[str]:
        """A misspelt one would leave its method unchecked in every kernel."""
        for declaration in self.allowlist.declarations:
            kernels = [owner for owner in facts.owners if owner.promise and owner.promise.name == declaration.name]
            methods = {method for kernel in kernels for method in kernel.methods}
            methods.update(place.function.rpartition(".")[2] for kernel in kernels for place in kernel.entry_points)
            for pattern in declaration.entry_points if kernels else ():
                if not any(fnmatchcase(method, pattern) for method in methods):
                    suggestion = did_you_mean(pattern, methods)
                    yield f"the entry point `{pattern}` of `{declaration.name}` matches nothing{suggestion}"

    def audits_every_match(self, pattern: str) -> bool:
        """Whether each file that could hold a name matching the pattern is audited."""
        path = pattern.rpartition("::")[0]
        return bool(path) and set(_matching(path, self.settings.importable)) <= set(self.settings.audited)


def find_allowlist(start: Path) -> Path | None:
    root = repository_root(start)
    for folder in (start, *start.parents):
        if os.path.lexists(folder / allowlists.FILE_NAME):
            return folder / allowlists.FILE_NAME
        if folder == root:
            break
    return None


def absolute(path: str | Path) -> Path:
    """With links resolved in the folder above, so that two spellings of one project give the same relative paths."""
    path = Path(os.path.abspath(path))
    return path.resolve() if path.is_dir() else Path(os.path.realpath(path.parent), path.name)


def load(options: Options, start: Path | None = None) -> Project:
    """`start` stands for the working directory."""
    start = start or Path.cwd()
    path = absolute(options.allowlist) if options.allowlist is not None else find_allowlist(start)
    if path is None:
        return assemble(options, start, Allowlist(), Baseline())
    allowlist = allowlists.load(path)
    baseline_path = path.with_name(baselines.FILE_NAME)
    baseline = baselines.load(baseline_path) if os.path.lexists(baseline_path) else Baseline()
    return assemble(options, path.parent, allowlist, baseline)


def assemble(options: Options, folder: Path, allowlist: Allowlist, baseline: Baseline) -> Project:
    if options.jobs is not None and options.jobs < 1:
        raise AuditError("the number of jobs must be at least 1")
    scan = allowlist.scan
    finder = Finder(folder, scan.exclude)
    chosen = [chosen_target(path, folder) for path in options.paths]
    # Without an allowlist, the working directory has nothing to do with paths that all lie outside it.
    elsewhere = allowlist.document is None and chosen and not any(path.is_relative_to(folder) for path in chosen)
    scanned = chosen if elsewhere else [target for path in scan.paths for target in _scan_targets(folder, path)]
    partial = bool(options.paths or options.roots)
    targets = chosen if partial else scanned

    everything = finder.audited(
        target for target in scanned if target.is_dir() or not _excluded(finder, target, folder)
    )
    files, problems = finder.audited(chosen) if partial else everything
    importable = finder.importable(chosen if elsewhere else [folder, *scanned, *chosen]) | files | everything.files

    roots = tuple(dict.fromkeys(_clean_root(root, folder, importable) for root in options.roots))
    for root in roots:
        path = root.rpartition("::")[0]
        if not options.paths or not _matching(path, files):
            files |= _root_files(root, folder, finder, importable)
    configured = _configured_files(allowlist, folder, finder, importable, everything.files)
    if not partial:
        files |= configured
    if not files and not problems:
        where = ", ".join(relative_path(target, folder) for target in targets) or "scan.paths"
        raise AuditError(f"no files to check: found no Python file in {where} that is neither excluded nor ignored")

    settings = Settings(
        folder=str(folder),
        audited=tuple(sorted(files)),
        importable=tuple(sorted(importable | files | configured)),
        package_folders=package_folders(_environment(options.python, scan.python, folder), folder),
        partial=partial,
    )
    return Project(
        options=options,
        allowlist=allowlist,
        baseline=baseline,
        settings=configure(settings, allowlist, roots),
        threshold=threshold(options.certainty or scan.certainty),
        roots=roots,
        partial=partial,
        scanned=everything.files | configured,
        folders=tuple(relative_path(target, folder) for target in targets if target.is_dir()),
        problems=tuple(sorted(problems)),
    )


def configure(settings: Settings, allowlist: Allowlist, roots: Sequence[str]) -> Settings:
    """The same files, under this allowlist."""
    return msgspec.structs.replace(
        settings,
        host_names=allowlist.scan.host_names,
        setup_methods=allowlist.scan.setup_methods,
        gate=allowlist.scan.gate,
        tracked=allowlist.scan.tracked,
        roots=(*allowlist.roots, *(Root(function=root) for root in roots)),
        declarations=allowlist.declarations,
        edges=allowlist.edges,
        extension_calls=allowlist.calls,
    )


def _environment(option: str | None, configured: str | None, folder: Path) -> Path | None:
    if option is not None:
        is_command = not os.path.dirname(option) and not os.path.lexists(option)
        return Path((is_command and shutil.which(option)) or os.path.expanduser(option))
    return None if configured is None else folder / os.path.expanduser(allowlists.clean_path(configured))


def threshold(word: str) -> Certainty:
    choices = {certainty.name.lower(): certainty for certainty in Certainty}
    if word not in choices:
        raise AuditError(f"the certainty `{word}` is not one of {', '.join(choices)}{did_you_mean(word, choices)}")
    return choices[word]


def _excluded(finder: Finder, target: Path, folder: Path) -> bool:
    return finder.excludes(relative_path(target, folder))


def _scan_targets(folder: Path, path: str) -> list[Path]:
    found = [path] if os.path.lexists(folder / path) else sorted(glob.glob(path, root_dir=folder, recursive=True))
    targets = [Path(os.path.normpath(folder / match)) for match in found]
    targets = [target for target in targets if found == [path] or target.suffix == ".py" or target.is_dir()]
    if not targets:
        raise AuditError(f"scan.paths: `{path}` does not exist{_similar_path(path, folder)}")
    return targets


def chosen_target(path: str, folder: Path) -> Path:
    for spelling in (path, allowlists.clean_path(path)):
        if path and os.path.lexists(spelling):
            return as_in_project(spelling, folder)
    raise AuditError(f"`{path}`: no such file or folder{_similar_path(path, Path.cwd())}")


def as_in_project(path: str | Path, folder: Path) -> Path:
    as_written = Path(os.path.abspath(path))
    return as_written if as_written.is_relative_to(folder) else absolute(path)


def _similar_path(path: str, folder: Path) -> str:
    return did_you_mean(path, glob.glob(os.path.join(glob.escape(os.path.dirname(path)), "*"), root_dir=folder))


def _clean_root(root: str, folder: Path, files: Iterable[str]) -> str:
    """A root's path is relative to the allowlist like every name, or failing that to the working directory."""
    try:
        path, _, symbol = allowlists.clean_name(root, "--root").rpartition("::")
    except ValueError as error:
        raise AuditError(str(error)) from None
    if os.path.isabs(path) or not (_matching(path, files) or os.path.isfile(folder / path)):
        path = relative_path(absolute(path), folder)
    return f"{path}::{symbol}"


def _root_files(root: str, folder: Path, finder: Finder, importable: frozenset[str]) -> set[str]:
    path = root.rpartition("::")[0]
    if os.path.isfile(folder / path):
        return {path}
    files = {file for file in _matching(path, importable) if not finder.excludes(file)}
    if not files:
        suggestion = did_you_mean_name(root, dict.fromkeys(sorted(importable), ()))
        raise AuditError(f"the root `{root}` matches nothing: there is no such file{suggestion}")
    return files


def _configured_files(
    allowlist: Allowlist, folder: Path, finder: Finder, importable: frozenset[str], scanned: frozenset[str]
) -> set[str]:
    """Files that a root or a tracked name asks for, whether or not the scan has them."""
    files: set[str] = set()
    for name in allowlist.named_functions:
        pattern, _, symbol = name.rpartition("::")
        found = [pattern] if os.path.isfile(folder / pattern) else _matching(pattern, importable)
        # A glob that names no folder is about the scan. Any glob yields to `exclude`, unless nothing is left.
        if not (pattern.startswith("*") and not scanned.isdisjoint(found)):
            found = [file for file in found if not finder.excludes(file)] or found
            is_wide = len(found) > 1 and not scanned.issuperset(found)
            files.update(candidates.defining(symbol, found, importable, folder) if is_wide else found)
    return files


def _matching(pattern: str, files: Iterable[str]) -> Sequence[str]:
    return [file for file in files if path_matches(pattern, file)]

"""Which files are audited, and which an import may lead to."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from audit.errors import AuditError
from audit.facts import Problem

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_SKIPPED_FOLDERS = frozenset({"__pycache__", "node_modules", "site-packages", "dist-packages"})
_ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})


class Listing(NamedTuple):
    files: frozenset[str]
    problems: frozenset[Problem]


class _IgnoreFile(NamedTuple):
    prefix: str
    """The folder that the patterns are relative to, with its trailing separator."""
    patterns: GitIgnoreSpec


def repository_root(folder: Path) -> Path | None:
    return next((parent for parent in (folder, *folder.parents) if os.path.lexists(parent / ".git")), None)


def relative_path(path: Path | str, folder: Path) -> str:
    return os.path.relpath(path, folder).replace(os.sep, "/")


class Finder:
    """Lists Python files by their paths relative to one folder."""

    def __init__(self, folder: Path, exclude: Sequence[str] = ()) -> None:
        self._folder = folder
        self._exclude = _compile(exclude, "scan.exclude") if exclude else None
        self._walked: dict[Path, Listing] = {}

    def audited(self, targets: Iterable[Path]) -> Listing:
        """The files in these files and folders. A target is never skipped, whatever it is called or ignored by."""
        files: set[str] = set()
        problems: set[Problem] = set()
        for target in targets:
            if target.is_dir():
                found = self._walk(target)
                files.update(path for path in found.files if not self.excludes(path))
                problems.update(problem for problem in found.problems if not self.excludes(f"{problem.path}/_.py"))
            else:
                files.add(relative_path(target, self._folder))
        unnameable = {path for path in files if not _is_text(path)}
        problems.update(Problem(ascii(path)[1:-1], "its name is not valid UTF-8") for path in unnameable)
        return Listing(frozenset(files - unnameable), frozenset(problems))

    def importable(self, targets: Iterable[Path]) -> frozenset[str]:
        """The files in each target and in the package around it, excluded ones too."""
        files: set[str] = set()
        for target in targets:
            package = _enclosing_package(target)
            if relative_path(package / "__init__.py", self._folder) not in files:
                files.update(self._walk(package).files)
            if target.is_dir():
                files.update(self._walk(target).files)
        return frozenset(filter(_is_text, files))

    def excludes(self, path: str) -> bool:
        return self._exclude is not None and self._exclude.match_file(path)

    def _walk(self, start: Path) -> Listing:
        if start not in self._walked:
            self._walked[start] = _walk(start, self._folder)
        return self._walked[start]


def _walk(start: Path, folder: Path) -> Listing:
    files: list[str] = []
    problems: list[Problem] = []
    ignored_any = False
    visited = [start.resolve()]
    pending = [(str(start), _ignore_files_above(start))]
    while pending:
        current, ignore_files = pending.pop()
        shown = relative_path(current, folder)
        try:
            with os.scandir(current) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError as error:
            problems.append(Problem(shown, f"the folder cannot be read: {error.strerror}"))
            continue
        if current != str(start) and not _ENVIRONMENT_MARKERS.isdisjoint(entries):
            continue
        if ".gitignore" in entries:
            ignore_files = (*ignore_files, *_read_ignore_file(Path(current, ".gitignore"), Path(current)))
        for name, entry in sorted(entries.items()):
            if _is_skipped(name):
                continue
            try:
                is_folder = entry.is_dir()
            except OSError as error:
                if error.errno == errno.ELOOP:
                    continue
                is_folder = False
            if not is_folder and not name.endswith(".py"):
                continue
            if _ignored(entry.path + os.sep * is_folder, ignore_files):
                ignored_any = True
            elif not is_folder:
                files.append(name if shown == "." else f"{shown}/{name}")
            elif _is_new(entry, visited):
                pending.append((entry.path, ignore_files))
    if ignored_any and repository_root(start):
        files += [relative_path(start / path, folder) for path in _tracked_though_ignored(start)]
    return Listing(frozenset(files), frozenset(problems))


def _tracked_though_ignored(start: Path) -> list[str]:
    """Git ignores no file that it tracks, whatever the patterns say, and only git knows which those are."""
    import subprocess

    # A repository's own settings could name a monitor for git to run.
    command = ["git", "-c", "core.fsmonitor=", "ls-files", "-z", "--cached", "--ignored", "--exclude-standard", "*.py"]
    try:
        listed = os.fsdecode(subprocess.run(command, cwd=start, capture_output=True, check=False).stdout).split("\0")
    except OSError:
        return []
    return [path for path in listed if not any(map(_is_skipped, path.split("/"))) and os.path.isfile(start / path)]


def _is_skipped(name: str) -> bool:
    return name.startswith(".") or name in _SKIPPED_FOLDERS


def _is_new(entry: os.DirEntry[str], visited: list[Path]) -> bool:
    """A link is followed only if it leads neither into a tree that is being walked nor above one."""
    if not entry.is_symlink():
        return True
    target = Path(entry.path).resolve()
    if any(target.is_relative_to(tree) or tree.is_relative_to(target) for tree in visited):
        return False
    visited.append(target)
    return True


def _enclosing_package(target: Path) -> Path:
    package = target if target.is_dir() else target.parent
    while package.parent != package and os.path.isfile(package.parent / "__init__.py"):
        package = package.parent
    return package


def _ignore_files_above(start: Path) -> tuple[_IgnoreFile, ...]:
    root = repository_root(start)
    if root is None:
        return ()
    found = _read_ignore_file(root / ".git/info/exclude", root)
    for parent in reversed(start.parents):
        if parent.is_relative_to(root):
            found += _read_ignore_file(parent / ".gitignore", parent)
    # Whoever names an ignored folder wants to see inside it.
    return () if start != root and _ignored(f"{start}{os.sep}", found) else found


def _read_ignore_file(path: Path, folder: Path) -> tuple[_IgnoreFile, ...]:
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        return (_IgnoreFile(os.path.join(folder, ""), _compile(lines, str(path))),)
    except (OSError, AuditError):
        # Without the file, more is audited rather than less.
        return ()


def _compile(patterns: Sequence[str], origin: str) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(patterns)
    except ValueError as error:
        raise AuditError(f"{origin}: {error}") from None


def _ignored(path: str, ignore_files: tuple[_IgnoreFile, ...]) -> bool:
    for prefix, patterns in reversed(ignore_files):
        verdict = patterns.check_file(path.removeprefix(prefix)).include
        if verdict is not None:
            return verdict
    return False


def _is_text(path: str) -> bool:
    return path.isascii() or not any("\ud800" <= character <= "\udfff" for character in path)

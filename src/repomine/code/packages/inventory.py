"""What all of a repository's dependency files declare, kept up to date by difference.

A commit changes few files, so only those are read again whose entries may differ. They are the changed files
themselves, and those that depend on one. There are two kinds of that. A file takes values from a parent, a
workspace or a catalog, and `maven.Reactor` and `ParsedFiles` remember who looked where. Or it includes
requirements files, which can have any name and get entries of their own. Those links are few, so they are all
followed anew when any file among them changes.
"""

import posixpath
from collections.abc import Callable, Iterable, Set
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from repomine.code.content import ContentAtPath
from repomine.code.packages import identity, maven
from repomine.code.packages.entries import DefinedPackage, Dependency, Malformed, Unread, limited_data
from repomine.code.packages.manifest_formats import REQUIREMENTS, ManifestInput, format_of
from repomine.code.packages.neighbours import Neighbours, ParsedFiles, beside

MAX_INCLUDE_DEPTH = 16

Declared = dict[str, list[Dependency | Malformed]]
Definers = dict[DefinedPackage, frozenset[str]]
"""By a package's `identity`, the paths of the files that define it."""


class _Inclusion(NamedTuple):
    target: str
    scope: str | None


class Inventory:
    """`entries` has those of each file that `keeps` accepts. A bad entry does not spoil its neighbours.

    `matches` says which paths match `GLOBS`. Those that are not kept still serve as parents and
    workspaces, and define packages.
    `find` gives the files that are now at some paths. `skips` may judge a kept file by its content.
    """

    def __init__(
        self,
        matches: Callable[[str], bool],
        keeps: Callable[[str], bool],
        find: Callable[[Set[str]], Iterable[ContentAtPath]],
        skips: Callable[[str], bool] = lambda path: False,
    ) -> None:
        self._matches = matches
        self._keeps = keeps
        self._find = find
        self._skips = skips
        self.entries: Declared = {}
        self.definers: Definers = {}
        """An update makes a new dict, so that the former one still tells how things were."""
        self._defined: dict[str, set[DefinedPackage]] = {}
        self._left_out: dict[str, ContentAtPath] = {}
        self._files: dict[str, ContentAtPath] = {}
        """The files that are kept and that count by their name, whether or not another includes them."""
        self._own: Declared = {}
        """What each file says, without what is wrong with its includes."""
        self._includes: dict[str, list[_Inclusion]] = {}
        self._linked: set[str] = set()
        """The paths that include or are included, also those that have no file."""
        self._poms = maven.Reactor()
        self._parsed = ParsedFiles(find)

    def update(self, changed: Set[str]) -> Declared:
        """Take in that these paths changed. Gives the former entries of each file that was read again."""
        replaced = {path for path in changed if self._is_dependency_file(path)}
        stale = replaced | self._parsed.forget(changed)
        changed_links = changed & self._linked
        if not stale and not changed_links:
            return {}
        stale |= self._replace_files(replaced)
        self.definers = dict(self.definers)
        for path in stale | changed_links:
            self._forget(path)
        for path in stale & self._left_out.keys():
            self._entries(self._left_out[path])
        now = {path: self._read(self._files[path]) for path in sorted(stale) if path in self._files}

        if changed_links or not stale.isdisjoint(self._includes):
            stale |= self._linked
            now |= self._follow_includes()
            # These were linked and no longer are, but still count by their name.
            now |= {path: self._own[path] for path in stale if path in self._files and path not in now}

        before = {path: self.entries.pop(path, []) for path in sorted({*stale, *now})}
        self.entries |= now
        return before

    def _is_dependency_file(self, path: str) -> bool:
        # A glob also matches all that is in a folder of that name.
        return (format_of(path) is not REQUIREMENTS or path.endswith(".txt")) and self._matches(path)

    def _replace_files(self, paths: Set[str]) -> set[str]:
        """Takes in the files that are now at these paths. Gives the paths of those that inherit from them."""
        found = {file.path: file for file in self._find(paths)}
        heirs: set[str] = set()
        for path in paths:
            self._files.pop(path, None)
            self._left_out.pop(path, None)
            if posixpath.basename(path) == "pom.xml":
                heirs |= self._poms.replace(
                    path, partial(limited_data, found[path]) if path in found else None
                )
        for path, file in found.items():
            if self._keeps(path):
                self._files[path] = file
            else:
                self._left_out[path] = file
        return heirs

    def _forget(self, path: str) -> None:
        self._own.pop(path, None)
        self._includes.pop(path, None)
        for package in self._defined.pop(path, ()):
            self.definers[package] -= {path}

    def _follow_includes(self) -> Declared:
        """The entries of each file that includes or is included, found level by level."""
        level = {path for path in self._includes if path in self._files}
        seen = set(level)
        reached: Declared = {}
        for _ in range(MAX_INCLUDE_DEPTH + 1):
            included = {target for path in level for target, _ in self._includes.get(path, ())}
            targets = {target for target in included if self._keeps(target)}
            for file in self._find(targets - self._own.keys()):
                self._read(file)
            absent = targets - self._own.keys()
            for path in level:
                reached[path] = [*self._own[path], *self._lacking(path, absent)]
            level = {path for path in targets - seen if path in self._own and path not in self._files}
            seen |= targets
        for path in level:
            reached[path] = [Malformed(f"included through more than the limit of {MAX_INCLUDE_DEPTH} files")]

        for path in self._linked - seen - self._files.keys():  # Changes to it will go unnoticed from now on.
            self._forget(path)
        self._linked = seen

        for path, scope in self._stated_scopes(reached.keys()).items():
            if path in self._own:
                reached[path] = [
                    replace(entry, scope=scope) if isinstance(entry, Dependency) else entry
                    for entry in reached.get(path, self._own[path])
                ]
        return reached

    def _stated_scopes(self, includers: Iterable[str]) -> dict[str, str]:
        """What a manifest says that a file is for comes before what its name suggests. Run time wins."""
        scopes: dict[str, str] = {}
        for path in sorted(includers):
            for target, scope in self._includes.get(path, ()):
                if scope and scopes.get(target) != "runtime":
                    scopes[target] = scope
        return scopes

    def _lacking(self, path: str, absent: Set[str]) -> list[Unread]:
        return [
            Unread(f"it includes {target[:200]!r}, which is no regular file of the repository")
            for target, _ in self._includes.get(path, ())
            if target in absent
        ]

    def _read(self, file: ContentAtPath) -> list[Dependency | Malformed]:
        entries = [entry for entry in self._entries(file) if not isinstance(entry, DefinedPackage)]
        self._own[file.path] = entries
        return entries

    def _entries(self, file: ContentAtPath) -> list[Dependency | DefinedPackage | Malformed]:
        """Also takes note of what the file includes and defines."""

        def include(target: str, scope: str | None) -> None:
            self._includes.setdefault(file.path, []).append(_Inclusion(beside(file.path, target), scope))

        try:
            if self._keeps(file.path) and self._skips(file.path):
                return []
            reading = ManifestInput(
                path=file.path,
                data=limited_data(file),
                neighbours=Neighbours(file.path, self._parsed),
                include=include,
                poms=self._poms,
            )
            entries = list(format_of(file.path).read(reading))
        except ValueError as error:
            return [Malformed(str(error))]
        except RecursionError:
            return [Malformed("nested too deeply")]
        self._defined[file.path] = {
            identity(entry.ecosystem, entry.package) for entry in entries if isinstance(entry, DefinedPackage)
        }
        for package in self._defined[file.path]:
            self.definers[package] = self.definers.get(package, frozenset()) | {file.path}
        return entries

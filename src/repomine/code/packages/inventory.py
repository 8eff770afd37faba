"""What all of a repository's dependency files declare, kept up to date by difference.

A commit changes few files, so only those are read again whose entries may differ. They are the changed files
themselves, and those that depend on one. There are two kinds of that. A POM or a Cargo manifest inherits from
others, and `maven.Reactor` and `cargo.Workspaces` remember who looked where. A requirements file or a
`setup.cfg` includes others, which can have any name. Those links are few, so they are all followed anew when
any file among them changes.
"""

import posixpath
from collections.abc import Callable, Iterable, Set
from functools import partial

from repomine.code.content import ContentAtPath
from repomine.code.packages import cargo, go, gradle, maven, npm, pypi, setup_cfg, setup_py
from repomine.code.packages.entries import MAX_BYTES, Dependency, Entries, Malformed, Unread

_NAMES = ("package.json", "pyproject.toml", "setup.py", "setup.cfg", "Cargo.toml", "go.mod", "pom.xml")
_GRADLE_GLOBS = ("*.gradle", "*.gradle.kts")
_REQUIREMENTS_GLOBS = ("requirements*.txt", "*[-_.]requirements.txt", "**/requirements/*.txt")
GLOBS = (*_NAMES, *_GRADLE_GLOBS, *_REQUIREMENTS_GLOBS)
MAX_INCLUDE_DEPTH = 16

Declared = dict[str, list[Dependency | Malformed]]


class Inventory:
    """`entries` has those of each file that `keeps` accepts. A bad entry does not spoil its neighbours.

    `matches` says which paths match `GLOBS`. Those that are not kept still serve as parents and workspaces.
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
        self._files: dict[str, ContentAtPath] = {}
        """The files that are kept and that count by their name, whether or not another includes them."""
        self._own: Declared = {}
        """What each file says, without what is wrong with its includes."""
        self._includes: dict[str, list[str]] = {}
        self._linked: set[str] = set()
        """The paths that include or are included, also those that have no file."""
        self._poms = maven.Reactor()
        self._crates = cargo.Workspaces()

    def update(self, changed: Set[str]) -> Declared:
        """Take in that these paths changed. Gives the former entries of each file that was read again."""
        stale = {path for path in changed if self._is_dependency_file(path)}
        changed_links = changed & self._linked
        if not stale and not changed_links:
            return {}
        stale |= self._replace_files(stale)
        for path in stale | changed_links:
            self._forget(path)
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
        return (_has_own_format(path) or path.endswith(".txt")) and self._matches(path)

    def _replace_files(self, paths: Set[str]) -> set[str]:
        """Takes in the files that are now at these paths. Gives the paths of those that inherit from them."""
        found = {file.path: file for file in self._find(paths)}
        heirs: set[str] = set()
        for path in paths:
            self._files.pop(path, None)
            data = partial(_data, found[path]) if path in found else None
            name = posixpath.basename(path)
            if name == "pom.xml":
                heirs |= self._poms.replace(path, data)
            elif name == "Cargo.toml":
                heirs |= self._crates.replace(path, data)
        self._files |= {path: file for path, file in found.items() if self._keeps(path)}
        return heirs

    def _forget(self, path: str) -> None:
        self._own.pop(path, None)
        self._includes.pop(path, None)

    def _follow_includes(self) -> Declared:
        """The entries of each file that includes or is included, found level by level."""
        level = {path for path in self._includes if path in self._files}
        seen = set(level)
        reached: Declared = {}
        for _ in range(MAX_INCLUDE_DEPTH + 1):
            included = {target for path in level for target in self._includes.get(path, ())}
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
        return reached

    def _lacking(self, path: str, absent: Set[str]) -> list[Unread]:
        return [
            Unread(f"it includes {target[:200]!r}, which is no regular file of the repository")
            for target in self._includes.get(path, ())
            if target in absent
        ]

    def _read(self, file: ContentAtPath) -> list[Dependency | Malformed]:
        try:
            entries = [] if self._skips(file.path) else list(self._entries(file))
        except ValueError as error:
            entries = [Malformed(str(error))]
        except RecursionError:
            entries = [Malformed("nested too deeply")]
        self._own[file.path] = entries
        return entries

    def _entries(self, file: ContentAtPath) -> Entries:
        def include(target: str) -> None:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), target))
            self._includes.setdefault(file.path, []).append(path)

        match file.name:
            case "package.json":
                return npm.read(_data(file))
            case "pyproject.toml":
                return pypi.pyproject(_data(file))
            case "setup.py":
                return setup_py.read(_data(file))
            case "setup.cfg":
                return setup_cfg.read(_data(file), include)
            case "Cargo.toml":
                return self._crates.read(file.path)
            case "go.mod":
                return go.read(_data(file))
            case "pom.xml":
                return self._poms.read(file.path)
        if _has_own_format(file.path):
            return gradle.read(_data(file))
        return pypi.requirements(file.path, _data(file), include)


def _has_own_format(path: str) -> bool:
    return posixpath.basename(path) in _NAMES or path.endswith((".gradle", ".gradle.kts"))


def _data(file: ContentAtPath) -> bytes:
    if file.size > MAX_BYTES:
        raise Malformed(f"larger than the limit of {MAX_BYTES >> 20} MiB for a dependency file")
    return file.data

"""The other files that a dependency file takes values from, such as a workspace or a catalog of versions.

Each is parsed once, however many files ask for it. Who asked for which path is remembered, also where no
file was, so that a change to that path says which files must be read again.
"""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from typing import Any, TypeVar

from repomine.code.content import ContentAtPath
from repomine.code.packages.entries import Malformed, limited_data

_Parsed = TypeVar("_Parsed")
_Parser = Callable[[bytes], _Parsed]


class ParsedFiles:
    def __init__(self, find: Callable[[Set[str]], Iterable[ContentAtPath]]) -> None:
        self._find = find
        self._results: defaultdict[str, dict[_Parser[Any], Any]] = defaultdict(dict)
        self._askers: defaultdict[str, set[str]] = defaultdict(set)

    def forget(self, changed: Set[str]) -> set[str]:
        """Gives the files that asked for one of these paths."""
        askers: set[str] = set()
        for path in self._askers.keys() & changed:
            askers |= self._askers.pop(path)
            del self._results[path]
        return askers

    def get(self, path: str, parse: _Parser[_Parsed], asker: str) -> _Parsed | Malformed | None:
        """None where there is no file."""
        self._askers[path].add(asker)
        results = self._results[path]
        if parse not in results:
            results[parse] = self._parsed(path, parse)
        result: _Parsed | Malformed | None = results[parse]
        return result

    def _parsed(self, path: str, parse: _Parser[_Parsed]) -> _Parsed | Malformed | None:
        for file in self._find({path}):
            try:
                return parse(limited_data(file))
            except (ValueError, RecursionError) as error:
                return Malformed(str(error))
        return None


class Neighbours:
    """What the file at `path` sees of the others. A malformed one gives it nothing."""

    def __init__(self, path: str, files: ParsedFiles) -> None:
        self.path = path
        self._files = files

    def at(self, path: str, parse: _Parser[_Parsed | None]) -> _Parsed | None:
        result = self._files.get(path, parse, asker=self.path)
        return None if isinstance(result, Malformed) else result

    def nearest(self, name: str, parse: _Parser[_Parsed | None]) -> _Parsed | None:
        """Of the first file with this name, from the own folder upwards, for which `parse` gives a value."""
        for folder in folders_above(self.path):
            result = self._files.get(posixpath.join(folder, name), parse, asker=self.path)
            if result is not None:
                return None if isinstance(result, Malformed) else result
        return None

    def exists(self, path: str) -> bool:
        return self._files.get(path, len, asker=self.path) is not None


def beside(path: str, relative: str) -> str:
    """The path that a file means by a relative one."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), relative))


def folders_above(path: str) -> Iterator[str]:
    """Of `a/b/c`, they are `a/b`, `a` and the empty root."""
    while path:
        path, _, _ = path.rpartition("/")
        yield path

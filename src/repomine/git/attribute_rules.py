"""Reads `.gitattributes` files by git's rules, which are not those of `.gitignore`.

A line is a pattern and some assignments: `name`, `-name`, `!name` or `name=value`. A pattern names files
alone, so `lib/` matches nothing and `lib` nothing inside that folder. For each attribute the last word wins:
a deeper file over a higher one, a later line over an earlier one, and within a line the assignment further
right. So all of them are read backwards, and the first word on an attribute stands. A macro, which only the
top file can define, is expanded at the moment when it is found to be set.

`git check-attr` could answer too, but only by a round trip for each path, and from a commit only since 2.40.
"""

import re
from codecs import BOM_UTF8, escape_decode
from collections.abc import Iterator, Mapping, Set
from itertools import chain, count
from typing import NamedTuple

from repomine.git.wildcards import Wildcard

FILE_NAME = b".gitattributes"

State = bool | str | None
"""Set, unset, a value, or unspecified."""

_MACRO = b"[attr]"
_LONGEST_LINE = 2047
"""Git ignores a longer one."""
_WORD = re.compile(rb"[^ \t\r]+")
_QUOTED = re.compile(rb'"(?P<inside>(?:[^"\\]|\\[abfnrtv"\\]|\\[0-3][0-7]{2})*+)"')
_NAME = re.compile(r"[\w.][-\w.]*", re.ASCII)


class _Assignment(NamedTuple):
    name: str
    state: State


class _AttributeLine(NamedTuple):
    pattern: bytes
    assignments: list[_Assignment]


class _RankedLine(NamedTuple):
    rank: int
    """The higher wins."""
    folder: bytes
    wildcard: Wildcard
    line: _AttributeLine


class AttributeRules:
    """The rules of one tree, as far as they bear on the `wanted` attributes.

    files: the content of each `.gitattributes`, by its folder: `b""`, `b"lib/"` and so on.
    """

    def __init__(self, files: Mapping[bytes, bytes], wanted: Set[str]) -> None:
        lines = {folder: list(_lines(content)) for folder, content in sorted(files.items())}
        macros = {_macro_name(line): line.assignments for line in lines.get(b"", ()) if _is_macro(line)}
        bearing = _with_their_macros(wanted, macros)
        self._wanted = wanted
        self._macros = {name: macros[name] for name in sorted(bearing & macros.keys())}
        self._rules: dict[bytes, list[_RankedLine]] = {}
        """By the folder or the file to which each is confined, since a project may list thousands."""
        ranks = count()
        for folder, its_lines in lines.items():
            for line in its_lines:
                bears = any(assignment.name in bearing for assignment in line.assignments)
                if bears and not _is_macro(line) and not line.pattern.startswith(b"!"):
                    rule = _RankedLine(next(ranks), folder, Wildcard(line.pattern), line)
                    self._rules.setdefault(folder + rule.wildcard.fixed_start, []).append(rule)

    def __bool__(self) -> bool:
        return bool(self._rules)

    def summary(self) -> str:
        """A text that differs whenever an answer can."""
        lines = [(rule.folder, rule.line) for rule in sorted(chain(*self._rules.values()))]
        return repr((lines, self._macros)) if lines else ""

    def of(self, path: bytes) -> dict[str, State]:
        """Those of the wanted attributes that are specified for a file."""
        states: dict[str, State] = {}
        near = [rule for place in (path, *_folders_above(path)) for rule in self._rules.get(place, ())]
        for rule in sorted(near, reverse=True):
            if rule.wildcard.matches(path.removeprefix(rule.folder)):
                self._fill(states, rule.line.assignments)
        return {name: states[name] for name in self._wanted if states.get(name) is not None}

    def _fill(self, states: dict[str, State], assignments: list[_Assignment]) -> None:
        waiting = list(assignments)
        while waiting:
            name, state = waiting.pop()
            if name not in states:
                states[name] = state
                if state is True:
                    waiting += self._macros.get(name, ())


def _folders_above(path: bytes) -> Iterator[bytes]:
    while path:
        path, slash, _ = path.rpartition(b"/")
        yield path + slash


def _lines(content: bytes) -> Iterator[_AttributeLine]:
    """Git drops a whole line if one name in it is not valid, and stops reading at a zero byte."""
    before_zero, _, _ = content.removeprefix(BOM_UTF8).partition(b"\0")
    for whole_line in before_zero.split(b"\n"):
        line = whole_line.lstrip(b" \t\r")
        if not line or line.startswith(b"#") or len(whole_line) > _LONGEST_LINE:
            continue
        quoted = _QUOTED.match(line)
        if quoted:
            pattern, _ = escape_decode(quoted["inside"])
            words = _WORD.findall(line, quoted.end())
        else:
            pattern, *words = _WORD.findall(line)
        assignments = [_assignment(word.decode(errors="backslashreplace")) for word in words]
        if all(_NAME.fullmatch(assignment.name) for assignment in assignments):
            yield _AttributeLine(pattern, assignments)


def _assignment(word: str) -> _Assignment:
    name, equals, value = word.partition("=")
    if name.startswith("-"):
        return _Assignment(name[1:], False)
    if name.startswith("!"):
        return _Assignment(name[1:], None)
    return _Assignment(name, value if equals else True)


def _is_macro(line: _AttributeLine) -> bool:
    return line.pattern.startswith(_MACRO) and line.pattern != _MACRO


def _macro_name(line: _AttributeLine) -> str:
    return line.pattern.removeprefix(_MACRO).decode(errors="backslashreplace")


def _with_their_macros(names: Set[str], macros: Mapping[str, list[_Assignment]]) -> set[str]:
    """The names, and each macro that leads to one of them."""
    users: dict[str, list[str]] = {}
    for macro, assignments in macros.items():
        for assignment in assignments:
            users.setdefault(assignment.name, []).append(macro)
    found = set(names)
    waiting = list(names)
    while waiting:
        new = set(users.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found

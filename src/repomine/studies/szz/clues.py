"""The first half of SZZ: the lines of code that a fix changed or deleted. Each fix is read by itself."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import repomine as rm
from repomine.code import notebooks
from repomine.code.comments import code_lines
from repomine.studies.files.renames import maybe_renamed

_NO_FILE = "it changes no selected file"
_NO_TEXT = "it changes or deletes no line of text"
_NO_SOURCE = "it changes or deletes no line of source code"
_NO_CODE = "it changes only comments and blank lines"
_ONLY_TESTS = "it changes or deletes source code only in tests"
_CLOSEST_FIRST = (_ONLY_TESTS, _NO_CODE, _NO_SOURCE, _NO_TEXT, _NO_FILE)
"""A fix without a clue gets the first of these reasons that holds for one of its files."""
_MOST_FILES = 50
_SWEEPING = f"it changes more than {_MOST_FILES} source files, which is too many for one bug"


@dataclass(frozen=True)
class SzzRules:
    options: rm.CommitOptions
    is_listed: bool
    """Whether the fixes are given, and not told by their messages."""
    is_guessed: bool
    """Whether the user gave neither the fixes nor a pattern, so that `is_fix` tells them."""
    all_files: bool
    tests: bool
    plain: bool
    beyond_list: bool = False
    """Whether fixes are sought in all history, though the repositories come from a list of commits."""

    @property
    def filters(self) -> dict[str, Any]:
        return self._filters | {"listed": not self.beyond_list}

    @property
    def _filters(self) -> dict[str, Any]:
        # A listed merge changes no path by itself, so paths choose only among a listed fix's files.
        if self.is_listed:
            return replace(self.options, path=()).filters
        # A merge's commits are judged by themselves, and would count twice.
        skips_merges = self.options.skip_merges or not self.options.first_parent
        return replace(self.options, skip_merges=skips_merges).filters


@dataclass
class Clue:
    """Lines of code that a fix changed, in a file of its parent; or the `reason` why the fix has none."""

    reason: str | None = None
    parent: str = ""
    path: bytes = b""
    lines: list[int] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    incomplete: bool = False
    is_test: bool = False


def clues(rules: SzzRules, fix: rm.Commit) -> Iterator[Clue | rm.Failure]:
    if rules.is_guessed and _is_sweeping(fix):
        yield Clue(reason=_SWEEPING)
        return
    base = fix.parents[0] if fix.is_merge and not rules.options.first_parent else None
    # Whoever lists a fix of nothing but tests asks about a bug in the tests.
    takes_tests = rules.tests or (rules.is_listed and _has_only_tests(fix.changes(base=base)))
    reasons = {_NO_FILE}
    has_failed = False
    changed: list[Clue] = []
    rewritten: list[Clue] = []
    for change in fix.changes(rules.options.globs, base=base):
        try:
            found = _clue_or_reason(rules, change, takes_tests)
        except rm.GitError as error:
            found = rm.Failure.of(error, change.path)
        if isinstance(found, str):
            reasons.add(found)
        elif isinstance(found, rm.Failure):
            has_failed = True
            yield found
        else:
            changed.append(found)
            if not rules.plain:
                rewritten.append(_without_moved_lines(found, change))
    # If it rewrote nothing, then the place or the indentation of the lines was the fault.
    yield from [clue for clue in rewritten if clue.lines] or changed
    if not (changed or has_failed):
        yield Clue(reason=min(reasons, key=_CLOSEST_FIRST.index))


def _without_moved_lines(clue: Clue, change: rm.Change) -> Clue:
    """A fix that wraps a block in a condition finds no fault in the block's lines."""
    added = Counter(map(_without_spaces, change.lines_added.values()))
    rewritten = replace(clue, lines=[], texts=[])
    for line, text in zip(clue.lines, clue.texts, strict=True):
        bare = _without_spaces(text)
        if added[bare]:
            added[bare] -= 1
        else:
            rewritten.lines.append(line)
            rewritten.texts.append(text)
    return rewritten


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _source_files(changes: list[rm.Change]) -> Iterator[rm.File]:
    files = (change.after or change.before for change in changes)
    return (file for file in files if file and file.is_source)


def _is_sweeping(fix: rm.Commit) -> bool:
    changes = fix.changes()
    return len(changes) > _MOST_FILES and len(list(_source_files(changes))) > _MOST_FILES


def _has_only_tests(changes: list[rm.Change]) -> bool:
    return all(file.is_test for file in _source_files(changes))


def _clue_or_reason(rules: SzzRules, change: rm.Change, takes_tests: bool) -> Clue | rm.Failure | str:
    if rules.options.skip_generated and not rules.options.keeps_change(change):
        return _NO_FILE
    no_line = _NO_TEXT if rules.all_files else _NO_SOURCE
    old = change.before if change.old_mode.startswith("100") else None
    if old is None or not (rules.all_files or old.is_source):
        return no_line
    if change.after and change.after.id == old.id:
        return no_line
    if change.deleted == 0 and change.status != "typechanged":  # The file need not be read.
        return no_line
    if old.is_test and not takes_tests:
        return _ONLY_TESTS
    if not rules.all_files and old.unreadable:
        return rm.Failure(old.unreadable, change.path, lasting=True)
    if not rules.all_files and change.kind == "binary":
        return rm.Failure("git takes it for a binary, so it has no lines to blame", change.path, lasting=True)
    deleted = change.lines_deleted
    if not deleted:
        return no_line
    if old.is_notebook:
        deleted = notebooks.edited(deleted, change.lines_added)
    lines = code_lines(old, deleted)
    if not lines:
        return _NO_CODE
    return Clue(
        parent=change.commit.parents[0],
        path=old.path_bytes,
        lines=lines,
        texts=[deleted[line] for line in lines],
        incomplete=maybe_renamed(change),
        is_test=old.is_test,
    )

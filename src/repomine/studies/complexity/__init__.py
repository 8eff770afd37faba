"""Cyclomatic complexity per function over history, by lizard, and the functions that each change touched."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

import repomine as rm


@dataclass
class Touched:
    function: str
    signature: str
    line: int
    status: str
    complexity_before: int | None
    complexity_after: int | None
    added: int
    deleted: int
    incomplete: bool


@rm.task(version=rm.FUNCTIONS_VERSION)
def measure(file: rm.Blob) -> Iterator[rm.Function | rm.Failure]:
    if file.unreadable:
        yield rm.Failure(file.unreadable, lasting=True)
    else:
        yield from file.functions


@rm.task(version=rm.FUNCTIONS_VERSION)
def touch(change: rm.Change) -> Iterator[Touched | rm.Failure]:
    for file in (change.after, change.before):
        if file and file.unreadable:
            yield rm.Failure(file.unreadable, lasting=True)
            return
    pairs = versions(change)
    if not pairs:
        return
    lines_deleted = sorted(change.lines_deleted)
    lines_added = sorted(change.lines_added)
    for old, new in pairs:
        added = within(lines_added, new)
        deleted = within(lines_deleted, old)
        if old and new:
            if not (added or deleted):
                continue
            status = "modified"
        else:
            status = "added" if new else "deleted"
        shown = new or old
        assert shown
        yield Touched(
            function=shown.function,
            signature=shown.signature,
            line=shown.line,
            status=status,
            complexity_before=old.complexity if old else None,
            complexity_after=new.complexity if new else None,
            added=added,
            deleted=deleted,
            incomplete=rm.maybe_renamed(change),
        )


def versions(change: rm.Change) -> list[tuple[rm.Function | None, rm.Function | None]]:
    """Each function before and after the change, with the deleted ones last.

    The table has no column for an old name, so a renamed function is one added and one deleted.
    """
    pairs: list[tuple[rm.Function | None, rm.Function | None]] = []
    gone = []
    for function in change.functions:
        if function.after:
            pairs.append((None if function.status == "renamed" else function.before, function.after))
        if function.before and function.status in ("renamed", "deleted"):
            gone.append(function.before)
    gone.sort(key=lambda old: old.line)
    return pairs + [(old, None) for old in gone]


def within(lines: list[int], function: rm.Function | None) -> int:
    """How many of the sorted lines lie in the function."""
    if function is None:
        return 0
    return bisect_right(lines, function.end_line) - bisect_left(lines, function.line)


def study(
    repos: rm.Repos,
    every: str = "month",
    totals_only: bool = False,
    touched: bool = False,
    options: rm.SnapshotOptions = rm.SnapshotOptions(),
) -> rm.Tables:
    """Each function's size and cyclomatic complexity over history, measured by lizard.

    every: tip, tag, commit, day, week, month, year, or a number of snapshots.
    totals_only: leave out the table with a row for each function of each snapshot.
    touched: also list the functions that each commit added, deleted or modified. Merges are left out.
    """
    snapshots = options.snapshots(repos, every)
    measured = options.files(snapshots, *rm.FUNCTION_GLOBS).each(measure)
    tables = {
        "complexity": measured.aggregate(
            *snapshots.origin,
            functions=rm.Count(),
            nloc=rm.Sum("nloc"),
            mean_complexity=rm.Mean("complexity"),
            max_complexity=rm.Max("complexity"),
        )
    }
    if not totals_only:
        tables["functions"] = measured
    if touched:
        commits = repos.commits(**options.scope, merges=False)
        changes = commits.changes(rm.FUNCTION_GLOBS).where(options.keeps_change)
        tables["touched"] = changes.each(touch)
    return tables

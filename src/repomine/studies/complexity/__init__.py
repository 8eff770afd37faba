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
    yield from [rm.Failure(file.unreadable, lasting=True)] if file.unreadable else file.functions


@rm.task(version=rm.FUNCTIONS_VERSION)
def touch(change: rm.Change) -> Iterator[Touched | rm.Failure]:
    for file in (change.after, change.before):
        if file and file.unreadable:
            yield rm.Failure(file.unreadable, lasting=True)
            return
    if not (found := change.functions):
        return
    # The table has no column for an old name, so a renamed function is one added and one deleted.
    pairs: list[tuple[rm.Function | None, rm.Function | None]]
    pairs = [(None if it.status == "renamed" else it.before, it.after) for it in found if it.after]
    gone = [it.before for it in found if it.before and it.status in ("renamed", "deleted")]
    pairs += [(old, None) for old in sorted(gone, key=lambda old: old.line)]
    deleted, added = sorted(change.lines_deleted), sorted(change.lines_added)
    for old, new in pairs:
        lines = within(added, new), within(deleted, old)
        if (shown := new or old) and (any(lines) or not (old and new)):
            status = "modified" if old and new else "added" if new else "deleted"
            was, now = (function.complexity if function else None for function in (old, new))
            yield Touched(
                shown.function,
                shown.signature,
                shown.line,
                status,
                was,
                now,
                *lines,
                rm.maybe_renamed(change),
            )


def within(lines: list[int], function: rm.Function | None) -> int:
    return bisect_right(lines, function.end_line) - bisect_left(lines, function.line) if function else 0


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

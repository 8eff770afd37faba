"""Cyclomatic complexity per function over history, and the functions that each change touched."""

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
    try:
        yield from file.functions
    except (rm.UnreadableCode, TimeoutError) as error:
        yield rm.Failure(str(error), lasting=isinstance(error, rm.UnreadableCode))


@rm.task(version=rm.FUNCTIONS_VERSION)
def touch(change: rm.Change) -> Iterator[Touched | rm.Failure]:
    try:
        changed = change.functions
    except (rm.UnreadableCode, TimeoutError) as error:
        yield rm.Failure(str(error), lasting=isinstance(error, rm.UnreadableCode))
        return
    if not changed:
        return
    has_no_diff = change.kind == "binary"  # To git, source with a zero byte in a literal is binary.
    added_lines = sorted(change.lines_added)
    deleted_lines = sorted(change.lines_deleted)
    for pair in without_renames(changed):
        shown = pair.after or pair.before
        assert shown
        added = within(added_lines, pair.after)
        deleted = within(deleted_lines, pair.before)
        if added or deleted or has_no_diff or pair.status != "modified":
            yield Touched(
                function=shown.function,
                signature=shown.signature,
                line=shown.line,
                status=pair.status,
                complexity_before=pair.before.complexity if pair.before else None,
                complexity_after=pair.after.complexity if pair.after else None,
                added=added,
                deleted=deleted,
                incomplete=has_no_diff or rm.maybe_renamed(change),
            )


def without_renames(changed: list[rm.FunctionChange]) -> Iterator[rm.FunctionChange]:
    """The table has no column for an old name, so a renamed function is one added and one deleted."""
    gone = []
    for pair in changed:
        if pair.status == "renamed":
            yield rm.FunctionChange(None, pair.after)
        elif pair.after:
            yield pair
        if pair.before and pair.status != "modified":
            gone.append(pair.before)
    for function in sorted(gone, key=lambda function: function.line):
        yield rm.FunctionChange(function, None)


def within(lines: list[int], function: rm.Function | None) -> int:
    """How many of these sorted lines are the function's."""
    if function is None:
        return 0
    return bisect_right(lines, function.end_line) - bisect_left(lines, function.top_line)


def study(
    repos: rm.Repos,
    every: str = "month",
    totals_only: bool = False,
    touched: bool = False,
    options: rm.SnapshotOptions = rm.SnapshotOptions(),
) -> rm.Tables:
    """Each function's size and cyclomatic complexity over history.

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

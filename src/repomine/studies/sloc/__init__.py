"""Lines of code, comments and blank lines of each language over history."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import repomine as rm


@dataclass
class LineKinds:
    language: str
    code: int
    comment: int
    blank: int


def count_kinds(file: rm.Blob) -> Iterator[LineKinds | rm.Failure]:
    if reason := file.unreadable:
        yield rm.Failure(reason, lasting=True)
    elif not (file.is_binary or file.is_lfs_pointer):
        lines = file.line_counts
        yield LineKinds(file.language, lines["code"], lines["comment"] + lines["docstring"], lines["blank"])


def study(
    repos: rm.Repos, every: str = "commit", options: rm.SnapshotOptions = rm.SnapshotOptions()
) -> rm.Tables:
    """Lines of code, comments and blank lines of each language, at every first-parent commit.

    every: tip, tag, commit, day, week, month, year, or a number of snapshots.
    """
    snapshots = options.snapshots(repos, every)
    sizes = options.files(snapshots).each(rm.task(version=rm.languages_version())(partial(count_kinds)))
    sums = {kind: rm.Sum(kind) for kind in ("code", "comment", "blank")}
    return {"sloc": sizes.aggregate(*snapshots.origin, "language", files=rm.Count(), **sums)}

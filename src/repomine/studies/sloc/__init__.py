"""Lines of code, comments and blank lines of each language over history."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import repomine as rm

from .own_code import is_own_code


@dataclass
class LineKinds:
    language: str
    code: int
    comment: int
    blank: int


def count_kinds(file: rm.Blob) -> Iterator[LineKinds | rm.Failure]:
    reason = file.unreadable
    if reason:
        yield rm.Failure(reason, lasting=True)
    elif file.is_text and not file.is_lfs_pointer:
        lines = file.line_counts
        yield LineKinds(
            language=file.language,
            code=lines["code"],
            comment=lines["comment"] + lines["docstring"],
            blank=lines["blank"],
        )


def study(
    repos: rm.Repos,
    every: str = "commit",
    options: rm.SnapshotOptions = rm.SnapshotOptions(),
    own_code: bool = False,
) -> rm.Tables:
    """Lines of code, comments and blank lines of each language, at every first-parent commit.

    every: tip, tag, commit, day, week, month, year, or a number of snapshots.
    own_code: only the project's own code, without prose, data, vendored and generated files.
    """
    snapshots = options.snapshots(repos, every)
    declare = rm.task(version=rm.languages_version())
    task = declare(partial(count_kinds))  # The version goes on this copy, and not on the function.
    files = options.files(snapshots)
    if own_code:
        files = files.where(declare(partial(is_own_code)))
    sizes = files.each(task)
    totals = sizes.aggregate(
        *snapshots.origin,
        "language",
        files=rm.Count(),
        code=rm.Sum("code"),
        comment=rm.Sum("comment"),
        blank=rm.Sum("blank"),
    )
    return {"sloc": totals}

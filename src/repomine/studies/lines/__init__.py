"""Lines of each language over history."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import repomine as rm


@dataclass
class Size:
    language: str
    lines: int


def count_lines(file: rm.Blob) -> Iterator[Size]:
    if not file.is_binary:
        # These are git's lines, and a notebook's are those of its JSON.
        language = "Jupyter Notebook" if file.is_notebook else file.language
        yield Size(language=language, lines=file.lines)


def study(
    repos: rm.Repos, every: str = "commit", options: rm.SnapshotOptions = rm.SnapshotOptions()
) -> rm.Tables:
    """Files and lines of each language, at every first-parent commit.

    every: tip, tag, commit, day, week, month, year, or a number of snapshots.
    """
    snapshots = options.snapshots(repos, every)
    declare = rm.task(version=rm.languages_version(), cheap=True)
    task = declare(partial(count_lines))  # The version goes on this copy, and not on the function.
    sizes = options.files(snapshots).each(task)
    return {"lines": sizes.aggregate(*snapshots.origin, "language", files=rm.Count(), lines=rm.Sum("lines"))}

"""A row for each line that a commit added or deleted, so that SQL can ask about the text of history.

The lines travel as columns, some thousands at a time, from git's patch to the table.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import repomine as rm

from .choice import LineChoice
from .origins import count_lines, traced_lines


@dataclass
class ChangedLines:
    path: str
    line: rm.Many[int]
    event: rm.Many[str]
    text: rm.Many[str]
    is_merge: bool


def changed_lines(choice: LineChoice, commit: rm.Commit) -> Iterator[ChangedLines | rm.Failure]:
    for lines in choice.of(commit):
        if lines.error:
            yield rm.Failure.of(lines.error, lines.path)
        else:
            yield ChangedLines(
                path=lines.path,
                line=lines.numbers,
                event=lines.events,
                text=lines.texts,
                is_merge=commit.is_merge,
            )


def study(
    repos: rm.Repos,
    match: str | None = None,
    origins: bool = False,
    options: rm.CommitOptions = rm.CommitOptions(),
) -> rm.Tables:
    """Each line that a commit added or deleted, with its text.

    match: only lines in which this regular expression is found. Start it with (?i) for any letter case.
    origins: also say whether each line only moved, and where a deleted one was written.
    """
    choice = LineChoice(_compiled(match), options.paths)
    # Choosing the commits by path first would compare each twice, and only a sample depends on it.
    filters = (options if options.sample else replace(options, path=())).filters
    if origins:
        counted = repos.commits(**filters).where(partial(count_lines, options.globs))
        return {"diffs": repos.in_order(partial(traced_lines, choice, filters), counted=counted)}
    # One transfer of all files beats batches only where nearly all of them are read.
    is_part = options.since or options.until or options.range or options.sample or options.author
    # Keeping each commit's rows would store the text of history a second time.
    declare = rm.task(cheap=True, reads="history" if is_part else "everything")
    return {"diffs": repos.commits(**filters).each(declare(partial(changed_lines, choice)))}


def _compiled(match: str | None) -> re.Pattern[str] | None:
    try:
        return re.compile(match) if match else None
    except re.error as error:
        raise rm.UsageError(f"--match takes a regular expression, and {match!r} is none: {error}") from None

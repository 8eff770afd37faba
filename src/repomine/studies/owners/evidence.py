"""What there is to know about a file or a folder: whose lines live in it, and who has changed it lately."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import repomine as rm

RECENT_YEARS = 2
SWEEPING = 30
"""A commit of more files than this shows no care for any one of them."""


class Writing(NamedTuple):
    """Who wrote a line, and the year of that by the author's clock, as in `survival`."""

    person: rm.Person
    year: int | None


@dataclass
class Evidence:
    lines: Counter[rm.Person | None] = field(default_factory=Counter)
    """The living lines by their writer, who is None where history is missing."""
    years: Counter[int] = field(default_factory=Counter)
    """The living lines by the year in which they were written, where that is known."""
    last_time: datetime | None = None
    recent: set[str] = field(default_factory=set)
    """The ids of the recent commits."""
    careful: set[str] = field(default_factory=set)
    """Those of them that are not sweeping."""
    is_written_here: bool = True
    """False for vendored and generated files, pictures and translations."""
    incomplete: bool = False

    def add(self, other: "Evidence") -> None:
        self.lines.update(other.lines)
        self.years.update(other.years)
        self.last_time = _latest([self.last_time, other.last_time])
        self.recent |= other.recent
        self.careful |= other.careful
        self.incomplete |= other.incomplete


def gather(
    written_here: Mapping[str, bool],
    alive: rm.Alive[Writing],
    histories: Sequence[rm.FileHistory],
    splits: Sequence[rm.Split],
    recent: Container[str],
) -> dict[str, Evidence]:
    """The evidence for each path of `written_here`."""
    evidence = {
        path: Evidence(
            is_written_here=is_written_here,
            incomplete=path in alive.failed or "" in alive.failed,
        )
        for path, is_written_here in written_here.items()
    }
    for path in evidence.keys() & alive.files.keys():
        _note_lines(evidence[path], alive.files[path])
    taken_along = _taken_along(histories, splits, recent)
    for history in histories:
        if history.file and history.path in evidence:
            recent_edits = [edit for edit in history.edits if edit.commit in recent]
            _note_commits(evidence[history.path], recent_edits + taken_along[history.path])
            evidence[history.path].last_time = _latest(edit.time for edit in history.edits)
            evidence[history.path].incomplete |= history.incomplete
    return evidence


def recent_commits(histories: Sequence[rm.FileHistory], people: rm.People) -> set[str]:
    commits = {edit.commit for history in histories for edit in history.edits}
    return {commit for commit in commits if people.is_within(commit, years=RECENT_YEARS)}


def _taken_along(
    histories: Sequence[rm.FileHistory], splits: Sequence[rm.Split], recent: Container[str]
) -> dict[str, list[rm.Edit]]:
    """By a file's last name, the recent edits that its source had made or taken along before the split.

    A split names its two files as they were called then. Both have an edit in its commit, which leads to
    their histories. So a split whose commit the options leave out passes nothing on.
    """
    split_commits = {split.commit for split in splits}
    after_commit = {}
    before_commit = {}
    for history in histories:
        for place, edit in enumerate(history.edits):
            if edit.commit in split_commits:
                after_commit[edit.commit, edit.path] = history
                if edit.status != "added":
                    before_commit[edit.commit, edit.old_path or edit.path] = history, place

    taken_along: dict[str, list[rm.Edit]] = defaultdict(list)
    for split in splits:
        heir = after_commit.get((split.commit, split.path))
        source, place = before_commit.get((split.commit, split.source), (None, 0))
        if heir and source and heir is not source:
            recent_edits = [edit for edit in source.edits[:place] if edit.commit in recent]
            taken_along[heir.path] += taken_along[source.path] + recent_edits
    return taken_along


def _latest(times: Iterable[datetime | None]) -> datetime | None:
    return max(filter(None, times), default=None)


def _note_lines(evidence: Evidence, lines: Counter[Writing | None]) -> None:
    for writing, count in lines.items():
        evidence.lines[writing.person if writing else None] += count
        if writing and writing.year:
            evidence.years[writing.year] += count


def _note_commits(evidence: Evidence, recent_edits: Iterable[rm.Edit]) -> None:
    for edit in recent_edits:
        evidence.recent.add(edit.commit)
        if edit.commit_files <= SWEEPING:
            evidence.careful.add(edit.commit)

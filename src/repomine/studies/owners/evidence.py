"""What there is to know about a file or a folder: whose lines live in it, and who has changed it lately."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import repomine as rm

RECENT_YEARS = 2
SWEEPING = 30
"""A commit of more files than this shows no care for any one of them."""


@dataclass
class Evidence:
    lines: Counter[rm.Person | None] = field(default_factory=Counter)
    """The living lines by their writer, who is None where history is missing."""
    recent: set[str] = field(default_factory=set)
    """The ids of the recent commits."""
    careful: set[str] = field(default_factory=set)
    """Those of them that are not sweeping."""
    is_written_here: bool = True
    """Whether it is neither vendored nor generated nor a picture."""
    incomplete: bool = False

    def add(self, other: "Evidence") -> None:
        self.lines.update(other.lines)
        self.recent |= other.recent
        self.careful |= other.careful
        self.incomplete |= other.incomplete


def gather(
    repo: rm.Repo,
    end: rm.Snapshot,
    people: rm.People,
    histories: Sequence[rm.FileHistory],
    written_here: Mapping[str, bool],
    moves: bool,
) -> tuple[dict[str, Evidence], list[rm.Failure]]:
    """The evidence for each path of `written_here`."""
    evidence = {path: Evidence(is_written_here=is_own) for path, is_own in written_here.items()}
    for history in histories:
        if history.file and history.path in evidence:
            _note_commits(evidence[history.path], history.edits, people)
            evidence[history.path].incomplete = history.incomplete
    failures = []
    files = [file for file in end.files() if file.path in evidence and not file.is_binary]
    for file, blamed in zip(
        files, repo.blame([(end.commit, file.path, None) for file in files]), strict=True
    ):
        if isinstance(blamed, rm.GitError):
            failures.append(rm.Failure(str(blamed), file.path))
        else:
            evidence[file.path].lines.update(people[line.commit.id] for line in blamed)
    return evidence, failures


def _note_commits(evidence: Evidence, edits: Iterable[rm.Edit], people: rm.People) -> None:
    for edit in edits:
        if people.is_within(edit.commit, years=RECENT_YEARS):
            evidence.recent.add(edit.commit)
            if edit.commit_files <= SWEEPING:
                evidence.careful.add(edit.commit)

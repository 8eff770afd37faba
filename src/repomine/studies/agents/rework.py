"""What became of the lines that each commit wrote.

Blame gives a copied line to whoever wrote the original. Here a copy is a new line, so that each line is
added by one commit, and a commit's lines cannot multiply.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

import repomine as rm

REWORK_WINDOW = timedelta(days=21)


@dataclass
class Fates:
    """Numbers of lines, by the id of the commit that wrote them."""

    added: Counter[str | None] = field(default_factory=Counter)
    alive: Counter[str | None] = field(default_factory=Counter)
    reworked: Counter[str | None] = field(default_factory=Counter)
    failures: list[rm.Failure] = field(default_factory=list)


def follow(repo: rm.Repo, end: rm.Snapshot, options: rm.CommitOptions) -> Fates:
    """Anyone may rework a line, so no option but those of time and paths leaves a commit out here."""
    fates = Fates()
    # Patterns choose files by their paths, but a tool's output may be known only by its first lines.
    left_out = {file.path for file in end.files(options.globs) if not options.keeps_file(file)}
    for alive in repo.alive(
        [end], lambda commit: commit.id, options.globs, moves=True, copies=False, by_file=True
    ):
        for path, lines in alive.files.items():
            if path not in left_out:
                fates.alive.update(lines)
        for path, reason in alive.failed.items():
            fates.failures.append(rm.Failure(reason, path or None, end.commit, alive.lasting))

    for traced in repo.trace(copies=False, **options.scope):
        try:
            changes = traced.commit.changes(options.globs)
        except rm.GitError as error:
            fates.failures.append(rm.Failure.of(error, commit=traced.commit.id))
            continue
        for change in changes:
            try:
                if change.kind == "text" and (not options.skip_generated or options.keeps_change(change)):
                    _count(traced, change, fates)
            except rm.GitError as error:
                fates.failures.append(rm.Failure.of(error, change.path, traced.commit.id))
    return fates


def _count(traced: rm.TracedCommit, change: rm.Change, fates: Fates) -> None:
    commit = traced.commit
    if change.added:
        fates.added[commit.id] += len(traced.written(change))
    # What a merge deletes is nearly always what its branch has deleted already.
    if not change.deleted or commit.is_merge:
        return
    moved = traced.moved_out(change)
    removed = Counter(origin for line, origin in traced.origins(change).items() if line not in moved)
    for origin, lines in removed.items():
        # Clocks that differ a little can put a line's end before its start.
        if origin and origin.time and commit.time and abs(commit.time - origin.time) <= REWORK_WINDOW:
            fates.reworked[origin.id] += lines

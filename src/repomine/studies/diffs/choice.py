"""Which of a commit's added and deleted lines become rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import repomine as rm


@dataclass(frozen=True)
class LineChoice:
    pattern: re.Pattern[str] | None
    paths: rm.PathOptions

    def of(self, commit: rm.Commit) -> Iterator[rm.DiffLines]:
        skipped = self._generated(commit)
        for lines in commit.diff_lines(self.paths.globs):
            if lines.path in skipped:
                continue
            chosen = self._matching(lines)
            if chosen.texts or chosen.error:
                yield chosen

    def _generated(self, commit: rm.Commit) -> set[str]:
        """Patterns cannot tell the files whose header says that a tool wrote them."""
        if not self.paths.skip_generated:
            return set()
        changes = commit.changes(self.paths.globs)
        return {change.path for change in changes if not self.paths.keeps_change(change)}

    def _matching(self, lines: rm.DiffLines) -> rm.DiffLines:
        if self.pattern is None:
            return lines
        found = list(map(self.pattern.search, lines.texts))
        return lines._replace(
            numbers=list(compress(lines.numbers, found)),
            events=list(compress(lines.events, found)),
            texts=list(compress(lines.texts, found)),
        )

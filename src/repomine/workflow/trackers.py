"""The streams of issues and pull requests."""

from collections.abc import Iterable

from repomine.errors import UsageError
from repomine.sources.forges.trackers.records import RECORDS, Kind
from repomine.workflow import steps
from repomine.workflow.steps import Node
from repomine.workflow.streams import Stream


class Issues(Stream):
    """A stream of `Issue`s or `Pull`s, oldest first."""

    @classmethod
    def of(cls, repos: Node, kinds: tuple[Kind, ...], columns: Iterable[str] | None) -> "Issues":
        record = RECORDS[kinds[0]]
        named = None if columns is None else (columns,) if isinstance(columns, str) else tuple(columns)
        if unknown := [name for name in named or () if name not in RECORDS[kinds[-1]].COLUMNS]:
            raise UsageError(
                f"{kinds[0]}s() has no column {unknown[0]!r}; there are {', '.join(record.COLUMNS)}"
            )
        if named == ():
            raise UsageError(f"{kinds[0]}s() needs some columns; leave the option out for all of them")
        return cls(Node(repos, steps.Tracked(kinds, named), record))

    def rows(self, only: Iterable[str] | None = None) -> Node:
        source = self.node
        while not isinstance(source.step, steps.Tracked):
            assert source.parent
            source = source.parent
        named = source.step.columns
        return super().rows(named if only is None else [it for it in only if not named or it in named])

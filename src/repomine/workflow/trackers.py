"""The streams of issues and pull requests."""

from collections.abc import Iterable

from repomine.errors import UsageError
from repomine.sources.forges.trackers.records import RECORDS, RecordKind
from repomine.workflow import steps
from repomine.workflow.steps import Node
from repomine.workflow.streams import Stream


class Issues(Stream):
    """A stream of `Issue`s or `Pull`s, oldest first."""

    @classmethod
    def of(
        cls, repos: Node, kinds: tuple[RecordKind, ...], columns: Iterable[str] | None, confidential: bool
    ) -> "Issues":
        method = f"{kinds[0]}s()"
        record = RECORDS[kinds[0]]
        if isinstance(columns, str):
            columns = [columns]
        named = None if columns is None else tuple(columns)
        if named == ():
            raise UsageError(f"{method} needs some columns; leave the option out for all of them")
        for name in named or ():
            if not any(name in RECORDS[kind].COLUMNS for kind in kinds):
                raise UsageError(f"{method} has no column {name!r}; there are {', '.join(record.COLUMNS)}")
        if not isinstance(confidential, bool):  # The text "no" would count as true.
            raise UsageError(f"{method} takes True or False for confidential, not {confidential!r}")
        return cls(Node(repos, steps.Tracked(kinds, named, confidential), record))

    def rows(self, only: Iterable[str] | None = None) -> Node:
        source = self.node
        while not isinstance(source.step, steps.Tracked):
            assert source.parent
            source = source.parent
        named = source.step.columns
        if only is None:
            return super().rows(named)
        return super().rows([name for name in only if not named or name in named])

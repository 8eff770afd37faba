"""What a run says of itself as it starts, so that others can make tables of its rows before it ends."""

from msgspec import Struct

from repomine.results.manifest import Maker, Manifest
from repomine.workflow.outline import Outline
from repomine.workflow.tree import Line

FACT = "prospect"
"""Its name in the ledger."""


class Prospect(Struct):
    build: str
    outline: Outline
    lines: list[Line]
    manifest: Manifest
    """With all that is known before the mining."""
    makers: dict[str, list[Maker]]
    """By table."""
    query_columns: dict[str, list[str]]
    """By table, if SQL makes any."""
    listed: int
    """How many repositories the sources name."""
    may_grow: bool
    """Whether a search or a task may add others."""

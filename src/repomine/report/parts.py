"""What a report is made of.

A `StudyPart` holds only plain text and numbers, which are escaped when they are written. So such parts can
be stored in a run's folder, and read back from a folder that nobody vouches for.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import get_args

from msgspec import Struct

from repomine.report import labels
from repomine.report.charts.plots import Plot, View
from repomine.report.maps import CodeMap

MOST_ROWS = 20_000
"""Of a table on the page of one repository, and the most files on its map."""
_MOST_ROWS_OF_A_CORPUS = 2_000


class Amount(Struct):
    """A cell that shows one thing and is sorted by another."""

    text: str
    value: float

    def __str__(self) -> str:
        return self.text


Cell = str | int | float | bool | Amount | None
_CELL_TYPES = frozenset(get_args(Cell))


class Chart(Struct, tag=True):
    title: str
    plot: Plot | None
    """A chart without one is left out."""
    note: str = ""
    wide: bool = True


class TablePart(Struct, tag=True):
    """A table without rows is left out."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    left: int | None = None
    """How many columns are set left, where the figures after them are given as text."""
    folded: bool = False
    order: str | None = None
    """The column by which the rows fall. If it holds numbers, they get bars."""
    total: int = 0
    """How many rows there are, where it holds only the first. The page then says that it is cut."""

    def __post_init__(self) -> None:
        self.rows = [list(map(_as_cell, row)) for row in self.rows]


class Figures(Struct, tag=True):
    values: dict[str, str]


class Sentence(Struct, tag=True):
    """A finding, which needs no table or chart beside it."""

    text: str


class Paragraph(Struct):
    text: str
    warning: bool = False


class PlotlyChart(Struct):
    """A chart of a run or a simulation, in plotly.js's own terms. It is never stored."""

    title: str
    view: View | None
    note: str = ""
    wide: bool = True


class CommandLine(Struct):
    text: str
    note: str


class Branch(Struct, kw_only=True):
    """A line of a `Tree`. Its parent is the last one before it that is less deep."""

    depth: int
    number: str = ""
    text: str
    detail: str
    items: str
    time: str = ""
    share: float = 0
    """Of all the time."""
    failures: str
    is_leaf: bool = False


class Tree(Struct):
    branches: list[Branch]
    note: str


StudyPart = Chart | TablePart | CodeMap | Figures | Sentence
Part = StudyPart | Paragraph | PlotlyChart | CommandLine | Tree


@dataclass
class Section:
    title: str
    parts: list[Part]


@dataclass
class Subject:
    """What is said of one repository, of all of them, or of a simulation.

    Its warnings open the page, and then come the figures and findings of all its sections.
    """

    name: str
    caption: str
    sections: list[Section]
    warnings: list[str] = field(default_factory=list)
    has_failed: bool = False
    """Whether it is a repository that could not be mined at all."""

    @property
    def findings(self) -> list[str]:
        parts = (part for section in self.sections for part in section.parts)
        return [part.text for part in parts if isinstance(part, Sentence)]


@dataclass
class Chooser:
    repositories: int
    subjects: Iterable[Subject]
    """The most important first. Each is worked out only while the file has room."""
    command: str
    """What makes the page of a repository that has none here."""


@dataclass
class Document:
    title: str
    subject: Subject
    details: list[Section]
    """They are folded away, and stay the same whichever repository is chosen."""
    chooser: Chooser | None = None
    notice: str = ""
    """It stands above all else, whichever repository is chosen."""


def most_rows(several: bool) -> int:
    """That a table may hold, on the page of several repositories or of one."""
    return _MOST_ROWS_OF_A_CORPUS if several else MOST_ROWS


def _as_cell(value: object) -> Cell:
    if type(value) in _CELL_TYPES:
        return value  # type: ignore[return-value]
    return labels.cell(value)

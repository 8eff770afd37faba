"""What a page is made of. Every string here is plain text, except inside a view's traces and layout."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass
class View:
    """A plotly.js figure."""

    traces: list[dict[str, Any]]
    layout: dict[str, Any]
    x: Sequence[Any] | None = None
    """Stored once for the traces that have none of their own."""


@dataclass
class Chart:
    title: str
    view: View | None
    """A chart without one is left out."""
    note: str = ""
    wide: bool = True


@dataclass
class Amount:
    """A cell that shows one thing and is sorted by another."""

    text: str
    value: float

    def __str__(self) -> str:
        return self.text


@dataclass
class TablePart:
    """A table without rows is left out."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""
    left: int | None = None
    """How many columns are set left, where the figures after them are given as text."""
    folded: bool = False
    order: str | None = None
    """The column by which the rows fall. If it holds numbers, they get bars."""


@dataclass
class Figures:
    values: dict[str, str]


@dataclass
class Finding:
    """A whole sentence that needs no table or chart beside it."""

    text: str


@dataclass
class Text:
    text: str
    warning: bool = False


@dataclass
class CommandLine:
    text: str
    note: str


Part = Chart | TablePart | Figures | Finding | Text | CommandLine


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

    @property
    def findings(self) -> list[str]:
        return [part.text for it in self.sections for part in it.parts if isinstance(part, Finding)]


@dataclass
class Chooser:
    repositories: int
    subjects: Iterable[Subject]
    """The most important first. Each is worked out only while the file has room."""
    command: str
    """What makes the page of a repository that has none here."""


@dataclass
class Page:
    title: str
    subject: Subject
    details: list[Section]
    """They are folded away, and stay the same whichever repository is chosen."""
    chooser: Chooser | None = None

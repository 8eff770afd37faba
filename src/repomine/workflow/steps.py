"""The nodes of a workflow's tree. Equal steps on equal parents become one in the plan, and run once."""

from dataclasses import dataclass, field
from typing import Any, Literal

from repomine.model.selection import CommitChoice, SnapshotChoice
from repomine.workflow.aggregates import Aggregate
from repomine.workflow.columns import Column
from repomine.workflow.tasks import Task


@dataclass(frozen=True)
class Root:
    specs: tuple[Any, ...] = field(default=(), repr=False)
    """Sources as the user gave them. They may hold credentials."""
    listed: bool = False
    """Whether a list of commits is among them."""


@dataclass(frozen=True)
class ListChanges:
    glob: tuple[str, ...]
    renames: bool


@dataclass(frozen=True)
class ListFiles:
    glob: tuple[str, ...]


@dataclass(frozen=True)
class Tracked:
    """Gives a repository's issues, its pull requests or both."""

    kinds: tuple[Literal["issue", "pull"], ...]
    columns: tuple[str, ...] | None = None
    confidential: bool = False
    """Whether it also gives GitLab's confidential issues and internal notes."""


@dataclass(frozen=True)
class Where:
    task: Task


@dataclass(frozen=True)
class Each:
    """Its children are `Only` steps."""

    task: Task
    batch: int = 0
    """The most items for one call, where the task takes a list of them."""


@dataclass(frozen=True)
class InOrder(Each):
    """Its task gets a repository, and by name that repository's rows of other steps."""

    inputs: "tuple[tuple[str, Node | int], ...]" = ()
    """In a plan, the steps' numbers."""

    @property
    def numbered_inputs(self) -> dict[str, int]:
        return {name: node for name, node in self.inputs if isinstance(node, int)}


@dataclass(frozen=True)
class Only:
    kind: int
    """A place in the task's `kinds`."""


@dataclass(frozen=True)
class Pick:
    """Turns commits, changes or files into rows of their own attributes."""

    columns: tuple[Column, ...]


@dataclass(frozen=True)
class GroupBy:
    by: tuple[str, ...]
    aggregates: tuple[tuple[str, Aggregate], ...]


Step = (
    Root
    | CommitChoice
    | SnapshotChoice
    | ListChanges
    | ListFiles
    | Tracked
    | Where
    | Each
    | Only
    | Pick
    | GroupBy
)


@dataclass(frozen=True)
class Node:
    parent: "Node | None"
    step: Step
    item: type | None = field(default=None, compare=False)
    """The type of what it gives."""
    origin: tuple[str, ...] = field(default=("repo",), compare=False)
    columns: tuple[Column, ...] = field(default=(), compare=False)
    """Where it gives rows: their columns, after the origin."""

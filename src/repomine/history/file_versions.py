"""The versions of files in a pass over history. Each knows those that its lines follow from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from repomine.git.history import CommitRef
from repomine.git.process import GitError
from repomine.history.ancestry import WrittenFile
from repomine.history.blocks import Block
from repomine.history.marks import Lines, unknown


@dataclass(slots=True, eq=False)
class Loan:
    block: Block
    marks: "Lines | FileVersion"
    """The lender, until its lines are known."""

    def settle(self, lines: "Lines | GitError") -> None:
        first = self.block.source_first
        length = self.block.length
        self.marks = unknown(length) if isinstance(lines, GitError) else lines[first : first + length]


@dataclass(slots=True, eq=False)
class FileVersion:
    """Content that `commit` made at a path. Moved or merged whole, it stays one version."""

    commit: CommitRef
    written: WrittenFile
    sources: "list[FileVersion | None]"
    """One for each descent. They are let go when `lines` are known."""
    is_known: bool
    """Whether its own lines can be put down to `commit`."""
    lines: "Lines | GitError | None" = None
    borrowed: Sequence[Loan] = ()
    promised: list[Loan] = field(default_factory=list)
    packed: bytes | None = None
    """Its lines as a checkpoint has them. They are unpacked only if they are needed."""

    def lend(self, block: Block) -> Loan:
        loan = Loan(block, marks=self)
        if self.lines is None:
            self.promised.append(loan)
        else:
            loan.settle(self.lines)
        return loan

    def awaited(self) -> "list[FileVersion]":
        """The versions whose lines must be worked out before its own."""
        versions = [source for source in self.sources if source and source.lines is None]
        if self.borrowed:
            versions += [loan.marks for loan in self.borrowed if isinstance(loan.marks, FileVersion)]
        return versions

    def settle(self, lines: "Lines | GitError") -> None:
        self.lines = lines
        self.sources = []
        self.borrowed = ()
        while self.promised:
            self.promised.pop().settle(lines)


FileVersions = dict[bytes, FileVersion]

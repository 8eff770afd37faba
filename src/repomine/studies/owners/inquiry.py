"""The ordered work on one repository: it blames the files, follows them, and hands the evidence on."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import repomine as rm
from repomine.studies.files import Coupling
from repomine.studies.people import from_the_start, key_people
from repomine.studies.people.authorship import MainAuthors, TruckFactor

from .evidence import Writing, gather, recent_commits
from .partners import partners
from .verdicts import Contribution, Ownership, judge

_BULK = (".svg", ".ai", ".eps", ".ps", ".pdf", ".po", ".pot")
"""Pictures and translations. They can outweigh the code, and are seldom by whoever commits them."""

Finding = Ownership | Contribution | Coupling | MainAuthors | TruckFactor | rm.Failure


@dataclass
class FileDescent:
    is_written_here: bool


def provenance(file: rm.File) -> Iterator[FileDescent]:
    is_bulk = file.name.lower().endswith(_BULK)
    yield FileDescent(is_written_here=not (is_bulk or file.is_vendored or file.is_generated))


@dataclass
class Inquiry:
    """One repository's inputs. With the usual options all questions share one history of its files."""

    options: rm.CommitOptions
    corrections: rm.Corrections
    repo: rm.Repo
    traces: rm.Ordered[rm.FileTrace]
    whole_traces: rm.Ordered[rm.FileTrace]
    _followed: dict[str, list[rm.FileHistory]] = field(default_factory=dict)

    def histories(self, options: rm.CommitOptions, traces: rm.Ordered[rm.FileTrace]) -> list[rm.FileHistory]:
        """`traces` must be those of the options."""
        key = repr(options)
        if key not in self._followed:
            self._followed[key] = rm.file_histories(self.repo, options, traces)
        return self._followed[key]

    @cached_property  # Not sooner than needed, since `alive` may have the task started again.
    def people(self) -> rm.People:
        return self.repo.people(self.corrections, **self.options.scope)


def answers(inquiry: Inquiry, plain: bool, files: rm.Ordered[FileDescent]) -> Iterator[Finding]:
    yield from _ownership(inquiry, plain, files)
    whole = from_the_start(inquiry.options)
    yield from key_people(whole, inquiry.histories(whole, inquiry.whole_traces), inquiry.people)


def _ownership(
    inquiry: Inquiry, plain: bool, files: rm.Ordered[FileDescent]
) -> Iterator[Ownership | Contribution | Coupling | rm.Failure]:
    repo = inquiry.repo
    options = inquiry.options
    end = next(iter(repo.snapshots("tip", **options.end)), None)
    if end is None:
        return
    written_here = {position.path: row.is_written_here for position, row in files if position.path}

    def writing(commit: rm.Commit) -> Writing:
        written = commit.author_time
        return Writing(inquiry.people[commit.id], written.year if written else None)

    (alive,) = repo.alive([end], writing, options.globs, moves=not plain, by_file=True)
    for path, reason in sorted(alive.failed.items()):
        yield rm.Failure(reason, path or None, end.commit, alive.lasting)
    # A chosen file may have been split off from one that is not chosen.
    every_file = replace(options, path=(), skip_vendored=False, skip_generated=False, skip_tests=False)
    histories = inquiry.histories(every_file, inquiry.traces)
    recent = recent_commits(histories, inquiry.people)
    splits = [] if plain else repo.splits(end, start=recent)  # An earlier one passes on nothing recent.
    yield from judge(gather(written_here, alive, histories, splits, recent), inquiry.people)
    if options.globs:
        histories = [history for history in histories if options.keeps(history.path, repo)]
    yield from partners(histories, living=written_here)

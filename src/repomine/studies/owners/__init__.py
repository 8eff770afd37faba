"""Who wrote each file and folder, and who looks after it now."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import repomine as rm
from repomine.studies.files import Coupling
from repomine.studies.files.histories import Counting
from repomine.studies.people import authorship_of
from repomine.studies.people.authorship import MainAuthors

from .evidence import Writing, gather, recent_commits
from .partners import partners
from .verdicts import Contribution, Ownership, judge

_BULK = (".svg", ".ai", ".eps", ".ps", ".pdf", ".po", ".pot")
"""Pictures and translations. They can outweigh the code, and are seldom by whoever commits them."""


@dataclass
class FileDescent:
    is_written_here: bool


def provenance(file: rm.File) -> Iterator[FileDescent]:
    is_bulk = file.name.lower().endswith(_BULK)
    yield FileDescent(is_written_here=not (is_bulk or file.is_vendored or file.is_generated))


def find_owners(
    options: rm.CommitOptions,
    corrections: rm.Corrections,
    plain: bool,
    repo: rm.Repo,
    traces: rm.Ordered[rm.FileTrace],
    files: rm.Ordered[FileDescent],
) -> Iterator[Ownership | Contribution | Coupling | rm.Failure]:
    end = next(iter(repo.snapshots("tip", **options.end)), None)
    if end is None:
        return
    written_here = {position.path: row.is_written_here for position, row in files if position.path}

    @cache  # Not sooner than needed, since `alive` may have this task started again.
    def people() -> rm.People:
        return repo.people(corrections, **options.scope)

    def writing(commit: rm.Commit) -> Writing:
        return Writing(people()[commit.id], commit.author_time.year if commit.author_time else None)

    (alive,) = repo.alive([end], writing, options.globs, moves=not plain, by_file=True)
    for path, reason in sorted(alive.failed.items()):
        yield rm.Failure(reason, path or None, end.commit, alive.lasting)
    # A chosen file may have been split off from one that is not chosen.
    every_file = replace(options, path=(), skip_vendored=False, skip_generated=False, skip_tests=False)
    histories = rm.file_histories(repo, every_file, traces)
    recent = recent_commits(histories, people())
    splits = [] if plain else repo.splits(end, start=recent)  # An earlier one passes on nothing recent.
    yield from judge(gather(written_here, alive, histories, splits, recent), people())
    if options.globs:
        histories = [history for history in histories if options.keeps(history.path, repo)]
    yield from partners(histories, living=written_here)


def ownership(
    repos: rm.Repos,
    options: rm.CommitOptions,
    corrections: rm.Corrections,
    plain: bool,
    lines: Counting = None,
) -> dict[str, rm.Rows]:
    """No line counts are needed. A study that has them anyway names its `lines`, and so shares its traces."""
    end = repos.snapshots("tip", **options.end)
    found = repos.in_order(
        partial(find_owners, options, corrections, plain),
        traces=rm.trace_files(repos, options, lines),
        files=options.files(end).each(provenance),
    )
    return {
        "owners": found.only(Ownership),
        "contributions": found.only(Contribution),
        "partners": found.only(Coupling),
    }


def study(
    repos: rm.Repos,
    plain: bool = False,
    options: rm.CommitOptions = rm.CommitOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
) -> rm.Tables:
    """Who wrote the living lines of each file and folder, and who looks after it now.

    plain: trace lines as plain git blame does, so that whoever moved or reformatted a line wrote it.
    """
    corrections = identities.corrections()
    return {
        **ownership(repos, options, corrections, plain),
        "main_authors": authorship_of(repos, options, corrections).only(MainAuthors),
    }

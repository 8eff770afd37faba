"""Who wrote each file and folder, and who looks after it now."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import repomine as rm
from repomine.studies.files.histories import Counting

from .evidence import gather
from .verdicts import Ownership, judge

_PICTURES = (".svg", ".ai", ".eps", ".ps", ".pdf")
"""Git takes them for text, and one logo can have more lines than the code."""


@dataclass
class Provenance:
    is_written_here: bool


def provenance(file: rm.File) -> Iterator[Provenance]:
    is_picture = file.name.lower().endswith(_PICTURES)
    yield Provenance(is_written_here=not (is_picture or file.is_vendored or file.is_generated))


def find_owners(
    options: rm.CommitOptions,
    corrections: rm.Corrections,
    plain: bool,
    repo: rm.Repo,
    traces: rm.Ordered[rm.FileTrace],
    files: rm.Ordered[Provenance],
) -> Iterator[Ownership | rm.Failure]:
    end = next(iter(repo.snapshots("tip", **options.end)), None)
    if end is None:
        return
    people = repo.people(corrections, **options.scope)
    # A chosen file may have been split off from one that is not chosen.
    every_file = replace(options, path=(), skip_vendored=False, skip_generated=False, skip_tests=False)
    histories = rm.file_histories(repo, every_file, traces)
    written_here = {position.path: row.is_written_here for position, row in files if position.path}
    evidence, failures = gather(repo, end, people, histories, written_here, moves=not plain)
    yield from failures
    yield from judge(evidence, people)


def ownership(
    repos: rm.Repos,
    options: rm.CommitOptions,
    corrections: rm.Corrections,
    plain: bool,
    lines: Counting = None,
) -> rm.Rows:
    """No line counts are needed. A study that has them anyway names its `lines`, and so shares its traces."""
    end = repos.snapshots("tip", **options.end)
    owners: rm.Rows = repos.in_order(
        partial(find_owners, options, corrections, plain),
        traces=rm.trace_files(repos, options, lines),
        files=options.files(end).each(provenance),
    )
    return owners


def study(
    repos: rm.Repos,
    plain: bool = False,
    options: rm.CommitOptions = rm.CommitOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
) -> rm.Tables:
    """Who wrote the living lines of each file and folder, and who looks after it now.

    plain: trace lines as plain git blame does, so that whoever moved or reformatted a line wrote it.
    """
    return {"owners": ownership(repos, options, identities.corrections(), plain)}

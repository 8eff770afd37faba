"""Who wrote each file and folder, and who looks after it now."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import repomine as rm
from repomine.studies.files import Coupling
from repomine.studies.files.histories import Counting
from repomine.studies.people import from_the_start
from repomine.studies.people.authorship import MainAuthors

from .inquiry import FileDescent, Finding, Inquiry, answers, provenance
from .verdicts import Contribution, Ownership


def find_owners(
    options: rm.CommitOptions,
    corrections: rm.Corrections,
    plain: bool,
    repo: rm.Repo,
    traces: rm.Ordered[rm.FileTrace],
    whole_traces: rm.Ordered[rm.FileTrace],
    files: rm.Ordered[FileDescent],
) -> Iterator[Finding]:
    yield from answers(Inquiry(options, corrections, repo, traces, whole_traces), plain, files)


def inputs(repos: rm.Repos, options: rm.CommitOptions, lines: Counting = None) -> dict[str, rm.Rows]:
    """No line counts are needed. A study that has them anyway names its `lines`, and so shares its traces."""
    end = repos.snapshots("tip", **options.end)
    return {
        "traces": rm.trace_files(repos, options, lines),
        "whole_traces": rm.trace_files(repos, from_the_start(options), lines),
        "files": options.files(end).each(provenance),
    }


def tables(found: Any) -> dict[str, rm.Rows]:
    return {
        "owners": found.only(Ownership),
        "contributions": found.only(Contribution),
        "partners": found.only(Coupling),
        "main_authors": found.only(MainAuthors),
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
    task = partial(find_owners, options, identities.corrections(), plain)
    return tables(repos.in_order(task, **inputs(repos, options)))

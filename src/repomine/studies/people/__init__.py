"""Who wrote a project, under which names, and how few of them it depends on."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import repomine as rm
from repomine.studies.files.histories import Counting

from .authorship import MainAuthors, TruckFactor, authors_by_path, factor_of, main_authors
from .census import Contributor, RecordedName, take_census


def key_people(
    options: rm.CommitOptions, corrections: rm.Corrections, repo: rm.Repo, traces: rm.Ordered[rm.FileTrace]
) -> Iterator[TruckFactor | MainAuthors]:
    histories = rm.file_histories(repo, options, traces)
    people = repo.people(corrections, **options.scope)
    authors = authors_by_path(histories, people, options)
    yield factor_of(authors, histories, people)
    yield from main_authors(authors, people)


def authorship_of(
    repos: rm.Repos, options: rm.CommitOptions, corrections: rm.Corrections, lines: Counting = None
) -> Any:
    """The stream of both types of row. Choose one with `.only`.

    No line counts are needed. A study that has them anyway names its `lines`, and so shares its traces.
    """
    # Who knows a file depends on its whole past, so the start of the chosen history does not apply.
    from_the_start = replace(options, since=None, range=options.whole["range"] or None)
    traces = rm.trace_files(repos, from_the_start, lines)
    return repos.in_order(partial(key_people, from_the_start, corrections), traces=traces)


def study(
    repos: rm.Repos,
    options: rm.CommitOptions = rm.CommitOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
) -> rm.Tables:
    """Each person with all their names and addresses, and the truck factor."""
    corrections = identities.corrections()
    found = take_census(repos, options, corrections)
    return {
        "people": found.only(Contributor),
        "aliases": found.only(RecordedName),
        "truck_factor": authorship_of(repos, options, corrections).only(TruckFactor),
    }

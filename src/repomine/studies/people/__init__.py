"""Who wrote a project, under which names, and how few of them it depends on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import repomine as rm

from .authorship import MainAuthors, TruckFactor, authors_by_path, factor_of, main_authors, truck_factor
from .census import Contributor, RecordedName, take_census


def from_the_start(options: rm.CommitOptions) -> rm.CommitOptions:
    """Who knows a file depends on its whole past, so the start of the chosen history does not apply."""
    return replace(options, since=None, range=options.whole["range"] or None)


def key_people(
    options: rm.CommitOptions, histories: Sequence[rm.FileHistory], people: rm.People
) -> Iterator[TruckFactor | MainAuthors]:
    authors = authors_by_path(histories, people, options)
    yield factor_of(authors, histories, people)
    yield from main_authors(authors, people)


def count_key_people(
    options: rm.CommitOptions, corrections: rm.Corrections, repo: rm.Repo, traces: rm.Ordered[rm.FileTrace]
) -> Iterator[TruckFactor]:
    histories = rm.file_histories(repo, options, traces)
    yield truck_factor(histories, repo.people(corrections, **options.scope), options)


def study(
    repos: rm.Repos,
    options: rm.CommitOptions = rm.CommitOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
) -> rm.Tables:
    """Each person with all their names and addresses, and the truck factor."""
    corrections = identities.corrections()
    found = take_census(repos, options, corrections)
    whole = from_the_start(options)
    traces = rm.trace_files(repos, whole, lines=None)
    return {
        "people": found.only(Contributor),
        "aliases": found.only(RecordedName),
        "truck_factor": repos.in_order(partial(count_key_people, whole, corrections), traces=traces),
    }

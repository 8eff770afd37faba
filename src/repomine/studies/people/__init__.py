"""Who wrote a project, under which names, and how few of them it depends on."""

from collections.abc import Iterator
from functools import partial

import repomine as rm

from .authorship import TruckFactor, truck_factor
from .census import Contributor, RecordedName, take_census


def key_people(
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
    traces = rm.trace_files(repos, options, lines=None)
    found = take_census(repos, options, corrections)
    return {
        "people": found.only(Contributor),
        "aliases": found.only(RecordedName),
        "truck_factor": repos.in_order(partial(key_people, options, corrections), traces=traces),
    }

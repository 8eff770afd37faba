"""Who wrote a project, under which names, and how few of them it depends on."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import repomine as rm
from repomine.studies.files.histories import Counting

from .authorship import TruckFactor, truck_factor
from .census import Contributor, RecordedName, take_census


def key_people(
    options: rm.CommitOptions, corrections: rm.Corrections, repo: rm.Repo, traces: rm.Ordered[rm.FileTrace]
) -> Iterator[TruckFactor]:
    histories = rm.file_histories(repo, options, traces)
    yield truck_factor(histories, repo.people(corrections, **options.scope), options)


def truck_factors(
    repos: rm.Repos, options: rm.CommitOptions, corrections: rm.Corrections, lines: Counting = None
) -> rm.Rows:
    """No line counts are needed. A study that has them anyway names its `lines`, and so shares its traces."""
    # Who knows a file depends on its whole past, so the start of the chosen history does not apply.
    from_the_start = replace(options, since=None, range=options.whole["range"] or None)
    traces = rm.trace_files(repos, from_the_start, lines)
    factors: rm.Rows = repos.in_order(partial(key_people, from_the_start, corrections), traces=traces)
    return factors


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
        "truck_factor": truck_factors(repos, options, corrections),
    }

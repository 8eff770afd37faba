"""Who wrote a project, under which names, and how few of them it depends on."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import repomine as rm


@dataclass
class RecordedName:
    name: str
    email: str
    person: str
    reason: str
    via: str | None


@dataclass
class Contributor:
    person: str
    name: str
    commits: int
    first_time: datetime | None
    last_time: datetime | None
    is_bot: bool
    email: str


@rm.task(reads="history")
def census(
    options: rm.CommitOptions, corrections: rm.Corrections, repo: rm.Repo
) -> Iterator[RecordedName | Contributor]:
    people, times = repo.people(corrections, **options.scope), defaultdict(list)
    for commit in repo.commits(**options.filters):
        times[people[commit.id]].append(commit.time)
    for person in sorted(times, key=lambda person: (-len(times[person]), person.id)):
        dated = list(filter(None, times[person]))
        span = min(dated, default=None), max(dated, default=None)
        yield Contributor(person.id, person.name, len(times[person]), *span, person.is_bot, person.email)
    for identity, (person, reason, via) in sorted(
        people.aliases.items(), key=lambda it: (it[1][0].id, it[0])
    ):
        if person in times:
            yield RecordedName(*identity, person.id, reason, via and str(via))


def key_people(
    options: rm.CommitOptions, corrections: rm.Corrections, repo: rm.Repo, traces: rm.Ordered[rm.FileTrace]
) -> Iterator[rm.TruckFactor]:
    histories = rm.file_histories(repo, options, traces)
    yield rm.truck_factor(histories, repo.people(corrections, **options.scope), options)


def study(
    repos: rm.Repos,
    options: rm.CommitOptions = rm.CommitOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
) -> rm.Tables:
    """Each person with all their names and addresses, and the truck factor."""
    corrections, traces = identities.corrections(), rm.trace_files(repos, options, lines=None)
    found = repos.each(partial(census, options, corrections))
    return {
        "people": found.only(Contributor),
        "aliases": found.only(RecordedName),
        "truck_factor": repos.in_order(partial(key_people, options, corrections), traces=traces),
    }

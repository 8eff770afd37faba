"""Who wrote a project, under which names, and how few of them it depends on."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import repomine as rm

from .authorship import TruckFactor, truck_factor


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
    people = repo.people(corrections, **options.scope)
    times = defaultdict(list)
    for commit in repo.commits(**options.filters):
        times[people[commit.id]].append(commit.time)

    for person in sorted(times, key=lambda person: (-len(times[person]), person.id)):
        known_times = [time for time in times[person] if time]
        yield Contributor(
            person=person.id,
            name=person.name,
            commits=len(times[person]),
            first_time=min(known_times, default=None),
            last_time=max(known_times, default=None),
            is_bot=person.is_bot,
            email=person.email,
        )

    aliases = people.aliases
    for identity in sorted(aliases, key=lambda identity: (aliases[identity].person.id, identity)):
        alias = aliases[identity]
        if alias.person in times:
            yield RecordedName(
                name=identity.name,
                email=identity.email,
                person=alias.person.id,
                reason=alias.reason,
                via=str(alias.via) if alias.via else None,
            )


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
    found = repos.each(partial(census, options, corrections))
    return {
        "people": found.only(Contributor),
        "aliases": found.only(RecordedName),
        "truck_factor": repos.in_order(partial(key_people, options, corrections), traces=traces),
    }

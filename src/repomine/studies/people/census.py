"""Counts the chosen commits by person and by month, and lists the names that those persons have used."""

from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import repomine as rm

CommitTimes = dict[rm.Person, list[datetime | None]]


@dataclass
class Contributor:
    person: str
    name: str
    commits: int
    first_time: datetime | None
    last_time: datetime | None
    is_bot: bool
    email: str


@dataclass
class RecordedName:
    name: str
    email: str
    person: str
    reason: str
    via: str | None


@dataclass
class ActiveMonth:
    period: str | None
    commits: int
    authors: int


def take_census(repos: rm.Repos, options: rm.CommitOptions, corrections: rm.Corrections) -> Any:
    """The stream of all three types of row. Choose one with `.only`."""
    return repos.each(partial(census, options, corrections))


@rm.task(reads="history")
def census(
    options: rm.CommitOptions, corrections: rm.Corrections, repo: rm.Repo
) -> Iterator[RecordedName | Contributor | ActiveMonth]:
    people = repo.people(corrections, **options.scope)
    times: CommitTimes = defaultdict(list)
    for commit in repo.commits(**options.filters):
        times[people[commit.id]].append(commit.time)
    yield from _contributors(times)
    yield from _recorded_names(people, times)
    yield from _active_months(times)


def _contributors(times: CommitTimes) -> Iterator[Contributor]:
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


def _recorded_names(people: rm.People, counted: Container[rm.Person]) -> Iterator[RecordedName]:
    aliases = people.aliases
    for identity in sorted(aliases, key=lambda identity: (aliases[identity].person.id, identity)):
        alias = aliases[identity]
        if alias.person in counted:
            yield RecordedName(
                name=identity.name,
                email=identity.email,
                person=alias.person.id,
                reason=alias.reason,
                via=str(alias.via) if alias.via else None,
            )


def _active_months(times: CommitTimes) -> Iterator[ActiveMonth]:
    authors_by_month = defaultdict(list)
    for person, commit_times in times.items():
        for time in commit_times:
            month = f"{time.year}-{time.month:02}" if time else None
            authors_by_month[month].append(person.id)
    for month in sorted(authors_by_month, key=str):
        authors = authors_by_month[month]
        yield ActiveMonth(period=month, commits=len(authors), authors=len(set(authors)))

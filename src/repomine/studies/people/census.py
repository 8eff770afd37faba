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
    co_authored: int
    active: bool


@dataclass
class RecordedName:
    name: str
    email: str
    person: str
    reason: str
    via: str | None
    person_name: str


@dataclass
class ActiveMonth:
    period: str | None
    commits: int
    authors: int
    bot_commits: int


def take_census(repos: rm.Repos, options: rm.CommitOptions, corrections: rm.Corrections) -> Any:
    """The stream of all three types of row. Choose one with `.only`."""
    return repos.in_order(partial(census, options, corrections))


@rm.task(reads="history")
def census(
    options: rm.CommitOptions, corrections: rm.Corrections, repo: rm.Repo
) -> Iterator[RecordedName | Contributor | ActiveMonth]:
    people = repo.people(corrections, **options.scope)
    authored: CommitTimes = defaultdict(list)
    co_authored: CommitTimes = defaultdict(list)
    for commit in repo.commits(**options.filters):
        authored[people[commit.id]].append(commit.time)
        for co_author in people.co_authors(commit.id):
            if not (options.skip_bots and co_author.is_bot):
                co_authored[co_author].append(commit.time)
    yield from _contributors(people, authored, co_authored)
    yield from _recorded_names(people, authored.keys() | co_authored.keys())
    yield from _active_months(authored)


def _contributors(
    people: rm.People, authored: CommitTimes, co_authored: CommitTimes
) -> Iterator[Contributor]:
    everyone = authored.keys() | co_authored.keys()
    for person in sorted(everyone, key=lambda person: (-len(authored.get(person, [])), person.id)):
        own_times = authored.get(person, [])
        shared_times = co_authored.get(person, [])
        known_times = [time for time in own_times + shared_times if time]
        yield Contributor(
            person=person.id,
            name=person.name,
            commits=len(own_times),
            first_time=min(known_times, default=None),
            last_time=max(known_times, default=None),
            is_bot=person.is_bot,
            email=person.email,
            co_authored=len(shared_times),
            active=people.is_active(person),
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
                person_name=alias.person.name,
            )


def _active_months(times: CommitTimes) -> Iterator[ActiveMonth]:
    authors_by_month = defaultdict(list)
    for person, commit_times in times.items():
        for time in commit_times:
            month = f"{time.year}-{time.month:02}" if time else None
            authors_by_month[month].append(person)
    for month in sorted(authors_by_month, key=str):
        authors = authors_by_month[month]
        humans = [author for author in authors if not author.is_bot]
        yield ActiveMonth(
            period=month,
            commits=len(humans),
            authors=len(set(humans)),
            bot_commits=len(authors) - len(humans),
        )

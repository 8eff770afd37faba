"""The persons who wrote a history, and which of them are still there.

"Now" is the date of the last commit of the chosen history, and never the day of the run. Dates are the
committer's, corrected where a clock was wrong, so that one commit from 2099 makes nobody else inactive.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from repomine.dates import moment
from repomine.git.history import CommitRef
from repomine.git.process import text
from repomine.history import clocks, identities, walks
from repomine.history.authors import authors
from repomine.history.identities import Alias, Corrections, Identity, Person
from repomine.history.mailmap import NameAndEmail
from repomine.model.access import BATCH, Access
from repomine.model.pin_facts import MAILMAP
from repomine.model.selection import Scope

_YEAR = 365 * 86400


class _WhoIsWho(NamedTuple):
    aliases: dict[NameAndEmail, Alias]
    authors: dict[str, Person]
    """By the commit's id."""
    co_authors: dict[str, list[Person]]
    """Likewise, but only for commits that name any."""


class People:
    """Who is who in one repository. `people[commit_id]` is the `Person` who wrote that commit."""

    def __init__(self, access: Access, scope: Scope, corrections: Corrections) -> None:
        self._access = access
        self._scope = scope
        with access.off_the_clock():
            histories = [list(part.walk(access, first_parent=False)) for part in _judged_histories(scope)]
            known = _who_is_who(access, histories, corrections)
        self._aliases = known.aliases
        self._authors = known.authors
        self._co_authors = known.co_authors

    def __getitem__(self, commit: str) -> Person:
        return self._authors[commit]

    def co_authors(self, commit: str) -> list[Person]:
        """The persons in a commit's `Co-authored-by:` lines, each once, and without its author."""
        return list(self._co_authors.get(commit, ()))

    @property
    def aliases(self) -> dict[Identity, Alias]:
        """For each name and address of an author or a co-author: its `person`, the `reason` and `via`."""
        return {Identity(text(name), text(email)): alias for (name, email), alias in self._aliases.items()}

    @property
    def now(self) -> datetime | None:
        """The date of the last commit of the chosen history."""
        return moment(self._now) if self._dates else None

    def is_within(self, commit: str, years: int) -> bool:
        """Whether a commit was made in the last so many years before `now`."""
        return commit in self._dates and self._dates[commit] > self._now - years * _YEAR

    def last_time(self, person: Person) -> datetime | None:
        """The date of a person's last commit up to `now`, as its author or a co-author."""
        return moment(self._last_dates.get(person.id))

    def is_active(self, person: Person) -> bool:
        """Whether that last commit is less than twelve months old. A bot is never active."""
        last_date = self._last_dates.get(person.id)
        return last_date is not None and not person.is_bot and last_date > self._now - _YEAR

    @cached_property
    def _dates(self) -> Mapping[str, int]:
        """Of all commits up to the end of the chosen history, wherever that starts."""
        access = self._access
        with access.off_the_clock():
            commits = list(replace(self._scope, base=None).walk(access, first_parent=False))
            dates = clocks.corrected_history(access.history, commits, access.is_future)
        if max(dates.values(), default=0) <= self._scope.until:
            return dates
        return {commit: date for commit, date in dates.items() if date <= self._scope.until}

    @cached_property
    def _now(self) -> int:
        return max(self._dates.values())

    @cached_property
    def _last_dates(self) -> dict[str, int]:
        """By the person's id."""
        dates = self._dates
        work = [(date, self._authors[commit].id) for commit, date in dates.items()]
        for commit in self._co_authors.keys() & dates.keys():
            work += [(dates[commit], person.id) for person in self._co_authors[commit]]
        return {person: date for date, person in sorted(work, key=itemgetter(0))}


def _who_is_who(
    access: Access, histories: Sequence[Sequence[CommitRef]], corrections: Corrections
) -> _WhoIsWho:
    """Each ordered task of a study asks this, so a slot remembers the answer."""
    if not any(histories):
        return _WhoIsWho(aliases={}, authors={}, co_authors={})
    access.consulted.add(MAILMAP)
    distinct = {walks.digest(history): history for history in histories}
    question = tuple(distinct), access.answer(MAILMAP), corrections
    work_out = partial(_identified, access, list(distinct.values()), corrections)
    return access.history.remembered("people", question, work_out)


def _identified(
    access: Access, histories: Sequence[Sequence[CommitRef]], corrections: Corrections
) -> _WhoIsWho:
    author_of: dict[str, NameAndEmail] = {}
    co_authors_of: dict[str, list[NameAndEmail]] = {}
    for history in histories:
        for start in range(0, len(history), BATCH):
            found = authors(access.history, history[start : start + BATCH])
            author_of |= found.authors
            co_authors_of |= found.co_authors
    commits_of = dict.fromkeys(chain.from_iterable(co_authors_of.values()), 0)
    commits_of.update(Counter(author_of.values()))
    aliases = identities.merge(commits_of, access.mailmap, corrections)

    persons = {commit: aliases[author].person for commit, author in author_of.items()}
    co_authors = {}
    for commit, named in co_authors_of.items():
        each_once = dict.fromkeys(aliases[identity].person for identity in named)
        co_authors[commit] = [person for person in each_once if person != persons[commit]]
    return _WhoIsWho(aliases, authors=persons, co_authors=co_authors)


def _judged_histories(scope: Scope) -> list[Scope]:
    """Neither dates nor the start of a range change who is who, so that studies of a part agree."""
    default_branch = Scope()
    chosen = replace(scope, base=None, since=default_branch.since, until=default_branch.until)
    if replace(chosen, tags=()) == default_branch:
        return [chosen]
    return [default_branch, chosen]

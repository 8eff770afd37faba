"""The persons who wrote a history, and which of them are still there.

"Now" is the date of the last commit of the chosen history, and never the day of the run. Dates are the
committer's, corrected where a clock was wrong, so that one commit from 2099 makes nobody else inactive.
"""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import chain, islice

from repomine.dates import moment
from repomine.git.process import text
from repomine.history import clocks, identities
from repomine.history.authors import authors
from repomine.history.identities import Alias, Corrections, Identity, Person
from repomine.history.mailmap import NameAndEmail
from repomine.model.access import BATCH, Access
from repomine.model.pin_facts import MAILMAP
from repomine.model.selection import Scope

_YEAR = 365 * 86400


class People:
    """Who is who in one repository. `people[commit_id]` is the `Person` who wrote that commit."""

    def __init__(self, access: Access, scope: Scope, corrections: Corrections) -> None:
        self._access = access
        self._scope = scope
        self._authors: dict[str, NameAndEmail] = {}
        self._co_authors: dict[str, list[NameAndEmail]] = {}
        for history in _judged_histories(scope):
            with access.off_the_clock():
                commits = history.walk(access, first_parent=False)
                while some := list(islice(commits, BATCH)):
                    found = authors(access.history, some)
                    self._authors |= found.authors
                    self._co_authors |= found.co_authors
        self._aliases: dict[NameAndEmail, Alias] = {}
        if self._authors:
            access.consulted.add(MAILMAP)
            commits_of = dict.fromkeys(chain.from_iterable(self._co_authors.values()), 0)
            commits_of.update(Counter(self._authors.values()))
            self._aliases = identities.merge(commits_of, access.mailmap, corrections)

    def __getitem__(self, commit: str) -> Person:
        return self._aliases[self._authors[commit]].person

    def co_authors(self, commit: str) -> list[Person]:
        """The persons in a commit's `Co-authored-by:` lines, each once, and without its author."""
        if commit not in self._co_authors:
            return []
        named = dict.fromkeys(self._aliases[identity].person for identity in self._co_authors[commit])
        return [person for person in named if person != self[commit]]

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
        commit = self._last_commits.get(person.id)
        return moment(self._dates[commit]) if commit else None

    def is_active(self, person: Person) -> bool:
        """Whether that last commit is less than twelve months old. A bot is never active."""
        commit = self._last_commits.get(person.id)
        return commit is not None and not person.is_bot and self.is_within(commit, years=1)

    @cached_property
    def _dates(self) -> dict[str, int]:
        """Of all commits up to the end of the chosen history, wherever that starts."""
        with self._access.off_the_clock():
            commits = list(replace(self._scope, base=None).walk(self._access, first_parent=False))
            dates = clocks.corrected_history(commits, self._access.is_future)
        return {commit: date for commit, date in dates.items() if date <= self._scope.until}

    @cached_property
    def _now(self) -> int:
        return max(self._dates.values())

    @cached_property
    def _last_commits(self) -> dict[str, str]:
        """By the person's id."""
        last_commits = {}
        for commit in sorted(self._dates, key=self._dates.__getitem__):
            for person in (self[commit], *self.co_authors(commit)):
                last_commits[person.id] = commit
        return last_commits


def _judged_histories(scope: Scope) -> list[Scope]:
    """Neither dates nor the start of a range change who is who, so that studies of a part agree."""
    default_branch = Scope()
    chosen = replace(scope, base=None, since=default_branch.since, until=default_branch.until)
    if replace(chosen, tags=()) == default_branch:
        return [chosen]
    return [default_branch, chosen]

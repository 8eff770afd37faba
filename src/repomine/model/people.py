"""The persons who wrote a history."""

from collections import Counter
from dataclasses import replace
from itertools import islice

from repomine.git.process import text
from repomine.history import identities
from repomine.history.authors import authors
from repomine.history.identities import Alias, Corrections, Identity, Person
from repomine.history.mailmap import NameAndEmail
from repomine.model.access import BATCH, Access
from repomine.model.pin_facts import MAILMAP
from repomine.model.selection import Scope


class People:
    """Who is who in one repository. `people[commit_id]` is the `Person` who wrote that commit."""

    def __init__(self, access: Access, scope: Scope, corrections: Corrections) -> None:
        self._authors: dict[str, NameAndEmail] = {}
        for history in _judged_histories(scope):
            with access.off_the_clock():
                commits = history.walk(access, first_parent=False)
                while some := list(islice(commits, BATCH)):
                    ids = [commit.id for commit in some]
                    self._authors.update(zip(ids, authors(access.history, some), strict=True))
        self._aliases: dict[NameAndEmail, Alias] = {}
        if self._authors:
            access.consulted.add(MAILMAP)
            self._aliases = identities.merge(Counter(self._authors.values()), access.mailmap, corrections)

    def __getitem__(self, commit: str) -> Person:
        return self._aliases[self._authors[commit]].person

    @property
    def aliases(self) -> dict[Identity, Alias]:
        """For each name and address that an author has recorded: its `person`, the `reason` and `via`."""
        return {Identity(text(name), text(email)): alias for (name, email), alias in self._aliases.items()}


def _judged_histories(scope: Scope) -> list[Scope]:
    """Neither dates nor the start of a range change who is who, so that studies of a part agree."""
    default_branch = Scope()
    chosen = replace(scope, base=None, since=default_branch.since, until=default_branch.until)
    if replace(chosen, tags=()) == default_branch:
        return [chosen]
    return [default_branch, chosen]

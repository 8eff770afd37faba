"""The persons who wrote a history."""

from collections import Counter
from dataclasses import replace
from itertools import islice

from repomine.git.process import text
from repomine.history import identities
from repomine.history.authors import authors
from repomine.history.identities import Alias, Corrections, Identity, Person
from repomine.history.people import NameAndEmail
from repomine.model.access import BATCH, Access
from repomine.model.pin_facts import MAILMAP
from repomine.model.selection import Scope


class People:
    """Who is who in one repository. `people[commit_id]` is the `Person` who wrote that commit."""

    def __init__(self, access: Access, scope: Scope, corrections: str) -> None:
        self._authors: dict[str, NameAndEmail] = {}
        # Neither dates nor the start of a range change who is who, so that studies of a part agree.
        chosen = replace(scope, base=None, since=Scope.since, until=Scope.until)
        for whole in [chosen] if replace(chosen, tags=()) == Scope() else [Scope(), chosen]:
            with access.off_the_clock():
                commits = whole.walk(access, first_parent=False)
                while some := list(islice(commits, BATCH)):
                    ids = [commit.id for commit in some]
                    self._authors.update(zip(ids, authors(access.history, some), strict=True))
        self._aliases: dict[NameAndEmail, Alias] = {}
        if counts := Counter(self._authors.values()):
            access.consulted.add(MAILMAP)
            self._aliases = identities.merge(counts, access.mailmap, Corrections(corrections.encode()))

    def __getitem__(self, commit: str) -> Person:
        return self._aliases[self._authors[commit]].person

    @property
    def aliases(self) -> dict[Identity, Alias]:
        """For each name and address that an author has recorded: its `person`, the `reason` and `via`."""
        return {Identity(*map(text, recorded)): alias for recorded, alias in self._aliases.items()}

"""Who made each commit, as the commit itself records it."""

from collections.abc import Sequence
from typing import NamedTuple

from repomine.git import history
from repomine.git.history import CommitRef, Recorded
from repomine.git.process import text
from repomine.history.bots import co_author_lines
from repomine.history.index import Tier, key
from repomine.history.mailmap import NameAndEmail
from repomine.history.reader import HistoryReader, sure
from repomine.history.segments import KEY


class _Authorship(NamedTuple):
    """The authors of a long stretch of history, which is far less to read than all that it records."""

    distinct: list[NameAndEmail]
    places: list[int]
    """For each commit, the place of its author among the `distinct` ones."""
    co_authors: dict[int, list[NameAndEmail]]
    """By the place of their commit."""


class Authors(NamedTuple):
    """Both by the commit's id. Most commits have no co-authors, and no entry there."""

    authors: dict[str, NameAndEmail]
    co_authors: dict[str, list[NameAndEmail]]


_RECORDED = Tier[Recorded](0, Recorded)
_AUTHORS = Tier[_Authorship](21, _Authorship)


def recorded(reader: HistoryReader, commits: Sequence[CommitRef]) -> list[Recorded]:
    """Each commit's author, committer and message."""

    def work_out(unknown: list[int]) -> Sequence[Recorded]:
        return history.read(reader.store, [commits[place].id for place in unknown])

    keys = [bytes.fromhex(commit.id[: 2 * KEY]) for commit in commits]
    return list(map(sure, reader.facts(_RECORDED, keys, work_out)))


def authors(reader: HistoryReader, commits: Sequence[CommitRef]) -> Authors:
    """Each commit's author and co-authors. The index keeps them for these commits together."""

    def work_out(_: list[int]) -> list[_Authorship]:
        distinct: dict[NameAndEmail, int] = {}
        places = []
        co_authors = {}
        for number, record in enumerate(recorded(reader, commits)):
            places.append(distinct.setdefault((record.author_name, record.author_email), len(distinct)))
            lines = co_author_lines(text(record.message))
            if lines:
                co_authors[number] = [(name.encode(), email.encode()) for name, email in lines]
        return [_Authorship(list(distinct), places, co_authors)]

    ids = [commit.id for commit in commits]
    (found,) = reader.facts(_AUTHORS, [key("".join(ids).encode())], work_out)
    distinct, places, co_authors = sure(found)
    return Authors(
        authors={id: distinct[place] for id, place in zip(ids, places, strict=True)},
        co_authors={ids[number]: identities for number, identities in co_authors.items()},
    )

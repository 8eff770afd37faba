"""Who made each commit, as the commit itself records it."""

from collections.abc import Sequence
from typing import NamedTuple

from repomine.git import history
from repomine.git.history import CommitRef, Recorded
from repomine.history.index import Tier, key
from repomine.history.mailmap import NameAndEmail
from repomine.history.reader import HistoryReader, sure
from repomine.history.segments import KEY


class _Authorship(NamedTuple):
    """The authors of a long stretch of history, which is far less to read than all that it records."""

    distinct: list[NameAndEmail]
    places: list[int]
    """For each commit, the place of its author among the `distinct` ones."""


_RECORDED = Tier[Recorded](0, Recorded)
_AUTHORS = Tier[_Authorship](20, _Authorship)


def recorded(reader: HistoryReader, commits: Sequence[CommitRef]) -> list[Recorded]:
    """Each commit's author, committer and message."""

    def work_out(unknown: list[int]) -> Sequence[Recorded]:
        return history.read(reader.store, [commits[place].id for place in unknown])

    keys = [bytes.fromhex(commit.id[: 2 * KEY]) for commit in commits]
    return list(map(sure, reader.facts(_RECORDED, keys, work_out)))


def authors(reader: HistoryReader, commits: Sequence[CommitRef]) -> list[NameAndEmail]:
    """Each commit's author. The index keeps them for these commits together."""

    def work_out(_: list[int]) -> list[_Authorship]:
        distinct: dict[NameAndEmail, int] = {}
        places = [
            distinct.setdefault((record.author_name, record.author_email), len(distinct))
            for record in recorded(reader, commits)
        ]
        return [_Authorship(list(distinct), places)]

    all_ids = "".join([commit.id for commit in commits])
    (found,) = reader.facts(_AUTHORS, [key(all_ids.encode())], work_out)
    distinct, places = sure(found)
    return [distinct[place] for place in places]

"""How much commits changed, as far as the index knows already. Git is never asked.

A small sample shows first whether the index knows enough to be worth reading.
"""

from collections.abc import Sequence
from typing import NamedTuple

from repomine.git.history import CommitRef
from repomine.history.changes import COUNTS, PATHS
from repomine.history.index import Index, commit_keys, key

_SAMPLE = 16
_CHUNK = 2048


class _CommitSize(NamedTuple):
    """What one commit changed. What the index lacks is None."""

    files: int | None = None
    lines: int | None = None


def known(index: Index, commits: Sequence[CommitRef]) -> dict[str, list[float]]:
    """Each commit's changed `files` and `lines`, where the index has most. The others get the mean."""
    sample = commits[:: len(commits) // _SAMPLE + 1]
    if not _filled(_look_up(index, sample)):
        return {}
    amounts = []
    for start in range(0, len(commits), _CHUNK):
        amounts += _look_up(index, commits[start : start + _CHUNK])
    return _filled(amounts)


def _look_up(index: Index, commits: Sequence[CommitRef]) -> list[_CommitSize]:
    keys = commit_keys([commit.step for commit in commits])
    diffs = index.known(PATHS, keys)
    content_keys = {commit_key: key(diff.modes + diff.ids) for commit_key, diff in diffs.items()}
    line_counts = index.known(COUNTS, list(content_keys.values()))
    amounts = []
    for commit, commit_key in zip(commits, keys, strict=True):
        if len(commit.parents) > 1:  # A merge seldom has changes of its own.
            amounts.append(_CommitSize(files=0, lines=0))
        elif commit_key in diffs:
            counts = line_counts.get(content_keys[commit_key])
            lines = sum(filter(None, counts.added + counts.deleted)) if counts else None
            amounts.append(_CommitSize(files=len(diffs[commit_key].paths), lines=lines))
        else:
            amounts.append(_CommitSize())
    return amounts


def _filled(amounts: list[_CommitSize]) -> dict[str, list[float]]:
    """The columns in which more commits are known to change something than are unknown."""
    found = {}
    for name in _CommitSize._fields:
        column = [getattr(amount, name) for amount in amounts]
        unknown = column.count(None)
        positive = [value for value in column if value]
        if len(positive) > unknown:
            mean = sum(positive) / (len(column) - unknown)
            found[name] = [mean if value is None else value for value in column]
    return found

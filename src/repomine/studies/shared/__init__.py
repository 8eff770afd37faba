"""Commits and file contents that occur in more than one repository. Git's ids tell, so no file is fetched."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import repomine as rm

EMPTY = (
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
)
"""The empty file's ids, by SHA-1 and SHA-256."""

COMMITS = """
    SELECT commit, repo, time, count(*) OVER (PARTITION BY commit) AS repos
    FROM seen QUALIFY repos > 1 ORDER BY time, commit, repo
"""
BLOBS = """
    WITH firsts AS (
        FROM versions QUALIFY row_number() OVER (PARTITION BY blob, repo ORDER BY time, commit, path) = 1)
    SELECT blob, repo, path, commit, time, count(*) OVER (PARTITION BY blob) AS repos
    FROM firsts QUALIFY repos > 1 ORDER BY blob, time, repo
"""
# Objects with the same holders are counted together first, so that forks cost pairs, not pairs times objects.
PAIRS = """
    WITH holders AS (
        SELECT list(repo ORDER BY repo) AS repos, 1 AS commits, 0 AS blobs FROM commits GROUP BY commit
        UNION ALL SELECT list(repo ORDER BY repo), 0, 1 FROM blobs WHERE repos <= ? GROUP BY blob),
    groups AS (
        SELECT row_number() OVER () AS id, repos, sum(commits) AS commits, sum(blobs) AS blobs
        FROM holders GROUP BY repos),
    members AS MATERIALIZED (SELECT id, unnest(repos) AS repo, commits, blobs FROM groups)
    SELECT a.repo, b.repo AS other, sum(a.commits)::BIGINT AS commits, sum(a.blobs)::BIGINT AS blobs
    FROM members a JOIN members b ON a.id = b.id AND a.repo < b.repo
    GROUP BY ALL ORDER BY a.repo, other
"""


@dataclass
class Seen:
    is_merge: bool


@dataclass
class FileContent:
    path: str
    blob: str


@rm.task(reads="history")
def objects(globs: tuple[str, ...], commit: rm.Commit) -> Iterator[Seen | FileContent | rm.Failure]:
    yield Seen(is_merge=commit.is_merge)
    try:
        for change in commit.changes(globs, renames=False):
            is_regular_file = change.mode.startswith("100")
            if is_regular_file and change.after and change.after.id not in EMPTY:
                yield FileContent(path=change.path, blob=change.after.id)
    except rm.GitError as error:
        yield rm.Failure.of(error)


def study(repos: rm.Repos, common: int = 100, options: rm.CommitOptions = rm.CommitOptions()) -> rm.Tables:
    """The commits and files that several repositories have in their histories: forks and copied code.

    common: a file that more repositories hold, such as a licence, does not make them a pair.
    """
    found = options.commits(repos).each(partial(objects, options.globs))
    commits = rm.sql(COMMITS, seen=found.only(Seen))
    blobs = rm.sql(BLOBS, versions=found.only(FileContent))
    pairs = rm.sql(PAIRS, common, commits=commits, blobs=blobs)
    return {"pairs": pairs, "commits": commits, "blobs": blobs}

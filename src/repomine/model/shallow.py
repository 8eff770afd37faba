"""Where a shallow repository's history is cut. Git shows the commits there as if they had no parents."""

from collections.abc import Iterator, Sequence

from repomine.git.history import CommitRef
from repomine.history import walks
from repomine.model.access import Access

_REASON = (
    "the repository is shallow: its history before this commit is missing (git fetch --unshallow brings it)"
)


def report(access: Access, commits: Sequence[CommitRef]) -> None:
    """Make a failure of each cut, for a result that would have read what lies behind it."""
    cuts = [commit.id for commit in commits if not commit.parents and access.history.cut_parents(commit.id)]
    for id in sorted(cuts):
        access.report(id, _REASON)


def walk(access: Access, revisions: Sequence[str], first_parent: bool) -> Iterator[CommitRef]:
    """A history's commits, with each cut reported and given its parents."""
    commits = walks.walk(access.history, revisions, first_parent)
    if not access.history.shallow:
        return commits
    listed = list(commits)
    report(access, listed)
    return (with_parents(access, commit) for commit in listed)


def with_parents(access: Access, commit: CommitRef) -> CommitRef:
    """With the parents that the commit records, so that a cut is not taken for a first commit."""
    return commit._replace(parents=commit.parents or access.history.cut_parents(commit.id))

"""Every commit, with its author, its committer and its message."""

import repomine as rm
from repomine.studies.options import CommitOptions


def study(repos: rm.Repos, options: CommitOptions = CommitOptions()) -> rm.Tables:
    """Every commit that the default branch reaches. Names follow .mailmap."""
    return {"commits": options.commits(repos)}

"""Every commit, with its author, its committer and its message."""

import repomine as rm


def study(repos: rm.Repos, options: rm.CommitOptions = rm.CommitOptions()) -> rm.Tables:
    """Every commit that the default branch reaches. Names follow .mailmap."""
    return {"commits": options.commits(repos)}

"""The files that each commit changed, with line counts."""

import repomine as rm


def study(repos: rm.Repos, options: rm.CommitOptions = rm.CommitOptions()) -> rm.Tables:
    """The files that each commit changed, with lines added and deleted, following renames."""
    return {"changes": options.changes(repos)}

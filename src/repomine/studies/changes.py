"""The files that each commit changed, with line counts."""

import repomine as rm
from repomine.studies.options import CommitOptions


def study(repos: rm.Repos, options: CommitOptions = CommitOptions()) -> rm.Tables:
    """The files that each commit changed, with lines added and deleted, following renames."""
    return {"changes": options.changes(repos)}

"""A first look at a repository: the main answers of the other studies, and its hot spots.

It has no method of its own. Each table is another study's, or a query over theirs, so they always agree.
"""

from dataclasses import asdict

import repomine as rm
from repomine.studies.complexity.per_file import measure_file
from repomine.studies.dependencies import declared_in
from repomine.studies.people.census import ActiveMonth, take_census
from repomine.studies.releases import releases_without_lines

REPORT = True
"""`repomine run` writes this study's page without being asked."""

# A file has no row in `files` if no chosen commit changed it, or if its commits could not be read.
HOTSPOTS = """
    SELECT
        repo, path, language, lines, complexity,
        coalesce(files.commits, 0) AS commits,
        coalesce(churn, 0) AS churn,
        people.name AS owner,
        main_share AS owner_share,
        coalesce(authors, 0) AS authors,
        coalesce(files.commits, 0) * complexity AS score,
        files.last_time,
        main_owner AS person,
        is_test, is_vendored, is_generated,
        language IS NULL OR coalesce(
            files.incomplete, repo IN (SELECT repo FROM failures WHERE repo IS NOT NULL AND path IS NULL)
        ) AS incomplete
    FROM alive
    LEFT JOIN measured USING (repo, path)
    LEFT JOIN files USING (repo, path)
    LEFT JOIN (SELECT repo, person AS main_owner, name FROM people) AS people USING (repo, main_owner)
    ORDER BY repo, score DESC NULLS LAST, commits DESC, path
"""
RELEASES = "SELECT repo, tag, commit, time, tag_time, previous, commits, authors, release_time FROM releases"


def study(
    repos: rm.Repos,
    options: rm.SnapshotOptions = rm.SnapshotOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
) -> rm.Tables:
    """Size and growth, activity, hot spots, owners, the age of the code, releases and dependencies."""
    chosen = asdict(options)
    del chosen["tags"]  # They choose the releases, and nothing else.
    commit_options = rm.CommitOptions(**chosen)
    who = asdict(identities)
    end = repos.snapshots("tip", **options.end)
    end_files = options.files(end)

    people = rm.study("people", repos, **chosen, **who)
    hotspots = rm.sql(
        HOTSPOTS,
        alive=end_files.aggregate("repo", "path", files=rm.Count()),
        measured=end_files.each(measure_file),
        files=rm.study("files", repos, **chosen, **who, max_files=0)[
            "files"
        ],  # No commit counts for coupling.
        # A file's owner may have changed it only under an earlier name, which `path` does not match.
        people=rm.study("people", repos, **commit_options.scope, **who)["people"],
    )
    return {
        "hotspots": hotspots,
        "sloc": rm.study("sloc", repos, every="tip", **asdict(options.paths), **options.end)["sloc"],
        "by_year": rm.study("survival", repos, **chosen, **who)["by_year"],
        "activity": take_census(repos, commit_options, identities.corrections()).only(ActiveMonth),
        "people": people["people"],
        "truck_factor": people["truck_factor"],
        "releases": rm.sql(RELEASES, releases=releases_without_lines(repos, options, identities)),
        "dependencies": declared_in(end, options.paths),
    }

"""A first look at a repository: the main answers of the other studies, and its hot spots.

It has no method of its own. Each table is another study's, or a query over theirs, so they always agree.
"""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import repomine as rm
from repomine.studies import owners
from repomine.studies.complexity.per_file import measure_file
from repomine.studies.dependencies import declared_in
from repomine.studies.files import FileMetrics, metrics
from repomine.studies.owners.inquiry import FileDescent, Finding, Inquiry, answers
from repomine.studies.people.authorship import TruckFactor
from repomine.studies.people.census import ActiveMonth, Contributor, take_census
from repomine.studies.releases import ReleaseOptions, releases_without_lines
from repomine.studies.survival import own_code_by_year

REPORT = True
"""`repomine run` writes this study's page without being asked."""

# A file has no row in `files` if no chosen commit changed it, or if its commits could not be read.
HOTSPOTS = """
    SELECT
        repo, path, language, measured.lines, complexity,
        coalesce(files.commits, 0) AS commits,
        coalesce(churn, 0) AS churn,
        owner,
        owner_share,
        coalesce(authors, 0) AS authors,
        recent_commits * decisions AS score,
        files.last_time,
        owner_person AS person,
        is_test, is_vendored, is_generated,
        language IS NULL OR coalesce(owners.incomplete, true) OR coalesce(
            files.incomplete, repo IN (SELECT repo FROM failures WHERE repo IS NOT NULL AND path IS NULL)
        ) AS incomplete,
        recent_commits, maintainer, owner_last_time, decisions, maintainer_person, owner_active
    FROM alive
    LEFT JOIN measured USING (repo, path)
    LEFT JOIN files USING (repo, path)
    LEFT JOIN owners USING (repo, path)
    ORDER BY repo, score DESC NULLS LAST, recent_commits DESC, commits DESC, path
"""
RELEASES = "SELECT * EXCLUDE (added, deleted, annotated, incomplete) FROM releases"


def survey(
    options: rm.CommitOptions,
    corrections: rm.Corrections,
    plain: bool,
    repo: rm.Repo,
    traces: rm.Ordered[rm.FileTrace],
    whole_traces: rm.Ordered[rm.FileTrace],
    files: rm.Ordered[FileDescent],
) -> Iterator[Finding | FileMetrics]:
    """The rows of `owners` and `files` from one task, which follows the files only once."""
    inquiry = Inquiry(options, corrections, repo, traces, whole_traces)
    yield from answers(inquiry, plain, files)
    for history in inquiry.histories(options, traces):
        if history.file and history.edits:
            yield metrics(history, inquiry.people)


def study(
    repos: rm.Repos,
    options: rm.SnapshotOptions = rm.SnapshotOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
    choice: ReleaseOptions = ReleaseOptions(),
    plain: bool = False,
) -> rm.Tables:
    """Size and growth, activity, hot spots, owners, the age of the code, releases and dependencies.

    plain: trace lines as plain git blame does, so that whoever moved or reformatted a line wrote it.
    """
    if repos.is_listed:
        raise rm.UsageError("overview is about whole repositories, so give those in place of --commits")
    chosen = asdict(options)
    del chosen["tags"]  # They choose the releases, and nothing else.
    commit_options = rm.CommitOptions(**chosen, bot=identities.bot)
    corrections = identities.corrections()
    end = repos.snapshots("tip", **options.end)
    end_files = options.files(end)

    size = rm.study("sloc", repos, every="tip", own_code=True, **asdict(options.paths), **options.end)
    census = take_census(repos, commit_options, corrections)
    # `files` counts lines, so the others ask for counted traces too, and each commit is traced once.
    surveyed = repos.in_order(
        partial(survey, commit_options, corrections, plain),
        **owners.inputs(repos, commit_options, lines="numstat"),
    )
    owned = owners.tables(surveyed)
    hotspots = rm.sql(
        HOTSPOTS,
        alive=end_files.aggregate("repo", "path", files=rm.Count()),
        measured=end_files.each(measure_file),
        files=surveyed.only(FileMetrics),
        owners=owned["owners"],
    )
    return {
        "hotspots": hotspots,
        "sloc": size["sloc"],
        "by_year": own_code_by_year(repos, rm.SnapshotOptions(**chosen), plain),
        "activity": census.only(ActiveMonth),
        "people": census.only(Contributor),
        "truck_factor": surveyed.only(TruckFactor),
        "releases": rm.sql(RELEASES, releases=releases_without_lines(repos, options, identities, choice)),
        "dependencies": declared_in(end, options.paths),
        **owned,
    }

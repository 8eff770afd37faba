"""The table that sets the repositories of a corpus side by side, over one period for all.

The period is the year up to the latest snapshot of any repository. So one that has gone quiet shows no
growth, no commit and nobody active, however busy its own last year was.
"""

from typing import Any

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts.growth import Levels
from repomine.report.kit import amounts
from repomine.report.kit.choice import Choice
from repomine.report.kit.drawing import Page
from repomine.report.kit.sheets import Sheet
from repomine.report.parts import Amount, Cell
from repomine.studies.people.authorship import must_leave

_FAILED = "failed"


def compare(report: Page, sizes: Sheet, has_notebooks: bool) -> None:
    by_year = report.sheet("by_year")
    levels = Levels(by_year) if by_year else None
    since = levels.since if levels else ""
    month_before = f"{levels.earlier:%Y-%m}" if levels and since else ""

    lines = _by_repository(sizes, "sum(code + comment + blank)")
    growth = _growth(levels, lines) if levels and since else {}
    activity = report.sheet("activity")
    commits = _by_repository(activity, f"coalesce(sum(commits) FILTER (period > '{month_before}'), 0)")
    last_commit = _by_repository(activity, "max(period) FILTER (commits > 0)")
    # In a corpus of less than a year, growth needs the first month as its base, but its people are active.
    truck_factor = _active_truck_factors(report, month_before if levels and levels.spans_a_year else "")
    release = _last_releases(report.sheet("releases"))
    failures = _failures(sizes.book.sheet("failures"))

    names = {repo.name for repo in sizes.book.manifest.repositories}
    rows = []
    for name in names:
        tag, day = release.get(name, (None, None))
        row = {
            "repository": name,
            "mining": failures.get(name),
            "lines of own code": lines.get(name),
            "growth": growth.get(name),
            "commits": commits.get(name),
            "last commit": last_commit.get(name),
            "active truck factor": truck_factor.get(name),
            "last release": tag,
            "released": day,
        }
        if name in sizes.book.archives:  # Its commits and their author are made up.
            row |= dict.fromkeys(["commits", "last commit", "active truck factor"])
        if not failures:
            del row["mining"]
        rows.append(row)
    report.table(
        "The repositories compared", sorted(rows, key=_place), note=_note(sizes.choice, since, has_notebooks)
    )
    quiet = [row for row in rows if row["commits"] == 0]
    if since and quiet:
        mined = labels.repositories(len([row for row in rows if row["commits"] is not None]))
        report.sentence(
            f"After {since}, {len(quiet):,} of {mined} had no {sizes.choice.of('commit')} by a person."
        )


def tell_of_the_period(report: Page) -> None:
    """On the page of one repository of a corpus, below its own truck factor."""
    factor = report.sheet("truck_factor")
    if factor and factor.total("max(active_truck_factor)") and not report.is_of_archives(None):
        report.sentence(
            "The table that compares the repositories takes one period for all, and not this one's last "
            "twelve months. So its active truck factor can differ."
        )


def _active_truck_factors(report: Page, month_before: str) -> dict[str, int]:
    """Among those of each repository's active people who have a commit after that month."""
    people = report.sheet("people")
    main_authors = report.sheet("main_authors")
    if not (people and main_authors):
        return {}
    last_month = f"strftime({people.day('last_time')}, '%Y-%m')"
    present = people.where(f"{last_month} > '{month_before}'").select(
        "repo, list(person) AS present", "GROUP BY repo"
    )
    files = main_authors.select(
        "repo, list_intersect(active_people, coalesce(present, [])) AS authors",
        f"LEFT JOIN {present.source} USING (repo)",
    )
    return {
        name: len(list(must_leave(authors_by_file)))
        for name, authors_by_file in _by_repository(files, "list(authors)").items()
    }


def _place(row: dict[str, Any]) -> tuple[bool, int, str]:
    """Those that failed as a whole come first, so that they are always seen, and then the largest."""
    return row.get("mining") != _FAILED, -(row["lines of own code"] or 0), row["repository"]


def _note(choice: Choice, since: str, has_notebooks: bool) -> str:
    note = f"Growth and commits are those after {since}, in every repository. " if since else ""
    if has_notebooks:
        note += "Growth is that of the code outside notebooks. "
    return (
        f"{note}Bots are left out. The active truck factor counts only people with a {choice.of('commit')} "
        "in the last twelve months of the whole corpus, and is 0 if most source files have no main author "
        "among them. A repository's own page counts back from its own last commit, so its figures can differ."
    )


def _by_repository(sheet: Sheet | None, measure: str) -> dict[str, Any]:
    return dict(sheet.select(f"repo, {measure}", "GROUP BY repo").listed("*")) if sheet else {}


def _growth(levels: Levels, lines: dict[str, int]) -> dict[str, Cell]:
    growth: dict[str, Cell] = {}
    for name, now, before in levels.standing("lines", "repo").listed("name", "now", "before"):
        if not now and lines.get(name):  # All of its code is in notebooks.
            continue
        if before:
            change = now / before - 1
            growth[name] = Amount(amounts.signed_percent(change), change)
        elif now:
            growth[name] = Amount("new", now)
    return growth


def _last_releases(sheet: Sheet | None) -> dict[str, Any]:
    """The tag and day of the highest one of the main series, as on a repository's own page."""
    if not sheet or not sheet.has("main_series"):
        return {}
    latest = f"arg_max((tag, {sheet.day('release_time')}), (NOT prerelease, version_order))"
    return _by_repository(sheet.where("main_series"), latest)


def _failures(sheet: Sheet) -> dict[str, str]:
    counts = "(bool_or(step = 'repository'), count(*))"
    return {
        name: _FAILED if is_lost else count(total, "failure")
        for name, (is_lost, total) in _by_repository(sheet.where("repo IS NOT NULL"), counts).items()
    }

"""The page of `overview`: those of the studies that it is made of, with its hot spots and its activity."""

from math import ceil

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import counts
from repomine.report.charts.plots import Scatter
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import Headings, Leaders, leaders, named, share
from repomine.report.kit.pace import pace
from repomine.report.kit.sheets import Sheet
from repomine.report.parts import Chart
from repomine.studies.dependencies.page import page as dependencies_page
from repomine.studies.files.page import MAIN_OWNER, name_owner
from repomine.studies.people.page import page as people_page
from repomine.studies.releases.page import page as releases_page
from repomine.studies.sloc.page import page as sloc_page
from repomine.studies.survival.page import page as survival_page

_MOST_DOTS = 150
_MOST_MARKED = 10


def page(report: Page) -> None:
    sloc_page(report)
    survival_page(report)
    report.describe("hotspots", "Hot spots", _hotspots)
    people_page(report)
    report.describe("activity", "Activity", _activity)
    releases_page(report)
    dependencies_page(report)


def _hotspots(report: Page, sheet: Sheet) -> None:
    own = sheet.where("commits > 0 AND NOT coalesce(is_test OR is_vendored OR is_generated, false)")
    scored = own.where("score > 0")
    files = _ranked(own, scored)
    row = files.first
    if row:
        text = f"The top hot spot is {named(row)}, with {count(row['commits'], 'commit')}"
        if "complexity" in row:
            text += f" and a complexity of {row['complexity']:,}"
        report.sentence(files.lead(f"{text}."))
        name_owner(report, row)
    others = [named(other) for other in files.top[1:]]
    if others:
        report.sentence(
            f"The next {'hot spots are' if len(others) > 1 else 'one is'} {labels.listed(others)}."
        )
    report.add(files.table)
    report.add(_change_against_complexity(scored))
    owned = scored.where("owner IS NOT NULL")
    report.add(
        counts.ranking(owned, "Who owns the hot spots", "sum of their files' scores", "owner", "sum(score)")
    )


def _ranked(own: Sheet, scored: Sheet) -> Leaders:
    """By their score, or by their commits where no file has one."""
    columns: Headings = {
        "file": "path",
        "score": "score",
        "commits": "commits",
        "complexity": "complexity",
        "lines": "lines",
        "main owner": "owner",
        "their share": share("owner_share"),
        "authors": "authors",
        "last change": own.day("last_time"),
    }
    note = f"Tests, vendored files and generated files are left out. {MAIN_OWNER}"
    how = "The score is a file's commits, across renames, times the summed complexity of its functions."
    files = leaders(
        scored, "Files that are both complex and often changed", columns, "score", f"{how} {note}"
    )
    if files.total:
        return files
    del columns["score"]
    del columns["complexity"]
    return leaders(own, "Files changed most often", columns, "commits", f"No file has functions. {note}")


def _change_against_complexity(scored: Sheet) -> Chart:
    title = "Change against complexity"
    query = f"SELECT {scored.placed('path')}, commits, complexity FROM {scored.source}"
    dots = scored.rows(f"{query} ORDER BY score DESC, 1 LIMIT {_MOST_DOTS}")
    if not dots:
        return Chart(title, None)
    paths, commits, complexities = zip(*dots, strict=True)
    marked = min(_MOST_MARKED, ceil(len(dots) / 4))
    plot = Scatter(paths, commits, complexities, across="commits", up="complexity", marked=marked)
    return Chart(
        title, plot, f"Each dot is a file, and red marks the top {count(marked, 'hot spot')}.", wide=False
    )


def _activity(report: Page, sheet: Sheet) -> None:
    months = sheet.select("repo, try_strptime(period, '%Y-%m') AS time, commits, authors")
    report.figure("Commits", months.total("sum(commits)"))
    pace(report, months, "commit", "sum(commits)")
    calendar = counts.Calendar(months, period="month")
    authors = "authors, summed over repositories" if report.several else "authors"
    report.add(calendar.by_repository("Commits per month", "commits", "sum(commits)", wide=False))
    report.add(calendar.by_repository("Authors in each month", authors, "sum(authors)", wide=False))

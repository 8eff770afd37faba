"""The page of `overview`: those of the studies that it is made of, with its hot spots and its activity."""

from functools import partial
from math import ceil
from typing import Any

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import counts
from repomine.report.charts.growth import Levels
from repomine.report.charts.plots import Scatter
from repomine.report.kit import amounts
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import Headings, Leaders, leaders, named, share
from repomine.report.kit.pace import pace
from repomine.report.kit.sheets import Sheet
from repomine.report.parts import Chart
from repomine.results.formats import literal
from repomine.studies.dependencies.page import page as dependencies_page
from repomine.studies.owners.code_map import draw_map
from repomine.studies.owners.page import owner_and_maintainer
from repomine.studies.owners.page import page as owners_page
from repomine.studies.people.page import page as people_page
from repomine.studies.releases.page import page as releases_page
from repomine.studies.sloc.page import page as sloc_page
from repomine.studies.survival.page import page as survival_page

from . import comparison

_OWN_LINES = "lines of own code"
_OWN_AND_CHANGED = "recent_commits > 0 AND NOT coalesce(is_test OR is_vendored OR is_generated, false)"
_SCORED = "score > 0"
_MOST_DOTS = 150
_MOST_MARKED = 10


def page(report: Page) -> None:
    if report.sheet("owners"):
        files = report.sheet("hotspots")
        draw_map(report, hot_spots=files.where(f"{_OWN_AND_CHANGED} AND {_SCORED}") if files else None)
        has_notebooks = _has_notebooks(report)
        if report.several:
            _compare(report, has_notebooks)
        report.describe("sloc", amounts.SIZE_AND_GROWTH, partial(_size, has_notebooks))
        survival_page(report, unit=_OWN_LINES, outside=" outside notebooks" if has_notebooks else "")
        report.describe("hotspots", "Hot spots", _hotspots, needs="history")
    else:
        # Release 0.2 counted all files, and scored hot spots in another way. They are drawn as any table is.
        sloc_page(report)
        survival_page(report)
    report.describe("activity", "Activity", _activity, needs="commits")
    people_page(report)
    if report.repository and report.sheet("owners"):
        comparison.tell_of_the_period(report)
    owners_page(report)
    releases_page(report)
    dependencies_page(report)


def _has_notebooks(report: Page) -> bool:
    """Their code cells count for the size, but not for growth or age."""
    files = report.sheet("hotspots")
    own_notebook = "path ILIKE '%.ipynb' AND NOT coalesce(is_vendored OR is_generated, false)"
    return bool(files and files.total(f"bool_or({own_notebook})"))


def _compare(report: Page, has_notebooks: bool) -> None:
    sizes = report.sheet("sloc")
    if sizes:
        report.section("Side by side")
        comparison.compare(report, sizes, has_notebooks)


def _size(has_notebooks: bool, report: Page, sheet: Sheet) -> None:
    """In whole lines, as growth and age are."""
    lines = "code + comment + blank"
    total, code, comment = sheet.totals(f"sum({lines})", "sum(code)", "sum(comment)")
    if not total:
        report.sentence("There is no own code, only prose, data, or vendored and generated files.")
        return
    amounts.standing(
        report, Levels(sheet), value=lines, unit=_OWN_LINES, by="language", title="Own code", chart=False
    )
    blank = total - code - comment
    report.sentence(
        f"Those are {count(code, 'line')} with code, {comment:,} with comments and {blank:,} blank."
    )
    if has_notebooks:
        report.sentence("That includes the code cells of notebooks, whose growth and age are not followed.")


def _hotspots(report: Page, sheet: Sheet) -> None:
    own = sheet.where(_OWN_AND_CHANGED)
    scored = own.where(_SCORED)
    files = _ranked(own, scored)
    row = files.first
    lately = "its repository's last two years" if report.several else sheet.choice.last("two years")
    if row and "score" in row:
        commits = count(row["recent commits"], sheet.choice.of("commit"))
        _name_hot_spots(report, files, row, f"{commits} in {lately}")
    elif row:
        report.sentence(
            f"No hot spot was found: no file that changed in {lately} has a function with a "
            "decision, in the languages whose functions are read."
        )
        commits = count(row["recent commits"], sheet.choice.of("commit"))
        report.sentence(
            files.lead(f"The file changed most often in that time is {named(row)}, in {commits}.")
        )
    report.add(files.table)
    report.add(_change_against_complexity(scored))
    maintained = scored.where("maintainer IS NOT NULL")
    title = "Who looks after the hot spots"
    report.add(counts.ranking(maintained, title, "sum of their files' scores", "maintainer", "sum(score)"))


def _name_hot_spots(report: Page, files: Leaders, first: dict[str, Any], work: str) -> None:
    text = (
        f"The top hot spot is {named(first)}, with {work} "
        f"and {count(first['decisions'], 'decision')} in its functions."
    )
    report.sentence(files.lead(text))
    if not report.is_of_archives(first.get("repository")):
        _name_its_people(report, first)
    others = [named(other) for other in files.top[1:]]
    if others:
        report.sentence(
            f"The next {'hot spots are' if len(others) > 1 else 'one is'} {labels.listed(others)}."
        )


def _has_a_stand_in(report: Page, row: dict[str, Any]) -> bool:
    owners = report.sheet("owners")
    assert owners
    stand_ins = owners.where("stands_in")
    if report.several:
        stand_ins = stand_ins.where(f"repo = {literal(row['repository'])}")
    return (row["file"],) in stand_ins.listed("path")


def _name_its_people(report: Page, row: dict[str, Any]) -> None:
    owner = row["owner"]
    maintainer = row["maintainer"]
    wrote = f"wrote {row['their share']} of its lines"
    if not maintainer:
        text = "It has no active maintainer."
    elif _has_a_stand_in(report, row):
        text = (
            f"No active person has changed it regularly, so its folder's maintainer, {maintainer}, stands in."
        )
    elif maintainer == owner:
        report.sentence(f"Its maintainer is {maintainer}, who also {wrote}.")
        return
    else:
        text = f"Its maintainer is {maintainer}."
    if owner:
        text += f" Its owner is {owner}, who {wrote}"
        if row["left in"]:
            text += f" and last committed in {row['left in']}"
        text += "."
    report.sentence(text)


def _ranked(own: Sheet, scored: Sheet) -> Leaders:
    """By their score, or by their recent commits where no file has one."""
    columns: Headings = {
        "file": "path",
        "score": "score",
        "recent commits": "recent_commits",
        "decisions": "decisions",
        "lines": "lines",
        "maintainer": "maintainer",
        "owner": "owner",
        "their share": share("owner_share"),
        "left in": f"if(owner_active, NULL, strftime({own.day('owner_last_time')}, '%Y'))",
    }
    note = f"Tests, vendored files and generated files are left out. {owner_and_maintainer(own)}"
    lately = own.choice.last("two years")
    how = f"The score is a file's commits in {lately}, times the decisions in its functions."
    files = leaders(
        scored, "Files that are both complex and often changed", columns, "score", f"{how} {note}"
    )
    if files.total:
        return files
    del columns["score"]
    del columns["decisions"]
    why = "No file that changed lately has a function with a decision."
    return leaders(own, "Files changed most often", columns, "recent commits", f"{why} {note}")


def _change_against_complexity(scored: Sheet) -> Chart:
    title = "Change against complexity"
    path = scored.placed("path")
    dots = scored.listed(path, "recent_commits", "decisions", order=f"score DESC, {path}", most=_MOST_DOTS)
    if not dots:
        return Chart(title, None)
    paths, commits, decisions = zip(*dots, strict=True)
    marked = min(_MOST_MARKED, ceil(len(dots) / 4))
    plot = Scatter(paths, commits, decisions, across="recent commits", up="decisions", marked=marked)
    total = scored.total("count(*)")
    note = f"Each dot is a file, and red marks the top {count(marked, 'hot spot')}."
    for rank, name in enumerate(paths[: plot.named], start=1):
        note += f" No. {rank} is {labels.name(name)}."
    if total > len(dots):
        note += f" Only the first {len(dots)} of {total:,} files are drawn."
    return Chart(title, plot, note, wide=False)


def _activity(report: Page, sheet: Sheet) -> None:
    months = sheet.select("repo, try_strptime(period, '%Y-%m') AS time, commits, authors")
    report.figure("Commits", months.total("sum(commits)"))
    has_bots = sheet.has("bot_commits") and sheet.total("sum(bot_commits)")
    pace(report, months, "commit", "sum(commits)", by="people" if has_bots else "")
    calendar = counts.Calendar(months, period="month")
    authors = "authors, summed over repositories" if report.several else "authors"
    report.add(calendar.by_repository("Commits per month", "commits", "sum(commits)", wide=False))
    report.add(calendar.by_repository("Authors in each month", authors, "sum(authors)", wide=False))

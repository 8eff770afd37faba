"""The natural picture of each table that a built-in study writes.

A table is known by its name and columns, so a study that started as a copy of a built-in one gets it too.
"""

from collections.abc import Callable, Iterator

import numpy as np

from repomine.report.charts import counts, functions, people, plots, releases, trackers
from repomine.report.charts.counts import Calendar
from repomine.report.charts.growth import Levels
from repomine.report.charts.table_queries import Sheet
from repomine.report.html.parts import Chart, View

Picture = Callable[[Sheet], Iterator[Chart]]
_KNOWN: list[tuple[str, str, str, Picture]] = []
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
NUMBER = r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DOUBLE|FLOAT|DECIMAL\(.*\)"
TIME = r"DATE|TIMESTAMP(_\w+| WITH TIME ZONE)?"


def known(sheet: Sheet) -> Picture | None:
    numbers, times = set(sheet.of_type(NUMBER)), set(sheet.of_type(TIME))
    for name, others, figures, picture in _KNOWN:
        dated = all(column in times for column in others.split() if column.endswith("time"))
        if sheet.name == name and sheet.has(others) and set(figures.split()) <= numbers and dated:
            return picture
    return None


def _draws(name: str, columns: str, numbers: str = "") -> Callable[[Picture], Picture]:
    def register(picture: Picture) -> Picture:
        _KNOWN.append((name, columns, numbers, picture))
        return picture

    return register


@_draws("commits", "repo time author_name author_time", "author_offset")
def _commits(sheet: Sheet) -> Iterator[Chart]:
    calendar = Calendar(sheet)
    yield calendar.by_repository(f"Commits per {calendar.period}", "commits")
    yield counts.ranking(sheet, "Authors with the most commits", "commits", "author_name")
    note = "By each author's own clock."
    yield Chart("When commits are written", counts.scopes(sheet, _week), note, wide=False)


def _week(sheet: Sheet) -> View | None:
    local = "author_time::TIMESTAMP + to_minutes(author_offset::BIGINT)"
    query = f"SELECT isodow({local}) AS day, hour({local}), count(*) FROM {sheet.source} WHERE day > 0"
    counts = np.zeros((7, 24))
    for day, hour, count in sheet.rows(f"{query} GROUP BY ALL"):
        counts[day - 1, hour] = count
    return plots.heat(_DAYS, range(24), counts, "commits") if counts.any() else None


@_draws("changes", "repo time path is_merge", "added deleted")
def _changes(sheet: Sheet) -> Iterator[Chart]:
    # On the first-parent line a merge stands for its branch. Elsewhere it repeats the branch's changes.
    first_parent = sheet.results.manifest.tables[sheet.name].first_parent
    sheet, which = (sheet, "") if first_parent else (sheet.where("NOT is_merge"), ", without merges")
    calendar = Calendar(sheet)
    churn = {"added": "sum(added)", "deleted": "-sum(deleted)"}
    yield calendar.measures(f"Lines added and deleted per {calendar.period}{which}", "lines", churn)
    yield counts.paths(sheet, "Files changed most often", "commits")
    yield counts.paths(sheet, "Files with the most churn", "lines added and deleted", "sum(added + deleted)")


@_draws("lines", "repo commit time language", "lines")
def _lines(sheet: Sheet) -> Iterator[Chart]:
    levels = Levels(sheet)
    yield levels.layers("Lines by language", "lines", "lines", "language")
    yield levels.curves("Lines by repository", "lines", "lines")


@_draws("sloc", "repo commit time language", "code comment")
def _sloc(sheet: Sheet) -> Iterator[Chart]:
    levels = Levels(sheet)
    yield levels.layers("Code by language", "lines of code", "code", "language")
    yield levels.layers("Comments by language", "lines of comment", "comment", "language")
    yield levels.curves("Code by repository", "lines of code", "code")


@_draws("by_year", "repo commit time", "year lines")
def _by_year(sheet: Sheet) -> Iterator[Chart]:
    yield Levels(sheet).layers("Lines alive, by the year they were written", "lines", "lines", "year", True)


@_draws("by_author", "repo commit time author", "lines")
def _by_author(sheet: Sheet) -> Iterator[Chart]:
    yield Levels(sheet).layers("Lines alive, by their author", "lines", "lines", "author")


@_draws("warnings", "repo commit time rule", "warnings")
def _warnings(sheet: Sheet) -> Iterator[Chart]:
    levels = Levels(sheet)
    yield levels.layers("Warnings by rule", "warnings", "warnings", "rule")
    yield levels.curves("Warnings by repository", "warnings", "warnings")


@_draws("syntax", "repo commit time capture", "matches")
def _syntax(sheet: Sheet) -> Iterator[Chart]:
    levels = Levels(sheet)
    yield levels.layers("Matches by capture", "matches", "matches", "capture")
    yield levels.curves("Matches by repository", "matches", "matches")


@_draws("complexity", "repo commit time", "functions mean_complexity")
def _complexity(sheet: Sheet) -> Iterator[Chart]:
    levels = Levels(sheet)
    yield levels.curves("Mean complexity of a function", "complexity", "mean_complexity", "avg", alone=True)
    yield levels.layers("Functions", "functions", "functions", "repo")


@_draws("functions", "repo commit path function", "complexity")
def _functions(sheet: Sheet) -> Iterator[Chart]:
    title, key = "Most complex functions of any snapshot", "function || ' in ' || parse_filename(path)"
    yield counts.ranking(sheet, title, "cyclomatic complexity", key, "max(complexity)")


@_draws("touched", "repo time function status")
def _touched(sheet: Sheet) -> Iterator[Chart]:
    yield counts.paths(sheet, "Files whose functions changed most often", "changes to a function")


@_draws("files", "repo path", "commits churn authors")
def _files(sheet: Sheet) -> Iterator[Chart]:
    yield counts.paths(sheet, "Files changed most often", "commits", "sum(commits)")
    yield counts.spread(sheet, "Authors of a file", "authors", "authors", "files")


@_draws("coupling", "repo path other", "together")
def _coupling(sheet: Sheet) -> Iterator[Chart]:
    yield counts.pairs(sheet, "Files that change together", "commits", "path", "other", "together", True)


@_draws("szz", "repo commit time path introduced_by introduced_time")
def _szz(sheet: Sheet) -> Iterator[Chart]:
    sheet, fixes = sheet.where("introduced_by IS NOT NULL"), "count(DISTINCT commit)"
    calendar = Calendar(sheet)
    yield calendar.by_repository(f"Fixes with a suspect, per {calendar.period}", "fixing commits", fixes)
    days = "greatest(0, floor((epoch(time) - epoch(introduced_time)) / 86400))"
    dated = sheet.where("time IS NOT NULL AND introduced_time IS NOT NULL")
    yield counts.spread(dated, "Age of a line when it was fixed", days, "days", "lines")
    yield counts.paths(sheet, "Files fixed most often", "fixing commits", fixes)


@_draws("pairs", "repo other", "commits blobs")
def _shared(sheet: Sheet) -> Iterator[Chart]:
    yield counts.pairs(sheet, "Commits in common", "commits", "repo", "other", "commits")
    yield counts.pairs(sheet, "File contents in common", "contents", "repo", "other", "blobs")


@_draws("technologies", "repo technology", "files")
def _technologies(sheet: Sheet) -> Iterator[Chart]:
    sheet = sheet.where("technology IS NOT NULL")
    yield counts.ranking(sheet, "Technologies by repositories", "repositories", "technology", split=False)
    yield counts.ranking(sheet, "Technologies by files", "files", "technology", "sum(files)")


@_draws("together", "technology_a technology_b", "repos")
def _technologies_together(sheet: Sheet) -> Iterator[Chart]:
    title = "Technologies that occur together"
    yield counts.pairs(sheet, title, "repositories", "technology_a", "technology_b", "repos")


@_draws("dependencies", "repo ecosystem package scope")
def _dependencies(sheet: Sheet) -> Iterator[Chart]:
    title, packages = "Repositories that declare the most packages", "count(DISTINCT (ecosystem, package))"
    yield counts.ranking(sheet.where("package IS NOT NULL"), title, "packages", "repo", packages, False)


@_draws("packages", "ecosystem package", "repos")
def _packages(sheet: Sheet) -> Iterator[Chart]:
    yield counts.ranking(sheet, "Most used packages", "repositories", _package(""), "sum(repos)")


@_draws("together", "ecosystem_a package_a ecosystem_b package_b", "repos")
def _packages_together(sheet: Sheet) -> Iterator[Chart]:
    title = "Packages that occur together"
    yield counts.pairs(sheet, title, "repositories", _package("_a"), _package("_b"), "repos")


def _package(side: str) -> str:
    return f"concat(package{side}, ' (', ecosystem{side}, ')')"


_draws("functions", "repo time function_id status cosmetic")(functions.events)
_draws("alive", "repo path function line", "commits authors")(functions.alive)
_draws("aliases", "repo person reason")(people.aliases)
_draws("people", "repo person name first_time", "commits")(people.people)
_draws("truck_factor", "repo", "truck_factor")(people.truck_factor)
_draws("jit", "repo time buggy fixed_time", "la ld")(people.jit)
_draws("releases", "repo tag release_time", "commits")(releases.releases)
_draws("shipped", "repo commit tag", "lead_days")(releases.shipped)
_draws("events", "repo time ecosystem package event")(releases.events)
_draws("issues", "repo number created_time closed_time")(trackers.issues)
_draws("pulls", "repo number created_time closed_time first_review_time")(trackers.pulls)


@_draws("findings", "repo commit path rule message")
@_draws("matches", "repo commit path capture text")
@_draws("commits", "repo commit", "repos")
@_draws("comments", "repo number kind created_time text")
@_draws("reviews", "repo number time state text")
@_draws("links", "repo number kind commit evidence")
@_draws("blobs", "repo blob", "repos")
def _detail(sheet: Sheet) -> Iterator[Chart]:
    """Another table of the study sums this one up."""
    return iter(())

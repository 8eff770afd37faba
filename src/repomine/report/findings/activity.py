"""Commits and changed lines over time."""

from collections.abc import Iterator

import numpy as np

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import colours, plots
from repomine.report.charts.counts import Calendar
from repomine.report.charts.table_queries import Sheet
from repomine.report.findings.leaders import leaders, named, share_of_all
from repomine.report.html.parts import Chart, Figures, Finding, Part

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# What became of each path: the last commit that added, deleted or renamed it.
_FATES = """
    SELECT repo, unnest([path, old_path]) AS path, place,
        unnest([if(status = 'deleted', status, NULL), 'renamed to ' || path]) AS fate
    FROM (SELECT repo, path, old_path, status, row_number() OVER () AS place FROM {})
    WHERE status IN ('added', 'deleted', 'renamed')
"""


def pace(sheet: Sheet, what: str, measure: str = "count(*)", time: str = "time") -> Iterator[Finding]:
    """How many there were in all, and lately. `measure` is one aggregate, and `what` takes an s."""
    dated = sheet.select(f"*, date_trunc('month', {sheet.credible(time)}) AS \"report month\"")
    first, last, total = dated.totals('min("report month")', 'max("report month")', measure)
    if last is None:
        return
    age = f"date_diff('month', \"report month\", DATE '{last:%Y-%m-%d}') // 12"
    recent, before = dated.totals(*(f"coalesce({measure} FILTER ({age} = {it}), 0)" for it in (0, 1)))
    span = f"In {last:%B %Y}" if first == last else f"From {first:%B %Y} to {last:%B %Y}"
    text = f"{span} there {'was' if total == 1 else 'were'} {count(total or 0, what)}."
    if 12 * (last.year - first.year) + last.month - first.month >= 23:
        text += f" The last twelve of those months had {recent:,}, and the twelve before had {before:,}."
    yield Finding(text)


def commits(sheet: Sheet) -> Iterator[Part]:
    day = sheet.day("time")
    columns = {"author": "author_name", "commits": "commits", "share": share_of_all("commits")}
    authors = sheet.select(f"author_name, count(*) AS commits, max({day}) AS last", "GROUP BY ALL")
    columns["last commit"] = "last"
    table = leaders(authors, "Authors with the most commits", columns, "commits", pooled=True)
    yield Figures({"Commits": f"{sheet.totals('count(*)')[0]:,}", "Authors' names": f"{table.total:,}"})
    yield from pace(sheet, "commit")
    for row in table.top[:1]:
        yield table.lead(f"{named(row)} made the most commits: {row['commits']:,}, or {row['share']} of all.")
    calendar = Calendar(sheet)
    yield calendar.by_repository(f"Commits per {calendar.period}", "commits")
    yield table
    yield _week(sheet)


def _week(sheet: Sheet) -> Chart:
    local = "author_time::TIMESTAMP + to_minutes(author_offset::BIGINT)"
    query = f"SELECT isodow({local}) AS day, hour({local}), count(*) FROM {sheet.source} WHERE day > 0"
    counts = np.zeros((7, 24))
    for day, hour, made in sheet.rows(f"{query} GROUP BY ALL"):
        counts[day - 1, hour] = made
    view = plots.heat(_DAYS, range(24), counts, "commits") if counts.any() else None
    return Chart("When commits are written", view, "The hours are by each author's own clock.", wide=False)


def months(sheet: Sheet) -> Iterator[Part]:
    sheet = sheet.select("repo, try_strptime(period, '%Y-%m') AS time, commits, authors")
    yield Figures({"Commits": labels.cell(sheet.totals("sum(commits)")[0])})
    yield from pace(sheet, "commit", "sum(commits)")
    calendar = Calendar(sheet, period="month")
    authors = "authors" + ", summed over repositories" * sheet.several
    yield calendar.by_repository("Commits per month", "commits", "sum(commits)", wide=False)
    yield calendar.by_repository("Authors in each month", authors, "sum(authors)", wide=False)


def changes(sheet: Sheet) -> Iterator[Part]:
    # On the first-parent line a merge stands for its branch. Elsewhere it repeats the branch's changes.
    own = sheet if sheet.entry.first_parent else sheet.where("NOT is_merge")
    which = ", without merges" * (own is not sheet)
    added, deleted = own.totals("coalesce(sum(added), 0)", "coalesce(sum(deleted), 0)")
    yield Figures({"Lines added": f"{added:,}", "Lines deleted": f"{deleted:,}"})
    yield Finding(f"The commits added {count(added, 'line')} and deleted {deleted:,}{which}.")
    calendar = Calendar(own)
    churn = {"added": ("sum(added)", colours.GREEN), "deleted": ("-sum(deleted)", colours.RED)}
    yield calendar.measures(f"Lines added and deleted per {calendar.period}{which}", "lines", churn)
    columns = {"path": "path", "commits": "count(*)", "added": "sum(added)", "deleted": "sum(deleted)"}
    columns["last change"] = f"max({sheet.day('time')})"
    if sheet.has("old_path status"):
        fates = f"SELECT repo, path, arg_max_null(fate, place) AS fate FROM ({_FATES.format(sheet.source)})"
        own = own.select("*", f"LEFT JOIN ({fates} GROUP BY ALL) USING (repo, path)")
        columns["since then"] = "fate"
    note = "A file that was renamed counts apart under each of its paths. The study files adds those up."
    table = leaders(own, "Paths changed most often", columns, "commits", note, grouped=True)
    for row in table.top[:1]:
        fate = f", and has since been {row['since then']}" if row.get("since then") else ""
        yield table.lead(
            f"The path changed most often is {named(row)}. It had {count(row['commits'], 'commit')}{fate}."
        )
    yield table

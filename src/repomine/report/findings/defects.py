"""Fixes, and the commits that introduced what they fixed."""

from collections.abc import Iterator

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import colours, counts, plots
from repomine.report.charts.counts import Calendar
from repomine.report.charts.table_queries import Sheet
from repomine.report.findings.leaders import leaders, named, share
from repomine.report.html.parts import Chart, Figures, Finding, Part

THEN = "A path is as it was at the time, so its file may since have been renamed or deleted."
_FIXES = "count(DISTINCT (repo, commit))"
_SIZES = ("under 10", "10 to 99", "100 to 999", "1,000 or more")


def _days(sheet: Sheet, start: str, end: str) -> Sheet:
    days = f"greatest(0, epoch({end}) - epoch({start})) / 86400 AS days"
    return sheet.select(days, f"WHERE {start} IS NOT NULL AND {end} IS NOT NULL")


def szz(sheet: Sheet) -> Iterator[Part]:
    blamed = sheet.where("introduced_by IS NOT NULL")
    (fixes,) = sheet.where("time IS NOT NULL").totals(_FIXES)
    traced, suspects = blamed.totals(_FIXES, "count(DISTINCT (repo, introduced_by))")
    yield Figures({"Fixes": f"{fixes:,}", "Fixes with a suspect": f"{traced:,}", "Suspects": f"{suspects:,}"})
    yield Finding(
        f"The lines of {traced:,} of {count(fixes, 'fix', 'fixes')} lead back to {count(suspects, 'commit')}."
    )
    ages = _days(blamed, "introduced_time", "time")
    if (age := ages.totals("median(days)")[0]) is not None:
        yield Finding(f"Half of those lines were fixed within {labels.period(age)} of being written.")
    columns = {"path": "path", "fixes": _FIXES, "last fix": f"max({sheet.day('time')})"}
    paths = leaders(blamed, "Paths fixed most often", columns, "fixes", THEN, grouped=True)
    for row in paths.top[:1]:
        yield paths.lead(
            f"The path fixed most often was {named(row)}, with {count(row['fixes'], 'fix', 'fixes')}."
        )
    yield paths
    columns = {"commit": "left(introduced_by, 12)", "fixes": _FIXES, "made on": sheet.day("introduced_time")}
    yield leaders(blamed, "Commits that the most fixes lead back to", columns, "fixes", grouped=True)
    calendar = Calendar(blamed, rare=True)
    yield calendar.by_repository(f"Fixes with a suspect, per {calendar.period}", "fixes", _FIXES, wide=False)
    yield counts.spread(ages, "Age of a line when it was fixed", "floor(days)", "days", "lines")


def jit(sheet: Sheet) -> Iterator[Part]:
    total, buggy = sheet.totals("count(*)", "count(*) FILTER (buggy)")
    part = labels.percent(buggy / total)
    yield Figures({"Commits": f"{total:,}", "Known to be buggy": f"{buggy:,}", "Their share": part})
    yield Finding(f"Later fixes lead back to {buggy:,} of {count(total, 'commit')}, or {part}.")
    waits = _days(sheet, "time", "fixed_time")
    if (wait := waits.totals("median(days)")[0]) is not None:
        yield Finding(
            f"Half of those had their first fix within {labels.period(wait)}, "
            "so recent commits look cleaner than they are."
        )
    size = f"least(length((la + ld)::BIGINT::VARCHAR), {len(_SIZES)}) - 1"
    query = f"SELECT {size}, avg(coalesce(buggy, false)::INT) FROM {sheet.source} WHERE la + ld >= 0"
    rates = [(_SIZES[place], rate) for place, rate in sheet.rows(f"{query} GROUP BY 1 ORDER BY 1")]
    if buggy and rates[1:]:
        (small, low), *_, (large, high) = rates
        yield Finding(
            f"Of the commits that change {small} lines, {labels.percent(low)} are buggy. "
            f"Of those that change {large}, {labels.percent(high)} are."
        )
    calendar = Calendar(sheet)
    kinds = {
        "buggy": ("count(*) FILTER (buggy)", colours.RED),
        "not known to be": ("count(*) FILTER (NOT buggy)", colours.GREY),
    }
    yield calendar.measures(f"Commits that introduced a defect, per {calendar.period}", "commits", kinds)
    bins = [(name, round(100 * rate, 1)) for name, rate in rates]
    view = plots.histogram(bins, "lines added and deleted", "% of commits") if buggy and bins else None
    yield Chart("Buggy commits by their size", view, wide=False)
    yield counts.spread(waits, "Time until a commit was known to be buggy", "floor(days)", "days", "commits")
    if sheet.several:
        columns = {
            "repository": "repo",
            "commits": "count(*)",
            "buggy": share("avg(coalesce(buggy, false)::INT)"),
        }
        yield leaders(sheet, "Repositories by their share of buggy commits", columns, "buggy", grouped=True)

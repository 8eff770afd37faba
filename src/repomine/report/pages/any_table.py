"""What any table shows, judged from its columns. Each title says exactly what was computed."""

import re

from repomine.formatting import count
from repomine.report.charts import counts, growth
from repomine.report.kit import amounts
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import Formatted, Headings, leaders, named
from repomine.report.kit.pace import pace
from repomine.report.kit.sheets import NUMBER, TIME, Sheet
from repomine.report.labels import number
from repomine.workflow.columns import quote

_MOST_MEASURES = 3
_PLACES = re.compile(r"(.*_)?(id|line|column|year|month|offset)", re.IGNORECASE)
"""Numbers that say where or which, not how much."""
_RATIOS = re.compile(
    r"(.*_)?(mean|avg|average|median|min|max|minimum|maximum|longest|share|ratio|rate|percent)(_.*)?",
    re.IGNORECASE,
)
_ORIGIN = ("repo", "commit", "period", "path", "incomplete")


def describe(report: Page, sheet: Sheet) -> None:
    measures = [name for name in sheet.of_type(NUMBER) if not _PLACES.fullmatch(name)][:_MOST_MEASURES]
    times = sheet.of_type(TIME)
    kinds = [name for name in sheet.of_type("VARCHAR|BOOLEAN|ENUM.*") if name not in _ORIGIN]
    kind = _most_telling(sheet, kinds)
    twins = _twins(kinds)
    if twins:
        _pairs(report, sheet, measures, twins)
    elif sheet.has("period") and ("time" in times or growth.calendar(sheet)):
        _snapshots(report, sheet, measures, kind)
    elif times and not _once_each(sheet, times[0]):
        _events(report, sheet, times[0], measures, kind)
    else:
        places = ("period", "path", "repo") if sheet.several else ("period", "path")
        _facts(report, sheet, measures, kind or next(filter(sheet.has, places), None))


def _pairs(report: Page, sheet: Sheet, measures: list[str], twins: list[str]) -> None:
    _rank(report, sheet, measures, twins)
    one, other = twins
    unit = measures[0] if measures else "rows"
    value = quote(unit) if measures else "1"
    title = f"{sheet.name}: {unit} by {one} and {other}"
    report.add(counts.pairs(sheet, title, unit, quote(one), quote(other), value))


def _snapshots(report: Page, sheet: Sheet, measures: list[str], kind: str | None) -> None:
    values = {name: quote(name) for name in measures} or {"rows": "1"}
    for name, value in values.items():
        title = f"{sheet.name}: {name}"
        levels = growth.Levels(sheet)
        if measures and not _adds_up(sheet, name):
            _state(report, levels.latest(sheet), f"the latest mean of {name}", f"avg({value}::DOUBLE)")
            report.add(levels.curves(f"{title}, mean of a snapshot's rows", name, value, "avg"))
        elif sheet.has("repo") and not (sheet.has("commit") or sheet.has("incomplete")):
            # Made by the user's SQL, this may count events, which must not be carried forward.
            _rank(report, sheet, [name] if measures else [], ["period"])
            report.add(levels.curves(f"{title} by repo", name, value))
        else:
            amounts.standing(report, levels, value=value, unit=name, by=kind, title=title)


def _events(report: Page, sheet: Sheet, time: str, measures: list[str], kind: str | None) -> None:
    """A commit's figure may be a level or a change. Its mean is true of both, as a sum would not be."""
    pace(report, sheet, "row", time=quote(time))
    if kind or sheet.has("path"):
        _rank(report, sheet, [], [kind or "path"])
    calendar = counts.Calendar(sheet, quote(time))
    for name in measures:
        if sheet.has("commit") and _adds_up(sheet, name):
            each = "commit"
            mean = f"sum({quote(name)}) / count(DISTINCT commit)"
        else:
            each = "row"
            mean = f"avg({quote(name)})"
        _state(report, sheet, f"the mean of {name} per {each}", mean)
        title = f"{sheet.name}: {name} per {each}, mean of each {calendar.period}"
        report.add(calendar.by_repository(title, name, mean, stacked=False))
    report.add(calendar.by_repository(f"{sheet.name}: rows per {calendar.period}", "rows"))


def _facts(report: Page, sheet: Sheet, measures: list[str], key: str | None) -> None:
    folds = _folds(sheet, measures)
    for unit, measure in folds.items():
        _state(report, sheet, f"the {unit}" if measures else "the number of rows", measure)
    if key:
        _rank(report, sheet, measures, [key])
        key_sql = sheet.placed("path") if key == "path" else quote(key)
        for unit, measure in folds.items():
            report.add(counts.ranking(sheet, f"{sheet.name}: {unit} by {key}", unit, key_sql, measure))
    if sheet.entry.rows > 15 or not key:
        for name in measures:
            report.add(counts.spread(sheet, f"{sheet.name}: rows by {name}", quote(name), name, "rows"))


def _folds(sheet: Sheet, measures: list[str]) -> dict[str, str]:
    """The SQL that sums up each measure, by what it is called."""
    folds = {}
    for name in measures:
        fold = "sum" if _adds_up(sheet, name) else "mean"
        folds[f"{fold} of {name}"] = f"{fold}({quote(name)})"
    return folds or {"rows": "count(*)"}


def _state(report: Page, sheet: Sheet, what: str, measure: str) -> None:
    value = sheet.total(f"({measure})::DOUBLE")
    if value is not None:
        report.sentence(f"In {sheet.name}, {what} is {number(value)}.")


def _rank(report: Page, sheet: Sheet, measures: list[str], keys: list[str]) -> None:
    folds = _folds(sheet, measures)
    columns: Headings = {
        "repository" if key == "repo" else key: f"coalesce({quote(key)}::VARCHAR, '(none)')" for key in keys
    }
    columns |= {unit: Formatted(f"({measure})::DOUBLE", number) for unit, measure in folds.items()}
    order = next(iter(folds))
    by = " and ".join(keys)
    of_files = keys == ["path"]
    note = "The table does not say whether a path still exists." if of_files else ""
    ranked = leaders(sheet, f"{sheet.name} by {by}", columns, order, note, grouped=True, pooled=not of_files)
    row = ranked.first
    if row and row[order] and ranked.total > 1:
        name = " with ".join([named(row), *(str(row[key]) for key in keys[1:])])
        most = f"the highest {order}" if measures else "the most rows"
        text = f"Among {count(ranked.total, 'value')} of {by}, {name} has {most}: {row[order]}."
        report.sentence(ranked.lead(text))
    report.add(ranked.table)


def _adds_up(sheet: Sheet, name: str) -> bool:
    return "INT" in sheet.columns[name] and not _RATIOS.fullmatch(name)


def _twins(kinds: list[str]) -> list[str]:
    """Two columns such as `library_a` and `library_b`, or none."""
    for name in kinds:
        if re.fullmatch(r"(.*_)?a|.*1", name):
            twin = name[:-1] + ("b" if name.endswith("a") else "2")
            if twin in kinds:
                return [name, twin]
    return []


def _most_telling(sheet: Sheet, kinds: list[str]) -> str | None:
    """The first text column that groups or names most of the rows. Free text does neither."""
    for name in kinds[:5]:
        column = f"{quote(name)}::VARCHAR"
        distinct, length, filled = sheet.totals(
            f"approx_count_distinct({column})", f"avg(length({column}))", f"count({column}) / count(*)"
        )
        if distinct > 1 and length < 40 and filled >= 0.5:
            return name
    return None


def _once_each(sheet: Sheet, time: str) -> bool:
    """Whether each repository was seen at one moment, as at its tip."""
    repos = sheet.select(f"min({quote(time)}) = max({quote(time)}) AS once", f"GROUP BY {sheet.repo}")
    return bool(repos.total("coalesce(bool_and(once), true)"))

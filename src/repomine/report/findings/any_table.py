"""What any table shows, judged from its columns. Each title says exactly what was computed."""

import re
from collections.abc import Iterator

from repomine.formatting import count
from repomine.report.charts import counts, growth
from repomine.report.charts.table_queries import NUMBER, TIME, Sheet
from repomine.report.findings import activity, size
from repomine.report.findings.leaders import Column, leaders, named
from repomine.report.html.parts import Finding, Part
from repomine.report.labels import number
from repomine.workflow.columns import quote

_MEASURES = 3
_PLACES = r"(.*_)?(id|line|column|year|month|offset)"
"""Numbers that say where or which, not how much."""
_RATIOS = r"(.*_)?(mean|avg|average|median|min|max|minimum|maximum|longest|share|ratio|rate|percent)(_.*)?"
_ORIGIN = ("repo", "commit", "period", "path", "incomplete")


def describe(sheet: Sheet) -> Iterator[Part]:
    measures = [name for name in sheet.of_type(NUMBER) if not re.fullmatch(_PLACES, name, re.IGNORECASE)]
    measures, times = measures[:_MEASURES], sheet.of_type(TIME)
    kinds = [name for name in sheet.of_type("VARCHAR|BOOLEAN|ENUM.*") if name not in _ORIGIN]
    kind = _most_telling(sheet, kinds)
    if pair := _pair(kinds):
        yield from _ranked(sheet, measures, list(pair))
        one, other = map(quote, pair)
        unit, value = (measures[0], quote(measures[0])) if measures else ("rows", "1")
        yield counts.pairs(sheet, f"{sheet.name}: {unit} by {' and '.join(pair)}", unit, one, other, value)
    elif sheet.has("period") and ("time" in times or growth.calendar(sheet)):
        yield from _snapshots(sheet, measures, kind)
    elif times and not _once_each(sheet, times[0]):
        yield from _events(sheet, times[0], measures, kind)
    else:
        places = ("period", "path", "repo") if sheet.several else ("period", "path")
        yield from _facts(sheet, measures, kind or next(filter(sheet.has, places), None))


def _snapshots(sheet: Sheet, measures: list[str], kind: str | None) -> Iterator[Part]:
    for name, value in {name: quote(name) for name in measures}.items() or [("rows", "1")]:
        title = f"{sheet.name}: {name}"
        if measures and not _adds_up(sheet, name):
            levels, how = growth.Levels(sheet), "mean of a snapshot's rows"
            yield from _total(levels.latest(sheet), f"the latest mean of {name}", f"avg({value}::DOUBLE)")
            yield levels.curves(f"{title}, {how}", name, value, "avg")
        elif sheet.has("repo") and not (sheet.has("commit") or sheet.has("incomplete")):
            # Made by the user's SQL, this may count events, which must not be carried forward.
            yield from _ranked(sheet, [name] if measures else [], ["period"])
            yield growth.Levels(sheet).curves(f"{title} by repo", name, value)
        else:
            yield from size.standing(
                growth.Levels(sheet), value, name, kind and quote(kind), kind or "", title
            )


def _events(sheet: Sheet, time: str, measures: list[str], kind: str | None) -> Iterator[Part]:
    """A commit's figure may be a level or a change. Its mean is true of both, as a sum would not be."""
    yield from activity.pace(sheet, "row", time=quote(time))
    if key := kind or "path" * sheet.has("path"):
        yield from _ranked(sheet, [], [key])
    calendar = counts.Calendar(sheet, quote(time))
    for name in measures:
        if sheet.has("commit") and _adds_up(sheet, name):
            each, mean = "commit", f"sum({quote(name)}) / count(DISTINCT commit)"
        else:
            each, mean = "row", f"avg({quote(name)})"
        yield from _total(sheet, f"the mean of {name} per {each}", mean)
        title = f"{sheet.name}: {name} per {each}, mean of each {calendar.period}"
        yield calendar.by_repository(title, name, mean, stacked=False)
    yield calendar.by_repository(f"{sheet.name}: rows per {calendar.period}", "rows")


def _facts(sheet: Sheet, measures: list[str], key: str | None) -> Iterator[Part]:
    for unit, measure in _folds(sheet, measures).items():
        yield from _total(sheet, f"the {'number of ' * (not measures)}{unit}", measure)
    if key:
        yield from _ranked(sheet, measures, [key])
        name = sheet.placed("path") if key == "path" else quote(key)
        for unit, measure in _folds(sheet, measures).items():
            yield counts.ranking(sheet, f"{sheet.name}: {unit} by {key}", unit, name, measure)
    for name in measures if sheet.entry.rows > 15 or not key else ():
        yield counts.spread(sheet, f"{sheet.name}: rows by {name}", quote(name), name, "rows")


def _folds(sheet: Sheet, measures: list[str]) -> dict[str, str]:
    folds = {name: "sum" if _adds_up(sheet, name) else "mean" for name in measures}
    return {f"{fold} of {it}": f"{fold}({quote(it)})" for it, fold in folds.items()} or {"rows": "count(*)"}


def _total(sheet: Sheet, what: str, measure: str) -> Iterator[Part]:
    if (value := sheet.totals(f"({measure})::DOUBLE")[0]) is not None:
        yield Finding(f"In {sheet.name}, {what} is {number(value)}.")


def _ranked(sheet: Sheet, measures: list[str], keys: list[str]) -> Iterator[Part]:
    folds = _folds(sheet, measures)
    columns: dict[str, Column] = {
        "repository" if it == "repo" else it: f"coalesce({quote(it)}::VARCHAR, '(none)')" for it in keys
    }
    columns |= {unit: (f"({measure})::DOUBLE", number) for unit, measure in folds.items()}
    order, by = next(iter(folds)), " and ".join(keys)
    files = keys == ["path"]
    note = "The table does not say whether a path still exists." * files
    table = leaders(sheet, f"{sheet.name} by {by}", columns, order, note, grouped=True, pooled=not files)
    for row in table.top[:1]:
        if row[order] and table.total > 1:
            first = named(row) + "".join(f" with {row[it]}" for it in keys[1:])
            most = f"the highest {order}" if measures else "the most rows"
            yield table.lead(
                f"Among {count(table.total, 'value')} of {by}, {first} has {most}: {row[order]}."
            )
    yield table


def _adds_up(sheet: Sheet, name: str) -> bool:
    return "INT" in sheet.columns[name] and not re.fullmatch(_RATIOS, name, re.IGNORECASE)


def _pair(kinds: list[str]) -> tuple[str, str] | None:
    """Two columns such as `library_a` and `library_b`."""
    firsts = (name for name in kinds if re.fullmatch(r"(.*_)?a|.*1", name))
    twins = ((name, name[:-1] + ("b" if name[-1] == "a" else "2")) for name in firsts)
    return next((pair for pair in twins if pair[1] in kinds), None)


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
    moments = (
        f"SELECT min({quote(time)}) = max({quote(time)}) AS one FROM {sheet.source} GROUP BY {sheet.repo}"
    )
    return bool(sheet.values(f"SELECT coalesce(bool_and(one), true) FROM ({moments})")[0])

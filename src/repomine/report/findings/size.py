"""Tables of snapshots: how much there is today, of what, and how that has changed."""

from collections.abc import Iterator

from repomine.code.languages import is_programming
from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts.growth import Levels
from repomine.report.charts.table_queries import Sheet
from repomine.report.findings.leaders import Column, Leaders, leaders, named, share_of_all
from repomine.report.html.parts import Figures, Finding, Part
from repomine.report.labels import number, percent
from repomine.results.formats import literal


def _signed(amount: float) -> str:
    return "+" * (amount > 0) + number(amount)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _listed(levels: Levels, standing: Sheet, title: str, kind: str, unit: str) -> Leaders:
    columns: dict[str, Column] = {kind: "name", unit: ("now", number), "share": share_of_all("now")}
    if levels.since:
        columns["change"] = "now - before", _signed
    note = f"The change is since {levels.since}." * bool(levels.since)
    return leaders(standing.where("now <> 0"), title, columns, unit, note, pooled=True)


def _growth(levels: Levels, unit: str, now: float, before: float) -> Iterator[Part]:
    if not levels.since:
        return
    if now == before:
        yield Finding(f"Since {levels.since}, the number of {unit} is unchanged.")
        return
    change = f"{'risen' if now > before else 'fallen'} from {number(before)} to {number(now)}"
    if before > 0:
        part = percent(abs(now / before - 1))
        yield Figures({f"{_capital(unit)} since {levels.since}": ("+" if now > before else "-") + part})
        change += f", by {part}"
    yield Finding(f"Since {levels.since}, the number of {unit} has {change}.")


def standing(levels: Levels, value: str, unit: str, by: str | None, kind: str, title: str) -> Iterator[Part]:
    """The sum of `value`, in all, by the column `by`, which is called `kind`, and by repository."""
    sheet, sums = levels.sheet, levels.standing(value, by or "NULL")
    now, before = sums.totals("coalesce(sum(now), 0)", "coalesce(sum(before), 0)")
    yield Figures({_capital(unit): number(now)})
    whose = "The latest snapshots have" if sheet.repo != "''" else "The latest snapshot has"
    tables = [_listed(levels, sums, f"{title} today, by {kind}", kind, unit)] if by else []
    shares = [f"{row['share']} {named(row)}" for table in tables for row in table.top if row["share"]]
    yield Finding(f"{whose} {number(now)} {unit}" + (f": {labels.listed(shares)}." if shares else "."))
    yield from _growth(levels, unit, now, before)
    yield from tables
    if levels.since or not sheet.beside("by_year", "lines"):  # That one would make the better picture.
        yield levels.layers(f"{title} by {kind}" if by else title, unit, value, by)
    if sheet.repo != "''" and by != "repo":
        yield _listed(
            levels, levels.standing(value, "repo"), f"{title} today, by repository", "repository", unit
        )
        if levels.since:
            yield levels.curves(f"{title} by repository", unit, value)


def lines(sheet: Sheet) -> Iterator[Part]:
    return standing(Levels(sheet), "lines", "lines", "language", "language", "Lines")


def sloc(sheet: Sheet) -> Iterator[Part]:
    """The table counts prose and data as code too, which would make many a project look like its manual."""
    languages = sheet.values(f"SELECT DISTINCT language FROM {sheet.source} WHERE language IS NOT NULL")
    is_source = f"language IN ({', '.join(map(literal, ['', *filter(is_programming, languages)]))})"
    code, comment = (f"if({is_source}, {column}, 0)" for column in ("code", "comment"))
    yield from standing(levels := Levels(sheet), code, "lines of code", "language", "language", "Code")
    rest = levels.standing(f"if({is_source}, 0, code)", "language")
    if lines := rest.totals("coalesce(sum(now), 0)")[0]:
        table = _listed(levels, rest, "Prose and data today, by language", "language", "lines")
        shares = labels.listed([f"{row['share']} {named(row)}" for row in table.top])
        yield Finding(f"Prose, data and files of no known language have {count(lines, 'line')}: {shares}.")
        yield table
    if levels.since:
        yield levels.layers("Comments by language", "lines of comment", comment, "language")


def warnings(sheet: Sheet) -> Iterator[Part]:
    return standing(Levels(sheet), "warnings", "warnings", "rule", "rule", "Warnings")


def syntax(sheet: Sheet) -> Iterator[Part]:
    return standing(Levels(sheet), "matches", "matches", "capture", "capture", "Matches")


def places(totals: str, unit: str, sheet: Sheet) -> Iterator[Part]:
    """Where the rows lie that the table `totals` counts. Only that one has a snapshot without any."""
    if whole := sheet.beside(totals, "commit time"):
        latest, columns = Levels(whole).latest(sheet), {"file": "path", unit: "count(*)"}
        table = leaders(latest, f"Files with the most {unit} today", columns, unit, grouped=True)
        for row in table.top[:1]:
            yield table.lead(f"The file with the most {unit} is {named(row)}, which has {row[unit]:,}.")
        yield table


def by_year(sheet: Sheet) -> Iterator[Part]:
    levels = Levels(sheet)
    years = sheet.rows(f"FROM {levels.standing('lines', 'year').source} ORDER BY name DESC")
    now, before = (sum(row[place] for row in years) for place in (1, 2))
    if not sheet.beside("sloc", "code"):
        yield Figures({"Lines alive": number(now)})
    yield from _growth(levels, "lines of text", now, before)
    if dated := [(year, alive) for year, alive, _ in years if year and alive]:
        total, younger = sum(alive for _, alive in dated), 0.0
        middle = next(year for year, alive in dated if 2 * (younger := younger + alive) >= total)
        text = f"Of the {count(total, 'line')} alive today, {percent(younger / total)} date from {middle}"
        text += " or later" * (middle != dated[0][0])
        yield Finding(text + f", and the oldest from {dated[-1][0]}" * (middle != dated[-1][0]) + ".")
    yield levels.layers("Lines alive, by the year they were written", "lines", "lines", "year")


def by_author(sheet: Sheet) -> Iterator[Part]:
    levels = Levels(sheet)
    table = _listed(levels, levels.standing("lines", "author"), "Who wrote today's lines", "author", "lines")
    if table.rows:
        yield Figures({"Authors of today's lines": f"{table.total:,}"})
        shares = [f"{named(row)} wrote {row['share']}" for row in table.top]
        yield Finding(f"Of today's lines, {labels.listed(shares)}.")
    yield table
    yield levels.layers("Lines alive, by their author", "lines", "lines", "author")

"""The page of `survival`: how old today's lines are, and who wrote them."""

from functools import partial

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts.growth import Levels
from repomine.report.kit import amounts
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import named
from repomine.report.kit.sheets import Sheet


def page(report: Page, unit: str = "lines of text", outside: str = "") -> None:
    """`outside` says what the lines leave out, such as ` outside notebooks`."""
    report.describe("by_year", amounts.SIZE_AND_GROWTH, partial(_by_year, unit, outside), needs="history")
    report.describe("by_author", "Authors", _by_author, needs="commits")


def _by_year(unit: str, outside: str, report: Page, sheet: Sheet) -> None:
    levels = Levels(sheet)
    years = levels.standing("lines", "year")
    now, before = years.totals("coalesce(sum(now), 0)", "coalesce(sum(before), 0)")
    if not report.sheet("sloc"):  # That table gives the size already.
        report.figure("Lines alive", labels.number(now))
    if now or not outside:  # All of the code may be in what these lines leave out.
        amounts.change(report, levels, unit + outside, now, before)
    dated = years.where("name IS NOT NULL AND now <> 0")
    newest_first = dict(dated.listed("name", "now", order="name DESC"))
    alive = f"alive {sheet.choice.today}{outside}"
    if newest_first:
        report.sentence(_age(newest_first, alive))
    report.add(
        levels.layers(f"Lines alive{outside}, by the year they were written", "lines", "lines", "year")
    )


def _age(newest_first: dict[str, float], alive: str) -> str:
    """Names the year that, with the later ones, has half of the lines."""
    years = list(newest_first)
    total = sum(newest_first.values())
    younger = 0.0
    for middle in years:
        younger += newest_first[middle]
        if 2 * younger >= total:
            break
    text = f"Of the {count(total, 'line')} {alive}, {labels.percent(younger / total)} date from {middle}"
    if middle != years[0]:
        text += " or later"
    if middle != years[-1]:
        text += f", and the oldest from {years[-1]}"
    return f"{text}."


def _by_author(report: Page, sheet: Sheet) -> None:
    has_bots = sheet.has("is_bot") and sheet.total("bool_or(is_bot)")
    if has_bots:  # Their rows stay, at zero, so that each snapshot still has one.
        sheet = sheet.select("* REPLACE (if(is_bot, 0, lines) AS lines)")
    levels = Levels(sheet)
    sums = levels.standing("lines", "author")
    lines = sheet.choice.todays("lines")
    authors = amounts.largest(levels, sums, f"Who wrote {lines}", "author", "lines")
    if authors.total:
        report.figure(f"Authors of {lines}", authors.total)
        shares = [f"{named(row)} wrote {row['share']}" for row in authors.top]
        whose = " by people" if has_bots else ""
        report.sentence(f"Of {lines}{whose}, {labels.listed(shares)}.")
    report.add(authors.table)
    report.add(levels.layers("Lines alive, by their author", "lines", "lines", "author"))

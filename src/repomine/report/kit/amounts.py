"""Tables of snapshots: how much there is today, of what, and how that has changed."""

from repomine.report import labels
from repomine.report.charts.growth import Levels
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import Formatted, Headings, Leaders, leaders, named, share_of_all
from repomine.report.kit.sheets import Sheet
from repomine.report.labels import capital, number, percent
from repomine.workflow.columns import quote

SIZE_AND_GROWTH = "Size and growth"
"""The heading that the studies of size share."""


def standing(
    report: Page, levels: Levels, *, value: str, unit: str, by: str | None, title: str, chart: bool = True
) -> None:
    """The sum of the SQL `value`: in all, by the column `by`, and by repository."""
    sheet = levels.sheet
    column = by and quote(by)
    sums = levels.standing(value, column or "NULL")
    now, before = sums.totals("coalesce(sum(now), 0)", "coalesce(sum(before), 0)")
    report.figure(capital(unit), number(now))

    text = "The latest snapshots have" if sheet.spans_repositories else "The latest snapshot has"
    if sheet.choice.end:
        text = f"{capital(sheet.choice.end)}, there {'is' if now == 1 else 'are'}"
    text += f" {number(now)} {unit}"
    if by:
        kinds = largest(levels, sums, f"{title} {sheet.choice.today}, by {by}", by, unit)
        report.add(kinds.table)
        shares = [f"{row['share']} {named(row)}" for row in kinds.top if row["share"]]
        if shares:
            text += f": {labels.listed(shares)}"
    report.sentence(f"{text}.")
    change(report, levels, unit, now, before)
    if chart:
        report.add(levels.layers(f"{title} by {by}" if by else title, unit, value, column))

    if sheet.spans_repositories:
        of_repositories = levels.standing(value, "repo")
        report.add(
            largest(
                levels, of_repositories, f"{title} {sheet.choice.today}, by repository", "repository", unit
            ).table
        )
        if levels.since:
            report.add(levels.curves(f"{title} by repository", unit, value))


def largest(levels: Levels, sums: Sheet, title: str, kind: str, unit: str) -> Leaders:
    """Rank the `sums` that `Levels.standing` gave."""
    columns: Headings = {kind: "name", unit: Formatted("now", number), "share": share_of_all("now")}
    note = ""
    if levels.since:
        columns["change"] = Formatted("now - before", _signed)
        note = f"The change is since {levels.since}."
    return leaders(sums.where("now <> 0"), title, columns, unit, note, pooled=True)


def change(report: Page, levels: Levels, unit: str, now: float, before: float) -> None:
    if not levels.since:
        return
    if now == before:
        report.sentence(f"Since {levels.since}, the number of {unit} is unchanged.")
        return
    moved = f"{'risen' if now > before else 'fallen'} from {number(before)} to {number(now)}"
    if before > 0:
        part = percent(abs(now / before - 1))
        report.figure(f"{capital(unit)} since {levels.since}", signed_percent(now / before - 1))
        moved += f", by {part}"
    report.sentence(f"Since {levels.since}, the number of {unit} has {moved}.")


def files_with_the_most(report: Page, sheet: Sheet, *, totals: str, unit: str) -> None:
    """Where the rows lie that the table `totals` counts. Only that one has a snapshot without any."""
    snapshots = report.sheet(totals)
    if not snapshots:
        return
    latest = Levels(snapshots).latest(sheet)
    columns = {"file": "path", unit: "count(*)"}
    files = leaders(latest, f"Files with the most {unit} {sheet.choice.today}", columns, unit, grouped=True)
    if files.first:
        text = f"The file with the most {unit} is {named(files.first)}, which has {files.first[unit]:,}."
        report.sentence(files.lead(text))
    report.add(files.table)


def signed_percent(change: float) -> str:
    if change < 0:
        return f"-{percent(-change)}"
    return f"+{percent(change)}" if change else "0%"


def _signed(amount: float) -> str:
    return f"+{number(amount)}" if amount > 0 else number(amount)

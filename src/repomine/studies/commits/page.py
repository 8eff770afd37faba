"""The page of `commits`: how many there were, by whom, and when."""

import numpy as np

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts.counts import Calendar
from repomine.report.charts.plots import HeatMap
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import Headings, leaders, named, share_of_all
from repomine.report.kit.pace import pace
from repomine.report.kit.sheets import Sheet
from repomine.report.parts import Chart
from repomine.studies.people.page import mention_bots

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_HOURS = [str(hour) for hour in range(24)]


def page(report: Page) -> None:
    report.describe("commits", "Activity", _commits, needs="commits")


def _commits(report: Page, everyones: Sheet) -> None:
    is_bot = "is_bot" if everyones.has("is_bot") else "false"
    by_bots = everyones.where(is_bot)
    _by_people(report, everyones.where(f"NOT {is_bot}"), beside_bots=by_bots.total("count(*) > 0"))
    mention_bots(report, by_bots, name="author_name", commits="count(*)")
    if everyones.has("agent"):
        _agents(report, everyones.where("agent IS NOT NULL"))


def _agents(report: Page, signed: Sheet) -> None:
    columns = {
        "agent": "agent",
        "commits": "count(*)",
        "as their author": "count(*) FILTER (agent_evidence = 'author')",
    }
    note = "An agent need not sign its work, so these are lower bounds."
    agents = leaders(signed, "Coding agents", columns, "commits", note, grouped=True, pooled=True)
    if agents.total:
        names = labels.listed([f"{named(row)} ({row['commits']:,})" for row in agents.top])
        if agents.total > len(agents.top):
            names = f"chiefly {names}"
        commits = count(signed.total("count(*)"), "commit")
        report.sentence(f"Coding agents wrote or helped with at least {commits}: {names}.")
    report.add(agents.table)


def _by_people(report: Page, sheet: Sheet, beside_bots: bool) -> None:
    by_author = sheet.select(
        f"author_name, count(*) AS commits, max({sheet.day('time')}) AS last", "GROUP BY ALL"
    )
    columns: Headings = {
        "author": "author_name",
        "commits": "commits",
        "share": share_of_all("commits"),
        "last commit": "last",
    }
    authors = leaders(by_author, "Authors with the most commits", columns, "commits", pooled=True)
    report.figure("Commits", sheet.total("count(*)"))
    report.figure("Authors' names", authors.total)
    pace(report, sheet, "commit", by="people" if beside_bots else "")
    if authors.first:
        whole = "those" if beside_bots else "all"
        made = f"{authors.first['commits']:,}, or {authors.first['share']} of {whole}"
        report.sentence(authors.lead(f"{named(authors.first)} made the most commits: {made}."))
    calendar = Calendar(sheet)
    report.add(calendar.by_repository(f"Commits per {calendar.period}", "commits"))
    report.add(authors.table)
    report.add(_week(sheet))


def _week(sheet: Sheet) -> Chart:
    local = "author_time::TIMESTAMP + to_minutes(author_offset::BIGINT)"
    hours = sheet.select(f"isodow({local}) AS day, hour({local}), count(*)", "WHERE day > 0 GROUP BY ALL")
    cells = np.zeros((len(_DAYS), len(_HOURS)))
    for day, hour, commits in hours.listed("*"):
        cells[day - 1, hour] = commits
    plot = HeatMap(_DAYS, _HOURS, cells.tolist(), "commits") if cells.any() else None
    return Chart("When commits are written", plot, "The hours are by each author's own clock.", wide=False)

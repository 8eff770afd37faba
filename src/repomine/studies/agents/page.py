"""The page of `agents`: how much of the work is signed by agents, and how their lines have lasted.

Agents' lines are young, and young lines are more often alive and have had less time to be reworked. So they
are never set against the whole history. The others' rate is that of the same repositories and months, each
weighted by the lines that agents added in it. Months that can still change are left out of both rates.
"""

from datetime import datetime
from typing import Any

import repomine as rm
from repomine.formatting import count
from repomine.report import labels
from repomine.report.kit.leaders import Headings, leaders, share
from repomine.report.kit.sheets import Sheet
from repomine.results.formats import literal

_LOWER_BOUND = (
    "These figures are a lower bound: only commits that carry an agent's signature are counted as its work, "
    "and many that an agent wrote carry none."
)
_FEWEST_LINES = 100
"""On either side, for a comparison of rates."""

_MONTHS = """
    WITH months AS (
        SELECT repo, period, bool_or(provisional) AS provisional,
            sum(commits) AS commits,
            sum(added) AS added,
            coalesce(sum(commits) FILTER (agent IS NOT NULL), 0) AS signed_commits,
            coalesce(sum(added) FILTER (agent IS NOT NULL), 0) AS signed_added,
            sum(alive) FILTER (agent IS NOT NULL) AS signed_alive,
            sum(reworked) FILTER (agent IS NOT NULL) AS signed_reworked,
            sum(added) FILTER (agent IS NULL) AS other_added,
            sum(alive) FILTER (agent IS NULL) AS other_alive,
            sum(reworked) FILTER (agent IS NULL) AS other_reworked
        FROM agents GROUP BY repo, period),
    since_first AS (
        FROM months WHERE period >= (SELECT min(period) FROM agents WHERE agent IS NOT NULL)),
    compared AS (FROM months WHERE NOT provisional AND signed_added > 0 AND other_added > 0)
"""
_SHARES = f"""{_MONTHS}
    SELECT min(period) AS first, sum(commits) AS commits, sum(added) AS added,
        sum(signed_commits) AS signed_commits, sum(signed_added) AS signed_added
    FROM since_first
"""
_RATES = f"""{_MONTHS}
    SELECT sum(signed_added) AS lines, sum(other_added) AS other_lines,
        sum(signed_reworked) / sum(signed_added) AS reworked,
        sum(signed_added * other_reworked / other_added) / sum(signed_added) AS other_reworked,
        sum(signed_alive) / sum(signed_added) AS alive,
        sum(signed_added * other_alive / other_added) / sum(signed_added) AS other_alive
    FROM compared WHERE period IS DISTINCT FROM ?
"""
_DOMINANT_MONTH = f"""{_MONTHS}
    SELECT period FROM compared GROUP BY period
    HAVING 2 * sum(signed_reworked + other_reworked)
        > (SELECT sum(signed_reworked + other_reworked) FROM compared)
"""
_REWORK_BY_MONTH = f"""{_MONTHS}
    SELECT period,
        if(sum(other_added) >= {_FEWEST_LINES}, 100 * sum(other_reworked) / sum(other_added), NULL)
            AS "No signature",
        if(sum(signed_added) >= {_FEWEST_LINES}, 100 * sum(signed_reworked) / sum(signed_added), NULL)
            AS "Signed by an agent"
    FROM since_first WHERE NOT provisional GROUP BY period
    HAVING sum(signed_added) >= {_FEWEST_LINES} OR sum(other_added) >= {_FEWEST_LINES}
    ORDER BY period
"""
_COMMITS_BY_MONTH = """
    WITH dated AS (FROM agents WHERE {start} IS NOT NULL)
    SELECT period, coalesce(agent, 'No signature') AS signature, sum(commits) AS commits
    FROM dated WHERE period IN (SELECT DISTINCT period FROM dated ORDER BY period DESC LIMIT 36)
    GROUP BY period, agent ORDER BY period, agent NULLS FIRST
"""


def page(report: rm.Page) -> None:
    report.describe("agents", "Coding agents", _agents, needs="commits")


def _agents(report: rm.Page, sheet: Sheet) -> None:
    (shares,) = report.sql(_SHARES)
    if shares["first"]:
        _shares(report, sheet, shares)
        report.sentence(_LOWER_BOUND)
        _rates(report, sheet)
    else:
        commits = count(sheet.total("sum(commits)"), "commit")
        report.sentence(f"No coding agent's signature is in the {commits}.")
        report.sentence("That is a lower bound: many commits that an agent wrote carry no signature.")
    note = "The last 36 months with commits. The latest one may not be over."
    rows = report.sql(_COMMITS_BY_MONTH.format(start=sheet.credible("try_strptime(period, '%Y-%m')")))
    report.chart("Commits per month, by agent", rows, "columns", note=note)


def _shares(report: rm.Page, sheet: Sheet, shares: dict[str, Any]) -> None:
    report.figure("Commits signed by agents", shares["signed_commits"])
    report.figure("Lines that those added", shares["signed_added"])
    text = (
        f"Since the first signature, in {_spoken(shares['first'])}, agents wrote or helped with at least "
        f"{shares['signed_commits']:,} of {count(shares['commits'], 'commit')} "
        f"({labels.percent(shares['signed_commits'] / shares['commits'])})"
    )
    if shares["added"]:
        text += f", which have {labels.percent(shares['signed_added'] / shares['added'])} of the added lines"
    report.sentence(f"{text}.")

    columns = {
        "agent": "agent",
        "commits": "sum(commits)",
        "lines added": "sum(added)",
        "still alive": "sum(alive)",
        "reworked so far": "sum(reworked)",
        "first month": "min(period)",
        "last month": "max(period)",
    }
    note = "All lines of a signed commit count, though a person may have written some of them."
    signed = sheet.where("agent IS NOT NULL")
    report.add(leaders(signed, "Agents", columns, "commits", note, grouped=True, pooled=True).table)
    if report.several:
        _repositories(report, sheet, shares["first"])


def _repositories(report: rm.Page, sheet: Sheet, first: str) -> None:
    signed = "coalesce(sum(commits) FILTER (agent IS NOT NULL), 0)"
    columns: Headings = {
        "repository": "repo",
        "commits": "sum(commits)",
        "signed by an agent": signed,
        "their share": share(f"{signed} / nullif(sum(commits), 0)"),
        "first signature": "min(period) FILTER (agent IS NOT NULL)",
    }
    recent = sheet.where(f"period >= {literal(first)}")
    title = f"Repositories by their signed commits since {_spoken(first)}"
    report.add(leaders(recent, title, columns, "their share", grouped=True).table)


def _spoken(month: str) -> str:
    return f"{datetime.strptime(month, '%Y-%m'):%B %Y}"


def _are_comparable(rates: dict[str, Any]) -> bool:
    return min(rates["lines"] or 0, rates["other_lines"] or 0) >= _FEWEST_LINES


def _without_dominant_month(report: rm.Page) -> None:
    """One accident, such as a folder of built files that came and went, can make the whole difference."""
    for month in report.sql(_DOMINANT_MONTH):
        (rest,) = report.sql(_RATES, month["period"])
        if _are_comparable(rest):
            report.sentence(
                f"Most of that rework is of one month's lines. Without {_spoken(month['period'])}, it is "
                f"{labels.percent(rest['reworked'])} for signed commits and "
                f"{labels.percent(rest['other_reworked'])} for the others."
            )


def _rates(report: rm.Page, sheet: Sheet) -> None:
    (rates,) = report.sql(_RATES, None)
    (recent,) = report.sql("SELECT sum(added) AS lines FROM agents WHERE provisional AND agent IS NOT NULL")
    end = f" {sheet.choice.end}" if sheet.choice.end else ""
    if _are_comparable(rates):
        report.sentence(
            f"Of {count(rates['lines'], 'line')} in signed commits, {labels.percent(rates['reworked'])} were "
            "rewritten or deleted within 21 days, "
            f"and {labels.percent(rates['alive'])} are still alive{end}. "
            f"For the other commits of the same months, that is {labels.percent(rates['other_reworked'])} "
            f"and {labels.percent(rates['other_alive'])}."
        )
        _without_dominant_month(report)
    else:
        report.sentence("Too few lines are old enough to compare agents' rework with that of other commits.")
    if recent["lines"]:
        report.sentence(
            f"It is too early to judge {count(recent['lines'], 'line')} in signed commits: "
            "21 days have not passed since the end of their month."
        )
    note = f"Leaves out months with under {_FEWEST_LINES} lines, and the latest, whose 21 days are not over."
    rows = report.sql(_REWORK_BY_MONTH)
    report.chart("Lines reworked within 21 days", rows, "lines", unit="% of the lines added", note=note)

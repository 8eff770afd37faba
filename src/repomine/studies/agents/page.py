"""The page of `agents`: how much of the work is signed by agents, and how their lines have lasted.

Agents' lines are young, and young lines are more often alive and have had less time to be reworked. So they
are never set against the whole history. The others' rate is that of the same repositories and months, each
weighted by the lines that agents added in it. Months that can still change are left out of both rates.
"""

from typing import Any

import repomine as rm
from repomine.formatting import count
from repomine.report import labels
from repomine.report.kit.leaders import leaders
from repomine.report.kit.sheets import Sheet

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
        FROM months WHERE period >= (SELECT min(period) FROM agents WHERE agent IS NOT NULL))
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
    FROM months WHERE NOT provisional AND signed_added > 0 AND other_added > 0
"""
_REWORK_BY_MONTH = f"""{_MONTHS}
    SELECT period,
        100 * sum(signed_reworked) / nullif(sum(signed_added), 0) AS "signed by an agent",
        100 * sum(other_reworked) / nullif(sum(other_added), 0) AS "all other commits"
    FROM since_first WHERE NOT provisional GROUP BY period ORDER BY period
"""
_COMMITS_BY_MONTH = """
    SELECT period, coalesce(agent, 'No signature') AS agent, sum(commits) AS commits
    FROM agents WHERE period IN (SELECT DISTINCT period FROM agents ORDER BY period DESC NULLS LAST LIMIT 36)
    GROUP BY ALL ORDER BY ALL
"""


def page(report: rm.Page) -> None:
    report.describe("agents", "Coding agents", _agents)


def _agents(report: rm.Page, sheet: Sheet) -> None:
    (shares,) = report.sql(_SHARES)
    if shares["first"]:
        _shares(report, sheet, shares)
        report.sentence(_LOWER_BOUND)
        _rates(report)
    else:
        commits = count(sheet.total("sum(commits)"), "commit")
        report.sentence(f"No coding agent's signature is in the {commits}.")
        report.sentence("That is a lower bound: many commits that an agent wrote carry no signature.")
    note = "The last 36 months with commits. The latest one may not be over."
    report.chart("Commits per month, by agent", report.sql(_COMMITS_BY_MONTH), "columns", note=note)


def _shares(report: rm.Page, sheet: Sheet, shares: dict[str, Any]) -> None:
    report.figure("Commits signed by agents", shares["signed_commits"])
    report.figure("Lines that those added", shares["signed_added"])
    text = (
        f"Since the first signature, in {shares['first']}, agents wrote or helped with at least "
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


def _rates(report: rm.Page) -> None:
    (rates,) = report.sql(_RATES)
    (recent,) = report.sql("SELECT sum(added) AS lines FROM agents WHERE provisional AND agent IS NOT NULL")
    if min(rates["lines"] or 0, rates["other_lines"] or 0) >= _FEWEST_LINES:
        report.sentence(
            f"Of {count(rates['lines'], 'line')} in signed commits, {labels.percent(rates['reworked'])} were "
            f"rewritten or deleted within 21 days, and {labels.percent(rates['alive'])} are still alive. "
            f"For the other commits of the same months, that is {labels.percent(rates['other_reworked'])} "
            f"and {labels.percent(rates['other_alive'])}."
        )
    else:
        report.sentence("Too few lines are old enough to compare agents' rework with that of other commits.")
    if recent["lines"]:
        report.sentence(
            f"It is too early to judge {count(recent['lines'], 'line')} in signed commits: "
            "21 days have not passed since the end of their month."
        )
    note = "Leaves out the latest months, whose lines have not all had 21 days."
    rows = report.sql(_REWORK_BY_MONTH)
    report.chart("Lines reworked within 21 days", rows, "lines", unit="% of the lines added", note=note)

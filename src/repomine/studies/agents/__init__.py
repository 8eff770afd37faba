"""What coding agents wrote, beside all other commits, and what became of it.

A commit is an agent's if it carries that agent's signature (`Commit.agent`), so every count is a lower bound.
Lines are followed through moves and reformatting. Each line that a commit wrote is then alive at the end, or
was reworked, which is to be changed or deleted within 21 days, or was removed later.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

import repomine as rm
from repomine.studies.diffs.origins import count_lines

from .rework import REWORK_WINDOW, Fates, follow

REPORT = True
"""The page says how far these figures can be trusted, so `repomine run` writes it without being asked."""


@dataclass
class AgentMonth:
    period: str | None
    agent: str | None
    commits: int
    added: int
    alive: int
    reworked: int
    provisional: bool
    incomplete: bool


class MonthAndAgent(NamedTuple):
    period: str | None
    agent: str | None

    @property
    def order(self) -> tuple[str, str]:
        return self.period or "", self.agent or ""


def month_of(time: datetime | None) -> str | None:
    return f"{time.year:04}-{time.month:02}" if time else None


def count_by_agent(
    options: rm.CommitOptions, for_lines: rm.CommitOptions, repo: rm.Repo, **unread: rm.Ordered[object]
) -> Iterator[AgentMonth | rm.Failure]:
    ends = repo.snapshots("tip", **options.end)
    if not ends:
        return
    fates = follow(repo, ends[0], for_lines)
    yield from fates.failures

    commits: dict[MonthAndAgent, list[str]] = defaultdict(list)
    for commit in repo.commits(**options.filters):
        commits[MonthAndAgent(month_of(commit.time), commit.agent)].append(commit.id)
    now = repo.people(**options.scope).now
    first_open_month = month_of(now - REWORK_WINDOW) if now else None
    for group in sorted(commits, key=lambda group: group.order):
        is_provisional = group.period is None or first_open_month is None or group.period >= first_open_month
        yield _row(group, commits[group], fates, is_provisional)


def _row(group: MonthAndAgent, commits: list[str], fates: Fates, is_provisional: bool) -> AgentMonth:
    """A line that two branches have moved or deleted is met twice. No commit gets more than it wrote."""
    lines: Counter[str] = Counter()
    for commit in commits:
        added = fates.added[commit]
        alive = min(fates.alive[commit], added)
        lines.update(added=added, alive=alive, reworked=min(fates.reworked[commit], added - alive))
    return AgentMonth(
        period=group.period,
        agent=group.agent,
        commits=len(commits),
        added=lines["added"],
        alive=lines["alive"],
        reworked=lines["reworked"],
        provisional=is_provisional,
        incomplete=bool(fates.failures),
    )


def study(
    repos: rm.Repos, options: rm.CommitOptions = rm.CommitOptions(), all_files: bool = False
) -> rm.Tables:
    """By month and coding agent: commits, lines added, those still alive, and those rewritten in 21 days.

    all_files: also count the lines of vendored and generated files, such as lock files.
    """
    if options.first_parent:
        raise rm.UsageError("agents cannot take --first-parent: a merge would hide its branch's signatures")
    if options.branch == "*":
        raise rm.UsageError("agents counts the lines that are alive on one branch: name it, in place of '*'")
    # Whoever commits a lock file or a library has not written it. The commit itself still counts.
    for_lines = options if all_files else replace(options, skip_vendored=True, skip_generated=True)
    counted = repos.commits(**options.scope).where(partial(count_lines, for_lines.globs))
    return {"agents": repos.in_order(partial(count_by_agent, options, for_lines), counted=counted)}

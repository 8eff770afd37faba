"""Keeps a chart to its largest series: a first query ranks the keys, and a second groups by their places."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from repomine.report.charts.plots import OverTime, Series, Shape
from repomine.report.kit.sheets import Sheet
from repomine.results.formats import literal

MOST_REPOSITORIES = 10
"""How many get a series of their own."""


def place_of(key: str) -> str:
    """A key's place, from 1, in the list that is the query's first parameter. Null for the rest."""
    return f"list_position($1::VARCHAR[], {named(key)})"


def among(key: str, names: list[str]) -> str:
    """A WHERE clause for the rows whose key is one of those that `keys` gave."""
    return f"WHERE list_contains([{', '.join(map(literal, names))}]::VARCHAR[], {named(key)})"


def named(key: str) -> str:
    return f"coalesce(({key})::VARCHAR, '(none)')"


def keys(ranking: Iterable[tuple[Any, ...]]) -> list[str]:
    """The list that `place_of` needs, from rows that begin with the key."""
    return ["(none)" if key is None else key for key, *_ in ranking]


def by_repository(
    sheet: Sheet, shape: Shape, rows: Iterable[tuple[Any, ...]], repos: list[str], unit: str, dates: str
) -> OverTime | None:
    """A series for each of `repos`, from rows of a time, one of them and a value."""
    values: dict[str, dict[float, float]] = defaultdict(dict)
    for time, repo, value in rows:
        values["(none)" if repo is None else repo][time] = value
    times = sorted({time for by_time in values.values() for time in by_time})
    colours = sheet.book.palette.of("repo" if any(repos) else "", repos)
    series = [
        Series(repo or unit, [values[repo].get(time) for time in times], colour)
        for repo, colour in zip(repos, colours, strict=True)
        if repo in values
    ]
    return OverTime(shape, times, series, unit, dates) if times else None

"""Mined values as the words of a sentence, the cells of a table and the labels of a chart."""

import html
import re
from collections.abc import Sequence
from datetime import datetime

from repomine.formatting import clipped, count, figure, printable

LONGEST = 2000
"""The most characters of one value, far more than a real path has."""
_LINE = 40


def name(value: object) -> str:
    """On one line."""
    text = "(none)" if value is None else str(value) if str(value).strip() else "(blank)"
    return printable(clipped(re.sub(r"\s", " ", text), LONGEST))


def label(value: object) -> str:
    """For use inside a chart, where plotly.js would read tags, links and entities."""
    return html.escape(name(value), quote=False)


def wrapped(value: object) -> str:
    """A label for a hover, which plotly.js neither wraps nor keeps on the screen."""
    lines = re.findall(f".{{1,{_LINE}}}$|.{{{_LINE // 2},{_LINE}}}[/ ]|.{{{_LINE}}}", name(value))
    return "<br>".join(html.escape(line, quote=False) for line in lines)


def cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, float):
        return figure(value)
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)


def number(value: float) -> str:
    return f"{value:,.0f}" if float(value).is_integer() and abs(value) < 1e15 else figure(value)


def percent(share: float) -> str:
    """It never rounds a part to none or to all."""
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:,.1%}" if 0 < share < 0.095 or 0.995 <= share < 1 else f"{share:,.0%}"


def period(days: float) -> str:
    units = ("year", 365.25), ("month", 30.44), ("day", 1), ("hour", 1 / 24), ("minute", 1 / 1440)
    unit, length = next((it for it in units if days >= 2 * it[1]), units[-1])
    amount = round(days / length, 1 if days < 10 * length else None)
    return f"{amount:g} {unit}{'s' * (amount != 1)}"


def repositories(number: float) -> str:
    return count(number, "repository", "repositories")


def listed(words: Sequence[str], most: int = 3) -> str:
    *others, last = [*words[:most], f"{len(words) - most:,} more"] if len(words) > most else words
    return f"{', '.join(others)} and {last}" if others else last


def time_unit(longest: float) -> tuple[str, int]:
    """The unit for an axis that reaches so many seconds, and its seconds."""
    return ("hours", 3600) if longest >= 10_800 else ("minutes", 60) if longest >= 600 else ("seconds", 1)

"""Mined values as the words of a sentence, the cells of a table and the labels of a chart."""

import html
import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from repomine.formatting import clipped, count, enumerated, figure, printable

LONGEST = 2000
"""The most characters of one value, far more than a real path has."""
_HOVER_LINE = re.compile(r".{1,40}$|.{20,40}[/ ]|.{40}")
"""Up to 40 characters, which end after a folder or a word where they can."""
_DAYS_IN = {"year": 365.25, "month": 30.44, "day": 1, "hour": 1 / 24, "minute": 1 / 1440}


class TimeUnit(NamedTuple):
    name: str
    seconds: int


def name(value: object) -> str:
    """On one line."""
    if value is None:
        return "(none)"
    if not str(value).strip():
        return "(blank)"
    return printable(clipped(re.sub(r"\s", " ", str(value)), LONGEST))


def label(value: object) -> str:
    """For use inside a chart, where plotly.js would read tags, links and entities."""
    return html.escape(name(value), quote=False)


def wrapped(value: object) -> str:
    """A label for a hover, which plotly.js neither wraps nor keeps on the screen."""
    return "<br>".join(html.escape(line, quote=False) for line in _HOVER_LINE.findall(name(value)))


def cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, float):
        return figure(value)
    return f"{value:,}" if type(value) is int else str(value)


def number(value: float) -> str:
    is_whole = float(value).is_integer() and abs(value) < 1e15
    return f"{value:,.0f}" if is_whole else figure(value)


def percent(share: float) -> str:
    """It never rounds a part to none or to all."""
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    if 0 < share < 0.095 or 0.995 <= share < 1:
        return f"{share:,.1%}"
    return f"{share:,.0%}"


def period(days: float) -> str:
    """In the longest unit of which there are at least two."""
    unit = next((unit for unit, length in _DAYS_IN.items() if days >= 2 * length), "minute")
    exact = days / _DAYS_IN[unit]
    amount = round(exact, 1 if exact < 10 else None)
    return f"1 {unit}" if amount == 1 else f"{amount:g} {unit}s"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def repositories(number: float) -> str:
    return count(number, "repository", "repositories")


def listed(words: Sequence[str], most: int = 3) -> str:
    return enumerated(words, most)


def time_unit(longest: float) -> TimeUnit:
    """For an axis that reaches so many seconds."""
    if longest >= 10_800:
        return TimeUnit("hours", 3600)
    if longest >= 600:
        return TimeUnit("minutes", 60)
    return TimeUnit("seconds", 1)

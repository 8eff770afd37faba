"""Dates as people type them, and the calendar's periods. Everything is in UTC."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from time import gmtime, strftime

from repomine.errors import UsageError

When = str | int | date | datetime | None
PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}

_LAST = int(datetime(9998, 12, 1, tzinfo=UTC).timestamp())
_CLOCK = re.compile(r"(.{8,20}?),?[ T](\d\d?)(:\d\d[\d:.,+Z-]*)(?: ?([AaPp])[Mm]| UTC)?")
_SPELLINGS = {
    "year": ["%Y"],
    "month": ["%Y %m", "%m %Y", "%b %Y", "%B %Y"],
    "day": ["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"],
}


def moment(seconds: int | None) -> datetime | None:
    """None for a clock that no calendar can show."""
    return datetime.fromtimestamp(seconds, UTC) if seconds is not None and 0 <= seconds <= _LAST else None


def stamp(value: datetime) -> str:
    """A time as it is stored: one width and one zone, so that text order is time order."""
    return _stamp(value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


@lru_cache(maxsize=1024)  # Many rows in a row have their commit's time.
def _stamp(utc: datetime) -> str:
    return utc.isoformat(timespec="microseconds")


def time_of(seconds: int) -> str | None:
    """The stamp of a commit's time, without the cost of a datetime."""
    return strftime("%Y-%m-%dT%H:%M:%S.000000+00:00", gmtime(seconds)) if 0 <= seconds <= _LAST else None


def span(value: str | int | date | datetime) -> tuple[int, int]:
    """The first and the last second that a year, a month, a day or an instant covers."""
    typed = str(value).strip()
    if not _CLOCK.fullmatch(typed) and (days := _days(typed)):
        return days
    return (second := int(instant(typed))), second


def instant(typed: str) -> float:
    """The seconds since 1970 of a date with or without a time of day, to the microsecond."""
    try:
        day, hour, rest, half = found.groups() if (found := _CLOCK.fullmatch(typed)) else (typed, 0, "", "")
        if days := _days(day):
            hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
            clock = time.fromisoformat(f"{hours:02}{rest}")
            return days[0] + datetime.combine(date(1970, 1, 1), clock, clock.tzinfo or UTC).timestamp()
        value = datetime.fromisoformat(typed)
        return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    except ValueError:
        raise UsageError(f"cannot read the date {typed!r}; write it as YYYY-MM-DD") from None


@lru_cache(maxsize=1024)
def _days(typed: str) -> tuple[int, int] | None:
    words = re.sub(r"[-/., ]+", " ", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", typed))
    found = set()
    for period, spellings in _SPELLINGS.items():
        for spelling in spellings:
            with suppress(ValueError, OverflowError):
                start = datetime.strptime(words, spelling).replace(tzinfo=UTC)
                found.add((int(start.timestamp()), int(_next(start, period).timestamp()) - 1))
    if len(found) > 1:
        raise UsageError(f"the date {typed!r} could be day first or month first; write it as YYYY-MM-DD")
    return found.pop() if found else None


def periods(period: str, first: int, last: int) -> Iterator[tuple[str, int]]:
    """The name and the last second of each period, from the one that holds `first` to that of `last`."""
    start = datetime.fromtimestamp(min(max(first, 0), _LAST), UTC).replace(hour=0, minute=0, second=0)
    if period == "week":
        start -= timedelta(days=start.weekday())
    elif period != "day":
        start = start.replace(day=1, month=start.month if period == "month" else 1)
    while start.timestamp() <= min(last, _LAST):
        name, start = start.strftime(PERIODS[period]), _next(start, period)
        yield name, int(start.timestamp()) - 1


def _next(start: datetime, period: str) -> datetime:
    if period in ("day", "week"):
        return start + timedelta(days=1 if period == "day" else 7)
    year, month = divmod(start.year * 12 + start.month - 1 + (1 if period == "month" else 12), 12)
    return start.replace(year=year, month=month + 1)

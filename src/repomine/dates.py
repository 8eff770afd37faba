"""Dates as people type them, and the calendar's periods. Everything is in UTC.

A typed date is tried against every spelling that we know, whatever its punctuation. If two spellings give
different days, as for 03/04/2020, it is refused and not guessed.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from time import gmtime, strftime
from typing import NamedTuple

from repomine.errors import UsageError

When = str | int | date | datetime | None
PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}

_LAST = int(datetime(9998, 12, 1, tzinfo=UTC).timestamp())
"""The last second whose year has a successor that `datetime` can hold."""
_DAY_AND_CLOCK = re.compile(
    r"(?P<day>.{8,20}?),?[ T](?P<hour>\d\d?)(?P<after_hour>:\d\d[\d:.,+Z-]*)(?: ?(?P<half>[AaPp])[Mm]| UTC)?"
)
_SPELLINGS = {
    "year": ["%Y"],
    "month": ["%Y %m", "%m %Y", "%b %Y", "%B %Y"],
    "day": ["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"],
}


class Seconds(NamedTuple):
    """A stretch of time, in seconds since 1970. Both ends count."""

    first: int
    last: int


def moment(seconds: int | None) -> datetime | None:
    """None for a clock that no calendar can show."""
    if seconds is None or not 0 <= seconds <= _LAST:
        return None
    return datetime.fromtimestamp(seconds, UTC)


def stamp(value: datetime) -> str:
    """A time as it is stored: one width and one zone, so that text order is time order."""
    return _stamp(value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


@lru_cache(maxsize=1024)  # Many rows in a row have their commit's time.
def _stamp(utc: datetime) -> str:
    return utc.isoformat(timespec="microseconds")


_MINUTE_STAMPS = [f"{hour:02}:{minute:02}:" for hour in range(24) for minute in range(60)]
_SECOND_STAMPS = [f"{second:02}.000000+00:00" for second in range(60)]


def time_of(seconds: int) -> str | None:
    """The stamp of a commit's time, without the cost of a datetime."""
    if not 0 <= seconds <= _LAST:
        return None
    day, second = divmod(seconds, 86400)
    return f"{_day_stamp(day)}{_MINUTE_STAMPS[second // 60]}{_SECOND_STAMPS[second % 60]}"


@lru_cache(1 << 14)
def _day_stamp(day: int) -> str:
    return strftime("%Y-%m-%dT", gmtime(day * 86400))


def span(value: str | int | date | datetime) -> Seconds:
    """The first and the last second that a year, a month, a day or an instant covers."""
    typed = str(value).strip()
    if not _DAY_AND_CLOCK.fullmatch(typed):
        days = _days(typed)
        if days:
            return days
    second = int(instant(typed))
    return Seconds(first=second, last=second)


def instant(typed: str) -> float:
    """The seconds since 1970 of a date with or without a time of day, to the microsecond."""
    try:
        with_clock = _DAY_AND_CLOCK.fullmatch(typed)
        days = _days(with_clock["day"] if with_clock else typed)
        if days:
            return days.first + (_since_midnight(with_clock) if with_clock else 0.0)
        value = datetime.fromisoformat(typed)
        return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    except ValueError:
        raise UsageError(f"cannot read the date {typed!r}; write it as YYYY-MM-DD") from None


def _since_midnight(typed: re.Match[str]) -> float:
    """Seconds from midnight in UTC, which a zone can make negative."""
    hour = int(typed["hour"])
    if typed["half"]:
        hour %= 12
        if typed["half"].lower() == "p":
            hour += 12
    clock = time.fromisoformat(f"{hour:02}{typed['after_hour']}")
    return datetime.combine(date(1970, 1, 1), clock, clock.tzinfo or UTC).timestamp()


@lru_cache(maxsize=1024)
def _days(typed: str) -> Seconds | None:
    """The year, month or day that a text without a time of day names."""
    punctuated = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", typed)
    words = re.sub(r"[-/., ]+", " ", punctuated)
    meanings = set()
    for period, spellings in _SPELLINGS.items():
        for spelling in spellings:
            with suppress(ValueError, OverflowError):
                start = datetime.strptime(words, spelling).replace(tzinfo=UTC)
                end = _next_start(start, period)
                meanings.add(Seconds(first=int(start.timestamp()), last=int(end.timestamp()) - 1))
    if len(meanings) > 1:
        raise UsageError(f"the date {typed!r} could be day first or month first; write it as YYYY-MM-DD")
    return meanings.pop() if meanings else None


def periods(period: str, first: int, last: int) -> Iterator[tuple[str, int]]:
    """The name and the last second of each period, from the one that holds `first` to that of `last`."""
    start = _start_of(period, datetime.fromtimestamp(min(max(first, 0), _LAST), UTC))
    while start.timestamp() <= min(last, _LAST):
        end = _next_start(start, period)
        yield start.strftime(PERIODS[period]), int(end.timestamp()) - 1
        start = end


def _start_of(period: str, within: datetime) -> datetime:
    midnight = within.replace(hour=0, minute=0, second=0)
    if period == "day":
        return midnight
    if period == "week":
        return midnight - timedelta(days=midnight.weekday())
    if period == "month":
        return midnight.replace(day=1)
    return midnight.replace(month=1, day=1)


def _next_start(start: datetime, period: str) -> datetime:
    if period == "day":
        return start + timedelta(days=1)
    if period == "week":
        return start + timedelta(days=7)
    if period == "month" and start.month < 12:
        return start.replace(month=start.month + 1)
    return start.replace(year=start.year + 1, month=1)

"""Cutting a GitHub search into ranges of one qualifier, to get past its cap on results."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from repomine.dates import span
from repomine.errors import UsageError


class Bounds(NamedTuple):
    """Both ends count. None leaves an end open, so that nothing lies outside all slices."""

    low: int | None
    high: int | None


def split(query: str) -> list[str]:
    """A query's terms and qualifiers. A quoted phrase is one."""
    return re.findall(r'(?:"[^"]*"|\S)+', query)


class Axis(NamedTuple):
    """A qualifier whose values are whole numbers, or can be told as such."""

    qualifier: str
    example: str
    read: Callable[[str], tuple[int, int]]
    """The first and last value that a typed one covers: a date is a whole day."""
    write: Callable[[int], str]
    usual: Callable[[], tuple[int, int]]
    """Where values lie. It only guides the halving of an open range."""

    def extract(self, query: str) -> tuple[str, Bounds]:
        """The query without this qualifier, and the range that all its mentions allow."""
        other_words = []
        mentions = []
        for word in split(query):
            name, colon, value = word.partition(":")
            if not colon or name.lower() != self.qualifier:
                other_words.append(word)
                continue
            try:
                mentions.append(self._bounds(value.strip('"')))
            except (ValueError, UsageError):
                advice = f"write it like {self.qualifier}:{self.example}"
                raise UsageError(f"cannot read {word!r}; {advice}") from None
        low = max((bounds.low for bounds in mentions if bounds.low is not None), default=None)
        high = min((bounds.high for bounds in mentions if bounds.high is not None), default=None)
        if low is not None and high is not None and low > high:
            raise UsageError(f"nothing can match the {self.qualifier}: range of {query!r}")
        return " ".join(other_words), Bounds(low, high)

    def limit(self, query: str, within: Bounds) -> str:
        """The query with this qualifier."""
        low, high = within
        if low is not None and high is not None:
            value = f"{self.write(low)}..{self.write(high)}"
        elif low is not None:
            value = f">={self.write(low)}"
        elif high is not None:
            value = f"<={self.write(high)}"
        else:
            return query
        return f"{query} {self.qualifier}:{value}".strip()

    def halves(self, within: Bounds) -> list[Bounds]:
        """Nothing, if the range cannot be split."""
        usual_low, usual_high = self.usual()
        low = usual_low if within.low is None else within.low
        high = usual_high if within.high is None else within.high
        if low >= high:
            return []
        middle = (low + high) // 2
        return [Bounds(within.low, middle), Bounds(middle + 1, within.high)]

    def _bounds(self, value: str) -> Bounds:
        """Of a qualifier's value: `A..B`, where `*` is an open end, or `A` with or without a comparison."""
        if ".." in value:
            start, end = value.split("..")
            low, _ = (None, None) if start == "*" else self.read(start)
            _, high = (None, None) if end == "*" else self.read(end)
            return Bounds(low, high)
        operand = value.lstrip("<>=")
        operator = value.removesuffix(operand)
        first, last = self.read(operand)
        by_operator = {
            "": Bounds(first, last),
            ">": Bounds(last + 1, None),
            ">=": Bounds(first, None),
            "<": Bounds(None, first - 1),
            "<=": Bounds(None, last),
        }
        if operator not in by_operator:
            raise ValueError(value)
        return by_operator[operator]


def _read_time(text: str) -> tuple[int, int]:
    first, last = span(text)
    if not 0 <= first < span(3000).first:
        raise ValueError(text)
    return first, last


def _write_time(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


# Creation times stay still during a crawl, unlike stars. GitHub's oldest repository is of October 2007.
CREATED = Axis(
    qualifier="created",
    example="2020-01-01..2020-06-30",
    read=_read_time,
    write=_write_time,
    usual=lambda: (span("2007-10").first, int(time.time())),
)
# Code search leaves out files of over 384 KiB.
SIZE = Axis(
    qualifier="size",
    example="100..5000",
    read=lambda text: (int(text), int(text)),
    write=str,
    usual=lambda: (0, 384 * 1024),
)

"""Counts, sizes, durations and untrusted text, as a reader sees them."""

import re
from collections.abc import Sequence
from math import floor, isfinite, log10

# Control characters steer a terminal and are not allowed in SVG. Those that turn the direction of writing
# disguise their neighbours.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_UNITS = ("kB", "MB", "GB", "TB")


def printable(text: str) -> str:
    """With each such character as its escape, such as `\\x1b`."""
    if text.isprintable():  # Most texts are, and this is far quicker than the search.
        return text
    return _UNPRINTABLE.sub(lambda found: ascii(found[0]).strip("'"), text)


def clipped(text: str, most: int) -> str:
    """Without its middle, since paths and addresses differ at either end."""
    if len(text) <= most:
        return text
    head = most // 3
    tail = most - head - 1
    return f"{text[:head]}…{text[-tail:]}"


def count(number: float, one: str, many: str = "") -> str:
    """A number with its noun. Give `many` where the plural is not `one` with an s."""
    plural = many or f"{one}s"
    return f"{number:,.0f} {one if number == 1 else plural}"


def enumerated(names: Sequence[str], most: int = 5) -> str:
    """Such as `a, b and c`, or `a, b and 5 more`."""
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most:,} more"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def figure(value: float | None, error: float | None = None) -> str:
    """To three significant digits, and never fewer than the whole part has."""
    if value is None:
        return ""
    decimals = 0
    if value and isfinite(value):
        decimals = max(0, 2 - floor(log10(abs(value))))
    if decimals > 6 or abs(value) >= 1e15:
        return f"{value:.2e}"
    if error:
        return f"{value:,.{decimals}f} ± {error:,.{decimals}f}"
    return f"{value:,.{decimals}f}"


def size(amount: float) -> str:
    """Bytes, in the largest unit of which they round to at least one."""
    text = f"{amount:.0f} B"
    for power, unit in enumerate(_UNITS, 1):
        if amount >= 999.95 * 1000 ** (power - 1):
            text = f"{amount / 1000**power:.1f} {unit}"
    return text


def duration(seconds: float) -> str:
    if round(seconds) < 60:
        return f"{round(seconds, 4):.3g} s"
    if round(seconds) < 3600:
        minutes, rest = divmod(round(seconds), 60)
        return f"{minutes} min {rest} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes} min"

"""Colours that show on a light page and on a dark one."""

import colorsys
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

BLUE = "#4478dc"
ORANGE = "#f0993a"
GREEN = "#2fa58b"
RED = "#dd5a63"
BROWN = "#9a7860"
GREY = "#aab2c0"
SLATE = "#7c8698"
_FIRST = (BLUE, ORANGE, GREEN, RED, "#8f6bd1", "#5cbfe0", "#d9bd3c", "#e58bbd", BROWN, "#7fb956")
_COLD_TO_WARM = (
    (84, 62, 168),
    (56, 112, 204),
    (45, 168, 160),
    (160, 208, 96),
    (250, 204, 72),
    (238, 116, 72),
)
_GOLDEN_ANGLE = 0.381966
_LIGHTNESS = (0.4, 0.72, 0.56)


def nth(place: int) -> str:
    """After the first ten, each hue lies far from those just before it."""
    if place < len(_FIRST):
        return _FIRST[place]
    hue = place * _GOLDEN_ANGLE % 1
    channels = colorsys.hls_to_rgb(hue, _LIGHTNESS[place % len(_LIGHTNESS)], 0.5)
    return _written([255 * channel for channel in channels])


class Palette:
    """A language, author, repository or year has one colour throughout a report."""

    def __init__(self) -> None:
        self._places: dict[str, dict[str, int]] = defaultdict(dict)
        self._years: tuple[int, int] | None = None

    def of(self, column: str, names: Sequence[str]) -> list[str]:
        places = self._places[column]
        return [nth(places.setdefault(name, len(places))) for name in names]

    def of_years(self, names: Sequence[str]) -> list[str]:
        """From cold to warm, over the years of the first chart, which is that of all repositories."""
        years = {name: int(name) for name in names if name.isdecimal()}
        if years and not self._years:
            self._years = min(years.values()), max(years.values())
        return [self._of_year(years[name]) if name in years else SLATE for name in names]

    def _of_year(self, year: int) -> str:
        assert self._years
        first, last = self._years
        stops = np.linspace(first, max(last, first + 1), len(_COLD_TO_WARM))
        channels = zip(*_COLD_TO_WARM, strict=True)
        return _written([float(np.interp(year, stops, channel)) for channel in channels])


def _written(channels: Sequence[float]) -> str:
    return "#" + "".join(f"{round(channel):02x}" for channel in channels)

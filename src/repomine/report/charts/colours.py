"""Colours that show on a light page and on a dark one."""

import colorsys
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

BLUE, ORANGE, GREEN, RED, BROWN = "#4478dc", "#f0993a", "#2fa58b", "#dd5a63", "#9a7860"
GREY, SLATE = "#aab2c0", "#7c8698"
_FIRST = (BLUE, ORANGE, GREEN, RED, "#8f6bd1", "#5cbfe0", "#d9bd3c", "#e58bbd", BROWN, "#7fb956")
_AGES = ((84, 62, 168), (56, 112, 204), (45, 168, 160), (160, 208, 96), (250, 204, 72), (238, 116, 72))
_GOLDEN = 0.381966


def nth(place: int) -> str:
    """After the first ten, each hue lies far from those just before it."""
    if place < len(_FIRST):
        return _FIRST[place]
    parts = colorsys.hls_to_rgb(place * _GOLDEN % 1, (0.4, 0.72, 0.56)[place % 3], 0.5)
    return _written([255 * part for part in parts])


def _written(parts: Sequence[float]) -> str:
    return "#" + "".join(f"{round(part):02x}" for part in parts)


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
        first, last = self._years or (0, 0)
        stops = np.linspace(first, max(last, first + 1), len(_AGES))
        return [
            _written([float(np.interp(years[name], stops, part)) for part in zip(*_AGES, strict=True)])
            if name in years
            else SLATE
            for name in names
        ]

"""The kinds of chart. Each holds plain names and numbers, and escapes them as it makes its plotly.js view."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from repomine.report.charts.colours import BLUE, RED
from repomine.report.labels import label, name, wrapped

REST = "all the rest"
"""The series that gathers the small ones."""

Colour = Annotated[str, Meta(pattern=r"\A#[0-9a-f]{6}\Z")]
DateFormat = Annotated[str, Meta(pattern=r"\A[-%A-Za-z]*\Z")]
Numbers = Sequence[float | int | None]
Shape = Literal["layers", "lines", "columns"]


@dataclass
class View:
    """A plotly.js figure."""

    traces: list[dict[str, Any]]
    layout: dict[str, Any]
    x: Sequence[Any] | None = None
    """Stored once for the traces that have none of their own."""


class Series(Struct):
    name: str
    values: Numbers
    """Along an axis that it shares with the others."""
    colour: Colour

    def __post_init__(self) -> None:
        self.values = rounded(self.values)


class OverTime(Struct, tag=True):
    """Stacked areas, lines, or stacked columns, of which the negative ones hang below the axis."""

    shape: Shape
    times: Sequence[float]
    """Seconds since 1970."""
    series: Sequence[Series]
    unit: str
    dates: DateFormat

    def view(self) -> View:
        traces = [
            self._look(series) | {"name": wrapped(series.name), "y": series.values} for series in self.series
        ]
        layout = {
            "xaxis": axis(type="date", hoverformat=self.dates, showgrid=False) | self._ticks(),
            "yaxis": axis(self.unit, rangemode="tozero", hoverformat=",~f"),
            "hovermode": "x unified",
            "showlegend": any(series.name != self.unit for series in self.series),
            "height": max(320, 70 + 19 * len(self.series)),  # The hover lists them all, and must fit.
        }
        if self.shape == "columns":
            layout |= {"barmode": "relative", "bargap": 0.1}
        return View(traces, layout, _instants(self.times))

    def _ticks(self) -> dict[str, str]:
        """Left to itself, the library puts days between a few months, and months between a few years."""
        days = (max(self.times, default=0) - min(self.times, default=0)) / 86400
        if self.dates == "%Y-%m" and days < 200:
            return {"dtick": "M1", "tickformat": "%b %Y"}
        if self.dates == "%Y" and days < 2000:
            return {"dtick": "M12", "tickformat": "%Y"}
        return {}

    def _look(self, series: Series) -> dict[str, Any]:
        colour = series.colour
        if self.shape == "columns":
            return {"type": "bar", "marker": {"color": colour}}
        if self.shape == "layers":
            line = {"width": 0, "color": colour}
            return {"stackgroup": "all", "mode": "lines", "fillcolor": colour, "line": line}
        points = len(series.values) - series.values.count(None)
        return {
            "mode": "lines" if points > 20 else "lines+markers",
            "connectgaps": True,
            "line": {"color": colour, "width": 2},
        }


class Bars(Struct, tag=True):
    """The first is on top."""

    names: Sequence[str]
    values: Numbers
    unit: str
    colours: Sequence[Colour] = ()

    @classmethod
    def of(cls, ranking: Iterable[Sequence[Any]], unit: str, colours: Sequence[str] = ()) -> "Bars":
        """From pairs of a name and a value."""
        names, values = zip(*ranking, strict=True)
        return cls(list(map(name, names)), rounded(values), unit, colours)

    def view(self) -> View:
        trace = {
            "type": "bar",
            "orientation": "h",
            "x": self.values,
            "y": list(range(len(self.names))),
            "marker": {"color": self.colours or BLUE},
            "hovertext": list(map(wrapped, self.names)),
            "hovertemplate": "%{hovertext}<br><b>%{x:,~f}</b><extra></extra>",
            "texttemplate": "%{x:,.2~f}",
            "textposition": "outside",
            "cliponaxis": False,
        }
        layout = {
            "xaxis": axis(self.unit, showticklabels=False, showgrid=False, showline=False, ticks=""),
            "yaxis": named_axis(self.names, autorange="reversed"),
            "height": 50 + 26 * max(len(self.names), 3),
            "margin": {"r": 50},
            "bargap": 0.25,
        }
        return View([trace], layout)


class Histogram(Struct, tag=True):
    bins: dict[str, float]
    """From left to right."""
    across: str
    unit: str

    def view(self) -> View:
        trace = {
            "type": "bar",
            "y": rounded(list(self.bins.values())),
            "x": list(range(len(self.bins))),
            "marker": {"color": BLUE},
            "hovertemplate": "%{x}<br><b>%{y:,}</b><extra></extra>",
        }
        across = named_axis(list(self.bins)) | axis(self.across)
        return View([trace], {"xaxis": across, "yaxis": axis(self.unit), "bargap": 0.08})


class Scatter(Struct, tag=True):
    """On logarithmic axes, so all values are above zero."""

    names: Sequence[str]
    xs: Sequence[float]
    ys: Sequence[float]
    across: str
    up: str
    marked: int
    """So many of the first points stand out."""

    @property
    def named(self) -> int:
        """So many of the first points carry their rank. Names would overlap, and are often alike."""
        return min(self.marked, 3)

    def view(self) -> View:
        is_marked = [place < self.marked for place in range(len(self.names))]
        values = f"{label(self.across)}: %{{x:,}}, {label(self.up)}: %{{y:,}}"
        trace = {
            "mode": "markers+text",
            "text": [str(rank) for rank in range(1, self.named + 1)],
            "textposition": "middle center",
            "textfont": {"size": 11},
            "x": rounded(self.xs),
            "y": rounded(self.ys),
            "hovertext": list(map(wrapped, self.names)),
            "hovertemplate": f"<b>%{{hovertext}}</b><br>{values}<extra></extra>",
            "marker": {
                "color": [RED if marked else BLUE for marked in is_marked],
                "size": [15 if marked else 7 for marked in is_marked],
                "line": {"width": 0},
            },
        }
        layout = {
            "xaxis": log_axis(self.across, min(self.xs), max(self.xs)),
            "yaxis": log_axis(self.up, min(self.ys), max(self.ys)),
        }
        return View([trace], layout)


class HeatMap(Struct, tag=True):
    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Numbers]
    unit: str

    def __post_init__(self) -> None:
        self.cells = [rounded(row) for row in self.cells]

    def view(self) -> View:
        values = [cell for row in self.cells for cell in row if cell is not None]
        trace = {
            "type": "heatmap",
            "z": self.cells,
            "customdata": self._names_of_cells(),
            "zmin": min(0, *values),
            "zmax": max(values),
            "xgap": 1,
            "ygap": 1,
            "hoverongaps": False,
            "hovertemplate": "%{customdata[0]}<br>%{customdata[1]}<br><b>%{z:,~f}</b><extra></extra>",
            "colorbar": {
                "title": {"text": label(self.unit), "side": "right"},
                "thickness": 10,
                "outlinewidth": 0,
            },
        }
        if len(self.columns) <= 8:
            trace |= {"texttemplate": "%{z:,.2~f}", "showscale": False}
        rows = self.rows
        columns = self.columns
        # Names that would not fit side by side are numbered, so that they need no room below the cells.
        if rows == columns and len(columns) * max(len(name(column)) for column in columns) > 32:
            columns = [str(number) for number in range(1, len(rows) + 1)]
            rows = [f"{name(row)} · {number}" for row, number in zip(rows, columns, strict=True)]
        layout = {
            "xaxis": named_axis(columns, tickangle=0, tickfont={"size": 11}),
            "yaxis": named_axis(rows, autorange="reversed"),
            "height": max(min(340, 60 + 50 * len(rows)), 60 + 20 * len(rows)),
        }
        return View([trace], layout)

    def _names_of_cells(self) -> list[list[tuple[str, str] | None]]:
        columns = list(map(wrapped, self.columns))
        return [
            [None if cell is None else (row, column) for column, cell in zip(columns, cells, strict=True)]
            for row, cells in zip(map(wrapped, self.rows), self.cells, strict=True)
        ]


Plot = OverTime | Bars | Histogram | Scatter | HeatMap


def axis(title: str = "", **settings: Any) -> dict[str, Any]:
    return {"title": {"text": label(title) if title else ""}, **settings}


def log_axis(title: str, low: float, high: float) -> dict[str, Any]:
    """For values from `low` to `high`, both above zero."""
    found = axis(title, type="log", tickformat=",~r", hoverformat=",.3~r", minorloglabels="complete")
    if high >= 1000 * low:
        found["dtick"] = 1
    elif high >= 4 * low:
        found["dtick"] = "D2"  # At 1, 2 and 5.
    return found


def named_axis(names: Sequence[object], **settings: Any) -> dict[str, Any]:
    """Names stand at 0, 1, 2, so that none is taken for a number or a date, or merged with its twin."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": list(map(label, names))}
    return {"type": "linear", "showgrid": False, "ticks": "", "showline": False, **ticks, **settings}


def rounded(values: Any) -> list[float | None]:
    """Whole numbers exactly, others to five digits, which keeps the page small."""
    return [_rounded(value) for value in np.asarray(values, float).tolist()]


def _rounded(value: float) -> float | None:
    if not np.isfinite(value):
        return None
    return int(value) if value.is_integer() else float(f"{value:.5g}")


def _instants(times: Sequence[float]) -> list[str]:
    # As numbers, plotly.js would show them in the reader's time zone.
    texts = np.datetime_as_string(np.array(times, "int64").astype("datetime64[s]")).tolist()
    return [text.removesuffix("T00:00:00") for text in texts]

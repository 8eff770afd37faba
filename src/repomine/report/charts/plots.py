"""The kinds of chart, as plotly.js figures. Names come in as plain text, and are escaped here."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from repomine.report.charts.colours import BLUE, RED
from repomine.report.html.parts import View
from repomine.report.labels import label, name, wrapped

REST = "all the rest"
"""The series that gathers the small ones."""


class Series(NamedTuple):
    name: str
    values: Sequence[float | None]
    """Along an axis that it shares with the others."""
    colour: str


def axis(title: str = "", **settings: Any) -> dict[str, Any]:
    return {"title": {"text": label(title) if title else ""}, **settings}


def log_axis(title: str, low: float, high: float) -> dict[str, Any]:
    """For values from `low` to `high`, both above zero."""
    ticks = {} if high < 4 * low else {"dtick": "D2" if high < 1000 * low else 1}
    return axis(title, type="log", tickformat=",~r", hoverformat=",.3~r", minorloglabels="complete", **ticks)


def named_axis(names: Sequence[object], **settings: Any) -> dict[str, Any]:
    """Names stand at 0, 1, 2, so that none is taken for a number or a date, or merged with its twin."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": list(map(label, names))}
    return {"type": "linear", "showgrid": False, "ticks": "", "showline": False, **ticks, **settings}


def rounded(values: Any) -> list[float | None]:
    """Whole numbers exactly, others to five digits, which keeps the page small."""
    return [
        None if not np.isfinite(value) else int(value) if value.is_integer() else float(f"{value:.5g}")
        for value in np.asarray(values, float).tolist()
    ]


def _over_time(
    times: Sequence[float], series: Sequence[Series], looks: list[dict[str, Any]], unit: str, dates: str
) -> View:
    """`times` are seconds since 1970, and `dates` is their format."""
    traces = [
        look | {"name": wrapped(one.name), "y": rounded(one.values)}
        for one, look in zip(series, looks, strict=True)
    ]
    layout = {
        "xaxis": axis(type="date", hoverformat=dates, showgrid=False),
        "yaxis": axis(unit, rangemode="tozero", hoverformat=",~f"),
        "hovermode": "x unified",
        "showlegend": any(one.name != unit for one in series),
        "height": max(320, 70 + 19 * len(series)),  # The hover lists them all, and must fit.
    }
    return View(traces, layout, _instants(times))


def layers(times: Sequence[float], series: Sequence[Series], unit: str, dates: str) -> View:
    """Stacked areas."""
    looks = [
        {"stackgroup": "all", "mode": "lines", "fillcolor": colour, "line": {"width": 0, "color": colour}}
        for *_, colour in series
    ]
    return _over_time(times, series, looks, unit, dates)


def curves(times: Sequence[float], series: Sequence[Series], unit: str, dates: str) -> View:
    looks = [
        {
            "mode": "lines" if len(values) - values.count(None) > 20 else "lines+markers",
            "connectgaps": True,
            "line": {"color": colour, "width": 2},
        }
        for _, values, colour in series
    ]
    return _over_time(times, series, looks, unit, dates)


def columns(times: Sequence[float], series: Sequence[Series], unit: str, dates: str) -> View:
    """Stacked bars over time. What is negative hangs below the axis."""
    looks = [{"type": "bar", "marker": {"color": colour}} for *_, colour in series]
    view = _over_time(times, series, looks, unit, dates)
    view.layout |= {"barmode": "relative", "bargap": 0.1}
    return view


def _instants(times: Sequence[float]) -> list[str]:
    # As numbers, plotly.js would show them in the reader's time zone.
    texts = np.datetime_as_string(np.array(times, "int64").astype("datetime64[s]")).tolist()
    return [text.removesuffix("T00:00:00") for text in texts]


def bars(ranking: Sequence[tuple[Any, ...]], unit: str, colours: Sequence[str] = BLUE) -> View:
    """From (name, value) pairs, the first on top."""
    names, values = zip(*ranking, strict=True)
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": rounded(values),
        "y": list(range(len(names))),
        "marker": {"color": colours},
        "hovertext": list(map(wrapped, names)),
        "hovertemplate": "%{hovertext}<br><b>%{x:,~f}</b><extra></extra>",
        "texttemplate": "%{x:,.2~f}",
        "textposition": "outside",
        "cliponaxis": False,
    }
    layout = {
        "xaxis": axis(unit, showticklabels=False, showgrid=False, showline=False, ticks=""),
        "yaxis": named_axis(names, autorange="reversed"),
        "height": 50 + 26 * max(len(names), 3),
        "margin": {"r": 50},
        "bargap": 0.25,
    }
    return View([trace], layout)


def histogram(bins: Sequence[tuple[Any, ...]], across: str, unit: str) -> View:
    """From (name, count) pairs, left to right."""
    names, counts = zip(*bins, strict=True)
    trace = {"type": "bar", "y": rounded(counts), "x": list(range(len(bins))), "marker": {"color": BLUE}}
    layout = {"xaxis": named_axis(names) | axis(across), "yaxis": axis(unit), "bargap": 0.08}
    return View([trace | {"hovertemplate": "%{x}<br><b>%{y:,}</b><extra></extra>"}], layout)


def scatter(points: Sequence[tuple[Any, ...]], across: str, down: str, marked: int) -> View:
    """From (name, x, y), with both above zero. The first points stand out."""
    names, xs, ys = zip(*points, strict=True)
    trace = {
        "mode": "markers+text",
        "text": [label(it.rpartition("/")[2][-24:]) for it in names[: min(marked, 3)]],
        "textposition": ["top center", "middle left", "bottom center"],
        "textfont": {"size": 11},
        "x": rounded(xs),
        "y": rounded(ys),
        "hovertext": list(map(wrapped, names)),
        "hovertemplate": f"<b>%{{hovertext}}</b><br>{across}: %{{x:,}}, {down}: %{{y:,}}<extra></extra>",
        "marker": {
            "color": [RED if place < marked else BLUE for place in range(len(points))],
            "size": [11 if place < marked else 7 for place in range(len(points))],
            "line": {"width": 0},
        },
    }
    axes = {"xaxis": log_axis(across, min(xs), max(xs)), "yaxis": log_axis(down, min(ys), max(ys))}
    return View([trace], axes)


def heat(rows: Sequence[object], across: Sequence[object], values: Any, unit: str) -> View:
    cells = [rounded(row) for row in values]
    down, along = list(map(wrapped, rows)), list(map(wrapped, across))
    trace = {
        "type": "heatmap",
        "z": cells,
        "customdata": [
            [None if cell is None else (one, other) for other, cell in zip(along, row, strict=True)]
            for one, row in zip(down, cells, strict=True)
        ],
        "zmin": min(0.0, float(np.nanmin(values))),
        "zmax": float(np.nanmax(values)),
        "xgap": 1,
        "ygap": 1,
        "hoverongaps": False,
        "hovertemplate": "%{customdata[0]}<br>%{customdata[1]}<br><b>%{z:,~f}</b><extra></extra>",
        "colorbar": {"title": {"text": label(unit), "side": "right"}, "thickness": 10, "outlinewidth": 0},
    }
    if len(across) <= 8:
        trace |= {"texttemplate": "%{z:,.2~f}", "showscale": False}
    # Names that would not fit side by side are numbered, so that they need no room below the cells.
    if rows == across and len(across) * max(len(name(it)) for it in across) > 32:
        across = range(1, len(rows) + 1)
        rows = [f"{name(it)} · {number}" for it, number in zip(rows, across, strict=True)]
    layout = {
        "xaxis": named_axis(across, tickangle=0, tickfont={"size": 11}),
        "yaxis": named_axis(rows, autorange="reversed"),
        "height": max(min(340, 60 + 50 * len(rows)), 60 + 20 * len(rows)),
    }
    return View([trace], layout)

"""A run's workers over time: a bar for each job and fetch, or, with too many, how busy they were."""

import heapq
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from repomine import formatting
from repomine.report import labels
from repomine.report.charts import colours, plots
from repomine.report.charts.plots import View
from repomine.report.pages.activity import DETAILED, Occupation, RunActivity
from repomine.report.parts import PlotlyChart

_MOST_ROWS = 80
_MOST_BANDS = 30
_STEPS = 200
_SIDES = (Occupation.WORK, Occupation.FETCH)


class _Look(NamedTuple):
    name: str
    colour: str


_LOOKS = {
    Occupation.WORK: _Look("work", colours.BLUE),
    Occupation.FETCH: _Look("fetching", colours.ORANGE),
    Occupation.LOST_WORK: _Look("work that failed or was stopped", colours.RED),
    Occupation.LOST_FETCH: _Look("fetch that failed or was stopped", colours.BROWN),
}


class _BarRows(NamedTuple):
    of_spans: np.ndarray
    ticks: dict[float, str]
    """The name of each worker's work and of its fetching, by the middle of their rows."""
    height: float


def timeline(activity: RunActivity) -> PlotlyChart:
    title = "Timeline of each worker"
    if not _has_spans(activity):
        return PlotlyChart(title, None)
    rows = _rows(activity) if len(activity.spans.start) <= DETAILED else None
    if rows:
        view = _bars(activity, rows)
        note = "A row for each slot, and for each fetch beside them."
    else:
        view = _shades(activity)
        note = "A stronger colour is busier: blue for the share of slots at work, orange for fetch lanes."
    if len(activity.invocations) > 1:
        note += " Dashed lines mark where the command was started again."
    return PlotlyChart(title, view, note)


def load(activity: RunActivity) -> PlotlyChart:
    title = "Jobs and fetches under way"
    if not _has_spans(activity):
        return PlotlyChart(title, None)
    busy = _busy(activity, activity.spans.side, len(_SIDES))
    traces = [
        {
            "name": _LOOKS[side].name,
            "y": plots.rounded(busy[side].round(2)),
            "line": {"color": _LOOKS[side].colour, "width": 1.5},
            "mode": "lines",
            "fill": "tozeroy",
            "fillcolor": _LOOKS[side].colour + "30",
        }
        for side in _SIDES
    ]
    layout = {"yaxis": plots.axis("at once", rangemode="tozero"), "hovermode": "x unified"}
    return PlotlyChart(title, View(traces, clock(activity) | layout, _middles(activity)), wide=False)


def clock(activity: RunActivity) -> dict[str, Any]:
    """The layout that a run's charts share."""
    unit = labels.time_unit(activity.now)
    dashed = {"color": colours.SLATE, "width": 1, "dash": "dash"}
    restarts = [invocation.start / unit.seconds for invocation in activity.invocations[1:100]]
    shapes = [
        {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": dashed}
        for x in restarts
    ]
    across = plots.axis(unit.name, range=[0, activity.now / unit.seconds], hoverformat=".3~r")
    return {"xaxis": across, "shapes": shapes, "showlegend": True}


def _has_spans(activity: RunActivity) -> bool:
    return len(activity.spans.start) > 0 and activity.now > 0


def _rows(activity: RunActivity) -> _BarRows | None:
    """None if they would be too many."""
    spans = activity.spans
    sides = spans.side
    of_spans = np.zeros(len(spans.start))
    ticks = {}
    top = 0.0
    for name, worker in sorted(activity.workers.items()):
        for side in _SIDES:
            chosen = np.flatnonzero((spans.worker == worker.number) & (sides == side))
            if side is Occupation.FETCH and not len(chosen):
                continue
            lanes = _lanes(spans.start[chosen], spans.end[chosen])
            of_spans[chosen] = top + lanes
            rows = int(lanes.max(initial=0)) + 1
            ticks[top + (rows - 1) / 2] = f"{name}: {_LOOKS[side].name}"
            top += rows + 0.2
        top += 0.5
        if top > _MOST_ROWS:
            return None
    return _BarRows(of_spans, ticks, top)


def _bars(activity: RunActivity, rows: _BarRows) -> View:
    spans = activity.spans
    seconds = spans.seconds
    unit = labels.time_unit(activity.now)
    has_room_for_outlines = len(seconds) < 60 * rows.height
    traces = []
    for occupation, look in _LOOKS.items():
        chosen = np.flatnonzero(spans.occupation == occupation)
        if not len(chosen):
            continue
        hovers = [
            f"{labels.wrapped(activity.names[span])}<br>{formatting.duration(seconds[span])}"
            for span in chosen
        ]
        traces.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": look.name,
                "base": (spans.start[chosen] / unit.seconds).round(6).tolist(),
                "x": plots.rounded(seconds[chosen] / unit.seconds),
                "y": plots.rounded(rows.of_spans[chosen]),
                "width": 0.86,
                "marker": {"color": look.colour, "line": {"width": 0.6 if has_room_for_outlines else 0}},
                "hovertext": hovers,
                "hoverinfo": "text",
            }
        )
    down = plots.named_axis(
        list(rows.ticks.values()), tickvals=plots.rounded(list(rows.ticks)), range=[rows.height - 1, -0.7]
    )
    pixels = round(100 + min(30 * rows.height, 300 + 7 * rows.height))
    return View(traces, clock(activity) | {"yaxis": down, "barmode": "overlay", "height": pixels})


def _lanes(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """A row for each span, so that none overlap. The trace does not say which slot ran a job."""
    lanes = np.zeros(len(starts), int)
    free: list[int] = []
    taken_until: list[tuple[float, int]] = []
    for span in np.lexsort((ends, starts)):
        while taken_until and taken_until[0][0] <= starts[span]:
            _, lane = heapq.heappop(taken_until)
            heapq.heappush(free, lane)
        lanes[span] = heapq.heappop(free) if free else len(taken_until)
        heapq.heappush(taken_until, (ends[span], lanes[span]))
    return lanes


def _shades(activity: RunActivity) -> View:
    """Workers are grouped into bands. Each band has a row for its work, and one for its fetching."""
    names = sorted(activity.workers)
    size = ceil(len(names) / _MOST_BANDS)
    bands = [names[start : start + size] for start in range(0, len(names), size)]
    first_row = np.zeros(len(names), int)
    room = np.zeros(len(bands) * len(_SIDES))
    for place, name in enumerate(names):
        worker = activity.workers[name]
        row = place // size * len(_SIDES)
        first_row[worker.number] = row
        room[row + Occupation.WORK] += worker.slots
        room[row + Occupation.FETCH] += worker.lanes or worker.slots
    busy = _busy(activity, first_row[activity.spans.worker] + activity.spans.side, len(room))
    percents = (100 * busy / np.maximum(room.reshape(-1, 1), 1)).round()
    band_names = [f"{first} and {len(others)} more" if others else first for first, *others in bands]
    layout = {
        "yaxis": plots.named_axis(band_names, autorange="reversed"),
        "height": 110 + max(100, 22 * len(bands)),
    }
    return View([_shade(percents, side) for side in _SIDES], clock(activity) | layout, _middles(activity))


def _shade(percents: np.ndarray, side: Occupation) -> dict[str, Any]:
    look = _LOOKS[side]
    return {
        "type": "heatmap",
        "z": [plots.rounded(row) if place % 2 == side else [None] for place, row in enumerate(percents)],
        "y": [place / 2 - 0.25 for place in range(len(percents))],
        "colorscale": [[0, look.colour + "00"], [1, look.colour]],
        "zmin": 0,
        "zmax": 100,
        "name": look.name,
        "showscale": False,
        "showlegend": True,
        "hoverongaps": False,
        "hovertemplate": f"{look.name}: %{{z}}% busy<extra></extra>",
    }


def _middles(activity: RunActivity) -> list[float | None]:
    seconds = (np.arange(_STEPS) + 0.5) * activity.now / _STEPS
    return plots.rounded(seconds / labels.time_unit(activity.now).seconds)


def _busy(activity: RunActivity, row_of_span: np.ndarray, rows: int) -> np.ndarray:
    """For each row and step of time, the mean number of its spans that were under way."""
    changes = np.zeros((rows, _STEPS + 2))
    for times, sign in ((activity.spans.start, 1), (activity.spans.end, -1)):
        fraction, step = np.modf(times.clip(0, activity.now) / activity.now * _STEPS)
        np.add.at(changes, (row_of_span, step.astype(int)), sign * (1 - fraction))
        np.add.at(changes, (row_of_span, step.astype(int) + 1), sign * fraction)
    return changes.cumsum(axis=1)[:, :_STEPS].clip(0)

"""A run's workers over time: a bar for each job and fetch, or, with too many, how busy they were."""

import heapq
from math import ceil
from typing import Any

import numpy as np

from repomine import formatting
from repomine.report import labels
from repomine.report.charts import colours, plots
from repomine.report.html.parts import Chart, View
from repomine.report.pages.activity import DETAILED, Occupation, RunActivity

_ROWS, _BANDS, _STEPS = 80, 30, 200
_LOOKS = {
    Occupation.WORK: ("work", colours.BLUE),
    Occupation.FETCH: ("fetching", colours.ORANGE),
    Occupation.LOST_WORK: ("work that failed or was stopped", colours.RED),
    Occupation.LOST_FETCH: ("fetch that failed or was stopped", colours.BROWN),
}


def timeline(activity: RunActivity) -> Chart:
    title = "Timeline of each worker"
    if not (len(activity.spans) and activity.now):
        return Chart(title, None)
    resumed = " Dashed lines mark where the command was started again." * (len(activity.invocations) > 1)
    if len(activity.spans) <= DETAILED and (view := _bars(activity)):
        return Chart(title, view, "A row for each slot, and for each fetch beside them." + resumed)
    note = "A stronger colour is busier: blue for the share of slots at work, orange for fetch lanes."
    return Chart(title, _shades(activity), note + resumed)


def load(activity: RunActivity) -> Chart:
    title = "Jobs and fetches under way"
    if not (len(activity.spans) and activity.now):
        return Chart(title, None)
    busy = _busy(activity, activity.spans[:, 1].astype(int) % 2, 2)
    traces = [
        {"name": name, "y": plots.rounded(values.round(2)), "line": {"color": colour, "width": 1.5}}
        | {"mode": "lines", "fill": "tozeroy", "fillcolor": colour + "30"}
        for values, (name, colour) in zip(busy, _LOOKS.values(), strict=False)
    ]
    layout = {"yaxis": plots.axis("at once", rangemode="tozero"), "hovermode": "x unified"}
    return Chart(title, View(traces, clock(activity) | layout, _middles(activity)), wide=False)


def clock(activity: RunActivity) -> dict[str, Any]:
    """The layout that a run's charts share."""
    unit, length = labels.time_unit(activity.now)
    restarts = [
        {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1}
        | {"line": {"color": colours.SLATE, "width": 1, "dash": "dash"}}
        for x in (invocation.start / length for invocation in activity.invocations[1:100])
    ]
    across = plots.axis(unit, range=[0, activity.now / length], hoverformat=".3~r")
    return {"xaxis": across, "shapes": restarts, "showlegend": True}


def _bars(activity: RunActivity) -> View | None:
    spans, length = activity.spans, labels.time_unit(activity.now)[1]
    rows, ticks, names, top = np.zeros(len(spans)), [], [], 0.0
    for name, machine in sorted(activity.machines.items()):
        for side, doing in enumerate(("work", "fetching")):
            chosen = np.flatnonzero((spans[:, 0] == machine.number) & (spans[:, 1] % 2 == side))
            lanes = _lanes(spans[chosen, 2:])
            rows[chosen] = top + lanes
            if count := int(lanes.max()) + 1 if len(chosen) else 1 - side:
                ticks.append(top + (count - 1) / 2)
                names.append(f"{name}: {doing}")
                top += count + 0.2
        if (top := top + 0.5) > _ROWS:
            return None
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "base": (spans[chosen, 2] / length).round(6).tolist(),
            "x": plots.rounded((spans[chosen, 3] - spans[chosen, 2]) / length),
            "y": plots.rounded(rows[chosen]),
            "width": 0.86,
            "marker": {"color": colour, "line": {"width": 0.6 * (len(spans) < 60 * top)}},
            "hovertext": [
                f"{labels.wrapped(activity.names[i])}<br>{formatting.duration(spans[i, 3] - spans[i, 2])}"
                for i in chosen
            ],
            "hoverinfo": "text",
        }
        for kind, (name, colour) in _LOOKS.items()
        if len(chosen := np.flatnonzero(spans[:, 1] == kind))
    ]
    down = plots.named_axis(names, tickvals=plots.rounded(ticks), range=[top - 1, -0.7])
    layout = {
        "yaxis": down,
        "barmode": "overlay",
        "height": round(100 + min(30 * top, 300 + 7 * top)),
    }
    return View(traces, clock(activity) | layout)


def _lanes(spans: np.ndarray) -> np.ndarray:
    """A row for each (start, end), so that none overlap. The trace does not say which slot ran a job."""
    lanes = np.zeros(len(spans), int)
    free: list[int] = []
    taken: list[tuple[float, int]] = []
    for place in np.lexsort((spans[:, 1], spans[:, 0])):
        while taken and taken[0][0] <= spans[place, 0]:
            heapq.heappush(free, heapq.heappop(taken)[1])
        lanes[place] = heapq.heappop(free) if free else len(taken)
        heapq.heappush(taken, (spans[place, 1], lanes[place]))
    return lanes


def _shades(activity: RunActivity) -> View:
    machines = sorted(activity.machines.items())
    size = ceil(len(machines) / _BANDS)
    bands = [machines[start : start + size] for start in range(0, len(machines), size)]
    band_of = np.zeros(len(machines), int)
    band_of[[machine.number for _, machine in machines]] = np.arange(len(machines)) // size
    spans = activity.spans
    busy = _busy(activity, 2 * band_of[spans[:, 0].astype(int)] + spans[:, 1].astype(int) % 2, 2 * len(bands))
    room = np.array([np.sum([(m.slots, m.lanes or m.slots) for _, m in band], axis=0) for band in bands])
    shares = (100 * busy / np.maximum(room.reshape(-1, 1), 1)).round()
    traces = [
        {
            "type": "heatmap",
            "z": [plots.rounded(row) if place % 2 == side else [None] for place, row in enumerate(shares)],
            "y": [place / 2 - 0.25 for place in range(len(shares))],
            "colorscale": [[0, colour + "00"], [1, colour]],
            "zmin": 0,
            "zmax": 100,
            "name": name,
            "showscale": False,
            "showlegend": True,
            "hoverongaps": False,
            "hovertemplate": f"{name}: %{{z}}% busy<extra></extra>",
        }
        for side, (name, colour) in enumerate(list(_LOOKS.values())[:2])
    ]
    names = [band[0][0] + f" and {len(band) - 1} more" * (len(band) > 1) for band in bands]
    down = plots.named_axis(names, autorange="reversed")
    layout = {"yaxis": down, "height": 110 + max(100, 22 * len(bands))}
    return View(traces, clock(activity) | layout, _middles(activity))


def _middles(activity: RunActivity) -> list[float | None]:
    return plots.rounded(
        (np.arange(_STEPS) + 0.5) * activity.now / _STEPS / labels.time_unit(activity.now)[1]
    )


def _busy(activity: RunActivity, rows: np.ndarray, count: int) -> np.ndarray:
    """For each row and step of time, the mean number of its spans that were under way."""
    changes = np.zeros((count, _STEPS + 2))
    for column, sign in ((2, 1), (3, -1)):
        part, step = np.modf(activity.spans[:, column].clip(0, activity.now) / activity.now * _STEPS)
        np.add.at(changes, (rows, step.astype(int)), sign * (1 - part))
        np.add.at(changes, (rows, step.astype(int) + 1), sign * part)
    return changes.cumsum(axis=1)[:, :_STEPS].clip(0)

"""A real run cuts its histories to suit its slots. A replay on other slots must cut them anew.

A *walk* is all the ranges that one job created for one task and repository. They are laid end to end as
single units, which within a range are taken to have lasted equally long, and are cut as a real run cuts
them. A walk that comes out as one range is done by the job that created it. A job that came after
some of a walk's old ranges comes after all its new ones.
"""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from repomine.scheduling.range_sizes import cut
from repomine.simulation.scenarios.schema import JobRow

_UNCOUNTED = 1000
"""The units of a history whose length the trace does not hold."""


class _WalkKey(NamedTuple):
    parent: str
    task: str
    resource: str | None
    after: tuple[str, ...] = ()


class _UnitOfRange(NamedTuple):
    """One commit or snapshot."""

    row: JobRow
    units_in_row: int


def recut(rows: list[JobRow], slots_before: int, slots_now: int) -> list[JobRow]:
    """The jobs of a run on `slots_before` slots, had it had `slots_now`."""
    if slots_now == slots_before:
        return rows
    total_seconds = sum(row.seconds for row in rows)
    kept, walks = _separate_walks(rows, slots_before, slots_now)
    new_ranges: list[JobRow] = []
    new_names: dict[str | None, list[str]] = {}
    for walk, ranges in walks.items():
        units = _units(ranges)
        seconds = [unit.row.seconds / unit.units_in_row for unit in units]
        parts = cut(seconds, slots_now, others=total_seconds - sum(seconds))
        if len(parts) == 1 and kept[walk.parent].resource == walk.resource and not walk.after:
            kept[walk.parent].seconds += sum(seconds)
            parts = []
        names = []
        for part in parts:
            name = f"range {len(new_ranges)}"
            names.append(name)
            features = _summed_features(units[part])
            new_ranges.append(replace(ranges[0], name=name, seconds=sum(seconds[part]), features=features))
        new_names.update({old.name: names for old in ranges if old.name not in kept})
    for row in kept.values():
        row.after = tuple(dict.fromkeys(new for old in row.after for new in new_names.get(old, [old])))
    return [*kept.values(), *new_ranges]


def _separate_walks(
    rows: list[JobRow], slots_before: int, slots_now: int
) -> tuple[dict[str | int, JobRow], dict[_WalkKey, list[JobRow]]]:
    """Copies of the jobs that are no ranges, by name or else by place, and the ranges of each walk."""
    parents = {row.parent for row in rows if row.parent}
    # A range that comes after a sibling was created by it: see `precedence`.
    parents.update(name for row in rows if row.features for name in row.after)
    first_look_seconds = min(row.seconds for row in rows)
    kept: dict[str | int, JobRow] = {}
    walks: dict[_WalkKey, list[JobRow]] = defaultdict(list)
    for place, row in enumerate(rows):
        is_childless = row.name not in parents
        if row.parent and row.features and is_childless:
            walks[_WalkKey(row.parent, row.task, row.resource, row.after)].append(row)
        elif slots_before == 1 and row.name and is_childless and not row.after:
            # It has walked its whole history itself, so we part the first look from the walk.
            first_look = replace(row, seconds=min(first_look_seconds, row.seconds / slots_now))
            rest = replace(
                row,
                task=f"{row.task} range",
                seconds=row.seconds - first_look.seconds,
                features=row.features or {"commits": _UNCOUNTED},
                parent=row.name,
            )
            kept[row.name] = first_look
            walks[_WalkKey(row.name, rest.task, row.resource)].append(rest)
        else:
            kept[row.name or place] = replace(row)
    return kept, walks


def _units(ranges: list[JobRow]) -> list[_UnitOfRange]:
    units = []
    for row in ranges:
        commits = (row.features or {}).get("commits", _UNCOUNTED)
        count = max(1, round(commits))
        units += [_UnitOfRange(row, count)] * count
    return units


def _summed_features(units: list[_UnitOfRange]) -> dict[str, float]:
    features: dict[str, float] = defaultdict(float)
    for row, units_in_row in units:
        for name, amount in (row.features or {}).items():
            features[name] += amount / units_in_row
    return dict(features)

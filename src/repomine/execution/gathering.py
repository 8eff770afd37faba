"""Hands one repository's rows, in history order, to a task."""

from collections import namedtuple
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from operator import itemgetter
from typing import Any

from msgspec import Struct

from repomine.execution import output
from repomine.execution.calls import Caller
from repomine.execution.context import JobContext, Postponed
from repomine.execution.cutting import Cutter
from repomine.execution.filling import Filler
from repomine.execution.flow import Flow, label
from repomine.execution.ranges import Range
from repomine.execution.sinks import JobSinks, report_problems
from repomine.history.commit_tiers import listening
from repomine.model.repo import Repo
from repomine.workflow import columns, steps
from repomine.workflow.columns import Origin
from repomine.workflow.ordered import Ordered, Position
from repomine.workflow.tasks import Task


class Gathered(Struct):
    """One stream's pieces of one repository, and where a failure may have kept rows from it."""

    pieces: list[bytes]
    gaps: list[Origin]


def at_hand(job: JobContext, step: steps.InOrder) -> dict[int, Gathered] | None:
    """The inputs, if this job has made them and has not yet sent any part of them."""
    gap_pieces = job.output.held(output.GAPS)
    if gap_pieces is None:
        return None
    gaps = list(output.read(gap_pieces, tuple[int, Origin]))
    gathered = {}
    for node in step.numbered_inputs.values():
        pieces = job.output.held(node)
        if pieces is None:
            return None
        gathered[node] = Gathered(pieces, [origin for lacking, origin in gaps if lacking == node])
    return gathered


def call_in_order(
    job: JobContext, sinks: JobSinks, cutter: Cutter, part: Range, gathered: dict[int, Gathered]
) -> list[Range]:
    """Call the task and deliver its rows. Or else return the ranges that are to fill the index first."""
    node = part.walk
    step = job.plan.nodes[node].step
    assert isinstance(step, steps.InOrder)
    origin = Origin(job.access.source.name)
    inputs = {name: _ordered(job, number, gathered[number]) for name, number in step.numbered_inputs.items()}
    caller = Caller(_given(job, step.task, inputs), job)
    facts = gathered[output.FACTS].pieces if output.FACTS in gathered else []
    filler = Filler(job, cutter, part, facts)
    with suppress(Postponed), listening(filler.hear):
        made = caller.call(label(node, origin), Repo.opened(job.access))
    if filler.handed_back:  # Also if the task has caught what was to end it.
        job.access.problems = []
        return filler.handed_back
    report_problems(job, sinks, node, origin)
    if any(rows.gaps for rows in inputs.values()):
        sinks.gap(node, origin)
    flow = Flow(job, sinks, {})
    flow.deliverer(node)(made, origin)
    flow.finish()
    return []


def _given(job: JobContext, task: Task, inputs: dict[str, Ordered[Any]]) -> Task:
    """The task with its inputs. The time limit holds for each row, and not for the whole history."""

    def progressing(row: Any) -> Any:
        job.watch.progressed()
        return row

    def with_inputs(repo: Repo) -> Any:
        rows = task.function(repo, **inputs)
        return map(progressing, rows) if isinstance(rows, Iterator) else rows

    return replace(task, function=with_inputs)


def _ordered(job: JobContext, node: int, gathered: Gathered) -> Ordered[Any]:
    gaps = [_position(gap.commit, gap.time, gap.period, gap.path) for gap in gathered.gaps]
    return Ordered(partial(_rows, job, node, gathered.pieces), gaps)


def _position(commit: str | None, time: str | None, period: str | None, path: str | None) -> Position:
    return Position(commit, datetime.fromisoformat(time) if time else None, period, path)


def _rows(job: JobContext, number: int, pieces: Sequence[bytes]) -> Iterator[tuple[Position, Any]]:
    node = job.plan.nodes[number]
    row_type = node.item or namedtuple("Row", [column.name for column in node.columns])
    rebuild = columns.rebuilder(row_type, node.columns)
    origin_width = len(node.origin)
    # A column that the stream lacks is taken from after its last.
    places = [node.origin.index(name) if name in node.origin else origin_width for name in Position._fields]
    position_values = itemgetter(*places)
    origin_values = None
    position = Position()
    # A task gets an object with fields that are `Many` as it was yielded.
    listed = [] if columns.many_places(node.columns) else job.plan.listed(number)
    for row in output.rows(pieces, origin_width + len(node.columns), listed):
        if row[:origin_width] != origin_values:
            origin_values = row[:origin_width]
            position = _position(*position_values((*origin_values, None)))
            job.watch.progressed()
        yield position, rebuild(row[origin_width:])

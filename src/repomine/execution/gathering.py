"""Hands one repository's rows, in history order, to a task."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from msgspec import Struct

from repomine.execution import output
from repomine.execution.calls import Caller
from repomine.execution.context import JobContext, Postponed
from repomine.execution.cutting import Cutter
from repomine.execution.filling import Filler
from repomine.execution.flow import Flow, label
from repomine.execution.ordered_rows import KeptStates, OrderedRows, position_of
from repomine.execution.ranges import Range
from repomine.execution.sinks import JobSinks, report_problems
from repomine.history.commit_tiers import listening
from repomine.model.repo import Repo
from repomine.workflow import steps
from repomine.workflow.columns import Origin
from repomine.workflow.ordered import Ordered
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
    inputs = _inputs(job, node, gathered)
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


def _inputs(job: JobContext, node: int, gathered: dict[int, Gathered]) -> dict[str, Ordered[Any]]:
    """A stream that is given under two names is one object."""
    step = job.plan.nodes[node].step
    assert isinstance(step, steps.InOrder)
    states = KeptStates(job, node)
    by_stream = {}
    for stream in step.numbered_inputs.values():
        gaps = [position_of(gap.commit, gap.time, gap.period, gap.path) for gap in gathered[stream].gaps]
        by_stream[stream] = OrderedRows(job, stream, gathered[stream].pieces, gaps, states)
    return {name: by_stream[stream] for name, stream in step.numbered_inputs.items()}

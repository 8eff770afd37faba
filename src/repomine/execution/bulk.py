"""The tables of commits and of changes, straight from the index's columns. No object is made for a row."""

from array import array
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import msgspec

from repomine.dates import time_of
from repomine.execution.context import JobContext
from repomine.execution.sinks import JobSinks
from repomine.git.diffs import MODES, Diff
from repomine.git.history import CommitRef
from repomine.git.process import GitError, text
from repomine.history import bots
from repomine.history.changes import LineCounts
from repomine.model import globs
from repomine.model.batch import Batch
from repomine.model.change import Change, kind_of, status_of
from repomine.model.commit import Commit
from repomine.workflow import steps
from repomine.workflow.columns import Origin
from repomine.workflow.plan import Plan
from repomine.workflow.tasks import Failure

_BOTH_MODES = {array("H", bytes(modes))[0]: modes for modes in product(range(len(MODES)), repeat=2)}
"""A diff has two bytes for each file, its old mode and its new one. Here they are read as one number."""
_STATUSES = {code: status_of(*modes) for code, modes in _BOTH_MODES.items()}
_KINDS = {code: kind_of(*modes) for code, modes in _BOTH_MODES.items()}


def writers(job: JobContext, sinks: JobSinks, walk: int) -> dict[int, Callable[[Batch], None]]:
    """For each step after a walk of commits that does nothing but fill such a table."""
    plan = job.plan
    by_step: dict[int, Callable[[Batch], None]] = {}
    for node in plan.children[walk]:
        step = plan.nodes[node].step
        has_only_tables = all(_is_table(plan, child, Change) for child in plan.children[node])
        if _is_table(plan, node, Commit):
            by_step[node] = partial(_commits, job, node)
        elif isinstance(step, steps.ListChanges) and has_only_tables:
            by_step[node] = _ChangesWriter(job, sinks, node, step).write
    return by_step


def _is_table(plan: Plan, node: int, item: type[Commit] | type[Change]) -> bool:
    names = [column.name for column in plan.nodes[node].columns]
    picks_all = isinstance(plan.nodes[node].step, steps.Pick) and names == list(item.COLUMNS)
    return picks_all and not plan.children[node]


def _line(plan: Plan, node: int) -> Callable[..., object]:
    """Makes a stored line from values by column name."""
    stored_names = {column.name: f"c{place}" for place, column in enumerate(plan.columns(node))}
    return msgspec.defstruct("Line", list(stored_names), rename=stored_names, gc=False)


def _commits(job: JobContext, node: int, batch: Batch) -> None:
    access = job.access
    line = _line(job.plan, node)
    for ref, recorded in zip(batch.commits, batch.recorded, strict=True):
        author = access.person(recorded.author_name, recorded.author_email)
        committer = access.person(recorded.committer_name, recorded.committer_email)
        message = text(recorded.message).rstrip("\n")
        co_authors = bots.co_author_lines(message)
        signed = bots.signature(author.name, author.email, message, co_authors)
        row = line(
            repo=access.source.name,
            commit=ref.id,
            time=time_of(ref.time),
            parents=ref.parents,
            author_name=author.name,
            author_email=author.email,
            author_time=None if recorded.author_time is None else time_of(recorded.author_time),
            author_offset=recorded.author_offset,
            committer_name=committer.name,
            committer_email=committer.email,
            committer_offset=recorded.committer_offset,
            message=message,
            is_merge=len(ref.parents) > 1,
            author_name_recorded=author.recorded_name,
            author_email_recorded=author.recorded_email,
            committer_name_recorded=committer.recorded_name,
            committer_email_recorded=committer.recorded_email,
            co_authors=[{"name": name, "email": email} for name, email in co_authors] if co_authors else (),
            is_bot=bots.is_bot(author.name, author.email, batch.bots),
            agent=signed.agent if signed else None,
            agent_evidence=signed.evidence if signed else None,
        )
        job.output.write(node, row)


class _ChangesWriter:
    """Writes one line for each commit, with a list for each column of its changes."""

    def __init__(self, job: JobContext, sinks: JobSinks, node: int, step: steps.ListChanges) -> None:
        self._output = job.output
        self._repo = job.access.source.name
        self._sinks = sinks
        self._tally = job.tally
        self._node = node
        self._step = step
        self._tables = job.plan.children[node]
        self._line = _line(job.plan, self._tables[0])

    def write(self, batch: Batch) -> None:
        outer = self._tally.turn_to(self._node)
        glob = self._step.glob
        start = 0
        while start < len(batch.commits):
            window = batch.window(start, self._step.renames, reads_on=True)
            start = window.end
            readable = {place: diff for place, diff in window.diffs.items() if isinstance(diff, Diff)}
            chosen = {}
            if glob:
                chosen = {place: globs.changed(diff, glob, batch.access) for place, diff in readable.items()}
            counts = window.count(place for place in readable if not glob or chosen[place])
            for place, diff in window.diffs.items():
                commit = batch.commits[place]
                if isinstance(diff, GitError):
                    origin = Origin(self._repo, commit.id, time_of(commit.time))
                    self._sinks.fail(self._node, origin, Failure.of(diff))
                elif place in counts:
                    self._write_commit(commit, diff, counts[place], chosen.get(place))
        self._tally.turn_to(outer)

    def _write_commit(
        self, commit: CommitRef, diff: Diff, counts: LineCounts, chosen: list[int] | None
    ) -> None:
        """`chosen` are the places of the files that are wanted, unless all are."""
        time = time_of(commit.time)
        columns = _columns(diff, counts)
        if chosen is not None or counts.failed:
            wanted = range(len(diff.paths)) if chosen is None else chosen
            for place in counts.failed.keys() & wanted:
                origin = Origin(self._repo, commit.id, time, path=columns["path"][place])
                self._sinks.fail(
                    self._node, origin, Failure(counts.failed[place], lasting=not counts.damaged)
                )
            places = [place for place in wanted if place not in counts.failed]
            columns = {name: [values[place] for place in places] for name, values in columns.items()}
        rows = len(columns["path"])
        self._tally.items[self._node] += rows
        line = self._line(
            repo=self._repo,
            commit=commit.id,
            time=time,
            **columns,
            is_merge=[len(commit.parents) > 1] * rows,
            rename_limit_hit=[diff.rename_limit_hit] * rows,
        )
        for table in self._tables:
            self._output.write(table, line, rows)


def _columns(diff: Diff, counts: LineCounts) -> dict[str, list[Any]]:
    """Those that differ among the changes of one commit."""
    both_modes = memoryview(diff.modes).cast("H")
    statuses = list(map(_STATUSES.__getitem__, both_modes))
    kinds = list(map(_KINDS.__getitem__, both_modes))
    old_paths: list[str | None] = [None] * len(diff.paths)
    for place, old_path in diff.old_paths.items():
        old_paths[place] = text(old_path)
        statuses[place] = "renamed"
    if None in counts.added:
        for place, added in enumerate(counts.added):
            if added is None and kinds[place] == "text":
                kinds[place] = "binary"
    return {
        "path": text(b"\0".join(diff.paths)).split("\0"),  # One decoding is far quicker than one for each.
        "old_path": old_paths,
        "status": statuses,
        "kind": kinds,
        "added": counts.added,
        "deleted": counts.deleted,
    }

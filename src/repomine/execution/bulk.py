"""The tables of commits and of changes, straight from the index's columns. No object is made for a row."""

from array import array
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from repomine.dates import time_of
from repomine.execution.context import JobContext
from repomine.execution.sinks import JobSinks
from repomine.git.diffs import MODES, Diff
from repomine.git.process import GitError, text
from repomine.history.identities import is_bot
from repomine.model import globs
from repomine.model.batch import WINDOW, Batch
from repomine.model.change import Change, kind_of, status_of
from repomine.model.commit import Commit, co_authors
from repomine.workflow import steps
from repomine.workflow.columns import Origin
from repomine.workflow.plan import Plan
from repomine.workflow.tasks import Failure

_BOTH_MODES = {array("H", bytes([a, b]))[0]: (a, b) for a in range(len(MODES)) for b in range(len(MODES))}
_STATUSES = {code: status_of(*modes) for code, modes in _BOTH_MODES.items()}
_KINDS = {code: kind_of(*modes) for code, modes in _BOTH_MODES.items()}


def writers(job: JobContext, sinks: JobSinks, walk: int) -> dict[int, Callable[[Batch], None]]:
    """For each step after a walk of commits that does nothing but fill such a table."""
    plan, found = job.plan, dict[int, Callable[[Batch], None]]()
    for node in plan.children[walk]:
        step, children = plan.nodes[node].step, plan.children[node]
        if _is_table(plan, node, Commit):
            found[node] = partial(_commits, job, node)
        elif isinstance(step, steps.ListChanges) and all(_is_table(plan, it, Change) for it in children):
            found[node] = partial(_changes, job, sinks, node, step)
    return found


def _is_table(plan: Plan, node: int, item: type[Commit] | type[Change]) -> bool:
    it = plan.nodes[node]
    whole = isinstance(it.step, steps.Pick) and [column.name for column in it.columns] == [*item.COLUMNS]
    return whole and not plan.children[node]


def _line(plan: Plan, node: int) -> Callable[..., object]:
    """Makes a stored line from values by column name."""
    names = [column.name for column in plan.columns(node)]
    return msgspec.defstruct(
        "Line", names, rename={name: f"c{at}" for at, name in enumerate(names)}, gc=False
    )


def _commits(job: JobContext, node: int, batch: Batch) -> None:
    access, line, write = job.access, _line(job.plan, node), job.output.write
    for ref, it in zip(batch.commits, batch.recorded, strict=True):
        author = access.person(it.author_name, it.author_email)
        committer = access.person(it.committer_name, it.committer_email)
        row = line(
            repo=access.source.name,
            commit=ref.id,
            time=time_of(ref.time),
            parents=ref.parents,
            author_name=author.name,
            author_email=author.email,
            author_time=None if it.author_time is None else time_of(it.author_time),
            author_offset=it.author_offset,
            committer_name=committer.name,
            committer_email=committer.email,
            committer_offset=it.committer_offset,
            message=(message := text(it.message).rstrip("\n")),
            is_merge=len(ref.parents) > 1,
            author_name_recorded=text(it.author_name),
            author_email_recorded=text(it.author_email),
            committer_name_recorded=text(it.committer_name),
            committer_email_recorded=text(it.committer_email),
            co_authors=[other._asdict() for other in co_authors(message)],
            is_bot=is_bot(author.name, author.email),
        )
        write(node, row)


def _changes(job: JobContext, sinks: JobSinks, node: int, step: steps.ListChanges, batch: Batch) -> None:
    tables, repo = job.plan.children[node], job.access.source.name
    line = _line(job.plan, tables[0])
    for start in range(0, len(batch.commits), WINDOW):
        window = batch.window(start, step.renames)
        diffs = {at: diff for at, diff in enumerate(window.diffs) if isinstance(diff, Diff)}
        chosen = {at: globs.changed(diff, step.glob) for at, diff in diffs.items()} if step.glob else {}
        counts = window.count(filter(chosen.get, diffs) if step.glob else diffs)
        for at, (ref, diff) in enumerate(zip(batch.commits[start:], window.diffs, strict=False)):
            if isinstance(diff, GitError):
                sinks.fail(node, Origin(repo, ref.id, time_of(ref.time)), Failure.of(diff))
            if isinstance(diff, GitError) or at not in counts:
                continue
            counted, codes, rows = counts[at], memoryview(diff.modes).cast("H"), len(diff.paths)
            paths, old_paths = text(b"\0".join(diff.paths)).split("\0"), list[str | None]([None]) * rows
            statuses, kinds = list(map(_STATUSES.__getitem__, codes)), list(map(_KINDS.__getitem__, codes))
            for place, old in diff.old_paths.items():
                old_paths[place], statuses[place] = text(old), "renamed"
            if None in counted.added:
                both = zip(kinds, counted.added, strict=True)
                kinds = ["binary" if added is None and kind == "text" else kind for kind, added in both]
            columns: list[list[Any]] = [paths, old_paths, statuses, kinds, counted.added, counted.deleted]
            if step.glob or counted.failed:
                places = chosen[at] if step.glob else list(range(rows))
                for place in counted.failed.keys() & places:
                    sinks.fail(
                        node,
                        Origin(repo, ref.id, time_of(ref.time), None, paths[place]),
                        Failure(counted.failed[place], lasting=not counted.damaged),
                    )
                    places.remove(place)
                columns, rows = [[column[place] for place in places] for column in columns], len(places)
            flags = [len(ref.parents) > 1] * rows, [diff.rename_limit_hit] * rows
            for table in tables:
                job.output.write(table, line(repo, ref.id, time_of(ref.time), *columns, *flags), rows)

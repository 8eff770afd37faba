"""What `--explain` prints: the steps, what is fetched, and what is reused."""

import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import Enum
from pathlib import Path
from typing import Any

from repomine.formatting import count, enumerated, printable
from repomine.git.refs import Need
from repomine.masking import masked
from repomine.model.repo import Repo
from repomine.results.unfinished import mark_of
from repomine.reuse.basis import have_changed
from repomine.reuse.code.tracker_parts import parts_read
from repomine.runtime.explaining.kept_results import TaskResults
from repomine.runtime.explaining.rehearsal import Fetch, Rehearsal, Rows
from repomine.runtime.run.running import Mining
from repomine.runtime.run.settings import Settings
from repomine.workflow import steps, tree
from repomine.workflow.listed import with_table
from repomine.workflow.plan import Plan
from repomine.workflow.streams import Tables

_WIDTH = 100
_MOST_NAMED = 8
_WORDS: dict[Enum, str] = {
    Fetch.NOT_OPENED: "Finished already, and not opened",
    Fetch.IN_PLACE: "Read in place",
    Fetch.CACHED: "In the cache at the pinned commits",
    Fetch.UPDATED: "In the cache, so only what is new is fetched",
    Fetch.ARCHIVE_CHECKED: "Archives in the cache, read again only if they have changed",
    Fetch.BY_WORKER: "Fetched unless a worker's cache has them, which is not known here",
    Fetch.DEEPENED: "Fetched again, since the clone in the cache has too little or is damaged",
    Fetch.ARCHIVE_READ: "Archives that are not in the cache, and are read or downloaded",
    Fetch.CLONED: "Not in the cache, and fetched",
    Rows.FINISHED: "Reused whole, since the run that has not ended finished them",
    Rows.UNCHANGED: "Reused whole, since they have not changed",
    Rows.IF_UNCHANGED: "Reused whole unless they have changed, which the run finds out",
    Rows.RETRIED: "Mined again where they failed",
    Rows.RESUMED: "Partly mined, and taken up where they were left",
    Rows.CHANGED: "Changed since they were mined, so only the ranges of commits that still hold are reused",
    Rows.VOLATILE: "Mined again, since a task is volatile",
    Rows.OTHER_BUILD: "Mined again, since another release or build of repomine made their rows",
    Rows.UNREADABLE: "Not readable now, so they keep their rows and count as failures",
    Rows.NEW: "Mined from the start",
}
_NOT_TRANSFERRED = (Fetch.NOT_OPENED, Fetch.IN_PLACE, Fetch.ARCHIVE_CHECKED, Fetch.ARCHIVE_READ)


def explain(tables: Tables, out: Path, settings: Settings, study: str, options: Mapping[str, Any]) -> str:
    mining = Mining(with_table(tables).tables, settings, study, options)
    with tempfile.TemporaryDirectory(prefix="repomine-") as scratch:
        rehearsal = Rehearsal(mining, settings, out, Path(scratch))
    lines = [
        "Steps",
        *_indented(_drawn(tree.lines(mining.plan))),
        "",
        f"Fetching, with the cache {settings.cache_folder}" if settings.cluster is None else "Fetching",
        *_indented(_fetching(mining, rehearsal, settings.fresh)),
        "",
        f"Reuse, with the folder {out}",
        *_indented(_reuse(mining, rehearsal, out)),
        "",
        "Nothing was fetched, mined or written.",
    ]
    return printable(masked("\n".join(lines)))


def _indented(lines: Iterator[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _paragraph(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, break_long_words=False, break_on_hyphens=False)


def _drawn(lines: list[tree.Line]) -> Iterator[str]:
    goes_on: dict[int, bool] = {}
    """By depth: whether the last line there has a sibling further down."""
    for place, line in enumerate(lines):
        later = (other.depth for other in lines[place + 1 :] if other.depth <= line.depth)
        goes_on[line.depth] = next(later, None) == line.depth
        stem = "".join("│  " if goes_on[depth] else "   " for depth in range(1, line.depth))
        if line.depth:
            stem += "├─ " if goes_on[line.depth] else "└─ "
        number = f"{line.number}. " if line.number else ""
        detail = f" ({line.detail})" if line.detail else ""
        yield f"{stem}{number}{line.text}{detail}"


def _groups(names: Mapping[Enum, list[str]]) -> Iterator[str]:
    for kind in sorted(names, key=lambda kind: kind.value):
        yield f"{_WORDS[kind]}: {count(len(names[kind]), 'repository', 'repositories')}"
        yield from (f"  {name}" for name in names[kind][:_MOST_NAMED])
        if len(names[kind]) > _MOST_NAMED:
            yield f"  and {len(names[kind]) - _MOST_NAMED:,} more"


def _fetching(mining: Mining, rehearsal: Rehearsal, fresh: bool) -> Iterator[str]:
    plan = mining.plan
    numbers = {step: line.number for line in tree.lines(plan) for step in line.steps}
    names: dict[Enum, list[str]] = defaultdict(list)
    for outlook in rehearsal.outlooks:
        names[outlook.fetch].append(outlook.name)
    yield from _groups(names)
    searches = [search.spec for corpus in mining.corpora.values() for search in corpus.searches]
    if searches:
        yield from _paragraph(f"The run asks for {enumerated(searches)}, and mines what it finds too.")
    stages = [node for node in range(len(plan.nodes)) if plan.stage(node) == node]
    for stage in stages:
        if plan.parents[stage] is not None:
            yield f"The task {plan.name(stage)} names further repositories as it runs."
    verb = "fetches" if mining.may_grow or names.keys() - set(_NOT_TRANSFERRED) else "would fetch"
    for stage in stages:
        whose = (
            f"Of a remote repository in step {numbers[stage]}"
            if len(stages) > 1
            else "Of a remote repository"
        )
        yield from _paragraph(f"{whose}, the run {verb} {_what(plan.need(stage), plan.is_listed(stage))}.")
    for node, given in enumerate(plan.nodes):
        if isinstance(given.step, steps.Where) and given.item is Repo:
            after = _what(plan.need(node) | plan.need(plan.stage(node)), plan.is_listed(node))
            yield from _paragraph(f"Of one that passes step {numbers[node]}, it {verb} {after}.")
        elif isinstance(given.step, steps.Tracked):
            yield from _paragraph(_tracker(plan, node, given.step, numbers[node]))
    if not fresh and any(isinstance(node.step, steps.Tracked) for node in plan.nodes):
        yield "Of a tracker that the folder has, it asks only for what has changed, and mines that too."


def _what(need: Need, is_listed: bool) -> str:
    if need.history or need.revisions:
        parts = ["the whole history with its trees"]
    elif is_listed:
        parts = ["the listed commits and their parents, with their trees and without history"]
    else:
        parts = ["the last commit with its tree, without history"]
    parts.append("all of the files' contents" if need.blobs else "only the contents that are read")
    if need.tags:
        parts.append("the tags")
    if need.branches:
        parts.append("the branches")
    parts += [f"the revision {revision}" for revision in need.revisions]
    return "; ".join(parts)


def _tracker(plan: Plan, node: int, step: steps.Tracked, number: int | None) -> str:
    parts = sorted(parts_read(plan, node))
    records = enumerated([tree.RECORDS[kind] for kind in step.kinds])
    with_parts = f", with their {enumerated(parts)}" if parts else ""
    return f"For step {number}, it reads the {records} from each repository's tracker{with_parts}."


def _reuse(mining: Mining, rehearsal: Rehearsal, out: Path) -> Iterator[str]:
    mark = mark_of(out)
    if mark and mark.is_going:
        yield from _paragraph("A run is going there, so this one cannot start yet. If that one stopped now:")
    if rehearsal.refusal:
        yield from _paragraph(f"The run would be refused: {rehearsal.refusal}.")
        yield "In a new folder:"
    elif rehearsal.dropped:
        dropped = count(rehearsal.dropped, "repository", "repositories")
        yield f"The run starts anew, and drops the rows of {dropped}."
    for notice in rehearsal.notices:
        yield from _paragraph(notice)
    names: dict[Enum, list[str]] = defaultdict(list)
    for outlook in rehearsal.outlooks:
        names[outlook.rows].append(outlook.name)
    yield from _groups(names)
    if rehearsal.unlisted:
        unless = ", unless the run finds them again" if mining.may_grow else ""
        unlisted = count(rehearsal.unlisted, "repository", "repositories")
        yield f"Mined before, and left out of the tables as they are not listed{unless}: {unlisted}"
    if rehearsal.indexed:
        indexed = count(rehearsal.indexed, "repository", "repositories")
        yield f"The cache has an index of {indexed}, so git is not asked again for what that holds."
    with_results = [task for task in rehearsal.tasks if task.holding or task.stale or not task.is_counted]
    for task in with_results:
        yield from _paragraph(_of_task(task))
    others = sorted({task.name for task in mining.plan.all_tasks} - {task.task for task in with_results})
    if others:
        yield from _paragraph(f"The cache has no results of {enumerated(others, most=20)}.")


def _of_task(results: TaskResults) -> str:
    task = results.task
    noun = "kept answer" if results.is_paid else "result"
    if not results.is_counted:
        return f"The task {task} may have {noun}s in a cache, which cannot be counted from here."
    text = f"The task {task} has {count(results.holding, noun)} to reuse wherever the same item comes up."
    if results.stale:
        why = f", since {have_changed(results.changes)}" if results.changes else ""
        text += f" Stale: {results.stale:,}{why}."
    if results.stale and results.is_paid:
        text += f" The run stops if it needs one of those, unless you add --keep-rows or --recompute {task}."
    return text

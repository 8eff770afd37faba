"""Takes one range of commits or snapshots through the steps that follow its walk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count

from repomine.dates import time_of
from repomine.execution import bulk
from repomine.execution.context import JobContext
from repomine.execution.file_flow import FileFlow
from repomine.execution.flow import Flow
from repomine.execution.sinks import JobSinks
from repomine.git.history import CommitRef
from repomine.git.process import GitError, text
from repomine.history import changes
from repomine.model import globs
from repomine.model.batch import Batch, batches
from repomine.model.commit import Commit
from repomine.model.repo import Snapshot
from repomine.model.selection import CommitChoice, SnapshotChoice, SnapshotRef
from repomine.workflow import steps
from repomine.workflow.columns import Origin
from repomine.workflow.tasks import Failure

_FILES_AHEAD = 5000
"""Changed files that are fetched, looked up and read together."""

FileChanges = list[tuple[bytes, str | None]]
Ends = Callable[[int], bool]
"""Says whether a walk is to stop after so many units."""


def walk_commits(job: JobContext, sinks: JobSinks, walk: int, refs: Iterable[CommitRef], ends: Ends) -> None:
    choice, writers = job.plan.nodes[walk].step, bulk.writers(job, sinks, walk)
    assert isinstance(choice, CommitChoice)
    flow = Flow(job, sinks, dict.fromkeys(writers))
    feed, end_unit = flow.feed(walk), _unit_ender(job, sinks, walk)
    done, ended = 0, False
    for batch in batches(job.access, refs, choice.first_parent):
        if len(writers) < len(job.plan.children[walk]):
            for place, ref in enumerate(batch.commits):
                feed(Commit(batch, place), Origin(job.access.source.name, ref.id, time_of(ref.time)))
                end_unit()
                if ended := ends(done := done + 1):
                    batch = Batch(job.access, batch.commits[: place + 1], choice.first_parent)
                    break
        for write in writers.values():
            write(batch)
        if ended:
            break
    flow.finish()


def walk_snapshots(
    job: JobContext,
    sinks: JobSinks,
    walk: int,
    refs: Sequence[SnapshotRef],
    share: tuple[int, int],
    ends: Ends,
) -> None:
    plan, errors = job.plan, dict[str | None, GitError]()
    nodes = [
        n
        for n in plan.below(walk)
        if plan.walk(n) == walk and isinstance(plan.nodes[n].step, steps.ListFiles)
    ]
    files = {node: FileFlow(job, sinks, node) for node in nodes}

    def show(node: int, snapshot: Snapshot, origin: Origin) -> None:
        if origin.commit in errors:
            sinks.fail(node, origin, Failure.of(errors[origin.commit]))
        else:
            files[node].show(origin)

    flow = Flow(job, sinks, {node: partial(show, node) for node in files})
    feed, end_unit = flow.feed(walk), _unit_ender(job, sinks, walk)
    ready = _advance(job, walk, refs, share, files, ends) if files else _until(ends)
    for ref, error in zip(refs, ready, strict=False):
        if error:
            errors[ref.id] = error
        feed(
            Snapshot(job.access, *ref), Origin(job.access.source.name, ref.id, time_of(ref.time), ref.period)
        )
        end_unit()
    for file_flow in files.values():
        file_flow.finish()
    flow.finish()


def matching(job: JobContext, node: int, delta: changes.Delta) -> FileChanges:
    step = job.plan.nodes[node].step
    assert isinstance(step, steps.ListFiles)
    matches = globs.matcher(step.glob)
    return [(path, id) for path, id, _ in delta if not step.glob or matches(text(path))]


def _unit_ender(job: JobContext, sinks: JobSinks, walk: int) -> Callable[[], None]:
    plan = job.plan
    own = (node for node in plan.below(walk) if plan.walk(node) == walk)
    folds = [sinks.fold(node) for node in own if isinstance(plan.nodes[node].step, steps.GroupBy)]

    def end_unit() -> None:
        for fold in folds:
            fold.end_unit()

    return end_unit


def _until(ends: Ends) -> Iterator[None]:
    for done in count(1):
        yield None
        if ends(done):
            return


def _advance(
    job: JobContext,
    walk: int,
    refs: Sequence[SnapshotRef],
    share: tuple[int, int],
    files: dict[int, FileFlow],
    ends: Ends,
) -> Iterator[GitError | None]:
    """Apply each snapshot's difference in turn, having learned its files along with the next ones."""
    choice, (part, parts) = job.plan.nodes[walk].step, share
    adjacent = isinstance(choice, SnapshotChoice) and choice.every == "commit"
    window: list[dict[int, FileChanges] | GitError] = []
    changed, ahead = 0, 1 if job.output.quota else _FILES_AHEAD
    for place, delta in enumerate(changes.deltas(job.access.history, [ref.id for ref in refs], adjacent), 1):
        if isinstance(delta, GitError):
            window.append(delta)
        else:
            found = {node: matching(job, node, delta) for node in files}
            if parts > 1:
                found = {
                    n: it[part * len(it) // parts : (part + 1) * len(it) // parts] for n, it in found.items()
                }
            window.append(found)
            changed += sum(map(len, found.values()))
        if changed >= ahead or place == len(refs):
            for node, flow in files.items():
                flow.learn((p, id) for step in window if isinstance(step, dict) for p, id in step[node] if id)
            for step in window:
                if isinstance(step, dict):
                    for node, flow in files.items():
                        flow.apply(step[node])
                yield step if isinstance(step, GitError) else None
            if ends(place):  # Only here has nothing been learned in vain.
                return
            window, changed, ahead = [], 0, min(2 * ahead, _FILES_AHEAD)

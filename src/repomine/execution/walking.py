"""Takes one range of commits or snapshots through the steps that follow its walk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count

from repomine.dates import time_of
from repomine.execution import bulk
from repomine.execution.context import JobContext
from repomine.execution.file_flow import FileFlow
from repomine.execution.flow import Consumer, Flow
from repomine.execution.ranges import WHOLE, Share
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
from repomine.workflow.plan import Plan
from repomine.workflow.tasks import Failure

_FILES_AHEAD = 5000
"""Changed files that are fetched, looked up and read together. A job can end only after all of them."""
_MORE_IF_CHEAP = 4
"""Where reading is most of the work. Git rebuilds fewer old versions if it is asked for more at once."""

FileChanges = list[tuple[bytes, str | None]]
"""Paths, each with its new blob or with None."""
Ends = Callable[[int], bool]
"""Says whether a walk is to stop after so many units."""
_Difference = dict[int, FileChanges] | GitError
"""From one snapshot to the next, for each step that lists files."""


def walk_commits(job: JobContext, sinks: JobSinks, walk: int, refs: Iterable[CommitRef], ends: Ends) -> None:
    choice = job.plan.nodes[walk].step
    assert isinstance(choice, CommitChoice)
    writers = bulk.writers(job, sinks, walk)
    needs_objects = len(writers) < len(job.plan.children[walk])
    flow = Flow(job, sinks, dict.fromkeys(writers))
    feed = flow.feed(walk)
    end_unit = _unit_ender(job, sinks, walk)
    done = 0
    has_ended = False
    listed = choice.is_of_list(job.access)
    for batch in batches(job.access, refs, choice.first_parent, choice.bot_patterns, listed):
        if needs_objects:
            for place, ref in enumerate(batch.commits):
                feed(Commit(batch, place), Origin(job.access.source.name, ref.id, time_of(ref.time)))
                end_unit()
                done += 1
                has_ended = ends(done)
                if has_ended:
                    batch = Batch(
                        job.access,
                        batch.commits[: place + 1],
                        choice.first_parent,
                        choice.bot_patterns,
                        listed,
                    )
                    break
        for write in writers.values():
            write(batch)
        if has_ended:
            break
    flow.finish()


def walk_snapshots(
    job: JobContext, sinks: JobSinks, walk: int, refs: Sequence[SnapshotRef], share: Share, ends: Ends
) -> None:
    """A `share` has its part of the files that follow the walk directly. The first share does all else."""
    plan = job.plan
    listings = _own_steps(plan, walk, steps.ListFiles)
    shares = {node: share if plan.parent(node) == walk else WHOLE for node in listings}
    if share.number > 0:
        shares = {node: share for node in listings if plan.parent(node) == walk}
    file_flows = {node: FileFlow(job, sinks, node) for node in shares}
    errors: dict[str | None, GitError] = {}

    def show(node: int, snapshot: Snapshot, origin: Origin) -> None:
        if origin.commit in errors:
            sinks.fail(node, origin, Failure.of(errors[origin.commit]))
        else:
            file_flows[node].show(origin)

    flow = Flow(job, sinks, {node: partial(show, node) for node in file_flows})
    if share.number == 0:
        feed = flow.feed(walk)
    else:
        feed = partial(_to_each, [partial(show, node) for node in file_flows])
    end_unit = _unit_ender(job, sinks, walk)
    ready = _advance(job, walk, refs, shares, file_flows, ends) if file_flows else _until(ends)
    for ref, error in zip(refs, ready, strict=False):
        if error:
            errors[ref.id] = error
        origin = Origin(job.access.source.name, ref.id, time_of(ref.time), ref.period)
        feed(Snapshot(job.access, *ref), origin)
        end_unit()
    flow.finish()
    for file_flow in file_flows.values():
        file_flow.finish()


def _to_each(consumers: Sequence[Consumer], snapshot: Snapshot, origin: Origin) -> None:
    for consume in consumers:
        consume(snapshot, origin)


def matching(job: JobContext, node: int, delta: changes.Delta) -> FileChanges:
    step = job.plan.nodes[node].step
    assert isinstance(step, steps.ListFiles)
    matches = globs.matcher(step.glob, job.access)
    return [(path, blob) for path, blob, _ in delta if not step.glob or matches(text(path))]


def _own_steps(plan: Plan, walk: int, kind: type) -> list[int]:
    """The steps of this kind that follow the walk, and no later one."""
    own = (node for node in plan.below(walk) if plan.walk(node) == walk)
    return [node for node in own if isinstance(plan.nodes[node].step, kind)]


def _unit_ender(job: JobContext, sinks: JobSinks, walk: int) -> Callable[[], None]:
    enders: list[Callable[[], None]] = []
    for node in _own_steps(job.plan, walk, steps.GroupBy):
        end = sinks.fold(node).end_unit
        enders.append(partial(sinks.in_turn, node, end) if sinks.holdings else end)

    def end_unit() -> None:
        for end in enders:
            end()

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
    shares: dict[int, Share],
    file_flows: dict[int, FileFlow],
    ends: Ends,
) -> Iterator[GitError | None]:
    """Bring the flows to each snapshot in turn. Yields the error of one that cannot be listed."""
    choice = job.plan.nodes[walk].step
    are_adjacent = isinstance(choice, SnapshotChoice) and choice.every == "commit" and not choice.listed
    deltas = changes.deltas(job.access.history, [ref.id for ref in refs], are_adjacent)
    window: list[_Difference] = []
    changed_files = 0
    is_cheap = all(task.declared.cheap for task in job.plan.tasks(walk))
    most_ahead = _MORE_IF_CHEAP * _FILES_AHEAD if is_cheap else _FILES_AHEAD
    files_ahead = 1 if job.output.quota else most_ahead
    for done, delta in enumerate(deltas, 1):
        if isinstance(delta, GitError):
            window.append(delta)
        else:
            difference = {
                node: _share_of(matching(job, node, delta), share) for node, share in shares.items()
            }
            window.append(difference)
            changed_files += sum(map(len, difference.values()))
        if changed_files >= files_ahead or done == len(refs):
            yield from _applied(window, file_flows)
            if ends(done):  # Only here has nothing been learned in vain.
                return
            window = []
            changed_files = 0
            files_ahead = min(2 * files_ahead, most_ahead)


def _share_of(files: FileChanges, share: Share) -> FileChanges:
    if share == WHOLE:
        return files
    start = share.number * len(files) // share.of
    end = (share.number + 1) * len(files) // share.of
    return files[start:end]


def _applied(window: list[_Difference], file_flows: dict[int, FileFlow]) -> Iterator[GitError | None]:
    """Learn the new files of several snapshots together, and then apply one difference at a time."""
    readable = [difference for difference in window if not isinstance(difference, GitError)]
    for node, flow in file_flows.items():
        flow.learn((path, blob) for difference in readable for path, blob in difference[node] if blob)
    for difference in window:
        if isinstance(difference, GitError):
            yield difference
            continue
        for node, flow in file_flows.items():
            flow.apply(difference[node])
        yield None

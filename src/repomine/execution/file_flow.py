"""The steps that follow `files`. They see a file only when it changes, and a content only once.

Such a step cannot see the snapshot, so what one content at one path gives holds for every snapshot that has
it. The flow first *learns* that for the new files of several snapshots together, taking each task's results
from the cache where they are kept. It then *applies* one snapshot's difference, by which rows enter and leave
the `Standing`s of tables and aggregates, and *shows* those the snapshot.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from repomine.code.roles import NOTHING_STATED, Stated
from repomine.execution.calls import FAILED, Caller, CallError, Made, failed, is_final
from repomine.execution.context import JobContext
from repomine.execution.flow import Consumer, Flow, label
from repomine.execution.incremental import Repeating, Running, Standing, Weighing, Writing
from repomine.execution.output import FailureRow
from repomine.execution.sinks import JobSinks
from repomine.git.process import text
from repomine.model.attributes import NO_ATTRIBUTES, Attributes
from repomine.model.blob import Blob, File
from repomine.model.blob_reader import BlobReader
from repomine.workflow import steps
from repomine.workflow.columns import Origin, Row
from repomine.workflow.tasks import Failure, Task

PathBlob = tuple[bytes, str]


class _Given(Struct, gc=False):
    """All that one content at one path gives, in any snapshot."""

    origin: Origin
    rows: list[tuple[Standing, Row]]
    failures: list[tuple[int, Failure]]
    givers: list[int]
    """For each item that a step gives of it, that step."""


_Work = Callable[[dict[PathBlob, _Given]], None]


class _HeldBack:
    """A flow's target that holds rows and failures back, for each snapshot that has their file."""

    def __init__(self, job: JobContext, sinks: JobSinks) -> None:
        self.standings: list[Standing] = []
        self._plan = job.plan
        self._sinks = sinks
        self._output = job.output
        self._rows: list[tuple[Standing, Row]] = []
        self._failures: list[tuple[int, Failure]] = []
        self._givers: list[int] = []

    def rows(self, node: int) -> Callable[[Row], None]:
        standing = self._standing(node)
        self.standings.append(standing)
        return lambda row: self._rows.append((standing, row))

    def counter(self, node: int) -> Consumer:
        def note_giver(item: object, origin: Origin) -> None:
            self._givers.append(node)

        return note_giver

    def fail(self, node: int, origin: Origin, failure: Failure) -> None:
        self._failures.append((node, failure))

    def release(self, given: _Given) -> None:
        given.rows += self._rows
        self._rows.clear()
        given.givers += self._givers
        self._givers.clear()
        if self._failures:
            given.failures += self._failures
            self._failures.clear()

    def _standing(self, node: int) -> Standing:
        if not isinstance(self._plan.nodes[node].step, steps.GroupBy):
            return Writing(self._plan, node, self._output)
        fold = self._sinks.fold(node)
        if fold.shape.reads_snapshot:
            return Repeating(fold.add)
        return Running(fold) if fold.shape.by_snapshot else Weighing(fold)


class FileFlow:
    """Learns what files give, ahead and in bulk; then applies that snapshot by snapshot."""

    def __init__(self, job: JobContext, sinks: JobSinks, node: int) -> None:
        self._job = job
        self._plan = job.plan
        self._sinks = sinks
        self._node = node
        self._holder = _HeldBack(job, sinks)
        self._flow = Flow(job, sinks, {}, self._holder, self._release_to)
        self._by_origin: dict[Origin, _Given] = {}
        self._learned: dict[PathBlob, _Given] = {}
        self._present: dict[bytes, tuple[_Given, int]] = {}
        """By path: what its file gives, and how many snapshots had been shown when it came."""
        self._broken: dict[bytes, _Given] = {}
        self._unreported: set[bytes] = set()
        self._shown = 0
        self._items: dict[int, int] = defaultdict(int)
        """By step: how many it gives in the present snapshot."""
        self._work = self._work_of(node)

    def learn(self, files: Iterable[PathBlob]) -> None:
        outer = self._job.tally.turn_to(self._node)
        repo = self._job.access.source.name
        self._learned = {
            (path, id): _Given(Origin(repo, path=text(path), blob=id), rows=[], failures=[], givers=[])
            for path, id in files
        }
        self._work(self._learned)
        if self._sinks.holdings:
            self._by_origin = {given.origin: given for given in self._learned.values()}
            self._flow.finish()
        self._job.tally.turn_to(outer)

    def apply(self, changes: Iterable[tuple[bytes, str | None]]) -> None:
        """Give each path its new blob, which must have been learned, or none."""
        outer = self._job.tally.turn_to(self._node)
        present = self._present
        items = self._items
        for path, id in changes:
            if path in present:
                old, since = present.pop(path)
                for standing, row in old.rows:
                    standing.leave(path, row, self._shown - since)
                for giver in old.givers:
                    items[giver] -= 1
                if old.failures:
                    del self._broken[path]
                    self._unreported.discard(path)
            if id is not None:
                new = self._learned[path, id]
                present[path] = new, self._shown
                for standing, row in new.rows:
                    standing.enter(path, row)
                for giver in new.givers:
                    items[giver] += 1
                if new.failures:
                    self._broken[path] = new
                    self._unreported.add(path)
        self._job.tally.turn_to(outer)

    def show(self, origin: Origin) -> None:
        tally = self._job.tally
        outer = tally.turn_to(self._node)
        self._shown += 1
        tally.items[self._node] += len(self._present)
        for giver, items in self._items.items():
            tally.items[giver] += items
        for path, broken in self._broken.items():
            file = broken.origin
            for node, failure in broken.failures:
                if path in self._unreported:
                    row = FailureRow(
                        repo=origin.repo,
                        commit=origin.commit,
                        path=failure.path or file.path,
                        step=self._plan.name(node),
                        reason=failure.reason,
                        blob=file.blob,
                        node=node,
                        lasting=failure.lasting,
                    )
                    self._sinks.record(row)
                self._sinks.gap(node, origin.at(file.path))
        self._unreported.clear()
        for standing in self._holder.standings:
            standing.show(origin)
        tally.turn_to(outer)

    def finish(self) -> None:
        if any(isinstance(standing, Weighing) for standing in self._holder.standings):
            self.apply([(path, None) for path in self._present])

    def _release_to(self, origin: Origin) -> None:
        self._holder.release(self._by_origin[origin])

    def _work_of(self, node: int) -> _Work:
        """What is done with the files that a step gives."""
        works = {child: self._step(child) for child in self._plan.children[node]}
        is_filter = isinstance(self._plan.nodes[node].step, steps.Where)
        tally = self._job.tally

        def work(files: dict[PathBlob, _Given]) -> None:
            if is_filter:
                for given in files.values():
                    given.givers.append(node)
            for child, do_step in works.items():
                outer = tally.turn_to(child)
                do_step(files)
                tally.turn_to(outer)

        return work

    def _step(self, node: int) -> _Work:
        step = self._plan.nodes[node].step
        if self._plan.is_slow(node):
            return self._slow(node)
        if isinstance(step, steps.Each):
            return self._memoised(node, step)
        if not isinstance(step, steps.Where):
            consume = self._flow.consumer(node)
            assert consume
            return lambda files: self._visit(files, consume)
        caller = Caller(step.task, self._job)
        onward = self._work_of(node)

        def where(files: dict[PathBlob, _Given]) -> None:
            kept = {}

            def test(file: File, origin: Origin) -> None:
                for kind, values in caller.test(label(node, origin), file):
                    if kind == FAILED:
                        self._holder.fail(node, origin, Failure(*values))
                    else:
                        kept[file.path_bytes, file.id] = files[file.path_bytes, file.id]

            self._visit(files, test)
            onward(kept)

        return where

    def _slow(self, node: int) -> _Work:
        from repomine.execution.slow_calls import SlowCalls

        calls = SlowCalls(self._job, node)
        by_path = calls.is_test or calls.caller.task.by_path
        file_type = File if by_path else Blob
        deliver = self._verdict_taker(node) if calls.is_test else self._flow.deliverer(node)
        onward = self._work_of(node) if calls.is_test else None

        def work(files: dict[PathBlob, _Given]) -> None:
            keys = _keys(files, by_path, self._job.access.attributes(), self._repo_told(calls.caller.task))
            reader = BlobReader(self._job.access, lambda: [id for _, id in files])
            results = calls.of_files(
                list(zip(keys, files, strict=True)), lambda path, id: file_type.stored(id, path, reader)
            )
            passing = {}
            for (file, given), made in zip(files.items(), results, strict=True):
                deliver(made, given.origin)
                self._holder.release(given)
                if any(kind != FAILED for kind, _ in made):
                    passing[file] = given
            if onward:
                onward(passing)

        return work

    def _repo_told(self, task: Task) -> str:
        """The repository's name if the task is a command that is told it. No other task on files can be."""
        is_told = task.command and "repo" in (task.command.columns or ())
        return self._job.access.source.name if is_told else ""

    def _verdict_taker(self, node: int) -> Callable[[Iterable[Made], Origin], None]:
        def take(verdict: Iterable[Made], origin: Origin) -> None:
            for kind, values in verdict:
                if kind == FAILED:
                    self._holder.fail(node, origin, Failure(*values))

        return take

    def _visit(self, files: dict[PathBlob, _Given], consume: Consumer) -> None:
        ids = [id for _, id in files]
        reader = BlobReader(self._job.access, lambda: ids)
        reader.expect(ids)
        for (path, id), given in files.items():
            consume(File.stored(id, path, reader), given.origin)
            self._holder.release(given)
        reader.expect(())

    def _memoised(self, node: int, step: steps.Each) -> _Work:
        caller = Caller(step.task, self._job, is_kept=True)
        deliver = self._flow.deliverer(node)
        by_path = step.task.by_path
        calls = self._job.calls

        def work(files: dict[PathBlob, _Given]) -> None:
            keys = _keys(files, by_path, self._job.access.attributes(), self._repo_told(step.task))
            file_by_key = dict(zip(keys, files, strict=True))
            made_before = calls.made
            kept = self._job.keeper.of(node).get(list(file_by_key))
            results = {key: result.value for key, result in kept.items()}
            lacking = {key: file for key, file in reversed(file_by_key.items()) if key not in results}
            if lacking:
                results |= self._computed(node, step, caller, lacking)
            calls.reused += max(0, len(file_by_key) - (calls.made - made_before))
            for key, given in zip(keys, files.values(), strict=True):
                deliver(results[key], given.origin)
                self._holder.release(given)

        return work

    def _computed(
        self, node: int, step: steps.Each, caller: Caller, newest_first: dict[bytes, PathBlob]
    ) -> dict[bytes, list[Made]]:
        """The task's results for these files by key, unless another slot gives them meanwhile."""
        kept = self._job.keeper.of(node)
        file_type = File if step.task.by_path else Blob
        paths = {key: path for key, (path, _) in newest_first.items()}
        ids = {key: id for key, (_, id) in newest_first.items()}
        keys = list(newest_first)
        repo = self._repo_told(step.task)
        if not step.batch:  # Each file's versions from new to old, which is how packs store them.
            keys.sort(key=paths.__getitem__)
        reader = BlobReader(self._job.access, lambda: [ids[key] for key in keys])

        def compute(some: list[bytes]) -> list[list[Made]]:
            reader.expect([ids[key] for key in some])
            files = (file_type.stored(ids[key], paths[key], reader) for key in some)
            if step.batch:
                computed = self._in_batches(node, caller, list(files))
            else:
                computed = [list(caller.call(_label(node, file, repo), file)) for file in files]
            for key, made in zip(some, computed, strict=True):
                if is_final(made):
                    kept.keep(key, made)
            return computed

        if step.task.declared.cheap and not step.batch:
            results = kept.compute(keys, compute)
        else:
            results = kept.fill(keys, compute, step.batch)
        reader.expect(())
        return results

    def _in_batches(self, node: int, caller: Caller, files: Sequence[Blob]) -> list[list[Made]]:
        """Halve a batch that fails, until the failure is one file's."""
        alone = len(files) == 1
        name = _label(node, files[0]) if alone else f"{node} batch {self._job.access.source.key}"
        try:
            return caller.call_batch(name, list(files))
        except CallError as error:
            if alone:
                return [failed(error.failure)]
        half = len(files) // 2
        return self._in_batches(node, caller, files[:half]) + self._in_batches(node, caller, files[half:])


def _keys(files: Iterable[PathBlob], by_path: bool, attributes: Attributes, repo: str) -> list[bytes]:
    """Each holds all that a task can learn of a file: its name or path, its content, and what is stated.

    The name comes first, after the `repo` of a command that is told one. A file's versions then lie
    together, and a batch writes few pages.
    """
    keys = []
    prefix = os.fsencode(repo) + b"\0" if repo else b""
    for path, id in files:
        name = path if by_path else path.rpartition(b"/")[2]
        key = prefix + name + b"\0" + bytes.fromhex(id)
        if attributes is not NO_ATTRIBUTES:
            key += _visible(attributes.of(path), by_path).encode()
        keys.append(key)
    return keys


def _visible(stated: Stated, by_path: bool) -> str:
    """What a task can see of it. A `Blob` has no roles, so its vendored copies share one call."""
    if not by_path:
        stated = stated._replace(vendored=None, generated=None)
    return "" if stated == NOTHING_STATED else repr(tuple(stated))


def _label(node: int, file: Blob, repo: str = "") -> str:
    if isinstance(file, File):
        return f"{node} {file.id} {repo} {file.path}"
    stated = file._stated()
    seen = "" if stated is NOTHING_STATED else _visible(stated, by_path=False)
    return f"{node} {file.id} {repo} {file.name}{seen}"

"""The steps that follow `files`. They see a file only when it changes, and a content only once."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from repomine.execution.calls import FAILED, Caller, CallError, Made, failed, is_final
from repomine.execution.context import JobContext
from repomine.execution.flow import Consumer, Flow, label
from repomine.execution.incremental import Repeating, Running, Standing, Weighing, Writing
from repomine.execution.output import FailureRow
from repomine.execution.sinks import JobSinks
from repomine.git.process import text
from repomine.model.blob import Blob, File
from repomine.model.blob_reader import BlobReader
from repomine.workflow import steps
from repomine.workflow.columns import Origin, Row
from repomine.workflow.tasks import Failure

PathBlob = tuple[bytes, str]


class _Given(Struct, gc=False):
    """All that one content at one path gives, in any snapshot."""

    origin: Origin
    rows: list[tuple[Standing, Row]]
    failures: list[tuple[int, Failure]]


_Work = Callable[[dict[PathBlob, _Given]], None]


class _Holder:
    """A flow's target that holds rows and failures back, for each snapshot that has their file."""

    def __init__(self, job: JobContext, sinks: JobSinks) -> None:
        self.standings: list[Standing] = []
        self._plan, self._sinks, self._output = job.plan, sinks, job.output
        self._rows: list[tuple[Standing, Row]] = []
        self._failures: list[tuple[int, Failure]] = []

    def rows(self, node: int) -> Callable[[Row], None]:
        standing: Standing
        if not isinstance(self._plan.nodes[node].step, steps.GroupBy):
            standing = Writing(self._plan, node, self._output)
        elif (fold := self._sinks.fold(node)).shape.reads_snapshot:
            standing = Repeating(fold.add)
        else:
            standing = (Running if fold.shape.by_snapshot else Weighing)(fold)
        self.standings.append(standing)
        return lambda row: self._rows.append((standing, row))

    def fail(self, node: int, origin: Origin, failure: Failure) -> None:
        self._failures.append((node, failure))

    def release(self, given: _Given) -> None:
        given.rows += self._rows
        self._rows.clear()
        if self._failures:
            given.failures += self._failures
            self._failures.clear()


class FileFlow:
    """Learns what files give, ahead and in bulk; then applies that snapshot by snapshot."""

    def __init__(self, job: JobContext, sinks: JobSinks, node: int) -> None:
        self._job, self._plan, self._sinks = job, job.plan, sinks
        self._holder = _Holder(job, sinks)
        self._flow = Flow(job, sinks, {}, self._holder)
        self._learned: dict[PathBlob, _Given] = {}
        self._present: dict[bytes, tuple[_Given, int]] = {}
        self._broken: dict[bytes, _Given] = {}
        self._unreported: set[bytes] = set()
        self._shown = 0
        self._work = self._work_of(node)

    def learn(self, files: Iterable[PathBlob]) -> None:
        repo = self._job.access.source.name
        self._learned = {
            it: _Given(Origin(repo, None, None, None, text(it[0]), it[1]), [], []) for it in files
        }
        self._work(self._learned)

    def apply(self, changes: Iterable[tuple[bytes, str | None]]) -> None:
        """Give each path its new blob, which must have been learned, or none."""
        present, shown = self._present, self._shown
        for path, id in changes:
            if path in present:
                old, since = present.pop(path)
                for standing, row in old.rows:
                    standing.leave(path, row, shown - since)
                if old.failures:
                    del self._broken[path]
                    self._unreported.discard(path)
            if id is not None:
                new = self._learned[path, id]
                present[path] = new, shown
                for standing, row in new.rows:
                    standing.enter(path, row)
                if new.failures:
                    self._broken[path] = new
                    self._unreported.add(path)

    def show(self, origin: Origin) -> None:
        self._shown += 1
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

    def finish(self) -> None:
        if any(isinstance(standing, Weighing) for standing in self._holder.standings):
            self.apply([(path, None) for path in self._present])

    def _work_of(self, node: int) -> _Work:
        """What is done with the files that a step gives."""
        works = [self._step(child) for child in self._plan.children[node]]

        def work(files: dict[PathBlob, _Given]) -> None:
            for one in works:
                one(files)

        return work

    def _step(self, node: int) -> _Work:
        step = self._plan.nodes[node].step
        if isinstance(step, steps.Each):
            return self._memoised(node, step)
        if not isinstance(step, steps.Where):
            consume = self._flow.consumer(node)
            assert consume
            return lambda files: self._visit(files, consume)
        caller, onward = Caller(step.task, self._job), self._work_of(node)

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

    def _visit(self, files: dict[PathBlob, _Given], consume: Consumer) -> None:
        ids = [id for _, id in files]
        reader = BlobReader(self._job.access, lambda: ids)
        reader.expect(ids)
        for (path, id), given in files.items():
            consume(File.stored(id, path, reader), given.origin)
            self._holder.release(given)
        reader.expect(())

    def _memoised(self, node: int, step: steps.Each) -> _Work:
        caller, deliver = Caller(step.task, self._job, is_kept=True), self._flow.deliverer(node)
        by_path, release = step.task.by_path, self._holder.release
        kind = File if by_path else Blob

        def work(files: dict[PathBlob, _Given]) -> None:
            kept = self._job.keeper.of(node)
            # The name comes first: a file's versions then lie together, and a batch writes few pages.
            keys = [
                (path if by_path else path.rpartition(b"/")[2]) + b"\0" + bytes.fromhex(id)
                for path, id in files
            ]
            sample = dict(zip(keys, files, strict=True))
            made_before = self._job.calls.made
            results = {key: found.value for key, found in kept.get(list(sample)).items()}
            if lacking := [key for key in reversed(sample) if key not in results]:
                if not step.batch:  # Each file's versions from new to old, which is how packs store them.
                    lacking.sort(key=lambda key: sample[key][0])
                reader = BlobReader(self._job.access, lambda: [sample[key][1] for key in lacking])

                def compute(some: list[bytes]) -> list[list[Made]]:
                    wanted = [sample[key] for key in some]
                    reader.expect([id for _, id in wanted])
                    blobs = (kind.stored(id, path, reader) for path, id in wanted)
                    if step.batch:
                        computed = self._in_batches(node, caller, list(blobs))
                    else:
                        computed = [list(caller.call(_label(node, blob), blob)) for blob in blobs]
                    for key, made in zip(some, computed, strict=True):
                        if is_final(made):
                            kept.keep(key, made)
                    return computed

                if step.task.declared.cheap and not step.batch:
                    results |= kept.compute(lacking, compute)
                else:
                    results |= kept.fill(lacking, compute, step.batch)
                reader.expect(())
            self._job.calls.reused += max(0, len(sample) - (self._job.calls.made - made_before))
            for key, given in zip(keys, files.values(), strict=True):
                deliver(results[key], given.origin)
                release(given)

        return work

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


def _label(node: int, file: Blob) -> str:
    return f"{node} {file.id} {file.path if isinstance(file, File) else file.name}"

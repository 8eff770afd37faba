"""Reads trackers beside the mining, and holds back the jobs that need them until then."""

import os
import queue
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

import msgspec

from repomine.errors import UsageError
from repomine.execution import output
from repomine.execution.gathering import Gathered
from repomine.execution.output import Quota
from repomine.execution.ranges import Range
from repomine.execution.shipping.parts import parts_read
from repomine.execution.tracked import Handout, place
from repomine.results.manifest import TrackerRead
from repomine.runtime.run.folder import Folder
from repomine.runtime.run.inbox import Inbox
from repomine.runtime.run.ledger import JobRecord, RepoState
from repomine.runtime.run.sampling import Sampling
from repomine.runtime.run.searching import Searching
from repomine.sources.forges.trackers import locating
from repomine.sources.forges.trackers.reading import CANNOT, Reader, Reading
from repomine.sources.forges.trackers.records import NOUNS, PARTS, RECORDS, Kind
from repomine.sources.forges.trackers.store import Copy, TrackerStore
from repomine.sources.model import Source, Wait
from repomine.workflow import steps
from repomine.workflow.plan import Plan

FILE = "trackers.sqlite"
_SHARE_BYTES = 2**22
_SHARE_RECORDS = 2000
_TELL_EVERY = 15.0

_Share = list[tuple[Copy, list[int]]]


class Tracking:
    """Wraps a run's search for repositories, and is `active` for as long as that or any reading is.

    With a `quota` on a tracker's own rows, it reads a few, and four times as many each time they are too few.
    """

    _found: Searching | Sampling

    def __init__(
        self,
        plan: Plan,
        inbox: Inbox,
        folder: Folder,
        wake: Callable[[], None],
        quota: Quota | None,
        fresh: bool,
    ) -> None:
        self._inbox, self._ledger, self._wake, self._quota = inbox, folder.ledger, wake, quota
        self._steps = {n: it.step for n, it in enumerate(plan.nodes) if isinstance(it.step, steps.Tracked)}
        self._parts = {node: parts_read(plan, node) for node in self._steps}
        self._is_sampled = bool(quota) and all(
            quota and node in plan.lineage(quota.stream) and not it.kinds[1:]
            for node, it in self._steps.items()
        )
        self._wanted = 0
        path = folder.scratch.with_name(FILE)
        for old in path.parent.glob(f"{FILE}*") if fresh else ():
            old.unlink()
        self._store = TrackerStore(path)
        self._news: queue.SimpleQueue[tuple[Reading, Wait | Exception | None]] = queue.SimpleQueue()
        self._reader = Reader(inbox.round, self._hear)
        self._readings: dict[tuple[str, Kind], Reading] = {}
        self._projects: dict[str, locating.Project] = {}
        self._arrived: list[RepoState] = []
        self._awaited: dict[Reading, list[RepoState]] = defaultdict(list)
        self._released: set[int] = set()
        self._paused: RepoState | None = None
        self._shares: tuple[tuple[int, int], list[_Share]] | None = None
        """Of the last repository and step, since their jobs come in a row."""
        self._told = time.monotonic()

    @property
    def active(self) -> bool:
        return self._found.active or self._is_busy

    @property
    def has_enough(self) -> bool:
        return self._found.has_enough

    @property
    def _is_busy(self) -> bool:
        return bool(self._arrived or self._awaited or self._paused)

    def beside(self, found: Searching | Sampling) -> "Tracking":
        self._found = found
        return self

    def close(self) -> None:
        self._reader.stop()
        self._store.close()

    def held(self, repo: RepoState, jobs: list[JobRecord]) -> set[int]:
        """Those of a repository's jobs that must wait for its tracker. `collect` resumes them."""
        if repo.id in self._released or not (late := self._late(jobs)):
            return set()
        self._arrived.append(repo)
        return {job.id for job in late}

    def collect(self, say: Callable[[str], None]) -> None:
        if self._paused and self._quota and not self._inbox.open and not self.has_enough:
            self._quota.rows, self._arrived, self._paused = self._wanted, [self._paused], None
        while self._arrived:
            repo = self._arrived.pop(0)
            for reading in [self._begin(repo.source, kind, say) for kind in self._kinds(repo)]:
                if reading.is_busy:
                    self._awaited[reading].append(repo)
            self._release(repo)
        while not self._news.empty():
            reading, news = self._news.get()
            if isinstance(news, Wait):
                what = NOUNS[reading.copy.kind]
                say(f"Waiting {news.seconds:.0f} s to go on with the {what} of {reading.name}: {news.reason}")
            elif news:
                raise news
            else:
                reading.is_busy = False
                for repo in self._awaited.pop(reading):
                    self._release(repo)
        if time.monotonic() - self._told > _TELL_EVERY:
            self._told = time.monotonic()
            for it in (it for it in self._awaited if it.count):
                of = f" of {it.total:,}" if it.total else ""
                say(f"{it.name}: read {it.copy.count():,}{of} {NOUNS[it.copy.kind]} so far.")
        if not (self._quota and self._is_busy):
            self._found.collect(say)

    def given(self, repo: RepoState, job: JobRecord) -> dict[int, Gathered]:
        """What a job needs of the tracker."""
        if job.walk is None or job.walk not in self._steps:
            return {}
        share, of = next(output.read([self._ledger.range(job.id) or b""], Range)).share
        handout, shares = Handout(self._parts[job.walk]), self._shares_of(repo, job.walk)
        if of == 1:
            handout.shares, handout.problems = len(shares), self._problems(repo, job.walk)
        pieces = [
            output.compress(b"\n".join([copy.kind.encode(), *map(copy.record, ids)]))
            for copy, ids in (shares[share] if handout.shares == 1 else ())
        ]
        return {job.walk: Gathered([msgspec.json.encode(handout), *pieces], [])}

    def as_read(self) -> list[TrackerRead]:
        """For the manifest."""
        found = []
        for name, key in sorted({(repo.source.name, repo.source.key) for repo in self._inbox.repos.values()}):
            for kind in sorted({kind for step in self._steps.values() for kind in step.kinds}):
                if (copy := Copy(self._store, key, kind)).place.as_of:
                    api, _, project = copy.place.address.partition(" ")
                    when = datetime.fromtimestamp(copy.place.as_of, UTC)
                    found.append(TrackerRead(name, kind, api, project, when, copy.count()))
        return found

    def _hear(self, reading: Reading, news: Wait | Exception | None) -> None:
        self._news.put((reading, news))
        self._wake()

    def _late(self, jobs: list[JobRecord]) -> list[JobRecord]:
        """A tracker's jobs come after those of history, and before those that take rows in order."""
        first = next((place for place, job in enumerate(jobs) if job.walk in self._steps), len(jobs))
        return jobs[first:]

    def _first_jobs(self, jobs: list[JobRecord]) -> dict[int, JobRecord]:
        return {job.walk or 0: job for job in reversed(jobs) if job.walk in self._steps}

    def _kinds(self, repo: RepoState) -> list[Kind]:
        nodes = self._first_jobs(self._ledger.jobs(repo.id))
        return sorted({kind for node in nodes for kind in self._steps[node].kinds})

    def _begin(self, source: Source, kind: Kind, say: Callable[[str], None]) -> Reading:
        if reading := self._readings.get((source.key, kind)):
            if reading.is_paused and reading.limit:
                reading.limit = 4 * reading.count
                self._reader.read(reading, self._projects[source.key])
            return reading
        copy = Copy(self._store, source.key, kind)
        limit = max(1, self._quota.rows) if self._quota and self._is_sampled else None
        self._readings[source.key, kind] = reading = Reading(source.name, copy, limit)
        try:
            if source.key not in self._projects:
                remote = locating.origin_of(source) if source.local else source
                self._projects[source.key] = locating.locate(remote, os.environ)
                if source.local:
                    say(f"{source.name}: took the tracker of its remote `origin`, {remote.name}.")
        except UsageError as error:
            reading.failure = f"{CANNOT}: {error}"
            return reading
        wanted = {part for node, it in self._steps.items() if kind in it.kinds for part in self._parts[node]}
        project, own = self._projects[source.key], {PARTS.get(name) for name in RECORDS[kind].COLUMNS}
        copy.expect(project.address, frozenset(wanted & own))
        if copy.place.round != self._inbox.round:
            self._reader.read(reading, project)
        return reading

    def _release(self, repo: RepoState) -> None:
        """Once its readings have ended, reopens the jobs whose records are not as they last were."""
        readings = {kind: self._readings[repo.source.key, kind] for kind in self._kinds(repo)}
        if any(it.is_busy for it in readings.values()):
            return
        for node, job in self._first_jobs(self._ledger.jobs(repo.id)).items():
            versions = [readings[kind].copy.place.version for kind in self._steps[node].kinds]
            state, fact = repr((versions, self._problems(repo, node))), f"tracker {repo.id} {node}"
            if state != self._ledger.get(fact):
                self._ledger.set(fact, state)
                self._ledger.mark(job.id, open=True)
        if self._quota and any(it.is_paused for it in readings.values()):
            self._paused, self._wanted = repo, self._quota.rows
        self._released.add(repo.id)
        self._shares = None
        self._inbox.go_on(repo, self._late(self._ledger.jobs(repo.id)))

    def _problems(self, repo: RepoState, node: int) -> list[tuple[str | None, str]]:
        problems: list[tuple[str | None, str]] = []
        for kind in self._steps[node].kinds:
            reading = self._readings[repo.source.key, kind]
            copy, kept = reading.copy, ""
            if reading.failure and (count := copy.count()):
                kept = f" (the {count:,} {NOUNS[kind]} that were read before are kept)"
            if reason := reading.failure or copy.place.shortfall:
                problems.append((None, reason + kept))
            problems += [(place(kind, stub.number), reason) for stub, reason in copy.problems()]
        return problems

    def _shares_of(self, repo: RepoState, node: int) -> list[_Share]:
        if not self._shares or self._shares[0] != (repo.id, node):
            copies = [self._readings[repo.source.key, kind].copy for kind in self._steps[node].kinds]
            self._shares = (repo.id, node), list(_cut(copies))
        return self._shares[1]


def _cut(copies: list[Copy]) -> Iterator[_Share]:
    """At least one share, and each so small that no process holds much of a tracker."""
    share: _Share = []
    filled = 0.0
    for copy in copies:
        for id, size in copy.sizes():
            if filled >= 1:
                yield share
                share, filled = [], 0
            if not share or share[-1][0] is not copy:
                share.append((copy, []))
            share[-1][1].append(id)
            filled += max(size / _SHARE_BYTES, 1 / _SHARE_RECORDS)
    yield share

"""Reads trackers beside the mining, and holds back the jobs that need them until then.

When a repository's first look has made its jobs, the inbox asks which are `held`. `collect` then begins a
reading for each subject that they need. When those have ended, it reopens the jobs whose records have changed
and gives them back to the inbox. Each job gets its records from `given`, so no worker ever asks a service.
"""

import os
import queue
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from repomine import formatting
from repomine.errors import UsageError
from repomine.execution import output
from repomine.execution.gathering import Gathered
from repomine.execution.output import Quota
from repomine.execution.ranges import Range
from repomine.execution.tracked import Handout, place
from repomine.results.manifest import TrackerRead
from repomine.reuse.code.tracker_parts import parts_read
from repomine.runtime.run.inbox import Inbox
from repomine.runtime.run.ledger import JobRecord, RepoState
from repomine.runtime.run.run_folder import Folder
from repomine.runtime.run.sampling import Sampling
from repomine.runtime.run.searching import Searching
from repomine.sources.forges.trackers import locating
from repomine.sources.forges.trackers.copies import Copy, TrackerStore
from repomine.sources.forges.trackers.interface import TrackerSubject
from repomine.sources.forges.trackers.reading import CANNOT, Reading, TrackerReader
from repomine.sources.forges.trackers.records import NOUNS, PARTS, RECORDS
from repomine.sources.source import Source, Wait
from repomine.workflow import steps
from repomine.workflow.plan import Plan

FILE = "trackers.sqlite"
_SHARE_BYTES = 2**22
_SHARE_RECORDS = 2000
_TELL_EVERY = 15.0

_Share = list[tuple[Copy, list[int]]]
"""The records for one job, as their ids in each copy."""
_Say = Callable[[str], None]


class _StepReads(NamedTuple):
    """What one step reads."""

    subjects: list[TrackerSubject]
    parts: frozenset[str]
    columns: tuple[str, ...] | None
    """Those that it names, if it does."""

    def reads(self, column: str) -> bool:
        if column in PARTS:
            return PARTS[column] in self.parts
        return self.columns is None or column in self.columns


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
        self._inbox = inbox
        self._ledger = folder.ledger
        self._wake = wake
        self._quota = quota
        self._demands = _demands(plan)
        self._subjects = {subject for demand in self._demands.values() for subject in demand.subjects}
        self._is_sampled = quota is not None and all(
            node in plan.lineage(quota.stream) and len(demand.subjects) == 1
            for node, demand in self._demands.items()
        )
        self._wanted_rows = 0
        path = folder.scratch.with_name(FILE)
        if fresh:
            for old in path.parent.glob(f"{FILE}*"):
                old.unlink()
        self._store = TrackerStore(path)
        self._news: queue.SimpleQueue[tuple[Reading, Wait | Exception | None]] = queue.SimpleQueue()
        self._reader = TrackerReader(inbox.round, self._hear)
        self._readings: dict[tuple[str, TrackerSubject], Reading] = {}
        self._projects: dict[str, locating.Project] = {}
        self._arrived: list[RepoState] = []
        self._awaited: dict[Reading, list[RepoState]] = defaultdict(list)
        self._released: set[int] = set()
        self._paused: RepoState | None = None
        self._shares: dict[tuple[int, int], list[_Share]] = {}
        """Only of the last repository and step, since their jobs come in a row."""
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
        late = self._late(jobs)
        if repo.id in self._released or not late:
            return set()
        self._arrived.append(repo)
        self._ledger.hold(repo.id, is_held=True)
        return {job.id for job in late}

    def collect(self, say: _Say) -> None:
        if self._paused and self._quota and not self._inbox.open and not self.has_enough:
            self._quota.rows = self._wanted_rows
            self._arrived = [self._paused]
            self._paused = None
        while self._arrived:
            repo = self._arrived.pop(0)
            for subject in self._subjects_of(repo):
                reading = self._begin(repo.source, subject, say)
                if reading.is_busy:
                    self._awaited[reading].append(repo)
            self._release(repo, say)
        while not self._news.empty():
            self._take_news(*self._news.get(), say)
        if time.monotonic() - self._told > _TELL_EVERY:
            self._told = time.monotonic()
            self._tell_progress(say)
        if not (self._quota and self._is_busy):
            self._found.collect(say)

    def given(self, repo: RepoState, job: JobRecord) -> dict[int, Gathered]:
        """What a job needs of the tracker."""
        if job.walk is None or job.walk not in self._demands:
            return {}
        share, out_of = next(output.read([self._ledger.range(job.id) or b""], Range)).share
        shares = self._shares_of(repo, job.walk)
        handout = Handout(self._demands[job.walk].parts)
        if out_of == 1:  # The step's first job.
            handout.shares = len(shares)
            handout.problems = self._problems(repo, job.walk)
        pieces = [msgspec.json.encode(handout)]
        if handout.shares == 1:
            for copy, ids in shares[share]:
                lines = [copy.subject.kind.encode(), *map(copy.record, ids)]
                pieces.append(output.compress(b"\n".join(lines)))
        return {job.walk: Gathered(pieces, [])}

    def as_read(self) -> list[TrackerRead]:
        """For the manifest."""
        trackers = []
        for name, key in sorted({(repo.source.name, repo.source.key) for repo in self._inbox.repos.values()}):
            for subject in sorted(self._subjects):
                copy = Copy(self._store, key, subject)
                if copy.place.as_of:
                    api, _, project = copy.place.address.partition(" ")
                    read = TrackerRead(
                        repo=name,
                        kind=subject.kind,
                        api=api,
                        project=project,
                        as_of=datetime.fromtimestamp(copy.place.as_of, UTC),
                        count=copy.count_records(),
                    )
                    trackers.append(read)
        return trackers

    def _hear(self, reading: Reading, news: Wait | Exception | None) -> None:
        self._news.put((reading, news))
        self._wake()

    def _take_news(self, reading: Reading, news: Wait | Exception | None, say: _Say) -> None:
        if isinstance(news, Wait):
            nouns = NOUNS[reading.copy.subject.kind]
            say(f"Waiting {news.seconds:.0f} s to go on with the {nouns} of {reading.name}: {news.reason}")
        elif news:
            raise news
        else:
            reading.is_busy = False
            for repo in self._awaited.pop(reading):
                self._release(repo, say)

    def _tell_progress(self, say: _Say) -> None:
        for reading in self._awaited:
            if reading.count:
                copy = reading.copy
                of_total = f" of {reading.total:,}" if reading.total else ""
                say(f"{reading.name}: read {copy.count():,}{of_total} {NOUNS[copy.subject.kind]} so far.")

    def _late(self, jobs: list[JobRecord]) -> list[JobRecord]:
        """A tracker's jobs come after those of history, and before those that take rows in order."""
        first = next((place for place, job in enumerate(jobs) if job.walk in self._demands), len(jobs))
        return jobs[first:]

    def _first_jobs(self, repo: RepoState) -> dict[int, JobRecord]:
        """By step."""
        jobs = reversed(self._ledger.jobs(repo.id))
        return {job.walk or 0: job for job in jobs if job.walk in self._demands}

    def _subjects_of(self, repo: RepoState) -> list[TrackerSubject]:
        demands = (self._demands[node] for node in self._first_jobs(repo))
        return sorted({subject for demand in demands for subject in demand.subjects})

    def _readings_for(self, repo: RepoState, node: int) -> list[Reading]:
        return [self._readings[repo.source.key, subject] for subject in self._demands[node].subjects]

    def _begin(self, source: Source, subject: TrackerSubject, say: _Say) -> Reading:
        reading = self._readings.get((source.key, subject))
        if reading:
            if reading.is_paused and reading.limit:
                reading.limit = 4 * reading.count
                self._reader.read(reading, self._projects[source.key])
            return reading
        copy = Copy(self._store, source.key, subject)
        limit = max(1, self._quota.rows) if self._quota and self._is_sampled else None
        reading = Reading(source.name, copy, limit)
        self._readings[source.key, subject] = reading
        try:
            project = self._project(source, say)
        except UsageError as error:
            reading.failure = f"{CANNOT}: {error}"
            return reading
        copy.expect(project.address, self._parts_of(subject))
        if copy.place.round != self._inbox.round:
            self._reader.read(reading, project)
        return reading

    def _project(self, source: Source, say: _Say) -> locating.Project:
        if source.key not in self._projects:
            remote = locating.origin_of(source) if source.local else source
            self._projects[source.key] = locating.locate(remote, os.environ)
            if source.local:
                say(f"{source.name}: took the tracker of its remote `origin`, {remote.name}.")
        return self._projects[source.key]

    def _parts_of(self, subject: TrackerSubject) -> frozenset[str]:
        """What any step reads of it."""
        demands = [demand for demand in self._demands.values() if subject in demand.subjects]
        wanted = frozenset(part for demand in demands for part in demand.parts)
        return wanted & {PARTS.get(name) for name in RECORDS[subject.kind].COLUMNS}

    def _release(self, repo: RepoState, say: _Say) -> None:
        """Once its readings have ended, reopens the jobs whose records are not as they last were."""
        readings = [self._readings[repo.source.key, subject] for subject in self._subjects_of(repo)]
        if any(reading.is_busy for reading in readings):
            return
        for reading in readings:
            unwanted = self._unwanted_copy(repo, reading)
            if unwanted and not reading.failure:
                unwanted.clear()
        for node, job in self._first_jobs(repo).items():
            versions = [reading.copy.place.version for reading in self._readings_for(repo, node)]
            state = repr((versions, self._problems(repo, node)))
            fact = f"tracker {repo.id} {node}"
            if state != self._ledger.get(fact):
                self._ledger.set(fact, state)
                self._ledger.mark(job.id, open=True)
        _tell_left_out(repo.source.name, readings, say)
        if self._quota and any(reading.is_paused for reading in readings):
            self._paused = repo
            self._wanted_rows = self._quota.rows
        self._released.add(repo.id)
        self._ledger.hold(repo.id, is_held=False)
        self._shares.clear()
        self._inbox.go_on(repo, self._late(self._ledger.jobs(repo.id)))

    def _unwanted_copy(self, repo: RepoState, reading: Reading) -> Copy | None:
        """An earlier copy of the same records that may hold confidential ones, if no step asks for those."""
        subject = reading.copy.subject._replace(confidential=True)
        if subject in self._subjects:
            return None
        copy = Copy(self._store, repo.source.key, subject)
        return copy if copy.count() else None

    def _problems(self, repo: RepoState, node: int) -> list[tuple[str | None, str]]:
        """Each reason, after the place of the record concerned. A missing permission is named once."""
        problems: list[tuple[str | None, str]] = []
        denials = set()
        for reading in self._readings_for(repo, node):
            copy = reading.copy
            if reading.failure:
                problems.append((None, reading.failure + self._what_is_kept(repo, reading)))
            elif copy.place.shortfall:
                problems.append((None, copy.place.shortfall))
            for problem in copy.problems():
                if not problem.denied:
                    problems.append((place(copy.subject.kind, problem.stub.number), problem.reason))
                elif any(map(self._demands[node].reads, problem.denied)):
                    denials.add(problem.reason)
        return problems + [(None, reason) for reason in sorted(denials)]

    def _what_is_kept(self, repo: RepoState, reading: Reading) -> str:
        """The end of the message for a reading that failed."""
        nouns = NOUNS[reading.copy.subject.kind]
        unwanted = self._unwanted_copy(repo, reading)
        if unwanted:
            count = unwanted.count_records()
            return f" (the {count:,} {nouns} that were read before may be confidential, and are held back)"
        count = reading.copy.count_records()
        return f" (the {count:,} {nouns} that were read before are kept)" if count else ""

    def _shares_of(self, repo: RepoState, node: int) -> list[_Share]:
        if (repo.id, node) not in self._shares:
            copies = [reading.copy for reading in self._readings_for(repo, node)]
            self._shares = {(repo.id, node): list(_cut(copies))}
        return self._shares[repo.id, node]


def _demands(plan: Plan) -> dict[int, _StepReads]:
    """By the number of each step that reads a tracker."""
    demands = {}
    for number, node in enumerate(plan.nodes):
        if isinstance(node.step, steps.Tracked):
            subjects = [TrackerSubject(kind, node.step.confidential) for kind in node.step.kinds]
            demands[number] = _StepReads(subjects, parts_read(plan, number), node.step.columns)
    return demands


def _tell_left_out(name: str, readings: list[Reading], say: _Say) -> None:
    left_out = [reading.copy.left_out() for reading in readings]
    counts = {
        "confidential issue": sum(some.confidential_issues for some in left_out),
        "internal note": sum(some.internal_notes for some in left_out),
    }
    phrases = [formatting.count(count, noun) for noun, count in counts.items() if count]
    if phrases:
        say(f"{name}: left out {' and '.join(phrases)}. To include them, use the option `confidential`.")


def _cut(copies: list[Copy]) -> Iterator[_Share]:
    """At least one share, and each so small that no process holds much of a tracker."""
    share: _Share = []
    filled = 0.0
    for copy in copies:
        ids: list[int] = []
        for id, size in copy.sizes():
            if filled >= 1:
                yield share
                share = []
                ids = []
                filled = 0
            if not ids:
                share.append((copy, ids))
            ids.append(id)
            filled += max(size / _SHARE_BYTES, 1 / _SHARE_RECORDS)
    yield share

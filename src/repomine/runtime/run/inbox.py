"""Decides from the ledger which jobs are still to do, and records what became of each."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from repomine.cache.manager import local_size
from repomine.execution import output
from repomine.execution.gathering import Gathered
from repomine.execution.ranges import Range
from repomine.reuse.basis import Basis, joined
from repomine.reuse.code.release import this_build
from repomine.runtime.protocol import Done, JobSpec
from repomine.runtime.run.ledger import JobRecord, Ledger, RepoState
from repomine.scheduling.model import Job
from repomine.sources.model import Source
from repomine.workflow import steps
from repomine.workflow.columns import Origin
from repomine.workflow.plan import Plan
from repomine.workflow.tasks import CLUSTER, COORDINATOR

if TYPE_CHECKING:
    from repomine.runtime.run.tracking import Tracking


class Inbox:
    def __init__(
        self,
        plan: Plan,
        ledger: Ledger,
        label: str,
        readers: Callable[[Source], tuple[str, ...] | None],
        on_cluster: bool,
    ) -> None:
        self.round: int = ledger.get("round")
        self.repos: dict[int, RepoState] = {}
        """The repositories that are part of this run. The ledger may know others."""
        self.open: dict[int, JobRecord] = {}
        self.pending: Counter[int] = Counter()
        """Open jobs by repository."""
        self.issued: Counter[int] = Counter()
        self.failures = 0
        self.attempts: set[str] = set()
        """Those that this invocation has accepted."""
        self.tracking: Tracking | None = None
        self._plan, self._ledger, self._label, self._readers = plan, ledger, label, readers
        self._needs = {stage: plan.need(stage) for stage in map(plan.stage, range(len(plan.nodes)))}
        self._volatile, self.on_cluster = plan.volatile, on_cluster
        starts = filter(plan.starts_job, range(len(plan.nodes)))
        self._demands = {start: tuple(sorted(plan.needs(start))) for start in starts}
        if on_cluster and any(COORDINATOR in names for names in self._demands.values()):
            for start, names in self._demands.items():
                self._demands[start] += (CLUSTER,) * (COORDINATOR not in names)
        self.walks = [start for start in self._demands if plan.walk(start) == start]
        self._local_size = cache(local_size)
        self._pins: dict[str, RepoState] = {}
        """For each repository, the stage that pinned it in this round."""
        self._unit_bytes: dict[tuple[int, int], float] = {}
        """By repository and walk: the repository's bytes, shared equally among the commits or snapshots."""
        self._names: dict[int, str] = {}
        self._ready: list[Job] = []
        self._waiting: dict[int, deque[JobRecord]] = defaultdict(deque)
        self._linked: deque[int] = deque()

    @property
    def has_news(self) -> bool:
        return bool(self._linked or self._ready)

    def take(self) -> list[Job]:
        """The jobs that have become ready."""
        while self._linked:
            if (id := self._linked.popleft()) not in self.repos:
                self._activate(self._ledger.repo(id))
        ready, self._ready = self._ready, []
        return ready

    def add(self, stage: int, source: Source) -> int:
        """Make a repository part of the run, and return its number."""
        repo = self._ledger.enter(stage, source)
        if repo.id not in self.repos:
            if (repo.source.refs, repo.source.pinned_at) != (source.refs, source.pinned_at):
                repo.round = 0
            repo.source = replace(source, name=repo.source.name)  # Its stored rows have that spelling.
            self._activate(repo)
        return repo.id

    def add_known(self, repos: Iterable[int]) -> None:
        self._linked += repos

    def go_on(self, repo: RepoState, held: list[JobRecord]) -> None:
        """With the jobs that waited for its tracker."""
        self._resume(repo, held, failed_too=False)

    def spec(self, job: int) -> JobSpec:
        entry = self.open[job]
        repo = self.repos[entry.repo]
        spec = JobSpec(repo.source, self._needs[repo.stage], repo.stage, repo.pin)
        if entry.position:
            step = self._plan.nodes[entry.walk or 0].step
            inputs = step.inputs if isinstance(step, steps.InOrder) else ()
            gathered = {it: self._gathered(repo, it) for _, it in inputs if isinstance(it, int)}
            gathered |= self.tracking.given(repo, entry) if self.tracking else {}
            pinned_at = repo.pinning.time if repo.pinning else None
            return replace(spec, range=self._ledger.range(job), pinned_at=pinned_at, gathered=gathered)
        source, need = repo.source, spec.need
        # A manifest has only the refs that its own study read. The slot adds the others as they are now.
        enough = set(need.whole) <= set(source.whole) and set(need.revisions) <= set(source.refs or ())
        pin, pinned_at = source.refs if enough else None, source.pinned_at
        if not source.refs and (other := self._pins.get(source.key)):
            pin, pinned_at = other.pin or {}, other.pinning.time if other.pinning else None
        spec = replace(spec, pin=pin, pinned_at=pinned_at)
        if repo.build != this_build() or self._volatile:
            return spec
        bases = self._ledger.bases(repo.id)
        is_settled = entry.id in bases and not entry.has_failures_to_retry
        return replace(
            spec,
            previous=_basis_of_repository(list(bases.values())) if is_settled else None,
            earlier=self._ledger.earlier_ranges(repo.id, bases),
        )

    def objection(self, done: Done) -> str | None:
        """Why an attempt cannot count."""
        source, pin = self.repos[self.open[done.job].repo].source, done.outcome.pin
        other = self._pins.get(source.key)
        if pin is not None and not source.refs and other and (other.pin or {}) != pin:
            return "the repository moved between two steps that read it"
        return None if self._ledger.has_all(done) else "some of its rows were lost on the way"

    def accept(self, done: Done, size: float | None) -> None:
        """`size` is that of the job's repository, in bytes."""
        entry, ledger = self.open[done.job], self._ledger
        repo = self.repos[entry.repo]
        if done.outcome.pin is not None:
            repo.pin = done.outcome.pin
            repo.pinning = done.outcome.pinning
            repo.build = this_build()
            self._pins[repo.source.key] = repo
            ledger.save(repo)
        if done.outcome.unchanged:
            ledger.mark(entry.id, open=False)
            self._resume(repo, ledger.jobs(repo.id)[1:], failed_too=True)
            return
        self.failures += done.outcome.failures
        self.attempts.add(done.attempt)
        ledger.accept(entry, done)
        if done.outcome.children:
            if size and not entry.position:
                lengths = Counter[int]()
                for child in done.outcome.children:
                    lengths[child.walk] += child.length
                lengths.update({walk: units for walk, (units, _) in done.outcome.walked.items()})
                self._unit_bytes |= {
                    (repo.id, walk): size / units for walk, units in lengths.items() if units
                }
            self._resume(repo, ledger.jobs(repo.id, entry.position)[1:], failed_too=False, parent=entry.id)
        for stage, source in output.read(ledger.pieces(entry.id, output.REPOS), tuple[int, Source]):
            ledger.link(entry.id, self.add(stage, source))

    def give_up(self, entry: JobRecord, reason: str) -> None:
        self.failures += 1
        self._ledger.mark(entry.id, open=False, given_up=reason)
        if entry.attempt:  # Its earlier rows stay, and so do the repositories that they led to.
            self._linked += self._ledger.linked(entry.repo)

    def close(self, job: int) -> None:
        repo = self.open.pop(job).repo
        self.pending[repo] -= 1
        if not self.pending[repo]:
            del self.pending[repo]
            self._release(repo)

    def _activate(self, repo: RepoState) -> None:
        self.repos[repo.id] = repo
        first, *others = self._ledger.jobs(repo.id)
        due = repo.round < self.round or first.open or first.given_up is not None
        repo.round = self.round
        self._ledger.save(repo)
        if due:
            self._ledger.mark(first.id, open=True)
            self._submit(first)
        else:
            self._pins.setdefault(repo.source.key, repo)
            self._resume(repo, others, failed_too=False)

    def _resume(
        self, repo: RepoState, jobs: list[JobRecord], failed_too: bool, parent: int | None = None
    ) -> None:
        last, held = None, self.tracking.held(repo, jobs) if self.tracking else ()
        for job in jobs:
            in_order = isinstance(self._plan.nodes[job.walk or 0].step, steps.InOrder)
            due = (
                job.open
                or job.given_up is not None
                or (failed_too and job.has_failures_to_retry)
                or (in_order and last)
            )
            if due and not (last and job.position.startswith(last)):  # It will replace its descendants.
                last = job.position
                self._ledger.mark(job.id, open=True)
                if job.id not in held:
                    self._waiting[repo.id].append(job) if in_order else self._submit(job, parent)
        self._linked += self._ledger.linked(repo.id)
        self._release(repo.id)

    def _release(self, repo: int) -> None:
        """A job that takes rows in order starts when the repository has no other."""
        while repo not in self.pending and self._waiting.get(repo):
            self._submit(self._waiting[repo].popleft())

    def _gathered(self, repo: RepoState, node: int) -> Gathered:
        found, ledger = Gathered([], []), self._ledger
        for job in ledger.jobs(repo.id):
            found.pieces += ledger.pieces(job.id, node)
            gaps = list(output.read(ledger.pieces(job.id, output.GAPS), tuple[int, Origin]))
            if job.given_up is not None and job.walk is not None and job.attempt is None:
                units = next(output.read([ledger.range(job.id) or b""], Range)).units
                lost = [Origin(repo.source.name, unit[0]) for unit in units] or [Origin(repo.source.name)]
                gaps = [gap for origin in lost for gap in self._plan.gaps(job.walk, origin)]
            found.gaps += [origin for lacking, origin in gaps if lacking == node]
        return found

    def _submit(self, entry: JobRecord, parent: int | None = None) -> None:
        repo = self.repos[entry.repo]
        source = repo.source
        needs = self._demands[start := repo.stage if entry.walk is None else entry.walk]
        readers = None if COORDINATOR in needs else self._readers(source)
        if readers is not None and not readers:
            self.give_up(entry, "no worker can read this folder: give its URL, or start a worker beside it")
            return
        self.open[entry.id] = entry
        self.pending[repo.id] += 1
        self.issued[repo.id] += 1
        length = entry.length if entry.position else source.commits
        features: dict[str, float] = {"commits": length} if length else {}
        if entry.position:
            features.update(self._ledger.amounts(entry.id))
            if length and (each := self._unit_bytes.get((repo.id, start))):
                features["bytes"] = round(length * each)
        job = Job(
            entry.id,
            self.task_name(start),
            # A local repository is not fetched, but on a cluster its index makes one worker the better place.
            source.key if self.on_cluster or not source.local else None,
            (self._local_size(source.location) or None) if source.local else source.size,
            features or None,
            batch=repo.id,
            parent=parent,
            only_on=readers,
            needs=needs,
        )
        self._ready.append(job)

    def task_name(self, node: int) -> str:
        """What the estimators learn under, in this run and in later runs of the same workflow."""
        if node not in self._names:
            kind = "repository" if node in self._needs else self._plan.name(node)
            self._names[node] = f"{kind} ({self._label}.{node})"
        return self._names[node]


def _basis_of_repository(bases: list[Basis]) -> Basis | None:
    """From those of its jobs. While the pin stands, so does all else that they consulted, except the time."""
    whole = joined(bases)
    if whole is None:
        return None
    states = {premise: state for premise, state in whole.states.items() if premise.kind in ("pin", "future")}
    return Basis(whole.salt, states)

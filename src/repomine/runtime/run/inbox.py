"""Decides from the ledger which jobs are still to do, and records what became of each.

A repository's first job is due once in each round. Accepting a job puts the ranges that it has emitted into
the ledger, and they are then due too. When a run is resumed, the jobs that were open or given up are due.
When it is run again on an unchanged repository, so are those with failures that another try might mend.
A job that takes rows in order is due only after others: see `ordered_jobs`.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from repomine.cache.manager import local_size
from repomine.execution import output
from repomine.execution.gathering import Gathered
from repomine.execution.ranges import Range
from repomine.git.refs import Refs
from repomine.reuse.basis import Basis, joined
from repomine.reuse.code.release import this_build
from repomine.runtime.protocol import Done, JobSpec, Outcome
from repomine.runtime.run.ledger import JobRecord, Ledger, RepoState
from repomine.runtime.run.ordered_jobs import OrderedJobs, fills_index
from repomine.scheduling.model import Job
from repomine.sources.source import Source
from repomine.workflow import steps
from repomine.workflow.columns import Origin
from repomine.workflow.plan import Plan
from repomine.workflow.tasks import CLUSTER, COORDINATOR

if TYPE_CHECKING:
    from repomine.runtime.run.tracking import Tracking


class Inbox:
    """`readers` gives the workers that can read a source, or None if all can."""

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
        self.on_cluster = on_cluster
        self._plan = plan
        self._ledger = ledger
        self._label = label
        self._readers = readers
        self._is_volatile = plan.volatile
        self._fans_out = fans_out(plan)
        self._ordered = OrderedJobs(plan)
        self._demands = _demands(plan, on_cluster)
        self._to_fetch = {start: plan.need(start) for start in self._demands}
        self._sought: dict[str, tuple[str, ...]] = {}
        """By repository, the ids in all lists of commits. Its stages share one pin, which has them all."""
        self.walks = [start for start in self._demands if plan.walk(start) == start]
        self._local_size = cache(local_size)
        self._pins: dict[str, RepoState] = {}
        """For each repository, the stage that pinned it in this round."""
        self._unit_bytes: dict[tuple[int, int], float] = {}
        """By repository and walk: the repository's bytes, shared equally among the commits or snapshots."""
        self._names: dict[int, str] = {}
        self._ready: list[Job] = []
        self._linked: deque[int] = deque()
        """Repositories that the ledger knows, and that are yet to become part of the run."""

    @property
    def has_news(self) -> bool:
        return bool(self._linked or self._ready)

    def take(self) -> list[Job]:
        """The jobs that have become ready."""
        while self._linked:
            repo = self._linked.popleft()
            if repo not in self.repos:
                self._activate(self._ledger.repo(repo))
        ready = self._ready
        self._ready = []
        return ready

    def seek(self, sources: Iterable[Source]) -> None:
        """Take note of the listed commits of all sources, before any is added."""
        for source in sources:
            if source.listed:
                self._sought[source.key] = tuple(sorted({*self._sought.get(source.key, ()), *source.listed}))

    def add(self, stage: int, source: Source) -> int:
        """Make a repository part of the run, and return its number."""
        repo = self._ledger.enter(stage, source)
        if repo.id not in self.repos:
            known = repo.source
            if _what_to_mine(known) != _what_to_mine(source):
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
        record = self.open[job]
        repo = self.repos[record.repo]
        need = self._to_fetch[repo.stage if record.walk is None else record.walk]
        need = replace(need, listed=self._sought.get(repo.source.key, ()))
        spec = JobSpec(source=repo.source, need=need, stage=repo.stage, pin=repo.pin)
        if record.position:
            inputs = self._inputs(repo, record)
            return replace(spec, range=self._ledger.range(job), pinned_at=_pinned_at(repo), gathered=inputs)
        pin, pinned_at = self._given_pin(repo)
        spec = replace(spec, pin=pin, pinned_at=pinned_at)
        if repo.build != this_build() or self._is_volatile:
            return spec
        bases = self._ledger.bases(repo.id)
        is_settled = record.id in bases and not record.has_failures_to_retry
        return replace(
            spec,
            previous=_basis_of_repository(list(bases.values())) if is_settled else None,
            earlier=self._ledger.earlier_ranges(repo.id, bases),
        )

    def objection(self, done: Done) -> str | None:
        """Why an attempt cannot count."""
        source = self.repos[self.open[done.job].repo].source
        pin = done.outcome.pin
        other_stage = self._pins.get(source.key)
        if pin is not None and not source.refs and other_stage and (other_stage.pin or {}) != pin:
            return "the repository moved between two steps that read it"
        if not self._ledger.has_all(done):
            return "some of its rows were lost on the way"
        return None

    def accept(self, done: Done, size: float | None) -> None:
        """`size` is that of the job's repository, in bytes."""
        ledger = self._ledger
        outcome = done.outcome
        record = self.open[done.job]
        repo = self.repos[record.repo]
        if outcome.pin is not None:
            repo.pin = outcome.pin
            repo.pinning = outcome.pinning
            repo.build = this_build()
            self._pins[repo.source.key] = repo
            ledger.save(repo)
        if outcome.unchanged:
            ledger.mark(record.id, open=False)
            _, *descendants = ledger.jobs(repo.id)
            self._resume(repo, descendants, failed_too=True)
            return
        self.failures += outcome.failures
        self.attempts.add(done.attempt)
        ledger.accept(record, done)
        if outcome.children:
            if size and not record.position:
                self._share_out_bytes(repo, outcome, size)
            _, *descendants = ledger.jobs(repo.id, record.position)
            self._resume(repo, descendants, failed_too=False, parent=record.id)
        if self._fans_out:
            for stage, source in output.read(ledger.pieces(record.id, output.REPOS), tuple[int, Source]):
                ledger.link(record.id, self.add(stage, source))

    def give_up(self, record: JobRecord, reason: str) -> None:
        if fills_index(self._plan, record):  # The ordered task works out what it lacks.
            self._ledger.mark(record.id, open=False)
            return
        self.failures += 1
        self._ledger.mark(record.id, open=False, given_up=reason)
        if record.attempt:  # Its earlier rows stay, and so do the repositories that they led to.
            self._linked += self._ledger.linked(record.repo)

    def close(self, job: int) -> None:
        record = self.open.pop(job)
        repo = record.repo
        self.pending[repo] -= 1
        self._ordered.closed(record)
        self._release(repo)
        if not self.pending[repo]:
            del self.pending[repo]

    def task_name(self, node: int) -> str:
        """What the estimators learn under, in this run and in later runs of the same workflow."""
        if node not in self._names:
            kind = "repository" if self._plan.stage(node) == node else self._plan.name(node)
            self._names[node] = f"{kind} ({self._label}.{node})"
        return self._names[node]

    def _given_pin(self, repo: RepoState) -> tuple[Refs | None, int | None]:
        """The pin that a first job is to keep to, if any, and its time."""
        source = repo.source
        other_stage = self._pins.get(source.key)
        if other_stage and not source.refs:
            return other_stage.pin or {}, _pinned_at(other_stage)
        # A manifest has only the refs that its own study read. The slot adds the others as they are now.
        need = self._to_fetch[repo.stage]
        is_enough = set(need.whole) <= set(source.whole) and set(need.revisions) <= set(source.refs or ())
        return source.refs if is_enough and source.key not in self._sought else None, source.pinned_at

    def _share_out_bytes(self, repo: RepoState, outcome: Outcome, size: float) -> None:
        lengths = Counter({walk: units for walk, (units, _) in outcome.walked.items()})
        for child in outcome.children:
            lengths[child.walk] += child.length
        for walk, units in lengths.items():
            if units:
                self._unit_bytes[repo.id, walk] = size / units

    def _activate(self, repo: RepoState) -> None:
        self.repos[repo.id] = repo
        first, *others = self._ledger.jobs(repo.id)
        is_due = repo.round < self.round or first.open or first.given_up is not None
        repo.round = self.round
        self._ledger.save(repo)
        if is_due:
            self._ledger.mark(first.id, open=True)
            self._submit(first)
        else:
            self._pins.setdefault(repo.source.key, repo)
            self._resume(repo, others, failed_too=False)

    def _resume(
        self, repo: RepoState, jobs: list[JobRecord], failed_too: bool, parent: int | None = None
    ) -> None:
        """Open those of the jobs that are due."""
        held = self.tracking.held(repo, jobs) if self.tracking else ()
        last_opened: JobRecord | None = None
        opened_walks: set[int | None] = set()
        for job in jobs:
            if last_opened and job.position.startswith(last_opened.position):
                continue  # That job will replace its descendants.
            is_ordered = self._ordered.takes_rows_in_order(job)
            is_unfinished = job.open or job.given_up is not None
            is_retried = failed_too and job.has_failures_to_retry
            may_get_other_rows = is_ordered and self._ordered.is_fed_by(job, opened_walks)
            if not (is_unfinished or is_retried or may_get_other_rows):
                continue
            last_opened = job
            opened_walks.add(job.walk)
            is_new = parent is not None and job.open  # The parent has just made it.
            if not is_new:
                self._ledger.mark(job.id, open=True)
            if job.id in held:
                continue
            if is_ordered:
                self._ordered.hold(job)
            elif fills_index(self._plan, job) and self._is_filled_by_another(job):
                self._ledger.mark(job.id, open=False)
            else:
                self._submit(job, parent)
        self._linked += self._ledger.linked(repo.id)
        self._release(repo.id)

    def _is_filled_by_another(self, job: JobRecord) -> bool:
        part = next(output.read([self._ledger.range(job.id) or b""], Range))
        return self._ordered.find_lender(job, set(part.tiers))

    def _release(self, repo: int) -> None:
        for job in self._ordered.release(repo):
            self._submit(job)

    def _inputs(self, repo: RepoState, record: JobRecord) -> dict[int, Gathered]:
        """By stream, what a job gets from other jobs or from a tracker."""
        if not self._ordered.takes_rows_in_order(record):
            return self.tracking.given(repo, record) if self.tracking else {}
        step = self._plan.nodes[record.walk or 0].step
        assert isinstance(step, steps.InOrder)
        jobs = self._ledger.jobs(repo.id)
        gaps = [gap for job in jobs for gap in self._gaps(repo, job)]
        inputs = {}
        for node in step.numbered_inputs.values():
            own_gaps = [origin for lacking, origin in gaps if lacking == node]
            inputs[node] = Gathered(self._pieces(jobs, node), own_gaps)
        filling_steps = self._ordered.filling_steps(record)
        filling_jobs = [job for job in jobs if job.walk in filling_steps]
        inputs[output.FACTS] = Gathered(self._pieces(filling_jobs, output.FACTS), gaps=[])
        return inputs

    def _pieces(self, jobs: list[JobRecord], stream: int) -> list[bytes]:
        return [piece for job in jobs for piece in self._ledger.pieces(job.id, stream)]

    def _gaps(self, repo: RepoState, job: JobRecord) -> list[tuple[int, Origin]]:
        """The steps that lack rows of this job, and where."""
        if job.given_up is None or job.walk is None or job.attempt is not None:
            return list(output.read(self._ledger.pieces(job.id, output.GAPS), tuple[int, Origin]))
        part = next(output.read([self._ledger.range(job.id) or b""], Range))
        name = repo.source.name
        lost = [Origin(name, commit) for commit, *_ in part.units] or [Origin(name)]
        return [gap for origin in lost for gap in self._plan.gaps(job.walk, origin)]

    def _submit(self, record: JobRecord, parent: int | None = None) -> None:
        repo = self.repos[record.repo]
        source = repo.source
        start = repo.stage if record.walk is None else record.walk
        if fills_index(self._plan, record):  # It runs no task, so it can go wherever the first job could.
            task = f"index ({self._label}.{start})"
            needs = self._demands[repo.stage]
        else:
            task = self.task_name(start)
            needs = self._demands[start]
        readers = None if COORDINATOR in needs else self._readers(source)
        if readers is not None and not readers:
            self.give_up(record, "no worker can read this folder: give its URL, or start a worker beside it")
            return
        self.open[record.id] = record
        self.pending[repo.id] += 1
        self._ordered.opened(record)
        self.issued[repo.id] += 1
        # A local repository is not fetched, but on a cluster its index makes one worker the better place.
        resource = source.key if self.on_cluster or not source.local else None
        size = (self._local_size(source.location) or None) if source.local else source.size
        job = Job(
            record.id,
            task,
            resource=resource,
            size=size,
            features=self._features(repo, record) or None,
            batch=repo.id,
            after=self._ordered.awaited(record),
            parent=parent,
            only_on=readers,
            needs=needs,
        )
        self._ready.append(job)

    def _features(self, repo: RepoState, record: JobRecord) -> dict[str, float]:
        """What tells an estimator how long a job will take."""
        if record.walk is None:
            return {"commits": repo.source.commits} if repo.source.commits else {}
        features: dict[str, float] = {"commits": record.length} if record.length else {}
        features.update(self._ledger.amounts(record.id))
        unit_bytes = self._unit_bytes.get((repo.id, record.walk))
        if record.length and unit_bytes:
            features["bytes"] = round(record.length * unit_bytes)
        return features


def fans_out(plan: Plan) -> bool:
    """Whether a task yields repositories."""
    return any(plan.parents[plan.stage(node)] is not None for node in range(len(plan.nodes)))


def _demands(plan: Plan, on_cluster: bool) -> dict[int, tuple[str, ...]]:
    """For each step at which jobs start, what their worker must have."""
    starts = filter(plan.starts_job, range(len(plan.nodes)))
    demands = {start: tuple(sorted(plan.needs(start))) for start in starts}
    # The run's own machine then joins the cluster, and is to get no other jobs.
    if on_cluster and any(COORDINATOR in names for names in demands.values()):
        for start, names in demands.items():
            if COORDINATOR not in names:
                demands[start] = (*names, CLUSTER)
    return demands


def _what_to_mine(source: Source) -> tuple[object, ...]:
    return source.refs, source.pinned_at, source.listed, source.archives, source.revisions


def _pinned_at(repo: RepoState) -> int | None:
    return repo.pinning.time if repo.pinning else None


def _basis_of_repository(bases: list[Basis]) -> Basis | None:
    """From those of its jobs. While the pin stands, so does all else that they consulted, except the time."""
    whole = joined(bases)
    if whole is None:
        return None
    states = {premise: state for premise, state in whole.states.items() if premise.kind in ("pin", "future")}
    return Basis(whole.salt, states)

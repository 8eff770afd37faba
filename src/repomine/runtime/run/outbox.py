"""Reads the accepted rows and the failures out of the ledger, in their fixed order."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from repomine.execution import output
from repomine.execution.output import FailureRow
from repomine.execution.ranges import Range
from repomine.git import addressed
from repomine.git.refs import ID_LENGTHS, LISTED
from repomine.model.selection import CommitChoice, SnapshotChoice
from repomine.results.manifest import Repository, Reuse
from repomine.results.workflow_record import StepFigures, WorkflowRecord
from repomine.reuse.code.release import release_of, this_build
from repomine.runtime.run import layouts
from repomine.runtime.run.ledger import JobRecord, Ledger, RepoState
from repomine.runtime.run.ordered_jobs import fills_index
from repomine.sources.pins import pinned_archives
from repomine.sources.source import Shortfall
from repomine.workflow import choices
from repomine.workflow.columns import Origin
from repomine.workflow.plan import Plan
from repomine.workflow.tree import Line


class Outbox:
    """`build` is that of the repomine which made the plan, unless this one did."""

    def __init__(
        self,
        plan: Plan,
        ledger: Ledger,
        repos: Iterable[RepoState],
        search_errors: dict[str, str],
        build: str | None = None,
    ) -> None:
        self._build = build or this_build()
        self._plan = plan
        self._ledger = ledger
        self._search_errors = search_errors
        self._layouts = ledger.get("layouts", {}, dict[str, layouts.Layout])
        ends = choices.ends(plan)
        self._reads_head = not ends or "HEAD" in ends
        ordered = sorted(repos, key=lambda repo: (repo.source.name, repo.stage, repo.source.key))
        self._jobs = [(repo, job) for repo in ordered for job in ledger.jobs(repo.id)]

    def digest(self) -> str:
        """Changes whenever a row does."""
        state = [(job.id, job.attempt, job.given_up) for _, job in self._jobs], self._search_errors
        missing = [[*_missing(repo), *_shortfalls(repo)] for repo, job in self._jobs if not job.position]
        return hashlib.sha256(repr((state, missing, self._build)).encode()).hexdigest()

    def repositories(self) -> list[Repository]:
        listed: dict[str, Repository] = {}
        for repo, job in self._jobs:
            fanned_out = self._plan.parents[repo.stage] is not None
            source = repo.source
            pin = repo.pin or {}
            is_first_job = not job.position
            if is_first_job and (source.key not in listed or not fanned_out):
                entry = Repository(source.name, source.location, pin.get("HEAD"), pin, fanned_out)
                entry.repomine = release_of(repo.build) if job.attempt and repo.build else None
                if source.archives:
                    entry.archives = pinned_archives(source, pin)
                if repo.pinning:
                    entry.pinned_at = datetime.fromtimestamp(repo.pinning.time, UTC)
                    branch = repo.pinning.branch or addressed.name_in(pin)
                    entry.branch = branch if self._reads_head else None
                listed[source.key] = entry
        return list(listed.values())

    def pieces(self, stream: int) -> Iterator[bytes]:
        new = layouts.of_step(self._plan, stream)
        for repo, job in self._jobs:
            old = self._earlier_stream(repo, stream)
            if old:
                yield from layouts.translated(self._ledger.pieces(job.id, old.number), old, new)

    def _earlier_stream(self, repo: RepoState, stream: int) -> layouts.StreamLayout | None:
        """Where the release that mined a repository put these rows."""
        then = self._layouts.get(repo.build or "", {})
        now = self._layouts[self._build]
        names = [name for name, layout in now.items() if layout.number == stream and name in then]
        if not names:
            return None
        old: layouts.StreamLayout = then[names[0]]
        columns = [column.name for column in self._plan.columns(stream)]
        if self._plan.is_open(stream) and old.columns != columns:
            return None  # Partial groups have no names for their parts.
        return old

    def work(self, attempts: set[str]) -> Reuse:
        """`attempts` are those of this invocation."""
        work = Reuse()
        by_repository: dict[str, list[JobRecord]] = defaultdict(list)
        for repo, job in self._jobs:
            if job.attempt:
                by_repository[repo.source.key].append(job)
        for jobs in by_repository.values():
            new = [job for job in jobs if job.attempt in attempts]
            old = [job for job in jobs if job.attempt not in attempts]
            calls_made = sum(job.calls_made for job in new)
            calls_reused = sum(job.calls_reused for job in new)
            if calls_reused and not calls_made:  # All came from the cache.
                old = jobs
                work.repositories_reused += 1
            elif new:
                work.repositories_mined += 1
                work.commits_mined += sum(job.units for job in new)
                work.calls_reused += calls_reused
            else:
                work.repositories_reused += 1
            work.jobs_run += len(new)
            work.jobs_reused += len(jobs) - len(new)
            work.commits_reused += sum(job.units for job in old)
            work.calls_made += calls_made
            work.calls_reused += sum(job.calls_made + job.calls_reused for job in old)
        return work

    def workflow(self, lines: list[Line], finished: datetime) -> WorkflowRecord:
        """What each step did in the jobs whose rows count, whichever invocation ran them."""
        figures = [StepFigures() for _ in self._plan.nodes]
        uncounted = set()
        for repo, job in self._jobs:
            if repo.build == self._build:
                for step, count in job.counts.items():
                    figures[step].items += count.items
                    figures[step].seconds += count.seconds
            elif job.attempt:
                uncounted.add(repo.source.key)
        for failure in self.failures():
            if failure.node < len(figures):  # Another release may have had more steps.
                figures[failure.node].failures += 1
        return WorkflowRecord(finished, lines, figures, uncounted=len(uncounted))

    def gaps(self) -> Iterator[tuple[int, Origin]]:
        for repo, job in self._jobs:
            for node, origin in output.read(self._ledger.pieces(job.id, output.GAPS), tuple[int, Origin]):
                for new in self._plan.stored:
                    old = self._earlier_stream(repo, new)
                    if old and old.number == node:
                        yield new, origin
            if job.attempt and not job.position:
                for id in _missing(repo):
                    yield from self._gaps_for(repo, id)
                if any(shortfall.lacks_rows for shortfall in _shortfalls(repo)):
                    yield from self._plan.gaps(repo.stage, Origin(repo.source.name))
            whole = Origin(repo.source.name)
            outdated = repo.build != self._build
            if not outdated and fills_index(self._plan, job):
                continue
            if job.attempt is None:  # Given up, or left by a stopped run whose repository has vanished.
                yield from self._plan.gaps(repo.stage if outdated or job.walk is None else job.walk, whole)
            elif outdated and not job.position:
                for node, origin in self._plan.gaps(repo.stage, whole):
                    if not self._earlier_stream(repo, node):
                        yield node, origin
        if self._search_errors:
            for node, parent in enumerate(self._plan.parents):
                if parent is None:
                    yield from self._plan.gaps(node, Origin(""))

    def _gaps_for(self, repo: RepoState, missing: str) -> Iterator[tuple[int, Origin]]:
        """The aggregates that lack a listed commit."""
        for number, node in enumerate(self._plan.nodes):
            is_listed = isinstance(node.step, CommitChoice | SnapshotChoice) and node.step.listed
            if is_listed and self._plan.stage(number) == repo.stage:
                yield from self._plan.gaps(number, Origin(repo.source.name, missing))

    def failures(self) -> Iterator[FailureRow]:
        for search, reason in self._search_errors.items():
            yield FailureRow(repo=None, commit=None, path=None, step="search", reason=f"{search}: {reason}")
        for _, jobs in groupby(self._jobs, lambda pair: pair[0].source.name):
            first: dict[Any, FailureRow] = {}
            for repo, job in jobs:
                for failure in self._failures(repo, job):
                    key = (
                        failure.step,
                        failure.path or "",
                        failure.blob or failure.commit or "",
                        failure.reason,
                    )
                    # The order of different steps' failures depends on how the work was split.
                    if key not in first or failure.node < first[key].node:
                        first[key] = failure
            yield from (first[key] for key in sorted(first))

    def _failures(self, repo: RepoState, job: JobRecord) -> Iterator[FailureRow]:
        name = repo.source.name
        if job.failures:
            yield from output.read(self._ledger.pieces(job.id, output.FAILURES), FailureRow)
        if not job.position:
            for id in _missing(repo):
                reason = _why_missing(id, was_read=job.given_up is None)
                yield FailureRow(name, commit=id, path=None, step="listed", reason=reason, node=repo.stage)
            for shortfall in _shortfalls(repo):
                yield FailureRow(
                    repo=name,
                    commit=None,
                    path=None,
                    step="archive",
                    reason=shortfall.reason,
                    node=repo.stage,
                    lasting=shortfall.is_lasting,
                )
        if job.given_up is None:
            return
        by = "" if repo.build == self._build else f", by repomine {release_of(repo.build or '')}"
        kept = f" (its rows are those of an earlier run{by})" if job.attempt else ""
        reason = job.given_up + kept
        if job.walk is None:
            yield FailureRow(name, commit=None, path=None, step="repository", reason=reason, node=repo.stage)
            return
        step = "repository" if by else self._plan.name(job.walk)
        units = next(output.read([self._ledger.range(job.id) or b""], Range)).units
        for commit in dict.fromkeys(commit for commit, *_ in units) or [None]:
            yield FailureRow(name, commit=commit, path=None, step=step, reason=reason, node=job.walk)


def _missing(repo: RepoState) -> list[str]:
    """The listed ids for which no commit was pinned."""
    pin = repo.pin or {}
    return [id for id in repo.source.listed if LISTED + id not in pin]


def _shortfalls(repo: RepoState) -> list[Shortfall]:
    return repo.pinning.shortfalls if repo.pinning else []


def _why_missing(id: str, was_read: bool) -> str:
    if not was_read:
        return "its repository could not be read"
    if len(id) in ID_LENGTHS:
        return "the repository has no such commit"
    return "the repository has no commit whose id starts so, or more than one"

"""Holds back the jobs that take rows in order, until nothing feeds them any more.

Such a job waits for the jobs that feed it, and is done again whenever one of those is. So independent ordered
tasks run side by side, and beside the ranges of other steps. It may emit ranges that fill the index, and
after them itself. Those ranges have the number of its step too, but they wait for nothing, and nothing is
lost if one is given up. They are left out while another task's ranges fill the same tiers. That task is then
the *lender*: the job waits for its ranges, and gets their facts.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, field

from repomine.runtime.run.ledger import JobRecord
from repomine.workflow import steps
from repomine.workflow.plan import Plan

Step = int | None
"""The step at which a job starts. A repository's first job has none."""


def fills_index(plan: Plan, job: JobRecord) -> bool:
    if job.length == 0 or job.walk is None:
        return False
    return isinstance(plan.nodes[job.walk].step, steps.InOrder)


@dataclass
class _Underway:
    """One repository's jobs. All but `waiting` go by step."""

    waiting: list[JobRecord] = field(default_factory=list)
    open: Counter[Step] = field(default_factory=Counter)
    open_fills: Counter[Step] = field(default_factory=Counter)
    """Those of the open jobs that fill the index."""
    ended: dict[Step, list[JobRecord]] = field(default_factory=lambda: defaultdict(list))
    tiers: dict[Step, Set[str]] = field(default_factory=dict)
    """What the step's latest ranges fill."""
    lenders: dict[Step, Step] = field(default_factory=dict)


class OrderedJobs:
    """It is told of every job that opens or closes, and forgets a repository that has none left."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._feeders: dict[Step, set[Step]] = {node: _feeders(plan, node) for node in plan.ordered}
        self._repos: dict[int, _Underway] = defaultdict(_Underway)

    def takes_rows_in_order(self, job: JobRecord) -> bool:
        return job.walk in self._feeders and not fills_index(self._plan, job)

    def is_fed_by(self, job: JobRecord, some_steps: Set[Step]) -> bool:
        return not self._feeders[job.walk].isdisjoint(some_steps)

    def hold(self, job: JobRecord) -> None:
        self._repos[job.repo].waiting.append(job)

    def opened(self, job: JobRecord) -> None:
        repo = self._repos[job.repo]
        repo.open[job.walk] += 1
        if fills_index(self._plan, job):
            repo.open_fills[job.walk] += 1

    def closed(self, job: JobRecord) -> None:
        repo = self._repos[job.repo]
        repo.ended[job.walk].append(job)
        repo.open[job.walk] -= 1
        if not repo.open[job.walk]:
            del repo.open[job.walk]
        if fills_index(self._plan, job):
            repo.open_fills[job.walk] -= 1

    def find_lender(self, fill: JobRecord, tiers: Set[str]) -> bool:
        """Whether another step's open ranges fill these tiers. If not, this range is taken to do so."""
        repo = self._repos[fill.repo]
        for step, its_tiers in repo.tiers.items():
            if step != fill.walk and repo.open_fills[step] and tiers <= its_tiers:
                repo.lenders[fill.walk] = step
                return True
        repo.tiers[fill.walk] = tiers
        return False

    def filling_steps(self, job: JobRecord) -> set[Step]:
        """Those whose ranges have filled the index for an open job."""
        return {job.walk, self._repos[job.repo].lenders.get(job.walk, job.walk)}

    def awaited(self, job: JobRecord) -> tuple[int, ...]:
        """The jobs that had to end before this one. With them, a replay of the run can keep the order."""
        if not self.takes_rows_in_order(job):
            return ()
        ended = self._repos[job.repo].ended
        feeding = [other for step in self._feeders[job.walk] for other in ended[step]]
        filling = [
            other
            for step in self.filling_steps(job)
            for other in ended[step]
            if fills_index(self._plan, other)
        ]
        return tuple(sorted({other.id for other in (*feeding, *filling)}))

    def release(self, repo_number: int) -> Iterator[JobRecord]:
        """The jobs that nothing feeds any more. Open each before you take the next, which it may feed."""
        repo = self._repos[repo_number]
        still_waiting: list[JobRecord] = []
        for job in sorted(repo.waiting, key=lambda job: job.walk or 0):  # A job's feeders come before it.
            unfinished = {*repo.open, *(other.walk for other in still_waiting)}
            if self.is_fed_by(job, unfinished) or repo.open_fills[repo.lenders.get(job.walk)]:
                still_waiting.append(job)
            else:
                yield job
        repo.waiting = still_waiting
        if not (repo.open or repo.waiting):
            del self._repos[repo_number]


def _feeders(plan: Plan, ordered: int) -> set[Step]:
    """The steps whose jobs can give rows or facts to an ordered task."""
    step = plan.nodes[ordered].step
    assert isinstance(step, steps.InOrder)
    found: set[Step] = {None, ordered}
    for given in step.numbered_inputs.values():
        for node in plan.lineage(given):
            found.add(node)
            if node in plan.ordered:
                found |= _feeders(plan, node)
    return found

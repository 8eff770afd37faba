"""What passes between the coordinator and its workers, and what a driver must do to carry it."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct, field

from repomine.execution.context import CallCounts
from repomine.execution.cutting import Cost, Crowd
from repomine.execution.gathering import Gathered
from repomine.execution.ranges import EarlierRange, RangeSummary
from repomine.execution.tally import StepCount
from repomine.git.refs import Need, Refs
from repomine.reuse.agreement import InputReport
from repomine.reuse.basis import Basis, Premise
from repomine.reuse.inputs.recorder import Expected
from repomine.reuse.places import Places
from repomine.reuse.shelves import Shelf
from repomine.reuse.slow.requests_and_replies import DeskReply, ToDesk
from repomine.scheduling import events as ev
from repomine.scheduling.commands import Abandon, Cancel, Tell
from repomine.scheduling.model import Job
from repomine.sources.source import Shortfall, Source


class RunConfig(Struct, frozen=True):
    """All that a worker must know of a run. It is never stored, and holds no token of a host."""

    bundle: bytes
    """The workflow. Only slots open it."""
    invocation: str
    shelves: dict[int, Shelf]
    timeout: float | None = None
    """Seconds for one call of a task."""
    memory: int | None = None
    """Bytes for one slot. None leaves it to each machine."""
    expected: Expected = Expected()
    places: Places = Places()
    earlier_inputs: tuple[Premise, ...] = ()
    """The inputs of the rows so far. A worker says how it finds them before it joins."""
    outputs: tuple[Premise, ...] = ()
    """What tasks are known to write."""
    waived: frozenset[tuple[Premise, str]] = frozenset()
    salt: str = ""
    secrets: tuple[str, ...] = ()
    """Those among the study's options, to be masked. The workflow holds them anyway."""

    @property
    def needs_desk(self) -> bool:
        return any(shelf.is_slow for shelf in self.shelves.values())


class JobSpec(Struct, frozen=True):
    """What a job is to do."""

    source: Source
    need: Need
    stage: int
    pin: Refs | None
    crowd: Crowd = Crowd()
    previous: Basis | None = None
    """For a repository's first job: while this holds, all its rows are known already."""
    range: bytes | None = None
    """For any other job: a piece with its `Range`."""
    pinned_at: int | None = None
    """When `pin` was made, unless this job makes it."""
    earlier: list[EarlierRange] = []
    """For a first job: the ranges whose rows it may keep."""
    gathered: dict[int, Gathered] = {}
    """For a task that takes rows in order: those rows, by step."""
    costs: dict[int, Cost] = {}
    """By walk."""


class Welcome(Struct):
    """The answer to `Joined`, with the policy's half for that worker, pickled."""

    agent: bytes | None


class Dispatch(Struct):
    job: Job
    spec: JobSpec


class HandBack(Struct):
    """Asks a running job to stop at its next commit and leave the rest to so many slots, if that pays."""

    job: int
    slots: int


class Piece(Struct):
    """Part of one attempt's output. It counts only if that attempt's `Done` is accepted."""

    job: int
    attempt: str
    stream: int
    number: int
    data: bytes


class Pinning(Struct, omit_defaults=True):
    """What goes with a pin."""

    time: int
    """In seconds since 1970."""
    branch: str | None = None
    """The branch that was checked out, in a work tree."""
    shortfalls: list[Shortfall] = []


class Outcome(Struct):
    seconds: float
    pin: Refs | None = None
    """From a repository's first job."""
    unchanged: bool = False
    failures: int = 0
    lasting_failures: int = 0
    calls: CallCounts = field(default_factory=CallCounts)
    children: list[RangeSummary] = []
    grown: tuple[float, float] | None = None
    """The clone's size and the bytes transferred, if the job fetched anything itself."""
    pinning: Pinning | None = None
    units: int = 0
    basis: Basis | None = None
    """What its rows depend on in the pin, besides its commits."""
    lengths: dict[int, int] = {}
    walked: dict[int, tuple[int, float]] = {}
    """See `Runner`."""
    counts: dict[int, StepCount] = {}
    """By step."""

    def part_done(self, job: Job) -> dict[str, float] | None:
        """The features of what a range mined before it handed back its rest."""
        if not job.features or self.pin is not None:
            return None
        length = job.features.get("commits", 0)
        if 0 < self.units < length:
            return {name: amount * self.units / length for name, amount in job.features.items()}
        return None


class JobFailure(Struct):
    """Stands for `Outcome` where a job or a fetch gave none."""

    reason: str
    passing: bool = False
    """Another try may succeed."""
    local: bool = False
    """Another machine may succeed."""


class Done(Struct):
    """Brings `Finished`. An attempt whose pieces have not all arrived is repeated."""

    finished: ev.Finished
    attempt: str
    pieces: int
    outcome: Outcome

    @property
    def job(self) -> int:
        return self.finished.job


class Notice(Struct):
    """For the user, who sees one for each topic."""

    topic: str
    text: str


class Unfit(Struct):
    """Sent in place of `Joined` by a worker that cannot load the workflow, or when a command cannot start."""

    worker: str
    reason: str
    has_loaded: bool = False


class Backlog(Struct):
    """What a run has yet to do, for a cluster that can grow and shrink."""

    jobs: int
    seconds: float
    """Of one slot."""
    busy: list[str]
    """The workers that have jobs."""


Down = Welcome | Dispatch | HandBack | Cancel | Abandon | Tell | DeskReply
Up = ev.Event | Piece | Done | Notice | InputReport | Unfit | ToDesk


class Driver(Protocol):
    def send(self, worker: str, messages: Sequence[Down]) -> None: ...

    def receive(self, timeout: float) -> list[Up]:
        """What has arrived, each worker's in order. Waits up to `timeout` seconds for something."""

    def wake(self) -> None:
        """End the wait of `receive`, from any thread."""

    def readers(self, source: Source) -> tuple[str, ...] | None:
        """The workers that can read a local repository, or None for all. If none can, that is a failure."""

    def expect(self, backlog: Backlog) -> None: ...

    def close(self, finished: bool = False) -> None:
        """With `finished`, the results that only this run could reuse are deleted too."""

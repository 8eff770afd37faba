"""The scenario format, as types. `loading` makes one from a file or a mapping."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_JOBS = 20_000_000
MAX_WORKERS = 1_000_000
MAX_EDGES = 5_000_000
"""Dependencies within one batch."""
STREAM = 20
"""From this many different arrival times on, a list of jobs counts as a stream."""

Positive = Annotated[float, Meta(ge=1e-12, le=1e18)]
Amount = Annotated[float, Meta(ge=0, le=1e18)]
Probability = Annotated[float, Meta(ge=0, le=1)]
JobCount = Annotated[int, Meta(ge=1, le=MAX_JOBS)]
SizedWorkload = Literal[
    "all_diff_equal", "all_diff_large", "all_diff_small", "repetitive_large", "repetitive_small"
]


class _TomlTable(Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Noise(_TomlTable):
    """A normal factor on the rate, drawn for each fetch and each piece of work."""

    mean: Positive = 1.0
    sd: Amount = 0.0


class Stragglers(_TomlTable):
    """This share of all tries at a job take `slowdown` times as long."""

    share: Probability
    slowdown: Annotated[float, Meta(ge=1, le=1e9)] = 10.0


class Failures(_TomlTable):
    """The shares of all tries that fail at their end, for a passing reason."""

    jobs: Probability = 0.0
    fetches: Probability = 0.0


class Network(_TomlTable):
    """Interfaces 3 and 4: one link from the controller to the workers, and one back."""

    delay: Amount = 0.0
    bandwidth: Positive | None = None
    job_bytes: Amount = 1000.0
    result_bytes: Amount = 1000.0


class Drift(_TomlTable):
    """From this time on, a worker's rates are multiplied by these factors."""

    at: Amount
    fetch: Positive = 1.0
    work: Positive = 1.0


class Workers(_TomlTable):
    """`count` workers of one kind. A job takes (its own seconds + bytes / work_rate + work) / speed."""

    name: str = "worker"
    count: Annotated[int, Meta(ge=0, le=MAX_WORKERS)] = 1
    slots: Annotated[int, Meta(ge=1, le=MAX_WORKERS)] = 1
    lanes: Annotated[int, Meta(ge=0, le=1000)] | None = None
    fetch_rate: Positive | None = None
    work_rate: Positive | None = None
    shared_link: bool = False
    """Whether fetches at the same time share `fetch_rate`, or each has it."""
    work: dict[str, Amount] = {}
    """Seconds for each unit of a feature; the key `seconds` is the fixed part."""
    speed: Positive = 1.0
    disk: Positive | None = None
    price: Amount = 0.0
    cached: list[str] = []
    refresh: Amount = 0.0
    """Seconds to bring a clone in `cached` up to date, before its first use."""
    has: tuple[str, ...] = ()
    drift: list[Drift] = []
    joins: Amount = 0.0
    dies: Amount | None = None
    rejoins: Amount | None = None

    def __post_init__(self) -> None:
        if self.dies is not None and self.dies <= self.joins:
            raise ValueError("`dies` must be later than `joins`")
        if self.rejoins is not None and (self.dies is None or self.rejoins < self.dies):
            raise ValueError("`rejoins` needs an earlier `dies`")
        self.drift = sorted(self.drift, key=lambda step: step.at)

    def names(self) -> list[str]:
        if self.count == 1:
            return [self.name]
        return [f"{self.name}-{number}" for number in range(1, self.count + 1)]


class JobRow(_TomlTable, gc=False):
    """One row of the list of jobs. `after` and `parent` give other rows' names."""

    resource: str | None = None
    bytes: Amount = 0.0
    seconds: Amount = 0.0
    fetch_factor: Positive = 1.0
    """How many times longer than its bytes suggest the resource takes to fetch."""
    task: str = "job"
    features: dict[str, Amount] | None = None
    at: Amount = 0.0
    batch: int | str | None = None
    name: str | None = None
    after: tuple[str, ...] = ()
    parent: str | None = None
    only_on: tuple[str, ...] | None = None
    needs: tuple[str, ...] = ()


class Generate(_TomlTable):
    """One of the thesis's five workloads (4.3.3), or that of its section 7.3, in place of a list of jobs."""

    workload: SizedWorkload | Literal["java_commits"]
    jobs: Annotated[int, Meta(ge=1, le=1_000_000)] = 120
    seed: int = 0


class Service(_TomlTable):
    """The distribution of a job's seconds on a worker of speed 1."""

    distribution: Literal["constant", "exponential", "lognormal", "pareto", "empirical"]
    mean: Positive | None = None
    cv: Annotated[float, Meta(gt=0, le=1000)] | None = None
    shape: Annotated[float, Meta(gt=1, le=1000)] | None = None
    values: Annotated[list[Positive], Meta(min_length=1)] | None = None

    def __post_init__(self) -> None:
        needs = {"lognormal": ["mean", "cv"], "pareto": ["mean", "shape"], "empirical": ["values"]}
        for key in needs.get(self.distribution, ["mean"]):
            if getattr(self, key) is None:
                raise ValueError(f"the {self.distribution} distribution needs `{key}`")


class Stage(_TomlTable):
    """`count` jobs of each batch, which start when all jobs of the stages in `after` have ended."""

    name: str
    count: JobCount = 1
    after: tuple[str, ...] = ()
    service: Service | None = None


class Arrivals(_TomlTable):
    """Poisson arrivals of batches."""

    batches: JobCount
    load: Annotated[float, Meta(ge=1e-6, le=100)]
    service: Service
    jobs_per_batch: JobCount | None = None
    same_within_batch: bool = False
    stages: list[Stage] = []

    def __post_init__(self) -> None:
        if self.stages and self.jobs_per_batch is not None:
            raise ValueError("give `jobs_per_batch` or `stages`, not both")
        if self.job_count() > MAX_JOBS:
            raise ValueError(f"`batches` makes more than {MAX_JOBS:,} jobs")
        counts = {stage.name: stage.count for stage in self.stages}
        edges = sum(stage.count * counts.get(earlier, 0) for stage in self.stages for earlier in stage.after)
        if edges > MAX_EDGES:
            raise ValueError(f"`stages` makes more than {MAX_EDGES:,} dependencies in a batch")

    def graph(self) -> list[Stage]:
        """The stages of a batch, however they were given."""
        return self.stages or [Stage(name="job", count=self.jobs_per_batch or 1)]

    def job_count(self) -> int:
        return self.batches * sum(stage.count for stage in self.graph())


class Scenario(_TomlTable):
    workers: list[Workers]
    jobs: list[JobRow] = []
    generate: Generate | None = None
    """Loading turns it into `jobs`."""
    arrivals: Arrivals | None = None
    noise: Noise | None = None
    stragglers: Stragglers | None = None
    failures: Failures | None = None
    network: Network | None = None
    sizes_known: bool = True
    speeds_known: bool = True
    prefetch: bool = False
    controllers: Annotated[int, Meta(ge=1, le=1000)] = 1
    redraw: bool = False
    """Whether a repeated job draws a new service time."""
    warmup: Annotated[float, Meta(ge=0, lt=1)] | None = None
    """The share of the batches whose latency is discarded: a tenth of a stream, and none otherwise."""
    policies: list[str] = []
    """Those to compare when the call names none."""

    def lanes(self, kind: Workers) -> int:
        if kind.lanes is not None:
            return kind.lanes
        return 1 if self.prefetch else 0

    def mean_noise(self) -> float:
        return self.noise.mean if self.noise else 1.0

    def power(self) -> float:
        """How many slots of speed 1 the workers are worth."""
        return sum(kind.count * kind.slots * kind.speed for kind in self.workers)

    def is_stream(self) -> bool:
        return bool(self.arrivals) or len({job.at for job in self.jobs}) >= STREAM

    def job_count(self) -> int:
        if self.arrivals:
            return self.arrivals.job_count()
        return len(self.jobs)

    def slot_count(self) -> int:
        return sum(kind.count * kind.slots for kind in self.workers)

    def worker_count(self) -> int:
        return sum(kind.count for kind in self.workers)

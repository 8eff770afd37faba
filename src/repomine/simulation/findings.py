"""What the analyses find, and the folder that `repomine simulate --out` writes.

The folder holds one file, `simulation.json`, which is a `Comparison` as JSON under the names of its fields.
Its `format` changes when an older reader could no longer understand it.

Times are in seconds. An error is the half width of a 95% confidence interval. Nothing here grows with
the number of jobs.
"""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from repomine.errors import UsageError
from repomine.scheduling.metrics import SlotTime

FILE = "simulation.json"
FORMAT = 1


class Latency(Struct, kw_only=True):
    """The distribution of the batches' latencies after warm-up. An unstable run has none."""

    stable: bool
    batches: int
    mean: float | None = None
    error: float | None = None
    minimum: float | None = None
    p50: float | None = None
    p95: float | None = None
    p99: float | None = None
    maximum: float | None = None
    curve: list[tuple[float, float]] = []
    """(seconds, the share of the batches that took no longer), denser in the tail."""


class Order(Struct, kw_only=True):
    """How the first latency distribution stands to the second, beyond sampling error."""

    first: str = "first"
    second: str = "second"
    verdict: Literal["smaller", "larger", "cross", "indistinct", "unstable"]
    crossings: list[float] = []
    leads: bool | None = None
    """Whether the first is the better one up to the first crossing."""

    def __str__(self) -> str:
        if self.leads is False:
            one, other = self.second, self.first
        else:
            one, other = self.first, self.second
        if self.verdict == "cross":
            times = ", ".join(f"{time:.3g} s" for time in self.crossings)
            return f"{one} and {other} cross at {times}; {one} is ahead before that"
        if self.verdict == "indistinct":
            return f"{one} and {other} do not differ beyond sampling error"
        if self.verdict == "unstable":
            return f"{one} and {other} cannot be compared: not both are stable"
        return f"{one} is stochastically smaller than {other}"


class Sharing(Struct, kw_only=True):
    """Mean latency against the processor-sharing bound E[S] / (1 - load)."""

    service: float
    """E[S]: the mean time of a batch that has the cluster to itself."""
    load: float | None
    """None when the jobs come all at once."""
    bound: float | None
    ratio: float | None


class Point(Struct, kw_only=True):
    """One policy at one load. The rates are in batches a second."""

    load: float
    arrival_rate: float
    throughput: float
    stable: bool
    latency_mean: float | None
    error: float | None
    latency_p99: float | None
    bound: float | None


class Capacity(Struct, kw_only=True):
    """One policy over a sweep of loads."""

    policy: str
    points: list[Point]
    throughput: float
    """The most batches a second that it carried."""
    load: float
    """The same, as a load."""
    reached: bool
    """False if every load was stable, so that the capacity may be higher."""
    redundancy_cost: float | None = None
    """For a policy with an add-on: the share of the plain policy's capacity that it loses."""


class PolicyResult(Struct, kw_only=True):
    """One policy's means over the seeds. An unstable policy has no latencies."""

    policy: str
    makespan: float
    bytes_fetched: float
    cache_misses: float
    utilisation: float
    latency_mean: float | None
    latency_p50: float | None
    latency_p95: float | None
    latency_p99: float | None
    latency_min: float | None
    stable: bool
    cost: float
    rent: float
    given_up: float
    bound: float | None
    """A lower bound on the makespan at mean speed, for a list of jobs."""
    sharing_bound: float | None
    """E[S] / (1 - load), for a stream of batches."""
    errors: dict[str, float]
    """By the figure's name, where there is more than one sample."""
    seeds: int
    real: bool = False
    """Measured in a real run, not simulated."""
    workers: int = 0
    cluster: str = ""
    """Set where several clusters are compared."""
    label: str = ""
    """Unique among the rows: the key of `latencies`, and the name in `orders` and `sweep`."""
    slot_time: SlotTime | None = None
    """Of a simulated run."""
    last_worker: str = ""
    """The worker that finished last under most seeds, if there is one."""
    service: float = 0.0
    """The mean time of a batch that has the cluster to itself."""


class Comparison(Struct, kw_only=True):
    """Policies side by side on one scenario."""

    format: int = FORMAT
    scenario: str = ""
    about: str = ""
    """The scenario in words."""
    policies: dict[str, str] = {}
    """What each does."""
    command: list[str] = []
    """What made it, for reproducing it."""
    jobs: int
    workers: int
    stream: bool
    """Whether batches keep arriving, so that latency says more than the makespan."""
    rows: list[PolicyResult]
    latencies: dict[str, Latency]
    orders: list[Order]
    sweep: list[Capacity] = []
    notes: list[str] = []
    """What a replay had to assume, and other reasons for caution."""

    def save(self, folder: Path) -> Path:
        path = target(folder)
        try:
            draft = path.with_name(f".{FILE}.repomine")
            draft.write_bytes(msgspec.json.encode(self))
            draft.replace(path)
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None
        return path


class _Stamp(Struct):
    """What tells a saved comparison, of any format, from other JSON."""

    format: int
    rows: msgspec.Raw


def target(folder: Path) -> Path:
    """Where a comparison goes. Refuses to replace what is not one."""
    path = folder / FILE
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if path.exists():
            msgspec.json.decode(path.read_bytes(), type=_Stamp)
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from None
    except ValueError:
        raise UsageError(f"{path} was not written by repomine; choose another folder") from None
    return path


def read_comparison(folder: Path) -> Comparison:
    path = folder / FILE
    try:
        data = path.read_bytes()
        stamp = msgspec.json.decode(data, type=_Stamp)
        if stamp.format != FORMAT:
            raise UsageError(f"{path} has format {stamp.format}, and this repomine reads format {FORMAT}")
        return msgspec.json.decode(data, type=Comparison)
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} is not a saved simulation: {error}") from None

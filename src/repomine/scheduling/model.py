"""The nouns of scheduling."""

from typing import NamedTuple

from msgspec import Struct


class Restriction(NamedTuple):
    """Which workers may run a job."""

    only_on: tuple[str, ...] | None
    needs: tuple[str, ...]

    def admits(self, worker: "Worker") -> bool:
        named = self.only_on is None or worker.name in self.only_on
        return named and all(need in worker.has for need in self.needs)

    def __str__(self) -> str:
        text = "a worker"
        if self.only_on is not None:
            text += f" named {' or '.join(self.only_on)}"
        if self.needs:
            text += f" that has {' and '.join(self.needs)}"
        return text


class Job(Struct, frozen=True, omit_defaults=True, gc=False):
    """The unit that a policy places. It may run more than once; its result counts once."""

    id: int
    task: str = "job"
    resource: str | None = None
    """The key of the clone that the job needs on its worker, if it needs one."""
    size: float | None = None
    """The resource's bytes, or a hint of them, where known before it is fetched."""
    features: dict[str, float] | None = None
    """What the estimators predict the work from: commits, files, lines."""
    batch: int = 0
    after: tuple[int, ...] = ()
    """Jobs that must end before this one can start."""
    parent: int | None = None
    """The job that created this one."""
    only_on: tuple[str, ...] | None = None
    """The workers that can run it, when not all can."""
    needs: tuple[str, ...] = ()
    """What its worker must have, such as a GPU or a licensed tool."""

    @property
    def restriction(self) -> Restriction | None:
        if self.needs or self.only_on is not None:
            return Restriction(self.only_on, self.needs)
        return None


class Worker(Struct, frozen=True, omit_defaults=True):
    """What a worker says about itself when it joins."""

    name: str
    slots: int = 1
    lanes: int = 0
    """Fetches that can run beside the slots. With none, a slot fetches and then works."""
    disk: float | None = None
    """The clone cache's budget in bytes."""
    price: float = 0.0
    """The cost of an hour."""
    cached: dict[str, float] = {}
    """The resources that it already has, with their bytes."""
    fetch_rate: float | None = None
    work_rate: float | None = None
    """Bytes a second, where they are known in advance."""
    has: tuple[str, ...] = ()
    """What it offers to the jobs that need it."""

"""What the controller asks of its driver."""

from typing import Any

from msgspec import Struct

from repomine.scheduling.model import Job


class _Command(Struct, tag=True, gc=False):
    pass


class Assign(_Command):
    worker: str
    job: Job


class Cancel(_Command):
    worker: str
    job: int


class Abandon(_Command):
    """Stop a fetch that no job waits for. It ends with `FetchFailed`, unless it was nearly done."""

    worker: str
    resource: str


class Tell(_Command):
    """A note for the policy's half on a worker."""

    worker: str
    note: Any


class Wake(_Command):
    """Send `Woke(token)` at this time."""

    at: float
    token: Any


class Accept(_Command):
    """This worker's result is the job's result. Each job gets one `Accept` or one `GiveUp`."""

    worker: str
    job: int


class GiveUp(_Command):
    job: int
    reason: str


ToWorker = Assign | Cancel | Abandon | Tell
Command = ToWorker | Wake | Accept | GiveUp

"""What the controller hears."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from repomine.scheduling.model import Job, Worker


class _Event(Struct, tag=True, gc=False):
    pass


class Submitted(_Event):
    jobs: list[Job]


class Joined(_Event):
    worker: Worker


class Left(_Event):
    """The worker is gone, with all that it was doing. It may join again under the same name."""

    worker: str


class Fetching(_Event):
    worker: str
    resource: str


class Receiving(_Event):
    """How far a fetch has come, so many seconds after it began."""

    worker: str
    resource: str
    received: float
    size: float
    """What the whole will be, if the objects to come are as large as those so far."""
    seconds: float


class Fetched(_Event):
    worker: str
    resource: str
    size: float
    transferred: float
    seconds: float
    miss: bool = True
    """False when a clone that the worker had was only brought up to date."""


class FetchFailed(_Event, omit_defaults=True):
    """Or it was stopped, after so many bytes and seconds."""

    worker: str
    resource: str
    transferred: float = 0.0
    seconds: float = 0.0


class Grew(_Event):
    """A job fetched more of its resource as it worked, such as the files that it read."""

    worker: str
    resource: str
    size: float
    transferred: float


class Evicted(_Event):
    worker: str
    resource: str


class Started(_Event):
    worker: str
    job: int


class Finished(_Event, omit_defaults=True):
    worker: str
    job: int
    seconds: float
    """The work alone, without waiting or fetching."""
    features: dict[str, float] | None = None
    """Those of the part that was done, if the job left its rest to other jobs."""

    def part_of(self, job: Job) -> Job:
        """What took these seconds."""
        return job if self.features is None else replace(job, features=self.features)


class Failed(_Event):
    worker: str
    job: int
    reason: str
    retry: bool = False
    """Whether another try, perhaps on another worker, could succeed."""


class Cancelled(_Event):
    """The worker has dropped the job, after working on it for `seconds`."""

    worker: str
    job: int
    seconds: float = 0.0


class Heard(_Event):
    """A note from the policy's half on a worker."""

    worker: str
    note: Any
    to: int = 0
    """The controller that it is for, where there are several."""


class Woke(_Event):
    token: Any


class Hinted(Struct, gc=False):
    """The bytes of some resources, as their forge counts them. It is advice, and no `Event` of the run."""

    sizes: dict[str, float]


Event = (
    Submitted
    | Joined
    | Left
    | Fetching
    | Receiving
    | Fetched
    | FetchFailed
    | Grew
    | Evicted
    | Started
    | Finished
    | Failed
    | Cancelled
    | Heard
    | Woke
)

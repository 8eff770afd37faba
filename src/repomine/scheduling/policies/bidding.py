"""`bidding`: the Bidding Scheduler (Marković, York, 2025, section 6.2, Listings 3 and 4; chapter 7).

`Bidding` is the master of Listing 3. It publishes a job, collects the bids, and sends the job to the lowest
bidder once all have bid or its alarm rings. `Bidder` is the worker of Listing 4. It bids the time of its
unfinished jobs, plus the time to fetch the new one, plus the time to process it.
"""

from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from heapq import heapreplace
from itertools import islice
from math import inf, isfinite
from typing import Any, NamedTuple

from repomine.scheduling import events as ev
from repomine.scheduling.controller import Member
from repomine.scheduling.estimators import Estimator, Method, remaining
from repomine.scheduling.estimators.estimator import ActivityKey, Lesson
from repomine.scheduling.general_queue import Pulling
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policy import Agent
from repomine.scheduling.station import Station

Cost = Callable[[Worker, Job, bool], float]

SHARED = 16
"""So many first measurements of each task are passed on to all workers, for those that have none yet."""
TRIALS = 64
"""A worker calibrates on the smallest of so many jobs from the front of the queue."""


class Call(NamedTuple):
    job: Job
    size: float | None
    """The resource's bytes, if a worker has measured them."""


class Bid(NamedTuple):
    job: int
    seconds: float


@dataclass
class Auction:
    job: Job
    bidders: dict[str, Member] = field(default_factory=dict)
    bids: dict[str, float] = field(default_factory=dict)
    retries: int = 0

    def bidding_finished(self) -> bool:
        """Listing 3's biddingFinished."""
        return len(self.bids) == len(self.bidders)

    def preferred_worker(self) -> Member:
        """Listing 3's getPreferredWorker."""
        lowest_bidder = min(self.bids, key=self.bids.__getitem__)
        return self.bidders[lowest_bidder]


class Bidding(Pulling):
    """Every worker bids the time by which it would finish a job, and the lowest bid wins.

    Bids are awaited for `timeout` seconds. With none, the job is published `retries` times more, and
    then goes to a random worker. Publishing pauses while every worker has `threshold` jobs for each slot,
    and one for each lane. Bids come from `estimator`, or from the formula `cost(worker, job, cached)`,
    which runs on the worker. With `calibrate`, a worker of unknown speed is timed on a small job first.
    """

    def __init__(
        self,
        *,
        timeout: float = 1.0,
        retries: int = 3,
        threshold: float = 1,
        estimator: str | Callable[[], Method] | Estimator = "adaptive",
        cost: Cost | None = None,
        calibrate: bool = True,
    ) -> None:
        if not 0 < timeout < inf:
            raise ValueError(f"timeout must be above 0 seconds, not {timeout}")
        if not retries >= 0:
            raise ValueError(f"retries must be 0 or more, not {retries}")
        if not threshold >= 1:
            raise ValueError(f"threshold must be at least 1, not {threshold}")
        if not (cost is None or callable(cost)):
            raise ValueError(f"cost must be a function, as in cost=file.py:name, not {cost!r}")
        super().__init__()
        self._timeout = timeout
        self._retries = retries
        self._threshold = threshold
        self._cost = cost
        self._blank = estimator if isinstance(estimator, Estimator) else Estimator(estimator)
        """Each worker gets a copy of this."""
        self._history = deepcopy(self._blank)
        """Never bids. It keeps what the workers learn, for those that join later and for the next run."""
        self._shared: Counter[ActivityKey] = Counter()
        """How many lessons of each activity have been passed on."""
        self._sizes: dict[str | None, float] = {}
        self._auction: Auction | None = None
        self._alarm = 0
        """The number of the latest alarm. An earlier one that rings is ignored."""
        self._calibrates = calibrate and not cost and self._blank.learns
        self._uncalibrated: set[str] = set()

    def joined(self, member: Member) -> None:
        super().joined(member)
        if self._calibrates and not self._history.knows(member.name):
            self._uncalibrated.add(member.name)

    def agent(self, worker: Worker) -> Agent:
        return Bidder(deepcopy(self._blank), self._history.memory(), self._cost)

    def waiting(self) -> bool:
        # One auction at a time, so that each bid includes all that its worker has won.
        return self._auction is None and bool(self.queue)

    def room(self, member: Member) -> float:
        if member.name in self._uncalibrated:
            return member.info.slots - len(member.jobs)
        return self._threshold * member.info.slots + member.info.lanes - len(member.jobs)

    def pull(self, member: Member) -> bool:
        """Listing 3's sendJob. A worker below the threshold lets a job be published, and all may bid."""
        if member.name in self._uncalibrated:
            return self._calibrate(member)
        job = self.queue.take(self, member)
        if job is None:
            return False
        self._auction = Auction(job)
        self._publish_for_bidding(self._auction)
        return True

    def _calibrate(self, member: Member) -> bool:
        """Section 6.4.2 times each worker on a small repository before it bids. Here that is a real job."""
        first = self.queue.first(self, member)
        if first is None:
            return False
        others = (job for job in islice(self.queue, TRIALS) if self.controller.can_run(member, job))
        job = min([first, *others], key=lambda job: self._history.cost(member.name, job, cached=False))
        self.queue.discard(job)
        self.controller.assign(member, job)
        return True

    def _publish_for_bidding(self, auction: Auction) -> None:
        """Listing 3's publishForBidding and initialiseAlarm."""
        call = Call(auction.job, self._sizes.get(auction.job.resource))
        for member in self.controller.eligible(auction.job):
            if member.name not in self._uncalibrated:
                auction.bidders[member.name] = member
                self.controller.tell(member, call)
        self._alarm += 1
        self.controller.wake(self.controller.now + self._timeout, self._alarm)

    def heard(self, member: Member, note: Bid) -> None:
        """Listing 3's receiveBid."""
        auction = self._auction
        if auction and auction.job.id == note.job and member.name in auction.bidders:
            auction.bids[member.name] = note.seconds
            if auction.bidding_finished():
                self._send_to_worker(auction.job, auction.preferred_worker())

    def woke(self, token: int) -> None:
        """Listing 3's alarmTriggered."""
        auction = self._auction
        if auction is None or token != self._alarm:
            return
        if auction.bids:
            self._send_to_worker(auction.job, auction.preferred_worker())
        elif auction.retries < self._retries:
            auction.retries += 1
            self._publish_for_bidding(auction)
        else:
            random_worker = self.controller.random.choice(list(auction.bidders.values()))
            self._send_to_worker(auction.job, random_worker)

    def _send_to_worker(self, job: Job, member: Member) -> None:
        """Listing 3's sendToWorker, which closes the auction."""
        self._auction = None
        self.controller.assign(member, job)

    def left(self, member: Member) -> None:
        super().left(member)
        auction = self._auction
        if auction is None or member.name not in auction.bidders:
            return
        del auction.bidders[member.name]
        auction.bids.pop(member.name, None)
        if not auction.bidders:
            self._auction = None
            self.queue.add(auction.job)
        elif auction.bidding_finished():
            self._send_to_worker(auction.job, auction.preferred_worker())

    def observe(self, event: ev.Event) -> None:
        if isinstance(event, ev.Fetched):
            self._sizes[event.resource] = event.size
        elif isinstance(event, ev.Finished | ev.Left):
            self._uncalibrated.discard(event.worker)
        lesson = self._history.observe(event)
        if lesson and self._history.share and not self._cost and self._shared[lesson.activity] < SHARED:
            self._shared[lesson.activity] += 1
            for member in self.controller.members.values():
                if member.name != lesson.worker:
                    self.controller.tell(member, lesson)

    def memory(self) -> Any:
        return self._history.memory()

    def recall(self, memory: Any) -> None:
        self._history.recall(memory)


class Bidder(Agent):
    """The worker's side, with an estimator of its own that corrects itself after every job."""

    def __init__(self, estimator: Estimator, memory: Any, cost: Cost | None) -> None:
        self._estimator = estimator
        self._memory = memory
        self._formula = cost

    def attach(self, station: Station) -> None:
        super().attach(station)
        self._estimator.recall(self._memory)
        self._estimator.observe(ev.Joined(station.info))

    def heard(self, note: Call | Lesson) -> None:
        if isinstance(note, Call):
            self._send_bid(note)
        else:
            self._estimator.learn(note.worker, note.activity, note.amount, note.seconds)

    def _send_bid(self, call: Call) -> None:
        """Listing 4's sendBid."""
        job = call.job
        if job.resource is not None and call.size is not None:
            self._estimator.sized(job.resource, call.size)
        counted: set[str] = set()
        bid = self._backlog(counted)
        bid += self._fetch_and_process(job, counted)
        if isfinite(bid):
            self.station.say(Bid(job.id, bid))

    def _backlog(self, counted: set[str]) -> float:
        """Listing 4's totalCostOfUnfinishedJobs. With several slots, it lasts until the first is free."""
        station = self.station
        free_in = [0.0] * station.info.slots  # A heap, so each job goes to the slot that is free first.
        for job, began in station.running.values():
            seconds_left = remaining(self._cost(job, cached=True), station.now - began)
            heapreplace(free_in, free_in[0] + seconds_left)
        for job in station.queue.values():
            heapreplace(free_in, free_in[0] + self._fetch_and_process(job, counted))
        return free_in[0]

    def _fetch_and_process(self, job: Job, counted: set[str]) -> float:
        """The seconds of a job that has not begun. A fetch counts once, and is then entered in `counted`."""
        station = self.station
        resource = job.resource
        if resource is None or resource in counted or resource in station.cached:
            return self._cost(job, cached=True)
        counted.add(resource)
        if resource not in station.fetching:
            return self._cost(job, cached=False)
        _, began = station.fetching[resource]
        processing = self._cost(job, cached=True)
        transfer = self._cost(job, cached=False) - processing
        return remaining(transfer, station.now - began) + processing

    def _cost(self, job: Job, cached: bool) -> float:
        if self._formula:
            return max(self._formula(self.station.info, job, cached), 0.0)
        return self._estimator.cost(self.station.info.name, job, cached)

    def observe(self, event: ev.Event) -> None:
        if isinstance(event, ev.Started):
            # An estimator learns only from jobs that it has seen submitted, which a worker never does.
            job, _ = self.station.running[event.job]
            self._estimator.observe(ev.Submitted([job]))
        self._estimator.observe(event)

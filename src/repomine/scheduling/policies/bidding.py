"""`bidding`: the Bidding Scheduler (Marković, York, 2025, section 6.2, Listings 3 and 4; chapter 7).

`Bidding` is the master of Listing 3. It publishes a job, collects the bids, and sends the job to the lowest
bidder once all have bid or its alarm rings. `Bidder` is the worker of Listing 4. It bids the time of its
unfinished jobs, plus the time to fetch the new one, plus the time to process it.

Two things go beyond the listings: a job that was won on a guess can wait for measurements, and a worker that
is not worth its price does not bid.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from heapq import heapreplace
from itertools import islice
from math import inf, isfinite
from typing import Any, NamedTuple

from msgspec.structs import replace

from repomine.scheduling import events as ev
from repomine.scheduling.controller import Member
from repomine.scheduling.estimators import Estimator, Method, remaining
from repomine.scheduling.estimators.estimator import ActivityKey, Lesson
from repomine.scheduling.estimators.track import INSTANT
from repomine.scheduling.general_queue import Pulling
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policy import Agent
from repomine.scheduling.prices import Quote, checked_hour_value, too_dear
from repomine.scheduling.station import Station

Cost = Callable[[Worker, Job, bool], float]

SHARED = 16
"""So many first measurements of each task are passed on to all workers, for those that have none yet."""
TRIALS = 64
"""A worker calibrates on the smallest of so many jobs from the front of the queue."""
MINOR = 0.2
"""Workers with less than this share of the bidders' speed are not worth placing a job early on a guess."""
QUOTED = 16
"""Workers' prices are weighed against their speeds on so many jobs from the front of the queue."""


class Call(NamedTuple):
    job: Job
    size: float | None
    """The resource's bytes, if anything is known of them."""
    usual_size: float
    large_size: float
    """The mean of all measured sizes, and of those above that mean. They stand in for unknown ones."""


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
    which runs on the worker. The estimator starts from `rates`, and with `share` from other workers.
    With `calibrate`, a worker of unknown speed is timed on a small job first, and no job is placed early
    on a guess. `hour_value` is what ending an hour sooner is worth: a worker that is not worth its price
    does not bid.
    """

    def __init__(
        self,
        *,
        timeout: float = 1.0,
        retries: int = 3,
        threshold: float = 1,
        estimator: str | Callable[[], Method] | Estimator = "adaptive",
        rates: Mapping[str, float] | None = None,
        share: bool = True,
        cost: Cost | None = None,
        calibrate: bool = True,
        hour_value: float = inf,
    ) -> None:
        if not 0 < timeout < inf:
            raise ValueError(f"timeout must be above 0 seconds, not {timeout}")
        if not retries >= 0:
            raise ValueError(f"retries must be 0 or more, not {retries}")
        if not threshold >= 1:
            raise ValueError(f"threshold must be at least 1, not {threshold}")
        if not (cost is None or callable(cost)):
            raise ValueError(f"cost must be a function, as in cost=file.py:name, not {cost!r}")
        if not (rates is None or isinstance(rates, Mapping)):
            raise ValueError(f"rates must give units a second, as in rates={{'lines': 333}}, not {rates!r}")
        if not isinstance(estimator, Estimator):
            estimator = Estimator(estimator, rates=rates, share=share)
        elif rates or not share:
            raise ValueError("give rates and share to the Estimator itself")
        super().__init__()
        self._timeout = timeout
        self._retries = retries
        self._threshold = threshold
        self._cost = cost
        self._blank = estimator
        """Each worker gets a copy of this."""
        self._history = deepcopy(self._blank)
        """Never bids. It keeps what the workers learn, for those that join later and for the next run."""
        self._shared: Counter[ActivityKey] = Counter()
        """How many lessons of each activity have been passed on."""
        self._auction: Auction | None = None
        self._alarm = 0
        """The number of the latest alarm. An earlier one that rings is ignored."""
        self._calibrates = calibrate and not cost and self._blank.learns
        self._uncalibrated: set[str] = set()
        self._link_timed: set[str] = set()
        """Those of them that have finished a fetch."""
        self._paused = False
        """Whether the next job waits for news, because it was won on a guess."""
        self._hour_value = checked_hour_value(hour_value)
        self._timed: set[str] = set()
        """The workers that have finished a job in this run."""
        self._dear: set[str] | None = None
        """Those that are not worth their price, until there is news."""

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
            # Its link is timed before its slots are, and need not wait for them.
            lanes = member.info.lanes if member.name in self._link_timed else 0
            return member.info.slots + lanes - len(member.jobs)
        return self._threshold * member.info.slots + member.info.lanes - len(member.jobs)

    def pull(self, member: Member) -> bool:
        """Listing 3's sendJob. A worker below the threshold lets a job be published, and all may bid."""
        if member.name in self._uncalibrated and len(member.jobs) < member.info.slots:
            return self._calibrate(member)
        if self._paused:
            return False
        for job in self.queue.heads(self, member):
            if member.name not in self._too_dear() or member in self._bidders(job):
                self._auction = Auction(job)
                self._publish_for_bidding(self._auction)
                return True
        return False

    def _bidders(self, job: Job) -> list[Member]:
        """A worker that is too dear bids only for what no other can run."""
        able = self.controller.eligible(job)
        dear = self._too_dear()
        affordable = [member for member in able if member.name not in dear]
        return list(affordable or able)

    def _too_dear(self) -> set[str]:
        """Section 8.3's fourth proposal. A worker is judged by its price only once its speed is known."""
        if self._hour_value == inf:
            return set()
        if self._dear is None:
            members = self.controller.members
            jobs = list(islice(self.queue, QUOTED))
            dear = too_dear([self._quote(member, jobs) for member in members.values()], self._hour_value)
            self._dear = {name for name in dear if name in self._timed or members[name].info.work_rate}
        return self._dear

    def _quote(self, member: Member, jobs: list[Job]) -> Quote:
        one_for_each_resource = {job.resource: job for job in jobs}.values()
        return Quote(
            member.info,
            fetching=sum(self._history.fetch_time(member.name, job) for job in one_for_each_resource),
            working=sum(self._history.work_time(member.name, job) for job in jobs),
        )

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
        job = auction.job
        sizes = self._history.sizes
        usual_size = sizes.mean()
        call = Call(
            job,
            size=sizes.of(job) if sizes.known(job) else None,
            usual_size=usual_size,
            large_size=sizes.above(usual_size) or usual_size,
        )
        for member in self._bidders(job):
            auction.bidders[member.name] = member
            self.controller.tell(member, call)
        self._set_alarm(self._timeout)

    def _set_alarm(self, seconds: float) -> None:
        self._alarm += 1
        self.controller.wake(self.controller.now + seconds, self._alarm)

    def heard(self, member: Member, note: Bid) -> None:
        """Listing 3's receiveBid."""
        auction = self._auction
        if auction and auction.job.id == note.job and member.name in auction.bidders:
            auction.bids[member.name] = note.seconds
            if auction.bidding_finished():
                self._send_to_worker(auction, auction.preferred_worker())

    def woke(self, token: int) -> None:
        """Listing 3's alarmTriggered."""
        auction = self._auction
        if token != self._alarm:
            return
        if auction is None:
            self._paused = False
        elif auction.bids:
            self._send_to_worker(auction, auction.preferred_worker())
        elif auction.retries < self._retries:
            auction.retries += 1
            self._publish_for_bidding(auction)
        else:
            random_worker = self.controller.random.choice(list(auction.bidders.values()))
            self._send_to_worker(auction, random_worker)

    def _send_to_worker(self, auction: Auction, member: Member) -> None:
        """Listing 3's sendToWorker, which closes the auction."""
        self._auction = None
        if self._is_premature(auction, member):
            self._paused = True
            # A bid grows once the worker's job is overdue, which sends no news.
            self._set_alarm(max(self._timeout, auction.bids.get(member.name, 0.0) / 4))
            return
        self.queue.discard(auction.job)
        self.controller.assign(member, auction.job)

    def _is_premature(self, auction: Auction, winner: Member) -> bool:
        """Whether the job had better wait for measurements, because a busy worker has won it on a guess.

        The guess may be the winner's speed. If untimed workers did not bid at all, the first to be timed
        would share out the whole queue among themselves. Or it is the job's size. Then one slow, idle worker
        that keeps losing would have the whole queue shared out before the sizes are known.
        """
        if not self._calibrates or not auction.bids or self.room(winner) > 0:
            return False
        if winner.name in self._uncalibrated:
            return True
        if auction.job.resource is None or self._history.sizes.known(auction.job):
            return False
        speeds = {auction.bidders[name]: 1 / max(bid, INSTANT) for name, bid in auction.bids.items()}
        idle_speed = sum(speed for member, speed in speeds.items() if self.room(member) > 0)
        return idle_speed < MINOR * sum(speeds.values())

    def left(self, member: Member) -> None:
        super().left(member)
        auction = self._auction
        if auction is None or member.name not in auction.bidders:
            return
        del auction.bidders[member.name]
        auction.bids.pop(member.name, None)
        if not auction.bidders:
            self._auction = None
        elif auction.bidding_finished():
            self._send_to_worker(auction, auction.preferred_worker())

    def observe(self, event: ev.Event) -> None:
        if isinstance(event, ev.Finished | ev.Left):
            self._uncalibrated.discard(event.worker)
        if isinstance(event, ev.Finished):
            self._timed.add(event.worker)
        elif isinstance(event, ev.Fetched) and event.worker in self._uncalibrated:
            self._link_timed.add(event.worker)
            self.may_pull(self.controller.members[event.worker])
        if not isinstance(event, ev.Heard | ev.Woke | ev.Started | ev.Fetching | ev.Receiving):
            self._paused = False
            self._dear = None
        lesson = self._history.observe(event)
        if lesson and self._history.share and not self._cost and self._shared[lesson.activity] < SHARED:
            self._shared[lesson.activity] += 1
            for member in self.controller.members.values():
                if member.name != lesson.worker:
                    self.controller.tell(member, lesson)

    def wants_size(self, job: Job) -> bool:
        return not self._cost and not self._history.sizes.known(job)

    def hinted(self, sizes: Mapping[str, float]) -> None:
        self._history.hinted(sizes)
        self._paused = False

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
        self._unknown_size = 0.0
        """The bytes at which a resource of unknown size is counted in the bid that is being made."""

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
        """Listing 4's sendBid.

        In the backlog, unknown sizes even out. The new job's is taken to be large, since a slow worker that
        wins one large job holds up the whole run.
        """
        job = call.job
        if job.resource is not None and call.size is not None and job.resource not in self.station.cached:
            self._estimator.sized(job.resource, call.size)
        counted: set[str] = set()
        self._unknown_size = call.usual_size
        bid = self._backlog(counted)
        self._unknown_size = call.large_size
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
        if job.resource is not None and not self._estimator.sizes.known(job):
            job = replace(job, size=self._unknown_size)
        return self._estimator.cost(self.station.info.name, job, cached)

    def observe(self, event: ev.Event) -> None:
        if isinstance(event, ev.Started):
            # An estimator learns only from jobs that it has seen submitted, which a worker never does.
            job, _ = self.station.running[event.job]
            self._estimator.observe(ev.Submitted([job]))
        self._estimator.observe(event)

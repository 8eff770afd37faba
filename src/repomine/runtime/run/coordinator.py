"""The loop of a real run: messages become events for the controller, and its commands become messages."""

import heapq
import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from repomine.errors import UsageError
from repomine.results.trace import TraceWriter
from repomine.reuse.agreement import InputReport
from repomine.runtime.protocol import (
    Backlog,
    Dispatch,
    Done,
    Down,
    Driver,
    HandBack,
    Notice,
    Piece,
    Unfit,
    Up,
    Welcome,
)
from repomine.runtime.run.costs import Costs
from repomine.runtime.run.inbox import Inbox
from repomine.runtime.run.ledger import Ledger
from repomine.runtime.run.progress import Progress
from repomine.runtime.run.sampling import Sampling
from repomine.runtime.run.searching import Searching
from repomine.scheduling import commands
from repomine.scheduling import events as ev
from repomine.scheduling.controller import Controller
from repomine.scheduling.countdown import Countdown
from repomine.scheduling.metrics import Metrics
from repomine.scheduling.policy import Policy
from repomine.workflow.tasks import CLUSTER, COORDINATOR

if TYPE_CHECKING:
    from repomine.runtime.run.tracking import Tracking

_TICK = 0.25


class Coordinator:
    def __init__(
        self,
        inbox: Inbox,
        ledger: Ledger,
        driver: Driver,
        policy: Policy,
        trace: TraceWriter,
        progress: Progress,
        judge: Callable[[InputReport], None],
    ) -> None:
        self.metrics = Metrics()
        self._inbox, self._ledger, self._driver = inbox, ledger, driver
        self._trace, self._progress, self._judge = trace, progress, judge
        self._controller = Controller(policy)
        self._countdown = Countdown(self._controller)
        self.costs = Costs(self._countdown.estimator, inbox.task_name, inbox.walks)
        self._began = time.monotonic()
        self._timers: list[tuple[float, int, Any]] = []
        self._numbers = itertools.count()
        self._outbox: dict[str, list[Down]] = defaultdict(list)
        self._slots: dict[str, int] = {}
        self._asked: set[tuple[str, int]] = set()
        """The running jobs that have been asked to hand back their rest, each with its worker."""
        self._awaited: set[str] = set()
        self._reviewed = 0.0

    def run(self, searching: "Searching | Sampling | Tracking") -> None:
        inbox = self._inbox
        messages: list[Up] = []
        while True:
            now = time.monotonic() - self._began
            for command in self._controller.handle(self._recorded(self._events(messages, now), now), now):
                self._carry_out(command)
            self._share_out()
            if now - self._reviewed > _TICK:
                self._review(now)
            # Nothing goes out before the ledger has what led to it.
            self._ledger.commit()
            self._trace.flush()
            while self._outbox:
                self._driver.send(*self._outbox.popitem())
            self._progress.show(inbox, len(self._slots), searching.active, self._countdown.seconds_left)
            searching.collect(self._progress.say)
            if searching.has_enough:
                return
            if inbox.has_news:
                messages = []
            elif inbox.open or searching.active:
                now = time.monotonic() - self._began
                messages = self._driver.receive(
                    max(0, min(_TICK, self._timers[0][0] - now)) if self._timers else _TICK
                )
            else:
                return

    def _share_out(self) -> None:
        """When no job is left for the next free slot, ask the running ones for their rest."""
        controller, slots, asked = self._controller, sum(self._slots.values()), self._asked
        self._asked = set()
        for member in controller.members.values() if 0 < len(controller.jobs) <= slots else ():
            for number in member.started.keys() & controller.jobs.keys():
                if (member.name, number) not in asked:
                    able = sum(it.info.slots for it in controller.eligible(controller.jobs[number]))
                    if able < 2:
                        continue
                    self._outbox[member.name].append(HandBack(number, -(-able // len(controller.jobs))))
                self._asked.add((member.name, number))

    def _review(self, now: float) -> None:
        """Tell the user which workers are lacking, and the cluster how much work there is."""
        controller, self._reviewed = self._controller, now
        members, jobs = controller.members.values(), len(controller.jobs)
        awaited = {
            f"Waiting for {only._replace(needs=names)}: "
            f"start one with `repomine worker FILE --has {','.join(names)}`."
            for only in controller.waiting_for()
            if COORDINATOR not in only.needs and (names := tuple(it for it in only.needs if it != CLUSTER))
        }
        for text in sorted(awaited - self._awaited):
            self._progress.say(text)
        self._awaited = awaited
        if self._inbox.on_cluster:
            if (left := self._countdown.seconds_left()) is not None:
                seconds = left * sum(self._slots.values())
            else:  # Each job may take as long as the oldest has so far.
                seconds = jobs * (
                    now - min((at for it in members for at in it.started.values()), default=now)
                )
            self._driver.expect(Backlog(jobs, seconds, [member.name for member in members if member.jobs]))

    def _recorded(self, events: Iterator[ev.Event], now: float) -> Iterator[ev.Event]:
        for event in events:
            self._trace.write(event, now)
            self.metrics.observe(event, now)
            self._progress.observe(event)
            self._countdown.observe(event)
            yield event

    def _events(self, messages: list[Up], now: float) -> Iterator[ev.Event]:
        """The controller takes these one by one, so its view is current after each `yield`."""
        inbox, undecided = self._inbox, self._controller.jobs
        for message in messages:
            if isinstance(message, Piece):
                if message.job in undecided:
                    self._ledger.add(message)
            elif isinstance(message, Done):
                worker, first = message.finished.worker, undecided.get(message.job)
                if first and (objection := inbox.objection(message)):
                    yield ev.Failed(worker, message.job, objection, retry=True)
                    continue
                yield message.finished
                if first and message.job not in undecided:
                    inbox.accept(message, self._controller.sizes.get(first.resource or "", first.size))
                    self.costs.observe(worker, message.outcome)
            elif isinstance(message, Notice):
                self._progress.observe(message)
            elif isinstance(message, InputReport):
                self._judge(message)
            elif isinstance(message, Unfit):
                raise UsageError(f"the workflow cannot be loaded in another process: {message.reason}")
            else:
                if isinstance(message, ev.Joined):
                    self._welcome(message)
                elif isinstance(message, ev.Left):
                    self._slots.pop(message.worker, None)
                yield message
        if jobs := inbox.take():
            yield ev.Submitted(jobs)
        while self._timers and self._timers[0][0] <= now:
            yield ev.Woke(heapq.heappop(self._timers)[2])

    def _welcome(self, joined: ev.Joined) -> None:
        import cloudpickle

        name, agent = joined.worker.name, self._controller.policy.agent(joined.worker)
        self._slots[name] = joined.worker.slots
        self._outbox[name] = [Welcome(cloudpickle.dumps(agent) if agent else None)]
        # What was decided for an earlier life of this worker is void.
        decided = self._controller.commands
        decided[:] = [c for c in decided if not (isinstance(c, commands.ToWorker) and c.worker == name)]

    def _carry_out(self, command: commands.Command) -> None:
        inbox = self._inbox
        if isinstance(command, commands.Assign):
            crowd = self.costs.crowd(sum(self._slots.values()), len(inbox.repos))
            spec = replace(inbox.spec(command.job.id), crowd=crowd, costs=self.costs.by_walk(command.worker))
            self._outbox[command.worker].append(Dispatch(command.job, spec))
            holder = self._controller.copies.get(command.job.id, [command.worker])[0]
            if (
                holder != command.worker
            ):  # This is a backup, which would repeat all that the holder has mined.
                self._outbox[holder].append(HandBack(command.job.id, 2))
        elif isinstance(command, commands.Wake):
            heapq.heappush(self._timers, (command.at, next(self._numbers), command.token))
        elif isinstance(command, commands.Accept | commands.GiveUp):
            if isinstance(command, commands.GiveUp):
                inbox.give_up(inbox.open[command.job], command.reason)
            inbox.close(command.job)
        else:
            self._outbox[command.worker].append(command)

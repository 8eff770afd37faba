"""The loop of a real run: messages become events for the controller, and its commands become messages."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from math import ceil
from typing import TYPE_CHECKING

from msgspec.structs import replace

from repomine.errors import UsageError
from repomine.results.trace import TraceWriter
from repomine.reuse.agreement import InputReport
from repomine.reuse.slow.requests_and_replies import ToDesk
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
from repomine.runtime.run.sizing import Sizing
from repomine.runtime.timers import Timers
from repomine.runtime.worker.inline import InlineWorker
from repomine.scheduling import commands
from repomine.scheduling import events as ev
from repomine.scheduling.controller import Controller
from repomine.scheduling.countdown import Countdown
from repomine.scheduling.estimators import Estimator
from repomine.scheduling.metrics import Metrics
from repomine.scheduling.policies.lookahead import Lookahead
from repomine.scheduling.policy import Policy
from repomine.workflow.tasks import CLUSTER, COORDINATOR

if TYPE_CHECKING:
    from repomine.reuse.slow.desk import Desk
    from repomine.runtime.run.tracking import Tracking

_TICK = 0.25


def _estimator_to_share(policy: Policy) -> Estimator | None:
    """Learning is much of a tiny job's cost here, so what the default policy learns is learned once."""
    if type(policy) is Lookahead and policy.estimator.has_defaults:
        return policy.estimator
    return None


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
        desk: "Desk | None" = None,
    ) -> None:
        self.metrics = Metrics()
        # Inline, what its thread reads would pass for a task's doing.
        self._sizing = Sizing(driver.wake, enabled=not isinstance(driver, InlineWorker))
        self._inbox = inbox
        self._ledger = ledger
        self._driver = driver
        self._trace = trace
        self._progress = progress
        self._judge = judge
        self._desk = desk
        self._controller = Controller(policy)
        self._countdown = Countdown(self._controller, _estimator_to_share(policy))
        self.costs = Costs(self._countdown.estimator, inbox.task_name, inbox.walks)
        self._began = time.monotonic()
        self._timers = Timers()
        self._unsent: dict[str, list[Down]] = defaultdict(list)
        self._slots: dict[str, int] = {}
        """By worker."""
        self._asked: set[tuple[str, int]] = set()
        """The running jobs that have been asked to hand back their rest, each with its worker."""
        self._awaited: set[str] = set()
        self._reviewed = 0.0

    def run(self, searching: "Searching | Sampling | Tracking") -> None:
        with closing(self._sizing):
            self._loop(searching)

    def _loop(self, searching: "Searching | Sampling | Tracking") -> None:
        inbox = self._inbox
        messages: list[Up] = []
        while True:
            now = time.monotonic() - self._began
            self._tell_desk(messages)
            events = self._recorded(self._events(messages, now), now)
            for command in self._controller.handle(chain(events, self._hints()), now):
                self._carry_out(command)
            self._sizing.ask(self._controller)
            self._share_out()
            for reply in self._desk.replies() if self._desk else ():
                self._unsent[reply.slot.worker].append(reply)
            if now - self._reviewed > _TICK:
                self._review(now)
            # Nothing goes out before the ledger has what led to it.
            self._ledger.commit()
            self._trace.flush()
            while self._unsent:
                worker, unsent = self._unsent.popitem()
                self._driver.send(worker, unsent)
            self._progress.show(inbox, len(self._slots), searching.active, self._countdown.seconds_left)
            searching.collect(self._progress.say)
            if searching.has_enough:
                return
            if inbox.has_news:
                messages = []
            elif inbox.open or searching.active:
                now = time.monotonic() - self._began
                messages = self._driver.receive(self._timers.seconds_to_wait(now, at_most=_TICK))
            else:
                return

    def _tell_desk(self, messages: list[Up]) -> None:
        """It hears first, since another message may stop the run, and answers are paid for."""
        if self._desk is None:
            return
        for message in messages:
            if isinstance(message, ToDesk):
                self._desk.hear(message)
            elif isinstance(message, ev.Joined):
                self._desk.forget_worker(message.worker.name)
            elif isinstance(message, ev.Left):
                self._desk.forget_worker(message.worker)

    def _share_out(self) -> None:
        """When no job is left for the next free slot, ask the running ones for their rest."""
        controller = self._controller
        asked_before = self._asked
        self._asked = set()
        if not 0 < len(controller.jobs) <= sum(self._slots.values()):
            return
        for member in controller.members.values():
            for number in member.started.keys() & controller.jobs.keys():
                if (member.name, number) not in asked_before:
                    able_slots = sum(able.info.slots for able in controller.eligible(controller.jobs[number]))
                    if able_slots < 2:
                        continue
                    share = ceil(able_slots / len(controller.jobs))
                    self._unsent[member.name].append(HandBack(number, share))
                self._asked.add((member.name, number))

    def _review(self, now: float) -> None:
        """Tell the user which workers are lacking, and the cluster how much work there is."""
        self._reviewed = now
        awaited = set()
        for wanted in self._controller.waiting_for():
            names = tuple(name for name in wanted.needs if name != CLUSTER)
            if names and COORDINATOR not in wanted.needs:
                awaited.add(
                    f"Waiting for {wanted._replace(needs=names)}: "
                    f"start one with `repomine worker FILE --has {','.join(names)}`."
                )
        for text in sorted(awaited - self._awaited):
            self._progress.say(text)
        self._awaited = awaited
        if self._inbox.on_cluster:
            self._driver.expect(self._backlog(now))

    def _backlog(self, now: float) -> Backlog:
        members = self._controller.members.values()
        jobs = len(self._controller.jobs)
        seconds_left = self._countdown.seconds_left()
        if seconds_left is not None:
            seconds = seconds_left * sum(self._slots.values())
        else:  # Each job may take as long as the oldest has so far.
            starts = [start for member in members for start in member.started.values()]
            seconds = jobs * (now - min(starts, default=now))
        return Backlog(jobs, seconds, busy=[member.name for member in members if member.jobs])

    def _hints(self) -> Iterator[ev.Hinted]:
        for hinted in self._sizing.answers():
            self._countdown.hinted(hinted.sizes)
            yield hinted

    def _recorded(self, events: Iterator[ev.Event], now: float) -> Iterator[ev.Event]:
        for event in events:
            self._trace.write(event, now)
            self.metrics.observe(event, now)
            self._progress.observe(event)
            self._countdown.observe(event)
            yield event

    def _events(self, messages: list[Up], now: float) -> Iterator[ev.Event]:
        """The controller takes these one by one, so its view is current after each `yield`."""
        for message in messages:
            if isinstance(message, Piece):
                if message.job in self._controller.jobs:
                    self._ledger.add(message)
            elif isinstance(message, Done):
                yield from self._events_of_done(message)
            elif isinstance(message, Notice):
                self._progress.observe(message)
            elif isinstance(message, InputReport):
                self._judge(message)
            elif isinstance(message, Unfit) and message.has_loaded:
                raise UsageError(message.reason)
            elif isinstance(message, Unfit):
                raise UsageError(f"the workflow cannot be loaded in another process: {message.reason}")
            elif not isinstance(message, ToDesk):
                if isinstance(message, ev.Joined):
                    self._welcome(message)
                elif isinstance(message, ev.Left):
                    self._slots.pop(message.worker, None)
                yield message
        jobs = self._inbox.take()
        for job in jobs:
            self._sizing.note(job, self._inbox.repos[job.batch].source)
        if jobs:
            yield ev.Submitted(jobs)
        for token in self._timers.due(now):
            yield ev.Woke(token)

    def _events_of_done(self, done: Done) -> Iterator[ev.Event]:
        undecided = self._controller.jobs
        worker = done.finished.worker
        job = undecided.get(done.job)  # None if another attempt was first.
        objection = self._inbox.objection(done) if job else None
        if objection:
            yield ev.Failed(worker, done.job, objection, retry=True)
            return
        yield done.finished
        if job and done.job not in undecided:  # The controller has accepted this attempt.
            self._inbox.accept(done, self._controller.sizes.get(job.resource or "", job.size))
            self.costs.observe(worker, done.outcome)

    def _welcome(self, joined: ev.Joined) -> None:
        import cloudpickle

        name = joined.worker.name
        agent = self._controller.policy.agent(joined.worker)
        self._slots[name] = joined.worker.slots
        self._unsent[name] = [Welcome(cloudpickle.dumps(agent) if agent else None)]
        # What was decided for an earlier life of this worker is void.
        decided = self._controller.commands
        decided[:] = [
            command
            for command in decided
            if not (isinstance(command, commands.ToWorker) and command.worker == name)
        ]

    def _carry_out(self, command: commands.Command) -> None:
        inbox = self._inbox
        if isinstance(command, commands.Assign):
            crowd = self.costs.crowd(sum(self._slots.values()), len(inbox.repos))
            spec = replace(inbox.spec(command.job.id), crowd=crowd, costs=self.costs.by_walk(command.worker))
            self._unsent[command.worker].append(Dispatch(command.job, spec))
            holder = self._controller.copies.get(command.job.id, [command.worker])[0]
            if holder != command.worker:
                # This is a backup, which would repeat all that the holder has mined.
                self._unsent[holder].append(HandBack(command.job.id, slots=2))
        elif isinstance(command, commands.Wake):
            self._timers.add(command)
        elif isinstance(command, commands.Accept):
            inbox.close(command.job)
        elif isinstance(command, commands.GiveUp):
            inbox.give_up(inbox.open[command.job], command.reason)
            inbox.close(command.job)
        else:
            self._unsent[command.worker].append(command)

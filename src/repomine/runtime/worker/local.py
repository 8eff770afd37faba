"""One machine's share of a run, in child processes that are held to the limits of time and memory.

When a slot dies or exceeds a limit, its job goes on in a new slot, which takes the results of the earlier
calls from the job's journal. The call that was under way is skipped there, and so becomes a failure, if it
is to blame. A lack of memory is its fault only if it was its slot's first, or has been killed too often.
"""

import os
import selectors
import signal
import socket
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from repomine.cache.manager import Arrival, CloneManager
from repomine.reuse.agreement import InputReport
from repomine.reuse.slow.requests_and_replies import Ask, DeskReply, HangUp, Settle, Slot
from repomine.runtime import machine
from repomine.runtime.protocol import (
    JobFailure,
    Outcome,
    RunConfig,
)
from repomine.runtime.worker.child import Child
from repomine.runtime.worker.jobs import Stopped
from repomine.runtime.worker.station_driver import Duty, StationDriver
from repomine.scheduling import model
from repomine.sources.source import Login

MOST_CRASHES = 25
"""How many calls of one job may end their slot before the whole job is given up."""
_KILLS = 3
"""SIGKILL can come from anywhere, so a call is blamed for it only after so many."""
_CHECK_SECONDS = 0.1
_SHARE = 0.8
"""Of the machine's memory, for all slots together."""
_LARGE_SLOT = 2**31
"""Bytes that a slot may have by default even if its share is less. A slot needs a while to fill them."""
_FROZEN_SECONDS = 5
_LAST_CALLS_SECONDS = 120
"""How long a cancelled job's slow calls may take to end."""
_ANSWERS = (Outcome, Arrival, Stopped, JobFailure)


def first_children(slots: int) -> int:
    """How many processes a cluster's worker starts with: a lane, and up to two slots."""
    return 1 + min(slots, 2)


class LocalWorker(StationDriver):
    """Only `wake` may be called from another thread. `warm` children are used before new ones are started."""

    def __init__(
        self,
        config: RunConfig,
        name: str,
        slots: int,
        cache: Path,
        budget: float | None = None,
        *,
        price: float = 0.0,
        lanes: int | None = None,
        logins: Mapping[str, Login] | None = None,
        alone: bool = False,
        has: tuple[str, ...] = (),
        warm: Iterable[Child] = (),
    ) -> None:
        clones = CloneManager(cache, budget)
        if lanes is None:
            lanes = min(4, slots + 1)
        held = clones.held() if alone else clones.indexed() | clones.held()
        info = model.Worker(name, slots, lanes, clones.budget, price, held, has=has)
        super().__init__(config, info, clones, logins or {}, alone)
        self._room = int(_SHARE * machine.memory())
        self._memory = config.memory or min(self._room, max(_LARGE_SLOT, self._room // slots))
        self._warm = list(warm)
        self._duties: dict[Child, Duty] = {}
        self._askers: dict[Slot, Child] = {}
        self._turns: dict[Child, set[int]] = defaultdict(set)
        """The tickets of the slow calls that are under way."""
        self._leaving: dict[Child, float] = {}
        """The slots of cancelled jobs, each with the time by which those calls must have ended."""
        self._idle_slots: list[Child] = []
        self._idle_lanes: list[Child] = []
        self._skip: dict[str, str] = {}
        """The labels of the calls that must not be made again, with the reason."""
        self._kills: Counter[str | None] = Counter()
        self._checked = time.monotonic()
        self._awake_since = self._checked
        self._selector = selectors.DefaultSelector()
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        self._selector.register(self._bell, selectors.EVENT_READ)
        # A policy judges a new worker by how soon its first fetch and jobs end. A run alone may need no more.
        first_slots = 1 if alone else first_children(slots) - 1
        for _ in range(first_slots):
            self._idle_slots.append(self._spawn(lane=False))
        if not alone:
            self._idle_lanes.append(self._spawn(lane=True))

    def wake(self) -> None:
        with suppress(OSError):
            self._ringer.send(b".")

    def close(self, finished: bool = False) -> None:
        idle = self._idle_slots + self._idle_lanes
        for child in idle:
            child.dismiss()
        for child in [*self._duties, *self._leaving]:
            child.stop()
        for child in idle:
            child.stop(patience=5)
        self._selector.close()
        self._bell.close()
        self._ringer.close()
        super().close(finished)

    def _wait(self, seconds: float) -> bool:
        woken = False
        for key, _ in self._selector.select(min(seconds, _CHECK_SECONDS)):
            if key.data is None:
                woken = bool(self._bell.recv(4096))
            elif not key.data.connection.closed:
                self._read(key.data)
        now = time.monotonic()
        if now - self._checked >= _CHECK_SECONDS:
            self._check(now)
        return woken

    def _idle_for(self, duty: Duty) -> list[Child]:
        return self._idle_lanes if duty.lane else self._idle_slots

    def _spawn(self, lane: bool) -> Child:
        child = self._warm.pop() if self._warm else Child()
        child.send(self._setup(lane))
        self._selector.register(child.connection, selectors.EVENT_READ, child)
        return child

    def _begin(self, duty: Duty, journal: Path | None = None) -> JobFailure | None:
        """With the `journal` of a lost slot, the job goes on in a new one."""
        idle = self._idle_for(duty)
        try:
            child = idle.pop() if idle and not journal else self._spawn(duty.lane)
            if journal:
                journal.replace(child.journal)
        except OSError as error:
            return JobFailure(f"cannot start a process: {error.strerror}", passing=True)
        self._duties[child] = duty
        duty.is_followed = any(job.batch == duty.job.batch for job in self._station.queue.values())
        child.current_call.offer_slots(0)
        child.send(self._request(duty, self._skip, resume=journal is not None))
        return None

    def _end(self, child: Child) -> None:
        self._selector.unregister(child.connection)
        self._duties.pop(child, None)
        self._turns.pop(child, None)
        self._leaving.pop(child, None)
        for idle in (self._idle_slots, self._idle_lanes):
            if child in idle:
                idle.remove(child)
        for slot in [slot for slot, asker in self._askers.items() if asker is child]:
            del self._askers[slot]
            child.kill()
            self._read_last_reports(child)
            self._news.add(HangUp(slot))
        child.stop()

    def _pass_on(self, reply: DeskReply) -> None:
        child = self._askers.get(reply.slot)
        if child is None or child in self._leaving:
            return
        if reply.is_turn:
            self._turns[child].add(reply.ticket)
        child.send(reply)

    def _stop(self, job: int) -> None:
        child = next(child for child, duty in self._duties.items() if duty.job.id == job and not duty.lane)
        if self._turns.get(child):  # They may be paid for, and another copy of the job needs their answers.
            del self._duties[child]
            self._leaving[child] = time.monotonic() + (self._config.timeout or _LAST_CALLS_SECONDS)
        else:
            self._end(child)

    def _stop_fetch(self, resource: str) -> None:
        for child, duty in self._duties.items():
            if duty.lane and duty.job.resource == resource:
                child.send(None)

    def _hand_back(self, job: int, slots: int) -> None:
        for child, duty in self._duties.items():
            if duty.job.id == job and not duty.lane:
                child.current_call.offer_slots(slots)

    def _read(self, child: Child) -> None:
        try:
            messages = child.connection.recv()
        except (EOFError, OSError):
            self._lost(child)
            return
        for message in messages:
            self._hear_from(child, message)

    def _hear_from(self, child: Child, message: Any) -> None:
        if isinstance(message, Ask):
            self._askers[message.slot] = child
        elif isinstance(message, Settle) and message.ticket is not None:
            self._turns[child].discard(message.ticket)
        duty = self._duties.get(child)
        if duty and isinstance(message, _ANSWERS):
            del self._duties[child]
            self._idle_for(duty).append(child)
        self._hear(duty, message)
        if duty and duty.is_followed and child in self._idle_slots:
            child.send(None)  # No job has come for the repository that it may have kept open.

    def _check(self, now: float) -> None:
        """Look for children that have died, or exceed a limit."""
        if now - self._checked > _FROZEN_SECONDS:  # This machine was frozen, which is no task's fault.
            self._awake_since = now
        is_new_second = int(now) > int(self._checked)
        self._checked = now
        for child, deadline in list(self._leaving.items()):
            if not self._turns[child] or now > deadline:
                self._end(child)
        timeout = self._config.timeout
        sizes: dict[Child, int] = {}
        for child, duty in list(self._duties.items()):
            if child not in self._duties:
                continue
            call = child.current_call.read()
            if child.ended and not child.connection.poll():
                self._lost(child)  # A process that it forked keeps the connection open.
            elif timeout and call and now - max(call.began, self._awake_since) > timeout:
                self._lost(child, f"exceeded the time limit of {timeout:g} s (--timeout)", overdue=call.label)
            elif not duty.lane and (self._memory < _LARGE_SLOT or now - child.born > 1):
                # Finding descendants is slow, so it is done once a second, and only where they last.
                is_long_call = call is not None and now - call.began > 1
                with_descendants = is_new_second and (is_long_call or child.has_programs)
                sizes[child] = child.memory(with_descendants)
        self._limit_memory(sizes)

    def _limit_memory(self, sizes: dict[Child, int]) -> None:
        limit = self._memory
        shown = limit
        # By default a slot may have more than its share, for as long as the others leave room.
        if not self._config.memory and sum(sizes.values()) > self._room:
            limit = min(limit, max(sizes.values()) - 1)  # At least the largest must go.
            shown = min(shown, self._room // len(sizes))
        for child, size in sizes.items():
            if size > limit and child in self._duties:
                self._lost(child, f"exceeded the memory limit of {shown / 2**20:,.0f} MiB (--memory)")

    def _lost(self, child: Child, reason: str | None = None, overdue: str | None = None) -> None:
        """Go on with the job in a new slot, without the call that ended this one if it is to blame.

        A `reason` names the limit for which we end the child, and `overdue` the call that took too long.
        """
        duty = self._duties.get(child)
        ended_by_us = reason is not None
        status = child.kill(patience=0 if ended_by_us else 1)
        reason = (reason or _cause(status)) + child.last_words(self._config.secrets)
        killed_by_others = not ended_by_us and status == -signal.SIGKILL
        self._read_last_reports(child)
        call = child.current_call.read()
        label = overdue or (call.label if call else None)
        for_memory = not overdue and (ended_by_us or killed_by_others)
        earlier_calls = child.current_call.calls - 1 if label else child.current_call.calls
        failure: JobFailure | None = JobFailure(f"its process {reason}", passing=not ended_by_us)
        if duty is None:
            self._introduce(f"its process {reason} while it loaded the workflow")
        elif for_memory and earlier_calls > 0 and self._kills[label] < _KILLS:
            # Earlier calls may have taken the memory. The journal has them, so the new slot starts here.
            if label:
                self._kills[label] += 1
            failure = self._begin(Duty(duty.job, crashes=duty.crashes), child.journal)
        elif label and duty.crashes >= MOST_CRASHES:
            failure = JobFailure(f"more than {MOST_CRASHES} calls ended their process; the last {reason}")
        elif label:
            self._kills[label] += 1
            if not killed_by_others or self._kills[label] >= _KILLS:
                self._skip[label] = f"the task {reason}"
            failure = self._begin(Duty(duty.job, crashes=duty.crashes + 1), child.journal)
        self._end(child)
        if duty and failure:
            self._carry_out(self._failure(duty, failure))

    def _read_last_reports(self, child: Child) -> None:
        """The rows in a dead slot's journal may depend on inputs whose reports are still unread.

        Its last answers may be unread too, and they are paid for.
        """
        os.set_blocking(child.connection.fileno(), False)  # It may have ended in mid-message.
        with suppress(EOFError, OSError):
            while child.connection.poll():
                for message in child.connection.recv():
                    if isinstance(message, InputReport | Settle):
                        self._news.add(message)


def _cause(status: int) -> str:
    if status >= 0:
        return f"called exit({status})"
    if status == -signal.SIGKILL:
        return "was killed (SIGKILL), as happens when a machine runs out of memory"
    name = signal.Signals(-status).name if -status in set(signal.Signals) else f"signal {-status}"
    return f"crashed: {signal.strsignal(-status)} ({name})"

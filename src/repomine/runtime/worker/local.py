"""One machine's share of a run, in child processes that are held to the limits of time and memory."""

import os
import selectors
import signal
import socket
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from repomine.cache.manager import Arrival, CloneManager
from repomine.reuse.agreement import InputReport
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
from repomine.sources.model import Login

MOST_CRASHES = 25
"""How many calls of one job may end their slot before the whole job is given up."""
_KILLS = 3
"""SIGKILL can come from anywhere, so a call is blamed for it only after so many."""
_CHECK_SECONDS = 0.1
_SHARE = 0.8
"""Of the machine's memory, for all slots together."""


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
        clones, lanes = CloneManager(cache, budget), min(4, slots + 1) if lanes is None else lanes
        held = clones.held() if alone else clones.indexed() | clones.held()
        info = model.Worker(name, slots, lanes, clones.budget, price, held, has=has)
        super().__init__(config, info, clones, logins or {}, alone)
        self._room = int(_SHARE * machine.memory())
        self._memory = config.memory or min(self._room, max(2**31, self._room // slots))
        self._warm = list(warm)
        self._duties: dict[Child, Duty] = {}
        self._idle: dict[bool, list[Child]] = {False: [], True: []}
        self._skip: dict[str, str] = {}
        self._kills: Counter[str | None] = Counter()
        self._checked = self._awake_since = time.monotonic()
        self._selector = selectors.DefaultSelector()
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        self._selector.register(self._bell, selectors.EVENT_READ)
        # A policy judges a new worker by how soon its first fetch and jobs end. A run alone may need no more.
        self._idle[False] += [
            self._spawn(lane=False) for _ in range(1 if alone else first_children(slots) - 1)
        ]
        if not alone:
            self._idle[True].append(self._spawn(lane=True))

    def wake(self) -> None:
        with suppress(OSError):
            self._ringer.send(b".")

    def close(self, finished: bool = False) -> None:
        idle = [*self._idle[False], *self._idle[True]]
        for child in idle:
            child.dismiss()
        for child in self._duties:
            child.stop()
        for child in idle:
            child.stop(patience=5)
        for thing in (self._selector, self._bell, self._ringer):
            thing.close()
        super().close(finished)

    def _wait(self, seconds: float) -> bool:
        woken = False
        for key, _ in self._selector.select(min(seconds, _CHECK_SECONDS)):
            if key.data is None:
                woken = bool(self._bell.recv(4096))
            elif not key.data.connection.closed:
                self._read(key.data)
        if (now := time.monotonic()) - self._checked >= _CHECK_SECONDS:
            self._check(now)
        return woken

    def _spawn(self, lane: bool) -> Child:
        child = self._warm.pop() if self._warm else Child()
        child.send(self._setup(lane))
        self._selector.register(child.connection, selectors.EVENT_READ, child)
        return child

    def _begin(self, duty: Duty, journal: Path | None = None) -> JobFailure | None:
        """With the `journal` of a lost slot, the job goes on in a new one."""
        idle = self._idle[duty.lane]
        try:
            child = idle.pop() if idle and not journal else self._spawn(duty.lane)
            if journal:
                journal.replace(child.journal)
        except OSError as error:
            return JobFailure(f"cannot start a process: {error.strerror}", passing=True)
        self._duties[child] = duty
        child.current_call.offer_slots(0)
        child.send(self._request(duty, self._skip, bool(journal)))
        return None

    def _end(self, child: Child) -> None:
        self._selector.unregister(child.connection)
        if not self._duties.pop(child, None):
            self._idle = {lane: [c for c in idle if c is not child] for lane, idle in self._idle.items()}
        child.stop()

    def _stop(self, job: int) -> None:
        self._end(next(child for child, duty in self._duties.items() if duty.job.id == job and not duty.lane))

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
            message = child.connection.recv()
        except (EOFError, OSError):
            self._lost(child)
            return
        if (duty := self._duties.get(child)) and isinstance(
            message, Outcome | Arrival | Stopped | JobFailure
        ):
            self._idle[self._duties.pop(child).lane].append(child)
        self._hear(duty, message)

    def _check(self, now: float) -> None:
        if now - self._checked > 5:  # This machine was frozen, which is no task's fault.
            self._awake_since = now
        whole_second, self._checked = int(now) > int(self._checked), now
        timeout, sizes = self._config.timeout, dict[Child, int]()
        for child, duty in list(self._duties.items()):
            if child not in self._duties:
                continue
            call = child.current_call.read()
            if child.ended and not child.connection.poll():
                self._lost(child)  # A process that it forked keeps the connection open.
            elif timeout and call and now - max(call[1], self._awake_since) > timeout:
                self._lost(child, f"exceeded the time limit of {timeout:g} s (--timeout)", call[0])
            elif not duty.lane and (self._memory < 2**31 or now - child.born > 1):
                sizes[child] = child.memory(bool(whole_second and call and now - call[1] > 1))
        # By default a slot may have more than its share, for as long as the others leave room.
        crowded = not self._config.memory and sum(sizes.values()) > self._room
        limit = min(self._memory, max(sizes.values()) - 1) if crowded else self._memory
        for child in [child for child, size in sizes.items() if size > limit]:
            shown = min(self._memory, self._room // len(sizes)) if crowded else limit
            if child in self._duties:
                self._lost(child, f"exceeded the memory limit of {shown / 2**20:,.0f} MiB (--memory)")

    def _lost(self, child: Child, reason: str | None = None, overdue: str | None = None) -> None:
        """Go on with the job in a new slot, without the call that ended this one if it is to blame."""
        duty, ours = self._duties.get(child), reason is not None
        status = child.kill(0 if ours else 1)
        reason = reason or _cause(status)
        os.set_blocking(child.connection.fileno(), False)  # It may have ended in mid-message.
        with suppress(EOFError, OSError):  # The journal's rows may depend on inputs that are still unread.
            while child.connection.poll():
                if isinstance(message := child.connection.recv(), InputReport):
                    self._out.append(message)
        label = overdue or (call[0] if (call := child.current_call.read()) else None)
        for_memory = not overdue and (ours or status == -signal.SIGKILL)
        failure: JobFailure | None = JobFailure(f"its process {reason}", passing=not ours)
        if duty is None:
            self._introduce(f"its process {reason} while it loaded the workflow")
        elif for_memory and child.current_call.calls > bool(label) and self._kills[label] < _KILLS:
            # Earlier calls may have taken the memory. The journal has them, so the new slot starts here.
            self._kills[label] += bool(label)
            failure = self._begin(Duty(duty.job, crashes=duty.crashes), child.journal)
        elif label and duty.crashes >= MOST_CRASHES:
            failure = JobFailure(f"more than {MOST_CRASHES} calls ended their process; the last {reason}")
        elif label:
            self._kills[label] += 1
            if ours or status != -signal.SIGKILL or self._kills[label] >= _KILLS:
                self._skip[label] = f"the task {reason}"
            failure = self._begin(Duty(duty.job, crashes=duty.crashes + 1), child.journal)
        self._end(child)
        if duty and failure:
            self._carry_out(self._failure(duty, failure))


def _cause(status: int) -> str:
    if status >= 0:
        return f"called exit({status})"
    if status == -signal.SIGKILL:
        return "was killed (SIGKILL), as happens when a machine runs out of memory"
    name = signal.Signals(-status).name if -status in set(signal.Signals) else f"signal {-status}"
    return f"crashed: {signal.strsignal(-status)} ({name})"

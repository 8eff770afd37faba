"""The run's desk: it stores the answers of slow calls, and gives slots their turns to make them.

A turn is for one call. It is given when the task has fewer calls under way than its `concurrency`, and when
neither this run nor another on the same cache is asking about one of its items. An answer is stored before
its turn goes to the next call, so a kill loses only the calls that were under way.

Once a kept answer is found outdated, no kept task gets a turn any more. The run goes on only to count.
"""

import shutil
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path

from repomine.cache.folder import using
from repomine.errors import UsageError
from repomine.formatting import count
from repomine.reuse.basis import have_changed
from repomine.reuse.result_store import ResultStore
from repomine.reuse.shelves import Shelf
from repomine.reuse.slow import answer_store
from repomine.reuse.slow.choosing import COLUMNS
from repomine.reuse.slow.deposit import RunCopy
from repomine.reuse.slow.requests_and_replies import Answer, Ask, DeskReply, HangUp, Settle, Slot, ToDesk


class _Counter:
    """One shelf's part of the desk."""

    def __init__(self, shelf: Shelf, stores: list[ResultStore], copy: ResultStore | None) -> None:
        self.shelf = shelf
        self.store = stores[0]
        self.copy = copy
        self.queue: deque[Ask] = deque()
        self.turns: dict[tuple[Slot, int], Ask] = {}
        self.outdated: dict[bytes, list[str]] = {}
        self.lacking: set[bytes] = set()
        """The items whose answers damage may have taken."""
        self._stores = stores
        self._claimed: set[bytes] = set()

    def find(self, items: list[bytes]) -> list[Answer]:
        found = (answer for store in self._stores for answer in answer_store.find(store, items))
        return [answer for answer in found if answer.time >= self.shelf.not_before]

    def next_turns(self) -> Iterator[Ask]:
        blocked = []
        limit = self.shelf.concurrency
        while self.queue and (limit is None or len(self.turns) < limit):
            ask = self.queue.popleft()
            if self._claim(ask.items):
                self.turns[ask.slot, ask.ticket] = ask
                yield ask
            else:
                blocked.append(ask)
        self.queue.extendleft(reversed(blocked))

    def end_turn(self, slot: Slot, ticket: int) -> None:
        ask = self.turns.pop((slot, ticket), None)
        if ask:
            self._release(ask.items)

    def _claim(self, items: list[bytes]) -> bool:
        if not self._claimed.isdisjoint(items):
            return False
        if not all(map(self.store.claim, items)):
            self._release(items)
            return False
        self._claimed.update(items)
        return True

    def _release(self, items: list[bytes]) -> None:
        self._claimed.difference_update(items)
        for item in items:
            self.store.release_claim(item)


class Desk:
    """`kept` is the folder of the kept tasks' shelves.

    `waive` hears of the bases that held only through `--keep-rows`, and of what had changed.
    `stopping` is called whenever a kept call is refused.
    """

    def __init__(
        self,
        cache: Path,
        kept: Path,
        shelves: Mapping[int, Shelf],
        copy: RunCopy | None,
        waive: Callable[[dict[bytes, list[str]]], None],
        stopping: Callable[[], None],
    ) -> None:
        self._cache = cache
        self._kept = kept
        self._waive = waive
        self._stopping = stopping
        self._replies: list[DeskReply] = []
        self._counters: dict[str, _Counter] = {}
        self._at_node: dict[int, _Counter] = {}
        self._closing = ExitStack()
        with self._closing:
            for node, shelf in shelves.items():
                if shelf.is_slow:
                    if shelf.key not in self._counters:
                        self._counters[shelf.key] = self._open(shelf, copy)
                    self._at_node[node] = self._counters[shelf.key]
            self._closing = self._closing.pop_all()

    def close(self) -> None:
        self._closing.close()

    @property
    def is_counting(self) -> bool:
        return any(counter.outdated or counter.lacking for counter in self._counters.values())

    def hear(self, message: ToDesk) -> None:
        if isinstance(message, HangUp):
            self._forget(lambda slot: slot == message.slot)
        elif isinstance(message, Settle):
            self._settle(message)
        elif isinstance(message, Ask):
            counter = self._at_node[message.node]
            if message.for_turn:
                counter.queue.append(message)
            else:
                self._reply(counter, message)

    def forget_worker(self, worker: str) -> None:
        self._forget(lambda slot: slot.worker == worker)

    def replies(self) -> list[DeskReply]:
        """Those that are due now. Call it now and then, since another run may have ended its call."""
        for counter in self._counters.values():
            for ask in counter.next_turns():
                self._reply(counter, ask)
        replies = self._replies
        self._replies = []
        return replies

    def refusal(self) -> UsageError:
        """Why the run has only counted."""
        sentences = []
        for counter in self._counters.values():
            task = counter.shelf.task
            again = f"--recompute {task} (recompute={task!r})"
            if counter.outdated:
                changes = Counter(change for changes in counter.outdated.values() for change in changes)
                why = have_changed([change for change, _ in changes.most_common()])
                calls = count(len(counter.outdated), "kept call")
                keep = "--keep-rows (keep_rows=True) to keep their answers, or "
                if str(COLUMNS) in changes:
                    keep = ""
                sentences.append(
                    f"{calls} of {task} would be made again: {why}. Add {keep}{again} to ask again"
                )
            if counter.lacking:
                sentences.append(
                    f"{count(len(counter.lacking), 'call')} of {task} may have been made before: the answers "
                    f"in {counter.store.folder} were damaged, and not all could be read. Add --keep-rows "
                    f"(keep_rows=True) to ask for those that are missing, or {again} to ask for all"
                )
        return UsageError("; ".join(sentences))

    def _reply(self, counter: _Counter, ask: Ask) -> None:
        found = counter.find(ask.items)
        keeping = counter.shelf.keeping
        if keeping and counter.store.has_lost and not counter.shelf.not_before:
            counter.lacking |= set(ask.items) - {answer.item for answer in found}
        may_call = not (keeping and self.is_counting)
        if not may_call:
            self._stopping()
        self._replies.append(DeskReply(ask.slot, ask.ticket, ask.for_turn, found, may_call))

    def _settle(self, settle: Settle) -> None:
        counter = self._at_node[settle.node]
        new = [answer._replace(time=time.time_ns()) for answer in settle.new]
        try:
            answer_store.put(counter.store, new)
        finally:  # The folder may be on a disk that has room.
            if counter.copy:
                answer_store.put(counter.copy, [*new, *settle.used])
        counter.outdated |= settle.outdated
        if settle.outdated:
            self._stopping()
        if settle.waived:
            whose = f", for the kept answers of {counter.shelf.task}"
            self._waive({id: [change + whose for change in changes] for id, changes in settle.waived.items()})
        if settle.ticket is not None:
            counter.end_turn(settle.slot, settle.ticket)

    def _forget(self, is_gone: Callable[[Slot], bool]) -> None:
        self._replies = [reply for reply in self._replies if not is_gone(reply.slot)]
        for counter in self._counters.values():
            counter.queue = deque(ask for ask in counter.queue if not is_gone(ask.slot))
            for slot, ticket in list(counter.turns):
                if is_gone(slot):
                    counter.end_turn(slot, ticket)

    def _open(self, shelf: Shelf, run_copy: RunCopy | None) -> _Counter:
        keeping = shelf.keeping
        folder = self._kept if keeping else self._cache / "results"
        if shelf.is_passing:
            self._closing.callback(shutil.rmtree, folder / shelf.key, ignore_errors=True)
        store = self._store(folder / shelf.key, shelf)
        others = {key for key in shelf.inherited if (folder / key).exists()}
        copy = None
        if keeping:
            # A task that was renamed finds its earlier shelf by this mark.
            (store.folder / f"code-{keeping.code}").touch()
            others |= {mark.parent.name for mark in folder.glob(f"*/code-{keeping.code}")}
            store.salvage()
            if keeping.keeps_rows:
                store.accept_loss()
            if run_copy:
                run_copy.restore(shelf.key, store)
                copy = self._closing.enter_context(closing(run_copy.open(shelf.key, shelf.task)))
        inherited = [self._store(folder / key, shelf) for key in sorted(others - {shelf.key})]
        return _Counter(shelf, [store, *inherited], copy)

    def _store(self, folder: Path, shelf: Shelf) -> ResultStore:
        self._closing.enter_context(using(folder))
        store = ResultStore(folder, shelf.task, is_precious=shelf.keeping is not None)
        return self._closing.enter_context(closing(store))

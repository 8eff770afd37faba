"""Gives a call's result again for as long as its basis holds, and keeps new results with theirs.

A result rests on the inputs that its process had read by then, and on the facts about the pin that the call
itself consulted. Thousands of results share those, so bases are stored apart, as chains: each link adds some
premises to the link before it. Many inputs then do not cost their square, and each link is verified once.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple, get_args

import msgspec

from repomine.cache.folder import using
from repomine.model.pin_facts import FactKind, PinFact
from repomine.reuse import result_store
from repomine.reuse.basis import Basis, Premise, States, Waived
from repomine.reuse.inputs.recorder import Recorder
from repomine.reuse.result_store import ResultStore, StoredResult
from repomine.reuse.shelves import Shelf

Compute = Callable[[list[bytes]], list[Any]]
"""Gives the result for each key."""

_NO_BASIS = b""
_CLAIM_SECONDS = 0.05
"""About how much work is claimed at once. It is also the most that a crash can lose."""
_MOST_CLAIMED = 256
_SAVING_SHARE = 0.03
"""The share of its time that a job may spend on saving. A lost slot repeats the calls since its last save."""


class Kept(NamedTuple):
    value: Any
    facts: frozenset[PinFact]
    """Whatever uses the value depends on these as well."""


class _BasisLink(msgspec.Struct, array_like=True):
    before: bytes
    basis: Basis


class Verifier:
    """Finds the present state of any premise, for one process and the job that it is doing."""

    def __init__(self, recorder: Recorder, salt: str, waived: Waived) -> None:
        self.recorder = recorder
        self.salt = salt
        self._waived = waived
        self._answer: Callable[[PinFact], str] | None = None
        self._states: States = {}

    def begin_job(self, answer: Callable[[PinFact], str]) -> None:
        self._answer = answer
        self._states = {}

    def state_of(self, premise: Premise) -> str:
        if premise not in self._states:
            fact = as_fact(premise)
            if fact and self._answer:
                self._states[premise] = self._answer(fact)
            else:
                self._states[premise] = self.recorder.state_of(premise)
        return self._states[premise]

    def basis_of(self, facts: Iterable[PinFact]) -> Basis:
        premises = [Premise(*fact) for fact in sorted(facts)]
        return Basis.of({premise: self.state_of(premise) for premise in premises}, self.salt)

    def holds(self, basis: Basis) -> bool:
        return not self.changed(basis)

    def changed(self, basis: Basis) -> list[Premise]:
        # A file may have turned out to be the tasks' own since the basis was made.
        outputs = self.recorder.outputs
        inputs = {premise: state for premise, state in basis.states.items() if not outputs.affect(premise)}
        return Basis(basis.salt, inputs).changed(self.state_of, self._waived)


def as_fact(premise: Premise) -> PinFact | None:
    return PinFact._make(premise) if premise.kind in get_args(FactKind) else None


class KeptResults:
    """Those of one task."""

    def __init__(self, own: ResultStore, inherited: list[ResultStore], verifier: Verifier) -> None:
        self._store = own
        self._stores = [own, *inherited]
        self._verifier = verifier
        self._recorder = verifier.recorder
        self._decode = msgspec.msgpack.Decoder().decode
        self._sound_inputs = {_NO_BASIS}
        """The links of inputs alone that hold. The recorder has those inputs, and notices if one changes."""
        self._outdated_inputs: set[bytes] = set()
        self._verdicts: dict[bytes, frozenset[PinFact] | None] = {}
        """For other links met in this job: their facts if they hold, or else None."""
        self._last_link = _NO_BASIS
        self._linked_inputs: States = {}
        self._linked_changes = 0
        self._fact_links: dict[tuple[bytes, frozenset[PinFact]], bytes] = {}
        self._unsaved: dict[bytes, StoredResult] = {}
        self._unsaved_links: list[bytes] = []
        self._next_save = 0.0
        self._appetite = 1
        """How many keys are claimed at once."""

    def begin_job(self) -> None:
        self._verdicts = {}
        self._fact_links = {}

    def get(self, keys: Sequence[bytes]) -> dict[bytes, Kept]:
        return self._verified(lambda store: store.get(keys))

    def starting_with(self, prefix: bytes) -> dict[bytes, Kept]:
        return self._verified(lambda store: store.starting_with(prefix))

    def keep(self, key: bytes, value: Any, facts: Set[PinFact] = frozenset()) -> None:
        """It is stored with the next `save`."""
        self._unsaved[key] = StoredResult(key, self._link(frozenset(facts)), msgspec.msgpack.encode(value))

    def save(self) -> None:
        began = time.thread_time()
        if self._unsaved and self._store.put(self._unsaved.values(), self._unsaved_links):
            self._unsaved_links = []
        self._unsaved = {}
        self._next_save = time.monotonic() + (time.thread_time() - began) / _SAVING_SHARE

    def save_if_due(self) -> None:
        if time.monotonic() >= self._next_save:
            self.save()

    def fill(self, keys: Sequence[bytes], compute: Compute, batch: int = 0) -> dict[bytes, Any]:
        """Have these keys computed, but for those that another process does meanwhile.

        `compute` must `keep` what is worth it. With `batch`, it gets up to so many keys at once.
        """
        found: dict[bytes, Any] = {}
        waiting = deque(keys)
        waited = 0.0
        while waiting:
            try:
                claimed = self._claim(waiting, batch or self._appetite, insist=waited > result_store.PATIENCE)
                found |= {key: kept.value for key, kept in self.get(claimed).items()}
                lacking = [key for key in claimed if key not in found]
                if lacking:
                    found |= self.compute(lacking, compute)
            finally:
                self._store.release_claims()
            if not claimed:
                pause = 0.002 + waited / 10
                time.sleep(pause)
                waited += pause
            elif waited <= result_store.PATIENCE:
                waited = 0.0
        return found

    def compute(self, keys: list[bytes], compute: Compute) -> dict[bytes, Any]:
        """Without a claim, for work so cheap that doing some of it twice costs less than claiming it."""
        began = time.monotonic()
        results = dict(zip(keys, compute(keys), strict=True))
        keys_a_second = len(keys) / max(time.monotonic() - began, 1e-6)
        self._appetite = max(1, min(int(keys_a_second * _CLAIM_SECONDS), 4 * self._appetite, _MOST_CLAIMED))
        self.save()
        return results

    def _claim(self, waiting: deque[bytes], most: int, insist: bool) -> list[bytes]:
        """Take keys off the queue. Those that another process has go to its end."""
        claimed = []
        for _ in range(len(waiting)):
            key = waiting.popleft()
            if self._store.claim(key) or insist:
                claimed.append(key)
            else:
                waiting.append(key)
            if len(claimed) >= most:
                break
        return claimed

    def _verified(self, look_up: Callable[[ResultStore], Iterable[StoredResult]]) -> dict[bytes, Kept]:
        found = {}
        for store in self._stores:
            for key, basis, value in look_up(store):
                facts = frozenset() if basis in self._sound_inputs else self._verdict(store, basis)
                if facts is not None and key not in found:
                    found[key] = Kept(self._decode(value), facts)
        return found

    def _verdict(self, store: ResultStore, last: bytes) -> frozenset[PinFact] | None:
        """Verify a chain from its last known link on. Give its facts if it holds."""
        if last in self._verdicts:
            return self._verdicts[last]
        unverified = []
        id = last
        while id not in self._sound_inputs:
            data = None if id in self._outdated_inputs else store.basis(id)
            if data is None:
                self._verdicts[last] = None
                return None
            link = msgspec.msgpack.decode(data, type=_BasisLink)
            unverified.append((id, link.basis))
            id = link.before
        inputs: States = {}
        facts: frozenset[PinFact] = frozenset()
        for id, basis in reversed(unverified):
            facts = frozenset(filter(None, map(as_fact, basis.states)))
            if not self._verifier.holds(basis):
                if not facts:
                    self._outdated_inputs.add(id)
                self._verdicts[last] = None
                return None
            if not facts:  # Only the last link can have facts.
                inputs |= {premise: self._verifier.state_of(premise) for premise in basis.states}
        self._recorder.adopt(inputs)
        self._sound_inputs.update(id for id, _ in unverified if not (facts and id == last))
        self._verdicts[last] = facts
        return facts

    def _link(self, facts: frozenset[PinFact]) -> bytes:
        """The id of the basis for a result that is made now."""
        if self._linked_changes != self._recorder.changes:
            self._link_inputs()
        if not facts:
            return self._last_link
        if (self._last_link, facts) not in self._fact_links:
            id = self._add_link(self._verifier.basis_of(facts))
            self._fact_links[self._last_link, facts] = id
            self._verdicts[id] = facts
        return self._fact_links[self._last_link, facts]

    def _link_inputs(self) -> None:
        read = self._recorder.read
        if not self._linked_inputs.items() <= read.items():  # One has changed, or was no input after all.
            self._last_link = _NO_BASIS
            self._linked_inputs = {}
        news = dict(sorted(read.items() - self._linked_inputs.items()))
        if news:
            self._last_link = self._add_link(Basis.of(news, self._verifier.salt))
            self._sound_inputs.add(self._last_link)
            self._outdated_inputs.discard(self._last_link)
            self._linked_inputs |= news
        self._linked_changes = self._recorder.changes

    def _add_link(self, basis: Basis) -> bytes:
        data = msgspec.msgpack.encode(_BasisLink(self._last_link, basis))
        self._unsaved_links.append(data)
        return result_store.basis_id(data)


class Keeper:
    """The kept results of all a workflow's tasks, in one process."""

    def __init__(self, folder: Path, shelves: Mapping[int, Shelf], verifier: Verifier) -> None:
        self.verifier = verifier
        self._folder = folder
        self._shelves = shelves
        self._opened: dict[str, KeptResults] = {}
        self._closing = ExitStack()

    def close(self) -> None:
        self._closing.close()

    def begin_job(self, answer: Callable[[PinFact], str]) -> None:
        self.verifier.begin_job(answer)
        for results in self._opened.values():
            results.begin_job()

    def keeps(self, node: int) -> bool:
        return node in self._shelves

    def shelf(self, node: int) -> Shelf:
        return self._shelves[node]

    def of(self, node: int) -> KeptResults:
        shelf = self._shelves[node]
        if shelf.key not in self._opened:
            inherited = [key for key in shelf.inherited if (self._folder / key).exists()]
            self._opened[shelf.key] = KeptResults(
                self._open(shelf.key, shelf.task),
                [self._open(key, shelf.task) for key in inherited],
                self.verifier,
            )
        return self._opened[shelf.key]

    def _open(self, key: str, task: str) -> ResultStore:
        self._closing.enter_context(using(self._folder / key))
        return self._closing.enter_context(closing(ResultStore(self._folder / key, task)))

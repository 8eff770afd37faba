"""Gets the results of a slow task for many items together.

The desk is asked once for all their stored answers. Each item that lacks one, or each batch of them, then
waits for its turn. The reply brings whatever another slot has stored meanwhile, and only the rest is called.
"""

import hashlib
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from repomine.errors import UsageError
from repomine.execution.calls import Caller, CallError, Made, failed, is_final
from repomine.execution.context import JobContext
from repomine.model.access import Problem
from repomine.model.change import Change
from repomine.model.commit import Commit
from repomine.model.pin_facts import ATTRIBUTES, PinFact
from repomine.model.repo import Repo, Snapshot
from repomine.reuse.slow.answer_store import ITEM_BYTES
from repomine.reuse.slow.choosing import AnswerChooser
from repomine.reuse.slow.requests_and_replies import DeskReply, Settle
from repomine.sources.forges.trackers.records import PARTS, Issue
from repomine.workflow import columns, steps
from repomine.workflow.columns import Origin
from repomine.workflow.tasks import Failure

_NOT_ASKED = Failure("it was not asked, since the run stopped before it would repeat kept calls")


class PlannedCall(NamedTuple):
    label: str
    items: list[Any]
    """One, unless the task takes batches."""


class CallResult(NamedTuple):
    made: list[list[Made]] | Failure
    """For each item, or why there is nothing."""
    facts: set[PinFact]
    problems: list[Problem]


Turn = Generator[PlannedCall, CallResult, None]
"""Yields the calls to make in one turn, and is sent the result of each."""


class SlowCalls:
    def __init__(self, job: JobContext, node: int) -> None:
        step = job.plan.nodes[node].step
        assert isinstance(step, steps.Each | steps.Where) and job.line
        given = job.plan.nodes[job.plan.parent(node)]
        self.job = job
        self.node = node
        self.line = job.line
        self.batch = step.batch if isinstance(step, steps.Each) else 0
        self.is_test = isinstance(step, steps.Where)
        self.caller = Caller(step.task, job, is_kept=True)
        self.shelf = job.keeper.shelf(node)
        self._column_names = [column.name for column in given.columns]
        self._prepare: Callable[[Any], Any] = lambda item: item
        if given.columns and not step.task.command:
            self._prepare = columns.rebuilder(given.item, given.columns)
        self._chooser = AnswerChooser(self.shelf, job.keeper.verifier)
        self._items: dict[bytes, Any] = {}
        self._made: dict[bytes, list[Made]] = {}
        self._are_files = False

    def of_items(self, items: Sequence[tuple[Any, Origin]]) -> list[list[Made]]:
        if self.shelf.keeping:
            return self._results([(self._identity(item), item) for item, _ in items])
        return self._results([((origin, self._identity(item)), item) for item, origin in items])

    def of_files(self, files: Sequence[tuple[bytes, Any]], make: Callable[..., Any]) -> list[list[Made]]:
        """Each is a key, which holds what the attributes state of the file, and the arguments of `make`."""
        self._prepare = lambda arguments: make(*arguments)
        self._are_files = True
        return self._results(files)

    def turn(self, keys: list[bytes], reply: DeskReply) -> Turn:
        try:
            yield from self._calls(self._lacking(keys, reply))
        finally:
            self.line.send(Settle(self.line.slot, reply.ticket, self.node))

    def _results(self, items: Sequence[tuple[Any, Any]]) -> list[list[Made]]:
        if not items:
            return []
        keys = [_digest(identity) for identity, _ in items]
        self._items = {key: item for key, (_, item) in zip(keys, items, strict=True)}
        self._made = {}
        distinct = list(self._items)
        lacking = self._lacking(distinct, self.line.ask_and_wait(self.node, distinct, for_turn=False))
        size = self.batch or 1
        groups = [lacking[start : start + size] for start in range(0, len(lacking), size)]
        if groups and self.caller.task.is_async:
            from repomine.execution.awaiting import await_all

            await_all(self, groups)
        else:
            for group in groups:
                self._take_turn(group)
        return [self._made[key] for key in keys]

    def _lacking(self, keys: list[bytes], reply: DeskReply) -> list[bytes]:
        """Take the stored answers that serve, and give the items that are to be asked."""
        settle = Settle(self.line.slot, None, self.node)
        for key, kept in self._chooser.choose(reply.found, settle).items():
            self._made[key] = kept.value
            self.job.access.consulted.update(kept.facts)
            self.job.calls.reused += 1
        if settle.used or settle.outdated:
            self.line.send(settle)
        lacking = [key for key in keys if key not in self._made]
        if reply.may_call and not settle.outdated:
            return lacking
        self._made |= dict.fromkeys(lacking, failed(_NOT_ASKED))
        return []

    def _calls(self, keys: list[bytes]) -> Turn:
        """A batch that fails is halved, until the failure is one item's."""
        if not keys:
            return
        label = f"{self.node} {keys[0].hex()} {len(keys)}"
        result = yield PlannedCall(label, [self._prepare(self._items[key]) for key in keys])
        if not isinstance(result.made, Failure):
            self._keep(keys, result.made, result)
        elif len(keys) == 1:
            self._keep(keys, [failed(result.made)], result)
        else:
            yield from self._calls(keys[: len(keys) // 2])
            yield from self._calls(keys[len(keys) // 2 :])

    def _keep(self, keys: list[bytes], made_by_item: list[list[Made]], result: CallResult) -> None:
        facts = result.facts - {ATTRIBUTES} if self._are_files else result.facts
        problems = _as_failures(result.problems)
        new = []
        for key, made in zip(keys, made_by_item, strict=True):
            self._made[key] = problems + made
            if is_final(self._made[key]):
                new.append(self._chooser.answer(key, self._made[key], facts))
        if new:
            self.line.send(Settle(self.line.slot, None, self.node, new=new))

    def _take_turn(self, keys: list[bytes]) -> None:
        turn = self.turn(keys, self.line.ask_and_wait(self.node, keys, for_turn=True))
        try:
            call = next(turn)
            while True:
                call = turn.send(self._call(call))
        except StopIteration:
            pass
        finally:
            turn.close()

    def _call(self, call: PlannedCall) -> CallResult:
        access = self.job.access
        made, facts = access.consulting(self._made_by, call)
        problems = access.problems
        access.problems = []
        return CallResult(made, facts, problems)

    def _made_by(self, call: PlannedCall) -> list[list[Made]] | Failure:
        if not self.batch:
            make = self.caller.test if self.is_test else self.caller.call
            return [list(make(call.label, call.items[0]))]
        try:
            return self.caller.call_batch(call.label, call.items)
        except CallError as error:
            return error.failure

    def _identity(self, item: Any) -> Any:
        """All that tells an item from others, in any repository. Kept answers depend on its staying so."""
        if self._column_names:
            return "row", self._column_names, item
        if isinstance(item, Change):
            return "change", self._identity(item.commit), item._window.renames, item.path_bytes
        if isinstance(item, Commit):
            is_named_bot = bool(item._batch.bots) and item.is_bot
            return "commit", item.id, item._batch.first_parent, item.first_parent, is_named_bot
        if isinstance(item, Snapshot):
            return "snapshot", item.commit, item.period
        if isinstance(item, Issue):
            # Which of its parts are there depends on the task's code, whose edit must not make a new item.
            parts = None if self.shelf.keeping else _requested_parts(item)
            return "record", item.url, item.updated_time, parts
        assert isinstance(item, Repo)
        return "repo", item.name, sorted(self.job.access.refs.items())


def _requested_parts(record: Issue) -> dict[str, Any]:
    parts = {}
    for name in PARTS:
        with suppress(AttributeError, UsageError):
            parts[name] = getattr(record, name)
    return parts


def _as_failures(problems: Iterable[Problem]) -> list[Made]:
    ordered = sorted(set(problems), key=lambda problem: (problem.commit or "", problem.reason))
    failures = (
        Failure(problem.reason, commit=problem.commit, lasting=problem.lasting) for problem in ordered
    )
    return [made for failure in failures for made in failed(failure)]


def _digest(identity: Any) -> bytes:
    return hashlib.blake2b(msgspec.msgpack.encode(identity), digest_size=ITEM_BYTES).digest()

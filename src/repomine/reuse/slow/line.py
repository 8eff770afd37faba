"""A slot's line to the run's desk."""

import os
from collections.abc import Callable
from concurrent.futures import Future, wait
from itertools import count

from repomine.reuse.slow.requests_and_replies import Ask, DeskReply, Slot, ToDesk

POLL_SECONDS = 0.25


class DeskLine:
    """Any thread may `hear`. A desk in this very process works only when called, so waiting must `poll`."""

    def __init__(
        self, worker: str, send: Callable[[ToDesk], None], poll: Callable[[], None] = lambda: None
    ) -> None:
        self.slot = Slot(worker, os.urandom(8).hex())
        self.send = send
        self.poll = poll
        self._tickets = count()
        self._waiting: dict[int, Future[DeskReply]] = {}

    def ask(self, node: int, items: list[bytes], for_turn: bool) -> Future[DeskReply]:
        ticket = next(self._tickets)
        future: Future[DeskReply] = Future()
        future.set_running_or_notify_cancel()  # The desk replies in any case, so nobody may cancel it.
        self._waiting[ticket] = future
        self.send(Ask(self.slot, ticket, node, items, for_turn))
        return future

    def ask_and_wait(self, node: int, items: list[bytes], for_turn: bool) -> DeskReply:
        future = self.ask(node, items, for_turn)
        while wait([future], POLL_SECONDS).not_done:
            self.poll()
        return future.result()

    def hear(self, reply: DeskReply) -> None:
        self._waiting.pop(reply.ticket).set_result(reply)

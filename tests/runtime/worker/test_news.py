"""Which news can wait, so that tiny jobs are reported in groups."""

import time

import pytest

from repomine.reuse.slow.requests_and_replies import HangUp, Slot
from repomine.runtime.protocol import Piece
from repomine.runtime.worker.news import News
from repomine.scheduling import events as ev

STARTED = ev.Started("ann", 1)


def rows(size):
    return Piece(job=1, attempt="a", stream=0, number=0, data=bytes(size))


@pytest.mark.parametrize(
    ("message", "wants_jobs", "can_wait"),
    [
        (STARTED, False, True),
        (STARTED, True, False),
        (rows(10), True, True),
        (rows(2**21), False, False),
        (HangUp(Slot("ann", "a")), False, False),
    ],
)
def test_news_waits_only_while_nobody_needs_it(message, wants_jobs, can_wait):
    news = News()
    began = time.monotonic()
    news.take()
    news.add(message)
    assert (news.due(wants_jobs) > began) == can_wait
    assert news.due(wants_jobs) < time.monotonic() + 0.1
    assert news.take() == [message]
    assert not news

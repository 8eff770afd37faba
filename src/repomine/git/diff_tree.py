"""Asks one long-lived `git diff-tree --stdin` about many commits, and guards against trees without end.

A request is one line of ids, followed by `END`. Git answers the first and echoes the second, so its output
splits into answers at each `END`. Only as many requests are written at once as fit the pipe, so that we never
wait for git while it waits for us.

Git holds a whole diff in memory before it prints any of it, and a few crafted trees can stand for billions of
paths. So when git falls silent, a `Gauge` measures the comparison that it is working on, and raises if that
could never end.
"""

import os
import select
import time
from collections.abc import Iterator, Sequence

from repomine.git.limits import MAX_DIFF
from repomine.git.process import GitError, LimitError
from repomine.git.store import PIPE_BYTES, Server, Store
from repomine.git.trees import Gauge, tree_of

# Git echoes a line that is no object id, which marks the end of an answer. No repository can guess it.
END = b"#" + os.urandom(12).hex().encode() + b"\n"
_MOST_AT_ONCE = 128
_PATIENCE = 0.1
"""Seconds of silence after which we check that git is not expanding a tree without end."""
_LONGEST_NAP = 0.005

Comparison = tuple[str, ...]
"""A commit, then those to compare it with. None at all stands for the empty tree."""


def answers(store: Store, flags: tuple[str, ...], steps: Sequence[Comparison]) -> list[bytes | GitError]:
    """What git prints for each comparison, or the error that it led to."""
    gauge = Gauge(store)
    newest_first = steps[::-1]  # Packs store old versions as differences from new ones.
    found: list[bytes | GitError] = []
    while len(found) < len(steps):
        start = len(found)
        found += _ask(store, flags, newest_first[start : start + _MOST_AT_ONCE], gauge)
    return found[::-1]


def _ask(
    store: Store, flags: tuple[str, ...], steps: Sequence[Comparison], gauge: Gauge
) -> list[bytes | GitError]:
    """Answer as many of the first steps as fit a pipe, stopping after the first error."""
    found: list[bytes | GitError] = []
    try:
        requests = _requests(store, steps)
        with store.server("diff-tree", "--stdin", "-r", "--no-commit-id", *flags) as server:
            server.ask(b"".join(requests))
            for answer in _read_answers(server, steps[: len(requests)], gauge):
                found.append(answer)
    except GitError as error:
        found.append(error)
    return found


def _requests(store: Store, steps: Sequence[Comparison]) -> list[bytes]:
    """The requests for the first steps: at least one, and no more than fit a pipe."""
    requests: list[bytes] = []
    size = 0
    for step in steps:
        ids = step
        if len(step) == 1:
            if requests:
                break  # Its tree may be unreadable, and an error must belong to the first step.
            # A commit alone would be compared with the parents that an earlier request gave it.
            ids = (store.empty_tree, tree_of(store, step[0]))
        request = " ".join(ids).encode() + b"\n" + END
        size += len(request)
        if requests and size > PIPE_BYTES:
            break
        requests.append(request)
    return requests


def _read_answers(server: Server, steps: Sequence[Comparison], gauge: Gauge) -> Iterator[bytes]:
    """The answer to each of the steps that git was asked. Raises `EOFError` if git has given up."""
    began = time.monotonic()
    pipe = server.answers.fileno()
    pending = bytearray()
    answered = 0
    last_checked = -1
    while answered < len(steps):
        if last_checked < answered and _stays_silent(pipe):
            _check(gauge, steps[answered])
            last_checked = answered
        chunk = os.read(pipe, 1 << 16)
        if not chunk:
            _check(gauge, steps[answered])  # A limit explains git's death better than damage does.
            raise EOFError
        pending += chunk
        if len(pending) > MAX_DIFF:
            raise LimitError(f"the diff has more than {MAX_DIFF:,} bytes, which is the limit")
        if pending.find(END, -len(chunk) - len(END)) < 0:
            continue
        *complete, pending = pending.split(END)
        for answer in complete:
            if len(steps[answered]) == 1:
                _drop_repeated_request(answer)
            yield bytes(answer)
            answered += 1
        if len(chunk) < PIPE_BYTES:
            _let_answers_gather(time.monotonic() - began, answered, len(steps) - answered)


def _stays_silent(pipe: int) -> bool:
    readable, _, _ = select.select([pipe], [], [], _PATIENCE)
    return not readable


def _check(gauge: Gauge, step: Comparison) -> None:
    commit, *parents = step
    if not parents:
        gauge.check(None, commit)
    for parent in parents:
        gauge.check(parent, commit)


def _drop_repeated_request(answer: bytearray) -> None:
    """Git repeats a request that names two trees, unless it cannot read them."""
    if not answer:
        raise EOFError
    del answer[: answer.index(b"\n") + 1]


def _let_answers_gather(seconds: float, answered: int, unanswered: int) -> None:
    """Being woken for each commit costs more than reading it, so sleep through a third of the rest."""
    if answered > 2 and unanswered > 8:
        seconds_left = seconds / answered * unanswered
        time.sleep(min(_LONGEST_NAP, seconds_left / 3))

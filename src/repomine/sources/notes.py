"""Telling the user what repomine chose for them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_quiet = ContextVar("quiet", default=False)


def say(text: str) -> None:
    """Text from a file must be quoted with `repr`, which leaves a terminal nothing to obey."""
    if not _quiet.get():
        print(text, file=sys.stderr)


@contextmanager
def silenced(quiet: bool) -> Iterator[None]:
    """If `quiet`, `say` prints nothing within it, not even within an inner one that is not."""
    token = _quiet.set(quiet or _quiet.get())
    try:
        yield
    finally:
        _quiet.reset(token)

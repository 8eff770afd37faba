"""What the processes that share a cache know of one host: its rate limit, and whether it took the token.

Each host has a file with its `_HostState` as JSON, named after a hash of the host's name. It is replaced
whole, so it is read without a lock. Beside it, `.lock` is held to change it, and `.turn` to fetch while the
host is throttled.
"""

import fcntl
import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from repomine.git.http import MAX_WAIT

REFUSALS = 6
"""So many refusals in a row end the waiting."""
FIRST_WAIT = 2.0
"""Seconds after a refusal that names no time. They double with each further one."""


class _HostState(msgspec.Struct):
    retry_at: float = 0.0
    """Zero once the host has answered again."""
    given_up_by: str = ""
    """The run that waits no longer."""
    token_refused_in: str = ""
    """The run that does better without its token."""


class HostThrottle:
    """While a host is `throttled`, fetches take turns. Each needs several requests, so all that started
    together after a wait could be refused together again.
    """

    def __init__(self, folder: Path, url: str, run: str, notice: Callable[[str, str], None]) -> None:
        self.name = _host_of(url)
        self._file = folder / hashlib.sha256(self.name.encode()).hexdigest()[:32]
        self._run = run
        self._notice = notice

    @property
    def throttled(self) -> bool:
        return self._read().retry_at > 0

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until no other process fetches from this host."""
        self._announce_wait()
        with self._locked(".turn"):
            yield

    def wait(self) -> bool:
        """Sleep until the host may be asked again. False if it may not, and this run waits no longer."""
        while seconds := self._announce_wait():
            time.sleep(seconds)
        state = self._read()
        return state.given_up_by != self._run or state.retry_at <= time.time()

    def note_rate_limit(self, seconds: float | None, refusals: int) -> bool:
        """Make every process wait, after so many refusals in a row. Says whether to try again."""
        seconds = seconds or FIRST_WAIT * 2 ** (refusals - 1)
        with self._changing() as state:
            now = time.time()
            if state.retry_at - now > MAX_WAIT:  # Nobody waits for that, so it must not hide a shorter wait.
                state.retry_at = 0.0
            state.retry_at = max(state.retry_at, now + seconds)
            if refusals >= REFUSALS or seconds > MAX_WAIT:
                state.given_up_by = self._run
            return state.given_up_by != self._run

    def note_answer(self) -> None:
        """End the throttling, unless another process has just been told to wait."""
        with self._changing() as state:
            if not 0 < state.retry_at - time.time() <= MAX_WAIT:
                state.retry_at = 0.0
                state.given_up_by = ""

    @property
    def refuses_token(self) -> bool:
        return self._read().token_refused_in == self._run

    def announce_refused_token(self) -> None:
        self._notice(
            f"token of {self.name}",
            f"{self.name} refused the token: check that it is valid and may read repositories. "
            "Public repositories are fetched without it.",
        )

    def note_refused_token(self) -> None:
        with self._changing() as state:
            state.token_refused_in = self._run

    def _announce_wait(self) -> float:
        """The seconds that this run must still wait, of which the user is told."""
        state = self._read()
        seconds = state.retry_at - time.time()
        if state.given_up_by == self._run or not 0 < seconds <= MAX_WAIT:
            return 0
        self._notice(
            f"wait for {self.name} until {state.retry_at:.0f}",
            f"Waiting {max(1, seconds):.0f} s to go on fetching: the rate limit of {self.name}",
        )
        return seconds

    def _read(self) -> _HostState:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=_HostState)
        except (FileNotFoundError, msgspec.DecodeError):
            return _HostState()

    @contextmanager
    def _changing(self) -> Iterator[_HostState]:
        with self._locked(".lock"):
            state = self._read()
            yield state
            draft = self._file.with_suffix(".new")
            draft.write_bytes(msgspec.json.encode(state))
            draft.replace(self._file)

    @contextmanager
    def _locked(self, suffix: str) -> Iterator[None]:
        self._file.parent.mkdir(0o700, exist_ok=True)
        with self._file.with_suffix(suffix).open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


def _host_of(url: str) -> str:
    """`https://ann@example.org:8080/a/b` gives `example.org:8080`."""
    without_scheme = url.split("://", 1)[-1]
    authority, _, _ = without_scheme.partition("/")
    _, _, host = authority.rpartition("@")
    return host

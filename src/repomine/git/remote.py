"""Talks to a remote repository: never prompting, retrying what passes, giving up on a stall."""

import os
import re
import selectors
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from repomine.git import packs, process, refs
from repomine.git.process import GitError

if TYPE_CHECKING:
    import psutil

BACK_OFF = (0.5, 1.5, 4.0)
"""Seconds before each further try after a passing error."""
PINS = "refs/pins/"
"""A clone has one ref per fetched id, so no force-push or renamed branch can leave one stale."""
FULL_DISK = re.compile(r"No space left|Out of diskspace|Disk quota exceeded")

_PASSING = re.compile(
    r"error: (408|429|5\d\d)|HTTP (408|429|5\d\d)|could not resolve|couldn't connect|failed to connect"
    r"|connection (refused|reset|timed out|closed)|early EOF|unexpected disconnect|hung up|empty reply"
    r"|RPC failed|transfer closed|(recv|send) failure|gnutls_handshake|SSL_(read|connect)|temporar",
    re.IGNORECASE,
)
_LOCKED_OUT = re.compile(
    r"(could not read|unable to get) (username|password)|authentication failed"
    r"|error: 40[13]|permission denied \(",
    re.IGNORECASE,
)
_REFUSED = re.compile(r"unadvertised object|not our ref|want [0-9a-f]+ not valid|Unable to find [0-9a-f]{40}")
_RECEIVED = re.compile(rb"Receiving objects:[^\r\n|]*, ([\d.]+) ([KMG])iB")
_HELPER = (
    '!f() { test "$1" != get || '
    'printf "username=%s\\npassword=%s\\n" "$REPOMINE_USER" "$REPOMINE_SECRET"; }; f'
)
_SETTINGS = (
    ("core.hooksPath", os.devnull),
    ("credential.interactive", "false"),
    ("fetch.fsckObjects", "false"),  # Real histories hold malformed commits.
    ("fetch.unpackLimit", "1"),  # Always a pack, whose progress shows that the transfer lives.
    ("fetch.writeCommitGraph", "false"),
    ("protocol.version", "2"),
    ("transfer.bundleURI", "false"),
)


class FetchError(GitError):
    """The remote did not deliver."""


class Refused(FetchError):
    """The remote lacks an object, or will not give it by its id."""


class NoHead(FetchError):
    """The remote is empty, has no default branch, or has ids of another length than the clone."""


class NoShallow(FetchError):
    """The remote gives only whole histories."""


@dataclass
class Remote:
    url: str
    stall: float
    """Seconds without a sign of life after which a transfer is given up."""
    login: tuple[str, str] | None = field(default=None, repr=False)
    progress: Callable[[float], None] | None = None
    """Told the bytes received so far."""

    def list_refs(self) -> refs.Refs:
        """The remote's HEAD, branches and tags."""
        asked = ["ls-remote", "--", self.url, "HEAD", f"{refs.BRANCHES}*", f"{refs.TAGS}*"]
        # Naming no repository keeps git from reading the configuration of one around the current folder.
        listed = refs.parse(self._run(Path(os.devnull, "none"), asked)[0])
        kinds = (refs.BRANCHES, refs.TAGS)
        return refs.with_default({n: id for n, id in listed.items() if n == "HEAD" or n.startswith(kinds)})

    def fetch(self, git_dir: Path, ids: Iterable[str], *, history: bool, blobs: bool) -> bool:
        """Fetch commits or tags by id, or `HEAD`, and say whether their blobs came too."""
        options = ["--no-filter" if blobs else "--filter=blob:none"]
        if not history:
            options.append("--depth=1")
        elif (git_dir / "shallow").exists() or not (blobs or packs.weight(git_dir)):
            # Dumb HTTP refuses any depth at once. Given a filter alone, it starts gits without end.
            options.append(f"--depth={2**31 - 1}")
        else:
            options.append("--update-shallow")
        said = self._fetch(git_dir, options, [f"+{id}:{PINS}{id}" for id in ids])
        return blobs or b"filtering not recognized" in said

    def fetched_head(self, git_dir: Path) -> str:
        asked = ["--git-dir", str(git_dir), "rev-parse", "--verify", f"{PINS}HEAD"]
        return process.run(asked, process.sealed_environment()).decode().strip()

    def fetch_blobs(self, git_dir: Path, ids: Sequence[str]) -> None:
        for start in range(0, len(ids), 20_000):
            wanted = ids[start : start + 20_000]
            self._fetch(git_dir, ["--filter=blob:none"], wanted, ("fetch.negotiationAlgorithm", "noop"))

    def _fetch(
        self, git_dir: Path, options: list[str], wanted: Sequence[str], *settings: tuple[str, str]
    ) -> bytes:
        always = [
            "--progress",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-auto-gc",
            "--no-recurse-submodules",
        ]
        arguments = [
            "fetch",
            *always,
            "--no-prune",
            "--no-show-forced-updates",
            *options,
            "--stdin",
            "repomine",
        ]
        stdin = "".join(f"{line}\n" for line in wanted).encode()
        return self._run(git_dir, arguments, stdin, ("remote.repomine.url", self.url), *settings)[1]

    def _environment(self, git_dir: Path, settings: Sequence[tuple[str, str]]) -> dict[str, str]:
        environment = process.user_environment() | {
            "GIT_DIR": str(git_dir),
            "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
            "GIT_NO_LAZY_FETCH": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ASKPASS": "",
            "GCM_INTERACTIVE": "never",
            # Fetches run in a session without a terminal, so this leaves ssh no way to ask.
            "SSH_ASKPASS_REQUIRE": "never",
        }
        settings = [*_SETTINGS, *settings]
        if self.login:
            # Git asks a helper anew after a redirect, whereas it would send a header on to the new host.
            # The empty entry drops the user's own helpers here, so that none of them stores the token.
            address = urlsplit(self.url)
            helper = f"credential.{address.scheme}://{address.netloc}.helper"
            settings += [(helper, ""), (helper, _HELPER)]
            environment["REPOMINE_USER"], environment["REPOMINE_SECRET"] = self.login
        return process.configured(environment, settings)

    def _run(
        self, git_dir: Path, arguments: list[str], stdin: bytes = b"", *settings: tuple[str, str]
    ) -> tuple[bytes, bytes]:
        pauses = iter(BACK_OFF)
        while True:
            status, out, err = self._watch(arguments, self._environment(git_dir, settings), stdin)
            if status == 0:
                return out, err
            reason = process.complaint(err, status)
            if self.login and self.login[1]:
                reason = reason.replace(self.login[1], "***")
            if _LOCKED_OUT.search(reason):
                remedy = "check the address, and your git credentials or token"
                raise FetchError(f"it is private or does not exist: {remedy} ({reason})")
            if _REFUSED.search(reason):
                raise Refused(f"cannot fetch: {reason}")
            if re.search(r"couldn't find remote ref|mismatched algorithms|object format", reason):
                raise NoHead(f"cannot fetch: {reason}")
            if "does not support shallow" in reason:
                raise NoShallow(f"cannot fetch: {reason}")
            lasting = FULL_DISK.search(reason) or "corrupt" in reason
            if lasting or not _PASSING.search(reason) or (pause := next(pauses, None)) is None:
                raise FetchError(f"cannot fetch: {reason}")
            time.sleep(pause)

    def _watch(
        self, arguments: list[str], environment: dict[str, str], stdin: bytes
    ) -> tuple[int, bytes, bytes]:
        """Run git to its end, unless it stays silent for too long. That covers every protocol."""
        with tempfile.TemporaryFile() as requests:
            requests.write(stdin)
            requests.seek(0)
            command = [process.program(), *arguments]
            child = subprocess.Popen(
                command, stdin=requests, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
            )
        out, err = bytearray(), bytearray()
        with child, _ended_on_error(child.pid), selectors.DefaultSelector() as pipes:
            for pipe, received in ((child.stdout, out), (child.stderr, err)):
                assert pipe
                pipes.register(pipe, selectors.EVENT_READ, received)
            heard, pulse = time.monotonic(), _Pulse(child.pid, Path(environment["GIT_DIR"]))
            while pipes.get_map():
                ready = pipes.select(min(self.stall / 4, 2))
                if not ready and child.poll() is not None:
                    break  # A daemon that it started, such as ssh's shared connection, holds the pipe.
                if ready or pulse.beats():
                    heard = time.monotonic()
                elif time.monotonic() - heard >= self.stall:
                    raise FetchError(f"the transfer stalled: nothing arrived for {self.stall:g} s")
                for key, _ in ready:
                    chunk = os.read(key.fd, 1 << 16)
                    key.data.extend(chunk)
                    if not chunk:
                        pipes.unregister(key.fd)
                    elif self.progress and (amounts := _RECEIVED.findall(chunk)):
                        self.progress(float(amounts[-1][0]) * 1024 ** (b"KMG".index(amounts[-1][1]) + 1))
        return child.returncode, bytes(out), bytes(err)


class _Pulse:
    """Signs of life in a silent git: dumb HTTP only writes, and checking a history only computes."""

    def __init__(self, pid: int, git_dir: Path) -> None:
        self._pid, self._git_dir = pid, git_dir
        self._last = (time.monotonic(), 0.0, 0)

    def beats(self) -> bool:
        import psutil

        busy = 0.0
        with suppress(psutil.Error):
            busy = sum(sum(member.cpu_times()[:2]) for member in _family(self._pid))
        then, was_busy, weighed = self._last
        self._last = now, _, weight = time.monotonic(), busy, packs.weight(self._git_dir)
        return weight != weighed or busy - was_busy > (now - then) / 10


def _family(pid: int) -> "list[psutil.Process]":
    import psutil

    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


@contextmanager
def _ended_on_error(pid: int) -> Iterator[None]:
    try:
        yield
    except BaseException:
        import psutil

        with suppress(psutil.Error):
            for member in _family(pid):
                with suppress(psutil.Error):
                    member.kill()
        raise

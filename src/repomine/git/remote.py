"""Talks to a remote repository: never prompting, retrying what passes, giving up on a stall.

Each request goes through three layers. `persist` waits out the host's rate limit and tries again after a
passing error. Below it, `_authenticate` decides whether to send the token, and `_with_token` follows
redirects. Git says why it failed only in words, so the patterns here sort its complaints into the errors that
callers tell apart.
"""

import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TypeVar
from urllib.parse import urljoin

from repomine.git import credentials, packs, process, refs, transfer
from repomine.git.credentials import Settings
from repomine.git.http import REDIRECTS, origin
from repomine.git.process import GitError
from repomine.git.throttle import HostThrottle
from repomine.git.transfer import OnProgress, Transfer

MOST_REDIRECTS = 10
BACK_OFF = (0.5, 1.5, 4.0)
"""Seconds before each further try after a passing error."""
PINS = "refs/pins/"
"""A clone has one ref per fetched id, so no force-push or renamed branch can leave one stale."""
FULL_DISK = re.compile(r"No space left|Out of diskspace|Disk quota exceeded")

_BLOBS_AT_ONCE = 20_000
_ANY_DEPTH = 2**31 - 1
"""The depth that git reads as the whole history."""
_PASSING = re.compile(
    r"error: (408|5\d\d)|HTTP (408|5\d\d)|could not resolve|couldn't connect|failed to connect"
    r"|connection (refused|reset|timed out|closed)|early EOF|unexpected disconnect|hung up|empty reply"
    r"|RPC failed|transfer closed|(recv|send) failure|gnutls_handshake|SSL_(read|connect)|temporar",
    re.IGNORECASE,
)
_TAKEN_DOWN = re.compile(r"remote: [^;]*(takedown|repository[^;]* (disabled|blocked|locked))", re.IGNORECASE)
"""The reason that a server gives with its 403, where no credentials would help."""
_LOCKED_OUT = re.compile(
    r"(could not read|unable to get) (username|password)|authentication failed"
    r"|error: 40[13]|permission denied \(",
    re.IGNORECASE,
)
_REFUSED = re.compile(r"unadvertised object|not our ref|want [0-9a-f]+ not valid|Unable to find [0-9a-f]{40}")
_NO_HEAD = re.compile(r"couldn't find remote ref|mismatched algorithms|object format")
_FETCH_OPTIONS = (
    "--progress",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-auto-gc",
    "--no-recurse-submodules",
    "--no-prune",
    "--no-show-forced-updates",
)
_SETTINGS = (
    ("core.hooksPath", os.devnull),
    ("credential.interactive", "false"),
    ("fetch.fsckObjects", "false"),  # Real histories hold malformed commits.
    ("fetch.unpackLimit", "1"),  # Always a pack, whose progress shows that the transfer lives.
    ("fetch.writeCommitGraph", "false"),
    ("http.maxRetries", "0"),  # A newer git could wait out a rate limit alone, and unseen.
    ("protocol.version", "2"),
    ("transfer.bundleURI", "false"),
)

_Answer = TypeVar("_Answer")
_Ask = Callable[[Settings], Transfer]
"""Runs one request to the remote, with the settings that send a token or with none."""


class FetchError(GitError):
    """The remote did not deliver."""


class Refused(FetchError):
    """The remote lacks an object, or will not give it by its id."""

    @property
    def ids(self) -> set[str]:
        """Those that its complaint names. A server stops at the first one."""
        return set(re.findall(r"[0-9a-f]{40,64}", str(self)))


class NoHead(FetchError):
    """The remote is empty, has no default branch, or has ids of another length than the clone."""


class NoShallow(FetchError):
    """The remote gives only whole histories."""


class PassingError(FetchError):
    """Another try may succeed."""


class RateLimited(Exception):
    """`seconds` is the wait that the host asks for, if it names one."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds


def persist(attempt: Callable[[], _Answer], host: HostThrottle, suggests_token: bool) -> _Answer:
    """Repeat a request until it succeeds, waiting out the host's rate limit and passing errors."""
    pauses = list(BACK_OFF)
    refusals = 0
    has_turn = False
    with ExitStack() as stack:
        while True:
            if host.throttled and not has_turn:
                stack.enter_context(host.turn())
                has_turn = True
            if not host.wait():
                break
            try:
                answer = attempt()
            except RateLimited as limit:
                refusals += 1
                if not host.note_rate_limit(limit.seconds, refusals):
                    break
            except FetchError as error:
                if has_turn:
                    host.note_answer()
                if not (isinstance(error, PassingError) and pauses):
                    raise
                time.sleep(pauses.pop(0))
            else:
                if has_turn:
                    host.note_answer()
                return answer
    remedy = "run again later, or with a token" if suggests_token else "run again later"
    raise FetchError(f"the rate limit of {host.name} does not lift (too many requests): {remedy}")


class Remote:
    """`stall` is the seconds without a sign of life after which a transfer is given up.

    `login` belongs to the origin of `url`.
    """

    def __init__(
        self,
        url: str,
        host: HostThrottle,
        stall: float,
        login: tuple[str, str] | None = None,
        progress: OnProgress | None = None,
    ) -> None:
        self._url = url
        self._login_origin = origin(url)
        self._host = host
        self._stall = stall
        self._login = login
        self._progress = progress
        self._redirects = 0

    def list_refs(self, further: Sequence[str] = ()) -> refs.Refs:
        """The remote's HEAD, branches and tags, and the refs that match the `further` patterns."""
        patterns = ["HEAD", f"{refs.BRANCHES}*", f"{refs.TAGS}*", *further]
        answer = self._run(Path(credentials.NO_REPOSITORY), ["ls-remote", "repomine", *patterns])
        # Git matches the end of a name, so it also lists such refs as `refs/remotes/origin/HEAD`.
        wanted = {
            name: id
            for name, id in refs.parse(answer.out).items()
            if any(fnmatchcase(name, pattern) for pattern in patterns)
        }
        return refs.with_default(wanted)

    def fetch(self, git_dir: Path, ids: Iterable[str], *, history: bool, blobs: bool, depth: int = 1) -> bool:
        """Fetch commits or tags by id, or `HEAD`, and say whether their blobs came too.

        Without `history`, it brings `depth` generations of commits.
        """
        options = ["--no-filter" if blobs else "--filter=blob:none"]
        if not history:
            options.append(f"--depth={depth}")
        elif (git_dir / "shallow").exists() or not (blobs or packs.weight(git_dir)):
            # Dumb HTTP refuses any depth at once. Given a filter alone, it starts gits without end.
            options.append(f"--depth={_ANY_DEPTH}")
        else:
            options.append("--update-shallow")
        done = self._fetch(git_dir, options, [f"+{id}:{PINS}{id}" for id in ids])
        return blobs or b"filtering not recognized" in done.err

    def fetched_head(self, git_dir: Path) -> str:
        """The id that the last fetch of `HEAD` brought."""
        arguments = ["--git-dir", str(git_dir), "rev-parse", "--verify", f"{PINS}HEAD"]
        return process.run(arguments, process.sealed_environment()).decode().strip()

    def fetch_blobs(self, git_dir: Path, ids: Sequence[str]) -> None:
        # Told of the commits that we have, the server would take their blobs for ours too.
        no_negotiation = ("fetch.negotiationAlgorithm", "noop")
        for start in range(0, len(ids), _BLOBS_AT_ONCE):
            self._fetch(git_dir, ["--filter=blob:none"], ids[start : start + _BLOBS_AT_ONCE], no_negotiation)

    def _fetch(
        self, git_dir: Path, options: list[str], wanted: Sequence[str], *settings: tuple[str, str]
    ) -> Transfer:
        arguments = ["fetch", *_FETCH_OPTIONS, *options, "--stdin", "repomine"]
        stdin = "".join(f"{line}\n" for line in wanted).encode()
        return self._run(git_dir, arguments, stdin, *settings)

    def _run(
        self, git_dir: Path, arguments: list[str], stdin: bytes = b"", *settings: tuple[str, str]
    ) -> Transfer:
        """Run git until it succeeds, waiting out the host's rate limit and passing errors."""

        def ask(token: Settings) -> Transfer:
            environment = _environment(git_dir, [("remote.repomine.url", self._url), *settings, *token])
            try:
                return transfer.run(arguments, environment, stdin, self._stall, self._progress)
            except transfer.TransferStalled:
                raise FetchError(f"the transfer stalled: nothing arrived for {self._stall:g} s") from None

        def attempt() -> Transfer:
            done = self._authenticate(ask)
            if not done.failed:
                return done
            if done.http.rate_limited:
                raise RateLimited(done.http.wait)
            secrets = [*done.http.secrets, *credentials.configured_secrets()]
            reason = process.complaint(done.err, done.status, secrets)
            _raise_if_lasting(reason)
            raise PassingError(f"cannot fetch: {reason}")

        return persist(attempt, self._host, suggests_token=not self._login)

    def _authenticate(self, ask: _Ask) -> Transfer:
        """Ask with the token, and without it if it is refused."""
        if not self._token:
            return ask([])
        if self._host.refuses_token:
            # It may still be good for some private repositories.
            done = ask([])
            return self._with_token(ask) if _denied(done) else done
        done = self._with_token(ask)
        if not (self._token and _denied(done)):
            return done
        without = ask([])
        # A 403 speaks of one repository, which may be blocked for everybody.
        if done.http.status == 401 or not without.failed:
            self._host.announce_refused_token()
        if done.http.status == 401 and not without.failed:
            self._host.note_refused_token()
        return without

    def _with_token(self, ask: _Ask) -> Transfer:
        """Follow redirects in git's place, so that the token stays behind when one leaves its origin."""
        while True:
            done = ask(self._token)
            if not (self._token and done.failed and done.http.status in REDIRECTS):
                return done
            if not credentials.follows_redirects(self._url):
                return done
            moved = _redirected(self._url, done.http.headers.get("location", ""))
            if moved is None or self._redirects == MOST_REDIRECTS:
                raise FetchError("cannot fetch: the server's redirects lead to no repository")
            self._url = moved
            self._redirects += 1
            del self._token  # It is worked out again for the new address.

    @cached_property
    def _token(self) -> Settings:
        """The settings that send the token to the present address. Empty if it must not go there."""
        if self._login is None:
            return []
        return credentials.token_settings(self._url, self._login, self._login_origin)


def _environment(git_dir: Path, settings: Settings) -> dict[str, str]:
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
    return process.configured(environment, [*_SETTINGS, *settings])


def _denied(done: Transfer) -> bool:
    return done.failed and done.http.status in (401, 403) and not done.http.rate_limited


def _redirected(url: str, location: str) -> str | None:
    """The repository to which a redirect of git's first request leads."""
    try:
        moved, found, _ = urljoin(f"{url.rstrip('/')}/info/", location).rpartition("/info/refs")
    except ValueError:
        return None
    return moved if found and origin(moved) else None


def _raise_if_lasting(reason: str) -> None:
    """Raise the error for a complaint, unless another try may succeed."""
    if _TAKEN_DOWN.search(reason):
        raise FetchError(f"its host has taken it down or disabled it ({reason})")
    if _LOCKED_OUT.search(reason):
        remedy = "check the address, and your git credentials or token"
        raise FetchError(f"it is private or does not exist: {remedy} ({reason})")
    message = f"cannot fetch: {reason}"
    if _REFUSED.search(reason):
        raise Refused(message)
    if _NO_HEAD.search(reason):
        raise NoHead(message)
    if "does not support shallow" in reason:
        raise NoShallow(message)
    # A full disk and damage end a transfer in the same words as a lost connection, so they are tested first.
    if FULL_DISK.search(reason) or "corrupt" in reason or not _PASSING.search(reason):
        raise FetchError(message)

"""Requests to one service's API. They never leave its origin, and they never sleep.

A request is a generator. Wherever it has to pause, for a rate limit or after a fault, it yields a `Wait`, so
that its caller can show the pause and break it off. It returns the reply.
"""

import re
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urljoin

import httpx
import msgspec
import socksio

from repomine.errors import UsageError
from repomine.git.http import MAX_WAIT, REDIRECTS, origin, quota_reset, retry_after
from repomine.git.redaction import redact
from repomine.sources.address import shown
from repomine.sources.forges import connection
from repomine.sources.source import Wait
from repomine.sources.tokens import Forge

MAX_ANSWER = 64 << 20
RETRIES = 6

T = TypeVar("T")

_TURNS: dict[str, threading.Lock] = {}
"""By base URL. A service asks for one request at a time, be it for a search or for a tracker."""
_UNREACHABLE = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, socksio.SOCKSError)
"""These come before the server has seen the request, so they say nothing about the request."""
_TIMED_OUT = (502, 504)
_LIMIT_WORDS = re.compile(r"(?i:rate limit|abuse detection)|'RATE_LIMIT(ED)?'")
"""In a message, or as the type of an error. A repository's name in one may be `rate-limit`."""


class ServiceError(UsageError):
    """The service would fail any other request too."""


class FaultError(UsageError):
    """The server failed at one request. It may well serve another, or a smaller one."""


class Reply(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes
    following: str | None
    """The query string of the next page. The rest of its link is not trusted with the token."""

    @property
    def time(self) -> float:
        """By the server's clock, which also dates what it holds."""
        with suppress(ValueError, OverflowError):
            return parsedate_to_datetime(self.headers.get("date", "")).timestamp()
        return time.time()


class _Complaint(msgspec.Struct):
    """The fields in which either service says what went wrong. Decoding skips all others."""

    message: Any = None
    error: Any = None
    errors: list[Any] | None = None


class Api:
    """`subject` begins the message of each error."""

    def __init__(self, service: Forge, subject: str, headers: dict[str, str] | None = None) -> None:
        self._service = service
        self._subject = subject
        headers = {"User-Agent": "repomine", **(headers or {})}
        if service.login:
            headers["Authorization"] = f"Bearer {service.login.secret}"
        self._client = connection.client(service.api, headers)
        self._pause: Wait | None = None
        """Due before the next request, because the last one used up the quota."""

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, query: str, *, patient: bool = True) -> Generator[Wait, None, Reply]:
        """The first answer that is neither a rate limit, a passing fault nor a redirect.

        Unless it is `patient`, the server's first fault raises `FaultError`, so the caller can ask for less.
        """
        return self._ask(f"{self._service.api}{path}?{query}", None, patient)

    def graphql(
        self, query: str, variables: dict[str, Any], *, patient: bool = True
    ) -> Generator[Wait, None, Reply]:
        """As `get`."""
        return self._ask(self._service.graphql, {"query": query, "variables": variables}, patient)

    def decode(self, reply: Reply, shape: type[T]) -> T:
        if reply.status != 200:
            raise self._refusal(reply)
        try:
            return msgspec.json.decode(reply.body, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise self.error(
                f"{self._service.api} does not answer like the service's API: {self.clean(str(error))}"
            ) from None

    def message(self, reply: Reply) -> str:
        """What the service says went wrong."""
        complaint = _complaint(reply)
        parts = [complaint.message or complaint.error]
        for error in complaint.errors or ():
            parts.append(error.get("message") if isinstance(error, dict) else error)
        text = ": ".join(str(part) for part in parts if part)
        return self.clean(text) or httpx.codes.get_reason_phrase(reply.status)

    def clean(self, text: str) -> str:
        """A server's text, made fit for a message."""
        text = redact(text, self._service.secrets)
        return "".join(character if character.isprintable() else " " for character in text[:400])

    def error(self, cause: str, kind: type[UsageError] = UsageError) -> UsageError:
        return kind(f"{self._subject}: {cause}")

    def cause(self, error: UsageError) -> str:
        """The message of an `error` of ours, without the subject."""
        return str(error).removeprefix(f"{self._subject}: ")

    def _ask(self, url: str, document: Any, patient: bool) -> Generator[Wait, None, Reply]:
        limits = redirects = 0
        if self._pause:
            yield self._pause
            self._pause = None
        while True:
            reply = yield from self._answered(url, document, patient)
            if self._is_limited(reply):
                limits += 1
                yield self._wait_for_limit(reply, limits)
            elif reply.status in REDIRECTS:
                url = self._redirected(url, reply)
                redirects += 1
                if redirects > RETRIES:
                    raise self.error(f"{self._service.api} redirects without end")
            else:
                seconds = quota_reset(reply.headers)
                if seconds:
                    self._pause = self._wait(min(seconds, MAX_WAIT))
                return reply

    def _answered(self, url: str, document: Any, patient: bool) -> Generator[Wait, None, Reply]:
        """Repeats a request through faults, with ever longer waits."""
        faults = 0
        while True:
            kind: type[UsageError] = FaultError
            may_be_too_heavy = True
            try:
                reply = self._request(url, document)
                fault = _fault(reply)
                if fault is None:
                    return reply
                may_be_too_heavy = reply.status in (200, *_TIMED_OUT)
            except (httpx.RequestError, socksio.SOCKSError) as error:
                fault = self.clean(str(error)) or type(error).__name__
                if isinstance(error, _UNREACHABLE):
                    kind = ServiceError
            except httpx.InvalidURL as error:
                raise self.error(f"cannot ask {self._service.api}: {self.clean(str(error))}") from None
            if kind is FaultError and not patient:
                if not may_be_too_heavy:
                    yield Wait(1, f"{self._service.api} did not answer ({fault})")
                raise self.error(fault, FaultError)
            if faults == RETRIES:
                cause = f"{self._service.api} stays out of reach ({fault}); run again to resume"
                raise self.error(cause, kind)
            yield Wait(2**faults, f"{self._service.api} did not answer ({fault})")
            faults += 1

    def _request(self, url: str, document: Any) -> Reply:
        turn = _TURNS.setdefault(self._service.api, threading.Lock())
        method = "POST" if document else "GET"
        with turn, self._client.stream(method, url, json=document) as response:
            body = bytearray()
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_ANSWER:
                    cause = f"an answer is larger than the limit of {MAX_ANSWER >> 20} MiB"
                    raise self.error(cause, FaultError)
            link = response.links.get("next", {}).get("url")
            following = link.partition("?")[2] if link else None
            return Reply(response.status_code, response.headers, bytes(body), following)

    def _refusal(self, reply: Reply) -> UsageError:
        service = self._service
        cause = f"{service.api} answered {reply.status}, {self.message(reply)}"
        if reply.status not in (401, 403, 404):
            return self.error(cause)
        if not service.login:
            return self.error(f"{cause}; set {service.variable} to a token")
        kind = ServiceError if reply.status == 401 else UsageError
        return self.error(f"{cause}; check the token in {service.variable}", kind)

    def _is_limited(self, reply: Reply) -> bool:
        if reply.status not in (200, 403):
            return reply.status == 429
        complaint = _complaint(reply)
        if _LIMIT_WORDS.search(str(complaint.message or complaint.error or complaint.errors)):
            return True
        if reply.status == 200:  # GraphQL refuses with this status too.
            return bool((complaint.message or complaint.errors) and retry_after(reply.headers))
        return bool(retry_after(reply.headers) or quota_reset(reply.headers))

    def _wait_for_limit(self, reply: Reply, limits: int) -> Wait:
        """`limits` counts how often this request has met one."""
        asked = retry_after(reply.headers) or quota_reset(reply.headers)
        seconds = asked or min(60 * 2 ** (limits - 1), 900)
        if limits > RETRIES or seconds > MAX_WAIT:
            cause = f"the rate limit does not lift ({self.message(reply)}); run again later"
            raise self.error(cause, ServiceError)
        return self._wait(seconds)

    def _wait(self, seconds: float) -> Wait:
        hint = "" if self._service.login else f"; a token in {self._service.variable} raises it"
        return Wait(seconds, f"the rate limit of {self._service.host}{hint}")

    def _redirected(self, url: str, reply: Reply) -> str:
        location = reply.headers.get("location", "")
        with suppress(ValueError):
            target = urljoin(url, location)
            if origin(target) == origin(url):
                return target
        # Without the token, the other origin would leave out private repositories in silence.
        raise self.error(
            f"{self._service.api} redirects to {shown(self.clean(location))}; "
            "if you trust that server with your token, make it the base URL"
        )


def _fault(reply: Reply) -> str | None:
    """What is wrong with a reply that may be whole the next time."""
    if reply.status >= 500 or reply.status == 408:
        return f"HTTP {reply.status}"
    if reply.status == 200 and _is_cut(reply.body):
        return "its answer broke off"
    return None


def _is_cut(body: bytes) -> bool:
    """A proxy can end a body early, and still end the transfer properly."""
    try:
        msgspec.json.decode(body, type=msgspec.Raw)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        return "truncated" in str(error)
    return False


def _complaint(reply: Reply) -> _Complaint:
    try:
        return msgspec.json.decode(reply.body, type=_Complaint)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _Complaint()

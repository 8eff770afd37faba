"""Brings archives from their servers, with the patience and the care for tokens of a fetch.

An archive that the cache has seen is not read again while its *stamp* stands. That is the server's `ETag` and
`Last-Modified`, with the length. A server that gives neither header sends the archive in every run.

Redirects are followed here, so that credentials stay behind when one leaves their origin.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urljoin, urlsplit

import httpx
import socksio

from repomine.cache.archives.files import Arrived
from repomine.cache.archives.zip_and_tar import check_size
from repomine.errors import UsageError
from repomine.git import redaction
from repomine.git.http import REDIRECTS, Origin, origin, quota_reset, retry_after
from repomine.git.remote import MOST_REDIRECTS, FetchError, PassingError, RateLimited, persist
from repomine.git.throttle import HostThrottle
from repomine.git.transfer import OnProgress
from repomine.sources.forges import connection
from repomine.sources.source import Source
from repomine.sources.tokens import login_for

_DENIED = (401, 403, 404)
"""GitHub answers a bad token with 404."""


class _Unreachable(PassingError):
    pass


class Downloader:
    """`folder` takes an archive while it is read. `throttle` gives what is known of an address's host."""

    def __init__(self, folder: Path, throttle: Callable[[str], HostThrottle], stall: float) -> None:
        self._folder = folder
        self._throttle = throttle
        self._stall = stall
        self._clients: dict[Origin, httpx.Client] = {}
        self._silent: dict[Origin | None, FetchError] = {}
        """Servers that never answered. The next versions of a history do not wait for them again."""

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    @contextmanager
    def get(self, address: str, stamp: str | None, progress: OnProgress) -> Iterator[Arrived | None]:
        """The archive, or None if it still has this stamp. The address may hold secrets."""
        if origin(address) in self._silent:
            raise self._silent[origin(address)]
        with tempfile.TemporaryFile(dir=self._folder) as file:
            attempt = partial(self._try, address, stamp, file, progress)
            try:
                arrived = persist(attempt, self._throttle(address), suggests_token=False)
            except _Unreachable as error:
                self._silent[origin(address)] = error
                raise
            yield arrived

    def _try(self, address: str, stamp: str | None, file: IO[bytes], progress: OnProgress) -> Arrived | None:
        try:
            if stamp:
                with self._answer("HEAD", address) as answer:
                    if answer.status_code == 200 and _stamp(answer) == stamp:
                        return None
            with self._answer("GET", address) as answer:
                _check_status(answer.status_code)
                if stamp and _stamp(answer) == stamp:  # A signed address may allow no HEAD.
                    return None
                return _received(answer, file, progress)
        except httpx.ReadTimeout:
            raise FetchError(f"the transfer stalled: nothing arrived for {self._stall:g} s") from None
        except (httpx.InvalidURL, ValueError):
            raise FetchError("cannot download: the address, or one that it leads to, is malformed") from None
        except (httpx.TransportError, socksio.SOCKSError) as error:
            cause = redaction.redact(str(error), redaction.in_url(address)) or type(error).__name__
            is_unreachable = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
            raise (_Unreachable if is_unreachable else PassingError)(f"cannot download: {cause}") from None

    @contextmanager
    def _answer(self, method: str, address: str) -> Iterator[httpx.Response]:
        """The first that is no redirect. The environment's token is left off if it is refused."""
        url, typed = _split_credentials(address)
        token = None if typed else _token_for(url)
        answer = self._follow(method, url, typed or token)
        if token and answer.status_code in _DENIED:
            was_refused = answer.status_code == 401
            answer.close()
            answer = self._follow(method, url, authorization=None)
            if was_refused:
                self._throttle(address).announce_refused_token()
        try:
            yield answer
        finally:
            answer.close()

    def _follow(self, method: str, url: str, authorization: str | None) -> httpx.Response:
        home = origin(url)
        for _ in range(MOST_REDIRECTS + 1):
            client = self._client(url)
            headers = {"Authorization": authorization} if authorization and origin(url) == home else {}
            timeout = httpx.Timeout(self._stall, connect=15)
            answer = client.send(
                client.build_request(method, url, headers=headers, timeout=timeout), stream=True
            )
            wait = retry_after(answer.headers) or quota_reset(answer.headers)
            if answer.status_code == 429 or (answer.status_code in (403, 503) and wait):
                answer.close()
                raise RateLimited(wait)
            if answer.status_code not in REDIRECTS:
                return answer
            answer.close()
            url = urljoin(url, answer.headers.get("location", ""))
        raise FetchError("cannot download: the server's redirects do not end")

    def _client(self, url: str) -> httpx.Client:
        server = origin(url)
        if server is None:
            raise FetchError("cannot download: the server redirects to an address that is not HTTP")
        if server not in self._clients:
            headers = {
                "User-Agent": os.environ.get("GIT_HTTP_USER_AGENT", "repomine"),
                "Accept-Encoding": "identity",  # The digest is that of the file as it was published.
            }
            scheme, _, _ = server
            _, _, host = urlsplit(url).netloc.rpartition("@")
            try:
                self._clients[server] = connection.client(f"{scheme}://{host}", headers)
            except UsageError as error:
                raise FetchError(str(error)) from None
        return self._clients[server]


def _split_credentials(address: str) -> tuple[str, str | None]:
    """The URL without them, and the header that sends them."""
    parts = urlsplit(address)
    credentials, _, host = parts.netloc.rpartition("@")
    if not credentials:
        return address, None
    user, _, password = credentials.partition(":")
    login = redaction.basic(f"{unquote(user)}:{unquote(password)}")
    return parts._replace(netloc=host).geturl(), f"Basic {login}"


def _token_for(url: str) -> str | None:
    login = login_for(Source(key=url, name=url, location=url), os.environ)
    return f"Bearer {login.secret}" if login else None


def _check_status(status: int) -> None:
    if status == 200:
        return
    said = f"the server answers {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if status == 408 or status >= 500:
        raise PassingError(f"cannot download: {said}")
    if status in (401, 403):
        raise FetchError(
            f"cannot download: {said}; check the address and its credentials, "
            "which neither a manifest nor a cluster's worker is given"
        )
    raise FetchError(f"cannot download: {said}")


def _stamp(answer: httpx.Response) -> str | None:
    headers = answer.headers
    if "etag" not in headers and "last-modified" not in headers:
        return None
    return " ".join(headers.get(name, "") for name in ("etag", "last-modified", "content-length"))


def _received(answer: httpx.Response, file: IO[bytes], progress: OnProgress) -> Arrived:
    length = int(answer.headers.get("content-length", 0))
    check_size(length)
    file.seek(0)
    file.truncate()
    hasher = hashlib.sha256()
    size = 0
    for chunk in answer.iter_raw():
        hasher.update(chunk)
        size += file.write(chunk)
        check_size(size)
        progress(size, size / length if length else 0)
    return Arrived(file=file, size=size, digest=hasher.hexdigest(), stamp=_stamp(answer))

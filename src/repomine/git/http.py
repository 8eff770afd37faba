"""The little of HTTP that git keeps to itself: origins, and the headers of a transfer."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from repomine.git import process, redaction

Origin = tuple[str, str, int]

REDIRECTS = (301, 302, 303, 307, 308)
MAX_WAIT = 2 * 3600
"""The longest wait that a server can ask for, in seconds."""

_PORTS = {"http": 80, "https": 443}
_HEADER = re.compile(r"(=> Send|<= Recv) header: (?:HTTP/[\d.]+ (\d{3})|([\w-]+):(.*))")
"""A line of the trace, such as `<= Recv header: HTTP/1.1 429` or `=> Send header: Accept: */*`."""


def origin(url: str) -> Origin | None:
    """Scheme, host and port of an HTTP URL."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in _PORTS and parts.hostname:
            return parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme]
    return None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that an answer asks us to wait."""
    value = headers.get("retry-after", "")
    with suppress(ValueError, OverflowError):
        seconds = float(int(value)) if value.isdigit() else _timestamp(value) - _now(headers)
        return max(1.0, seconds)
    return None


def quota_reset(headers: Mapping[str, str]) -> float | None:
    """Seconds until a quota that is used up is renewed."""
    for prefix in ("x-ratelimit", "ratelimit"):
        if headers.get(f"{prefix}-remaining") == "0":
            with suppress(ValueError, OverflowError):
                reset_at = int(headers.get(f"{prefix}-reset", ""))
                return max(0.0, reset_at - _now(headers)) + 1  # The header is cut to whole seconds.
    return None


def _now(headers: Mapping[str, str]) -> float:
    """By the server's clock, which ours may differ from."""
    with suppress(ValueError, OverflowError):
        return _timestamp(headers.get("date", ""))
    return time.time()


def _timestamp(date: str) -> float:
    from email.utils import parsedate_to_datetime

    return parsedate_to_datetime(date).timestamp()


class CurlTrace:
    """Reads git's trace of its HTTP requests, from a pipe. It is empty for other protocols.

    Only the trace has the headers of a refusal, and the credentials that a helper or `.netrc` supplied.
    """

    def __init__(self) -> None:
        self.status = 0
        self.headers: dict[str, str] = {}
        """Of the last answer, by lower-case name."""
        self.secrets: set[str] = set()
        self._partial_line = b""

    @staticmethod
    def environment(descriptor: int) -> dict[str, str]:
        """What makes git write its trace to this descriptor, with all headers and no content."""
        return {
            "GIT_TRACE_CURL": f"/dev/fd/{descriptor}",
            "GIT_TRACE_CURL_NO_DATA": "1",
            "GIT_TRACE_REDACT": "0",
            "GIT_TRACE_BARE": "1",
        }

    def feed(self, chunk: bytes) -> None:
        *lines, self._partial_line = (self._partial_line + chunk).split(b"\n")
        for line in lines:
            header = _HEADER.match(process.text(line))
            if header is None:
                continue
            direction, status, name, value = header.groups("")
            if status:  # A new answer begins.
                self.status = int(status)
                self.headers = {}
            elif direction == "<= Recv":
                self.headers[name.lower()] = value.strip()
            elif name.lower() in ("authorization", "proxy-authorization", "cookie"):
                self.secrets.update(redaction.in_header(value.strip()))

    @property
    def rate_limited(self) -> bool:
        return self.status == 429 or (self.status in (403, 503) and self.wait is not None)

    @property
    def wait(self) -> float | None:
        return retry_after(self.headers) or quota_reset(self.headers)

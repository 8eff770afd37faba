"""Takes secrets out of what git, a proxy or a server says. All such text passes through `redact`."""

import base64
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote

from repomine.masking import MASK, SHORTEST_TOKEN, masked

_SHAPES = re.compile(
    r"(://)(?!git@)\S{1,4096}(?=@)"
    r"|((?:authorization|private-token|cookie)[\"']?: *|invalid credential line: ).+"
    r"|((?:password|passwd|token|secret|signature)=)[^\s&']+"
    r"|(\b)(?:gh[pousr]_[a-z0-9]{16}|github_pat_|glpat-[\w-]{16})[\w-]*",
    re.IGNORECASE,
)
"""Where a secret would stand. Each choice has one group, with what comes before the secret."""


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Hide these secrets, the known ones, and whatever stands where a secret would."""
    text = masked(text, [*secrets, *_of_proxies()])
    return _SHAPES.sub(lambda found: found[found.lastindex or 0] + MASK, text)


def in_url(url: str) -> Iterator[str]:
    """The secrets before a URL's host. A proxy's may lack the scheme."""
    userinfo = re.sub(r"^[\w+]+://", "", url).rpartition("@")[0]
    yield from _in_login(unquote(userinfo))
    # Git and curl cut a password at a mark that should have been percent-encoded, and quote the parts.
    yield from re.split("[/?#@]", userinfo.partition(":")[2])


def in_header(value: str) -> Iterator[str]:
    """The secrets in the value of an HTTP header that may authenticate."""
    yield value
    scheme, _, credentials = value.partition(" ")
    yield credentials
    yield from re.findall(rf"=([^;\s]{{{SHORTEST_TOKEN},}})", value)
    if scheme.lower() == "basic":
        with suppress(ValueError):
            yield from _in_login(base64.b64decode(credentials).decode(errors="backslashreplace"))


def basic(login: str) -> str:
    """`user:password`, as basic authentication sends it."""
    return base64.b64encode(login.encode(errors="surrogateescape")).decode()


def _in_login(login: str) -> Iterator[str]:
    user, _, password = login.partition(":")
    if password:
        yield from (password, basic(login))
    if len(user) >= SHORTEST_TOKEN:  # Services take a token as the user's name too.
        yield from (user, basic(f"{user}:{password}"))


def _of_proxies() -> Iterator[str]:
    for name, value in os.environ.items():
        if name.lower().endswith("_proxy"):
            yield from in_url(value)

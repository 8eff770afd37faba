"""How a token reaches its own origin and no other, beside the credentials in the user's configuration."""

import os
import re
from collections.abc import Callable, Iterator
from urllib.parse import urlsplit

from repomine.git import process, redaction
from repomine.git.http import Origin, origin

Settings = list[tuple[str, str]]

NO_REPOSITORY = os.path.join(os.devnull, "none")
"""As `GIT_DIR`, it keeps git from reading the configuration of a repository around the current folder."""


def token_settings(url: str, login: tuple[str, str], home: Origin | None) -> Settings:
    """What makes git send the token with every request for `url`.

    It is nothing if that leads away from `home`, or if the user's configuration already puts credentials into
    the URL or a header.
    """
    target = _ask("ls-remote", "--get-url", "--", url).strip()  # After the user's `insteadOf`.
    if home is None or origin(target) != home:
        return []
    authority = urlsplit(target).netloc
    if "@" in authority or _has_authorization(target):
        return []
    scheme, _, _ = home
    # Keys for the whole URL are the most specific, so that none of the user's overrides them.
    return [
        (f"http.{target}.extraHeader", f"Authorization: Basic {redaction.basic(':'.join(login))}"),
        # Git would send the header on to wherever a redirect leads.
        (f"http.{target}.followRedirects", "false"),
        # Git would blame a refusal on the user's stored password, and have their helper erase it.
        (f"credential.{scheme}://{authority}.helper", ""),
    ]


def follows_redirects(url: str) -> bool:
    return _ask("config", "--get-urlmatch", "http.followRedirects", url).strip().lower() != "false"


def rewriting() -> Callable[[str], str]:
    """What the user's `insteadOf` makes of an address. Git could tell, but at a process for each."""
    replacements: dict[str, str] = {}
    for key, prefix in _configuration():
        if key.startswith("url.") and key.endswith(".insteadof"):
            replacements.setdefault(prefix, key.removeprefix("url.").removesuffix(".insteadof"))

    def rewritten(url: str) -> str:
        longest = max((prefix for prefix in replacements if url.startswith(prefix)), key=len, default=None)
        return url if longest is None else replacements[longest] + url.removeprefix(longest)

    return rewritten


def configured_secrets() -> Iterator[str]:
    """The secrets in the user's git configuration."""
    for key, value in _configuration():
        if key.startswith("url."):
            url, _, _ = key.removeprefix("url.").rpartition(".")  # As in `url.ADDRESS.insteadof`.
            yield from redaction.in_url(url)
        elif key.endswith(".proxy"):
            yield from redaction.in_url(value)
        elif key.endswith(".extraheader"):
            _, _, header_value = value.partition(":")
            yield from redaction.in_header(header_value.strip())


def _has_authorization(url: str) -> bool:
    # Git tells only the last header that applies to a URL, so it is asked about a mark in their place.
    marks = [
        (key.removesuffix("extraheader") + "authorized", "true")
        for key, value in _configuration()
        if key.endswith(".extraheader") and re.match(r"\s*authorization:", value, re.IGNORECASE)
    ]
    return bool(marks and _ask("config", "--get-urlmatch", "http.authorized", url, settings=marks))


def _configuration() -> Settings:
    entries = (entry.partition("\n") for entry in _ask("config", "--list", "-z").split("\0"))
    return [(key, value) for key, _, value in entries]


def _ask(*arguments: str, settings: Settings | None = None) -> str:
    """What git prints under the user's configuration, outside any repository."""
    environment = process.configured(process.user_environment() | {"GIT_DIR": NO_REPOSITORY}, settings or [])
    return os.fsdecode(process.attempt(arguments, environment).stdout)

"""Which options and variables are secret, and how their values are kept out of what repomine writes."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

MASK = "***"
SHORTEST_TOKEN = 8
"""A shorter value may be part of a common word, so it is masked only where it stands alone."""
_SHORTEST = 4
_SHORTEST_IN_ROWS = 16
"""Rows hold mined text, in which a shorter value such as `postgres` can occur by chance."""
_SWITCHES = {"true", "false", "none", "null"}

_SECRET_NAME = re.compile(r"(?:^|_)(?:token|secret|password|salt|(?:api|access|private)_?key)$")
_SECRET_VARIABLE = re.compile(r"(?:TOKEN|SECRET|PASSWORD|_PAT)$", re.IGNORECASE)
"""Variables often run their words together, as `PGPASSWORD` does."""

_OF_OPTIONS: set[str] = set()


def is_secret(name: str) -> bool:
    """For `api_key`, `--api-key`, `apiKey` and `MODEL_API_KEY`, but not for `max_tokens` or `basalt`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name)
    return bool(_SECRET_NAME.search(words.lower().rstrip("_")))


def masked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as they may be shown. From now on, this process masks their secrets everywhere."""
    shown = dict(options)
    for name, value in options.items():
        if is_secret(name) and not isinstance(value, bool | None) and value not in ("", [], ()):
            values = value if isinstance(value, list | tuple | set | frozenset) else [value]
            remember(map(str, values))
            shown[name] = MASK
    return shown


def remember(secrets: Iterable[str]) -> None:
    _OF_OPTIONS.update(secrets)


def of_options() -> tuple[str, ...]:
    """The secrets that this process has been given, for its slots."""
    return tuple(sorted(_OF_OPTIONS))


def known() -> Iterator[str]:
    """The secrets of the options, and of this process's environment."""
    yield from _OF_OPTIONS
    for name in filter(is_secret_variable, list(os.environ)):
        yield os.environ[name].strip()


def masked(text: str, secrets: Iterable[str] = ()) -> str:
    """Hide these secrets and the known ones, also where they are percent-encoded or escaped."""
    for secret in sorted({*secrets, *known()}, key=len, reverse=True):
        if len(secret) >= _SHORTEST and secret.lower() not in _SWITCHES:
            text = _pattern(secret).sub(MASK, text)
    return text


def in_json() -> list[bytes]:
    """The known secrets that no mined text has by chance, as a JSON string would hold them."""
    long = sorted({secret for secret in known() if len(secret) >= _SHORTEST_IN_ROWS}, key=len, reverse=True)
    return [
        json.dumps(secret, ensure_ascii=False)[1:-1].encode(errors="replace")
        for secret in long
        if not secret.isdigit()  # It would be found in numbers too.
    ]


@cache
def is_secret_variable(name: str) -> bool:
    return is_secret(name) or bool(_SECRET_VARIABLE.search(name))


@lru_cache
def _pattern(secret: str) -> re.Pattern[str]:
    spelled = "".join(map(_spellings, secret))
    return re.compile(spelled if len(secret) >= SHORTEST_TOKEN else rf"(?<!\w){spelled}(?!\w)")


def _spellings(character: str) -> str:
    """A pattern for the character itself, percent-encoded, or after a backslash."""
    encoded = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="surrogateescape"))
    if character == "\n":
        return rf"(?:(?i:{encoded})|\n|\\n)"
    plain = "[ +]" if character == " " else re.escape(character)
    return rf"(?:(?i:{encoded})|\\?{plain})"

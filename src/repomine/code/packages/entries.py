"""What the readers of all ecosystems give, and how they take a document apart."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

DependencyScope = Literal["runtime", "development", "optional", "peer", "build", "indirect", "managed"]
"""What a dependency can be needed for."""

MAX_BYTES = 4 << 20
MAX_KEY_PARTS = 32
"""Of a dotted key in TOML, which costs the parser the square of its length."""

_LONG_KEY = re.compile(
    r"""(?m)(?:^|[{,])[ \t\[]*+(?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+)"""
    + f"{{{MAX_KEY_PARTS}}}"
)

T = TypeVar("T")


@dataclass
class Dependency:
    ecosystem: str
    package: str | None
    """None for a URL or a folder that does not say which package it holds."""
    requirement: str | None
    scope: str


class Malformed(ValueError):
    """What is wrong with a file, or with one of its entries."""


class Unread(Malformed):
    """What may well be right, but is computed or lies outside the repository."""


Entries = Iterator[Dependency | Malformed]


def decoded(data: bytes) -> str:
    # pip obeys byte-order marks, and PowerShell's `pip freeze >` writes UTF-16.
    return data.decode(json.detect_encoding(data), "backslashreplace")


def toml(data: bytes) -> dict[str, Any]:
    import tomli

    if _LONG_KEY.search(text := decoded(data)):
        raise Malformed(f"a key has more than the limit of {MAX_KEY_PARTS} parts")
    return tomli.loads(text)


def at(kind: type[T], document: Any, *keys: str) -> T:
    """The value under some keys, or an empty one."""
    for depth, key in enumerate(keys):
        if not isinstance(document, dict):
            raise Malformed(f"{'.'.join(keys[:depth]) or 'an entry'} is not a table of names")
        if not (document := document.get(key)):
            return kind()
    if not isinstance(document, kind):
        expected = {"dict": "a table of names", "list": "a list", "str": "text"}[kind.__name__]
        raise Malformed(f"{'.'.join(keys) or 'the document'} is not {expected}")
    return document


def detailed(ecosystem: str, name: str, wanted: Any, scope: str) -> Dependency | Malformed:
    """An entry of Cargo or Poetry: a version, or a table of details."""
    if isinstance(wanted, dict):
        scope = "optional" if wanted.get("optional") is True and scope == "runtime" else scope
        wanted = next((wanted[key] for key in ("version", "git", "url", "path") if key in wanted), "")
    if not isinstance(wanted, str):
        return Malformed(f"the version of {name[:100]!r} is not text")
    return Dependency(ecosystem, name or None, wanted or None, scope)

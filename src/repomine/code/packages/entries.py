"""What the readers of all ecosystems give, and how they take a document apart."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

from repomine.code.content import ContentAtPath

DependencyScope = Literal["runtime", "development", "optional", "peer", "build", "indirect", "managed"]
"""What a dependency can be needed for."""

MAX_BYTES = 4 << 20
MAX_KEY_PARTS = 32
"""Of a dotted key in TOML, which costs the parser the square of its length."""

_KEY_START = r"(?:^|[{,])[ \t\[]*+"
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rf"{_KEY_START}(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{{MAX_KEY_PARTS}}}", re.MULTILINE)
_KIND_IN_WORDS: dict[type, str] = {dict: "a table of names", list: "a list", str: "text"}
_Kind = TypeVar("_Kind")


@dataclass(frozen=True)
class Dependency:
    ecosystem: str
    package: str | None
    """None for a URL or a folder that does not say which package it holds."""
    requirement: str | None
    scope: str
    local: bool = False
    """Whether it is taken from a folder or a workspace, and not from a registry."""


class DefinedPackage(NamedTuple):
    """The package that a file describes, as against those that it asks for."""

    ecosystem: str
    package: str


class Malformed(ValueError):
    """What is wrong with a file, or with one of its entries."""


class Unread(Malformed):
    """What may well be right, but is computed or lies outside the repository."""


Entries = Iterator[Dependency | DefinedPackage | Malformed]
"""A reader yields what is wrong with one entry and goes on. It raises what spoils the whole file."""

Include = Callable[[str, str | None], None]
"""Is told of each requirements file that a file names, and of its scope if the naming file says it."""


def limited_data(file: ContentAtPath) -> bytes:
    if file.size > MAX_BYTES:
        raise Malformed(f"larger than the limit of {MAX_BYTES >> 20} MiB for a dependency file")
    return file.data


def decoded(data: bytes) -> str:
    # pip obeys byte-order marks, and PowerShell's `pip freeze >` writes UTF-16.
    return data.decode(json.detect_encoding(data), "backslashreplace")


def storable(text: str) -> str:
    """JSON can escape half of a surrogate pair, which no table can hold."""
    return text.encode(errors="backslashreplace").decode()


def toml(data: bytes) -> dict[str, Any]:
    import tomli

    text = decoded(data)
    if _LONG_KEY.search(text):
        raise Malformed(f"a key has more than the limit of {MAX_KEY_PARTS} parts")
    return tomli.loads(text)


def value_at(kind: type[_Kind], document: Any, *keys: str) -> _Kind:
    """The value under some keys, or an empty one of its kind."""
    value = document
    for depth, key in enumerate(keys):
        if not isinstance(value, dict):
            place = ".".join(keys[:depth]) or "an entry"
            raise Malformed(f"{place} is not a table of names")
        value = value.get(key)
        if not value:
            return kind()
    if not isinstance(value, kind):
        place = ".".join(keys) or "the document"
        raise Malformed(f"{place} is not {_KIND_IN_WORDS[kind]}")
    return value


def defined(ecosystem: str, document: Any, *keys: str) -> Entries:
    """The package whose name is under some keys. A name that is no text spoils nothing else."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    if isinstance(document, str):
        yield DefinedPackage(ecosystem=ecosystem, package=document)


def detailed(ecosystem: str, name: str, wanted: Any, scope: str) -> Dependency | Malformed:
    """An entry of Cargo, Poetry or Pipenv: a version, or a table of details."""
    requirement = wanted
    if isinstance(wanted, dict):
        if wanted.get("optional") is True and scope == "runtime":
            scope = "optional"
        sources = [wanted[key] for key in ("version", "git", "url", "path", "file") if key in wanted]
        requirement = sources[0] if sources else ""
    if not isinstance(requirement, str):
        return Malformed(f"the version of {name[:100]!r} is not text")
    is_local = isinstance(wanted, dict) and "path" in wanted
    return Dependency(
        ecosystem=ecosystem,
        package=name or None,
        requirement=requirement or None,
        scope=scope,
        local=is_local,
    )

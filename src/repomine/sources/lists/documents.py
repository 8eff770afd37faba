"""JSON documents in a row, read a record at a time, since exports run to gigabytes.

The `json` module decodes each value from a window on the file that reaches a whole record ahead. Only a
top-level array, and an object that is larger than the window, are taken apart here, into values that fit.
Each value is then unwrapped from the containers that the services' answers put around their records.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from repomine.errors import UsageError
from repomine.sources.address import shown
from repomine.sources.pins import is_manifest

MAX_RECORD = 8 << 20
MAX_DEPTH = 16

_CONTAINERS = ("items", "repositories", "repos", "repository", "data", "search", "nodes", "edges", "node")
_ERROR_FIELDS = {"message", "documentation_url", "status", "errors"}
_SPACE = re.compile(r"[\s\ufeff]*")
_decode = json.JSONDecoder().raw_decode


def records(file: TextIO, name: str) -> Iterator[dict[str, Any]]:
    """The objects that the documents list. A bare string is an object with that `name`."""
    for document in _documents(file, name):
        yield from _unwrapped(document, name, depth=0)


def fields(record: dict[str, Any]) -> dict[str, str]:
    """A record as cells, with its inner objects' under headings such as `repo.name`."""
    cells: dict[str, str] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            cells |= {f"{key}.{inner}": text for inner, text in value.items() if isinstance(text, str)}
        elif value is not None and not isinstance(value, list):
            cells[key] = str(value)
    return cells


def _unwrapped(value: Any, name: str, depth: int) -> Iterator[dict[str, Any]]:
    if depth > MAX_DEPTH:
        raise UsageError(f"{name}: the JSON is nested more deeply than the limit of {MAX_DEPTH} levels")
    if isinstance(value, list):
        for element in value:
            yield from _unwrapped(element, name, depth + 1)
    elif not isinstance(value, dict):
        yield {"name": value}
    elif "message" in value and value.keys() <= _ERROR_FIELDS:
        raise UsageError(f"{name} holds the service's error, {shown(str(value['message']))}; export again")
    else:
        container = next((key for key in _CONTAINERS if isinstance(value.get(key), list | dict)), None)
        if container and not is_manifest(value):
            yield from _unwrapped(value[container], name, depth + 1)
        else:
            yield value


def _documents(file: TextIO, name: str) -> Iterator[Any]:
    """Each document; of an array, or of a large object's `items`, each element instead."""
    window = _JsonWindow(file, name)
    for mark in iter(window.peek, ""):
        if mark == "[":
            yield from window.elements()
            continue
        try:
            yield window.value()
        except _TooLarge:
            if mark != "{":
                raise
            yield from _large_object(window)


def _large_object(window: "_JsonWindow") -> Iterator[Any]:
    """Each element of its `items`, and then the object without them."""
    members: dict[str, Any] = {}
    for _ in window.between("{", "}"):
        key = str(window.value())
        window.take(":")
        if window.peek() != "[":
            members[key] = window.value()
        elif key == "items":
            members[key] = []
            yield from window.elements()
        else:
            members[key] = list(window.elements())
    yield members


class _TooLarge(UsageError):
    """A value does not end within the window."""


class _JsonWindow:
    """A window on the file that always reaches a whole record ahead."""

    def __init__(self, file: TextIO, name: str) -> None:
        self._file = file
        self._name = name
        self._text = ""
        self._at = 0
        """The place in `_text` up to which it has been read."""
        self._lines_before = 0
        self._ended = False

    def peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._ended or len(self._text) - self._at > MAX_RECORD:
                return self._text[self._at : self._at + 1]
            self._lines_before += self._text.count("\n", 0, self._at)
            more = self._file.read(MAX_RECORD)
            self._text = self._text[self._at :] + more
            self._at = 0
            self._ended = not more

    def take(self, marks: str) -> str:
        """The next character, which must be one of these."""
        mark = self.peek()
        if not mark or mark not in marks:
            raise UsageError(f"{self._where(self._at)}: malformed JSON: expecting {' or '.join(marks)}")
        self._at += 1
        return mark

    def value(self) -> Any:
        self.peek()
        try:
            value, self._at = _decode(self._text, self._at)
        except RecursionError:
            raise UsageError(f"{self._where(self._at)}: the JSON is nested too deeply") from None
        except json.JSONDecodeError as error:
            # The window's end can fall within a word or an escape, so the error lies a little before it.
            is_at_end = error.pos - self._at > MAX_RECORD - 16 or error.msg.startswith("Unterminated")
            if is_at_end and not self._ended:
                message = f"a record is longer than the limit of {MAX_RECORD:,} characters"
                raise _TooLarge(f"{self._where(self._at)}: {message}") from None
            raise UsageError(f"{self._where(error.pos)}: malformed JSON: {error.msg}") from None
        except ValueError:
            raise UsageError(f"{self._where(self._at)}: a number has too many digits") from None
        return value

    def between(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each part of an array or object, for the caller to read it."""
        self.take(opening)
        while self.peek() != closing:
            yield
            if self.take("," + closing) == closing:
                return
        self.take(closing)

    def elements(self) -> Iterator[Any]:
        return (self.value() for _ in self.between("[", "]"))

    def _where(self, at: int) -> str:
        line = self._lines_before + self._text.count("\n", 0, at) + 1
        return f"{self._name}, line {line}"

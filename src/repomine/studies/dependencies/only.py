"""The packages that `--only` names, in a list or in a requirements file."""

import re
from collections.abc import Iterator
from pathlib import Path

import repomine as rm
from repomine.code.packages.entries import MAX_BYTES, Malformed, decoded

HEADINGS = ("package", "packages|packagename|library|libraries|dependency|dependencies", "name")

_MORE_THAN_A_NAME = r"[\w.-]++ *+(?:\[|\(? *+(?:[<>]|[=!~]=)|@ ?\w++[+:]|; *+\w++ *+[<>=!]|(?<= )#)"
_PIP_LINE = re.compile(rf"^[ \t]*+(?:{_MORE_THAN_A_NAME}|-[rce] |--[a-z]|git\+)", re.MULTILINE)
"""A line that only a requirements file has."""
_TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".json", ".jsonl", ".parquet", ".gz")


def wanted_packages(path: Path) -> list[str]:
    if not _is_requirements_file(path):
        return [_without_version(name) for name in rm.read_names(path, HEADINGS)]
    names = list(_required(path, seen=set()))
    if not names:
        raise rm.UsageError(f"{path} lists no package")
    has_heading = re.fullmatch("|".join(HEADINGS), names[0].replace("-", ""))
    return names[1:] if has_heading and names[1:] else names


def _is_requirements_file(path: Path) -> bool:
    if path.suffix.lower() in _TABLE_ENDINGS:
        return False
    try:
        return path.is_file() and bool(_PIP_LINE.search("\n".join(decoded(_content(path)).splitlines())))
    except rm.UsageError:  # As a list it may be larger, or else its reader says what is wrong.
        return False


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise rm.UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise rm.UsageError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB for a dependency file")
    return data


def _required(path: Path, seen: set[Path]) -> Iterator[str]:
    """The names in a requirements file, and in those that it includes."""
    from repomine.code.packages import pypi  # The readers are slow to import.

    if path.resolve() in seen:
        return
    seen.add(path.resolve())
    included: list[str] = []
    for entry in pypi.requirements(path.name, _content(path), lambda name, _: included.append(name)):
        if isinstance(entry, Malformed):
            raise rm.UsageError(f"{path}, {entry}")
        if entry.package:
            yield entry.package
    for name in included:
        yield from _required(path.parent / name, seen)


def _without_version(name: str) -> str:
    """A cell of a table can hold a requirement too, such as `flask==2.0`."""
    return re.split(r"(?<=\w)(?:\[|[<>]|[=!~]=)", name, maxsplit=1)[0]

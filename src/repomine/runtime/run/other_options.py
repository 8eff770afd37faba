"""Tells a user who gives a manifest as the source that it pins the commits, but not the options."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from repomine.formatting import printable
from repomine.masking import masked_options
from repomine.results import manifest

IN_PACKAGE = "<package>/"
"""Begins an option's path that was absolute, and whose file an export has put into its package."""


class _RecordedCall(msgspec.Struct):
    """The part of a manifest that says what was asked."""

    repomine: str
    study: str | None
    options: dict[str, Any]


def notices(sources: Iterable[Any], study: str | None, options: Mapping[str, Any]) -> list[str]:
    """A manifest of another study gets none, as it plainly stands for its commits alone."""
    found = []
    for source in sources:
        call = _call_in(source) if study else None
        if call is None or _stem(call.study) != _stem(study):
            continue
        recorded = masked_options(call.options)
        differences = [
            f"{flag(name)} was {_shown(recorded, name)} and is {_shown(options, name)}"
            for name in sorted(recorded.keys() | options.keys())
            if recorded.get(name) != options.get(name) and IN_PACKAGE not in str(recorded.get(name))
        ]
        if differences:
            told = f"{source} records other options, so the tables may differ: {'; '.join(differences)}."
            found.append(printable(told))
    return found


def flag(option: str) -> str:
    return "--" + option.strip("_").replace("_", "-")


def _call_in(source: Any) -> _RecordedCall | None:
    if not isinstance(source, str | os.PathLike):
        return None
    path = os.path.expanduser(source)
    if os.path.isdir(path):
        path = os.path.join(path, manifest.FILE)
    if not (path.endswith(".json") and os.path.isfile(path)):
        return None
    try:
        return msgspec.json.decode(Path(path).read_bytes(), type=_RecordedCall)
    except (OSError, ValueError, RecursionError):
        return None


def _stem(study: str | None) -> str:
    return Path(study or "").stem


def _shown(options: Mapping[str, Any], name: str) -> str:
    return repr(options[name]) if name in options else "not given"

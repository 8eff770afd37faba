"""Chooses which of the files that a run used go into its package, and where.

Files keep their places relative to each other and to the working folder, so relative paths hold in the
package. A file from elsewhere goes along only if an option names it. No file that may hold a secret does.
"""

import hashlib
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from repomine import masking
from repomine.errors import UsageError
from repomine.replication.package import STUDY, Omission
from repomine.runtime.run.origin import (
    MAX_BYTES,
    MAX_FILE,
    MAX_FILES,
    RunOrigin,
    UsedFile,
    holds_known_secret,
)
from repomine.runtime.run.other_options import IN_PACKAGE
from repomine.sources.archives.addresses import holds_signed_address
from repomine.sources.lists.text import split_choices

Objection = Callable[[bytes], str | None]
"""Says why an input with this content must stay behind, if it must."""

_SECRET_SHAPE = re.compile(
    rb"-----BEGIN [A-Z ]*PRIVATE KEY"
    rb"|\b(gh[pousr]_|github_pat_|glpat-|xox[abp]-|hf_|sk-)(?=[\w-]{0,99}\d)[\w-]{20}|\bAKIA[A-Z0-9]{16}\b"
    rb"|://[^/\s:@{}]{0,99}:[^/\s:@{}$%]{1,999}@"
)
_SECRET_SETTING = re.compile(
    rb"(?im)(?:^|[{,])[ \t]*(export )?[\"']?\w{0,40}"
    rb"(token|secret|password|api[-_]?key)[\"']?[ \t]*[:=][ \t]*\S{8}"
)
_SECRET_FILE = re.compile(
    r"(?i)(?<![a-z])((api)?keys?|token|secrets?|passwords?|credentials?|pem|env)(?![a-z])"
)
_TOO_LARGE = (
    f"it is over the limits of {MAX_FILE >> 20} MiB a file, {MAX_BYTES >> 20} MiB and {MAX_FILES:,} files"
)
_ELSEWHERE = f"{STUDY}/options"


class PackageContents:
    """`options` are those of the manifest.

    files: the bytes for each place.
    left_out: the inputs that stay behind.
    options: as they hold in the package. One that must be given again is masked.
    """

    def __init__(self, origin: RunOrigin, options: Mapping[str, Any], objection: Objection) -> None:
        self._origin = origin
        self._objection = objection
        self.files: dict[str, bytes] = {}
        self.left_out: list[Omission] = []
        self._missing: set[str] = set()
        self._places: dict[str, str] = {}
        """By path on this machine, for the files and folders that options name."""
        near = [used for used in origin.files if self._is_near(used)]
        folders = [os.path.dirname(used.path) for used in near]
        needs_working = not near or any(used.is_relative for used in near)
        self._root = os.path.commonpath([*folders, origin.working] if needs_working else folders)
        self.working = self.place(origin.working) or STUDY
        named = [path for value in options.values() for path in _absolute_paths(value)]
        for used in origin.files:
            self._add(used, self.place(used.path) if used in near else self._place_by_option(used, named))
        self.options = {name: self._option(value) for name, value in masking.masked_options(options).items()}

    def place(self, path: str) -> str | None:
        """Of what lies below the package's root."""
        if not Path(path).is_relative_to(self._root):
            return None
        return Path(STUDY, Path(path).relative_to(self._root)).as_posix()

    def _is_near(self, used: UsedFile) -> bool:
        """Whether it is part of the project. The home folder is no project."""
        folders = {self._origin.project, self._origin.working} - {"", os.sep, str(Path.home())}
        return used.is_code or used.is_relative or any(map(Path(used.path).is_relative_to, folders))

    def _place_by_option(self, used: UsedFile, named: list[str]) -> str | None:
        for number, path in enumerate(named, 1):
            if Path(used.path).is_relative_to(path):
                top = self._places.setdefault(path, f"{_ELSEWHERE}/{number}/{os.path.basename(path)}")
                return Path(top, Path(used.path).relative_to(path)).as_posix()
        return None

    def _add(self, used: UsedFile, place: str | None) -> None:
        if place is None:
            reason: str | None = "it lies outside the study's folder"
        elif not used.digest:
            reason = _TOO_LARGE
        else:
            content = _unchanged(used)
            reason = self._objection_to(used, place, content)
            if reason is None:
                self.files[place] = content
        if reason and used.is_code:
            raise UsageError(
                f"{used.path} cannot be exported, since {reason}. A secret belongs in a flag or in a "
                "variable of the environment. Mend that, and run the study's command again"
            )
        if reason:
            self._missing.add(used.path)
            self.left_out.append(Omission(place or os.path.basename(used.path), reason))

    def _objection_to(self, used: UsedFile, place: str, content: bytes) -> str | None:
        if used.has_secret or _looks_secret(content):
            return "it holds a secret"
        if used.is_code:
            return None
        if holds_signed_address(content.decode(errors="replace")):
            return "it holds a secret"
        is_hidden = "/." in place
        if is_hidden or _SECRET_FILE.search(os.path.basename(place)) or _SECRET_SETTING.search(content):
            return "it may hold a secret"
        return self._objection(content)

    def _option(self, value: Any) -> Any:
        if isinstance(value, list):
            values = list(map(self._option, value))
            return masking.MASK if masking.MASK in values else values
        if not isinstance(value, str):
            return value
        given = os.path.expanduser(value) if "\0" not in value else value
        file, choices = split_choices(os.path.join(self._origin.working, given))
        path = os.path.normpath(file)
        if path in self._missing or _looks_secret(value.encode()):
            return masking.MASK
        is_used = any(Path(used.path).is_relative_to(path) for used in self._origin.files)
        if not is_used:
            return masking.MASK if self._objection(value.encode()) else value
        if not os.path.isabs(given):
            return value
        place = self._places.get(path) or self.place(path)
        return "#".join([IN_PACKAGE + place, *choices]) if place else value


def _looks_secret(content: bytes) -> bool:
    return holds_known_secret(content) or bool(_SECRET_SHAPE.search(content))


def _absolute_paths(value: Any) -> list[str]:
    texts = [text for text in (value if isinstance(value, list) else [value]) if isinstance(text, str)]
    files = [split_choices(os.path.expanduser(text))[0] for text in texts if text.startswith(("/", "~"))]
    return [os.path.normpath(file) for file in files if file.strip("/")]


def _unchanged(used: UsedFile) -> bytes:
    advice = "Put it back as it was, or run the study's command again"
    try:
        content = Path(used.path).read_bytes()
    except OSError as error:
        raise UsageError(
            f"the run used {used.path}, which cannot be read: {error.strerror}. {advice}"
        ) from None
    if hashlib.sha256(content).hexdigest() != used.digest:
        raise UsageError(f"{used.path} has changed since the run, so it did not make these tables. {advice}")
    return content

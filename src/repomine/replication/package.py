"""A replication package, and how one that a stranger made is opened.

    README.md          what it is, and how to reproduce it
    replication.json   the `Package`
    manifest.json      the run's, with the options and the pinned commits
    TABLE.FORMAT       each table, so that the package opens as a run's folder does
    report.html        drawn from those tables
    requirements.txt   the libraries' versions
    study/             the study's code and small inputs, as they lay to each other
    answers/           the kept answers

Every name in a package is untrusted. It is used only through `inside`.
"""

import hashlib
import os
from pathlib import Path

import msgspec
from msgspec import Struct

from repomine.errors import UsageError
from repomine.formatting import printable

FILE = "replication.json"
FORMAT = 1
STUDY = "study"
ANSWERS = "answers"


class Omission(Struct):
    """An input that the study read, and that the package lacks."""

    name: str
    """Its place in the package, or its bare name if it has none."""
    reason: str


class Package(Struct, kw_only=True):
    format: int
    study: str | None = None
    """The place of the user's study. A built-in one is named by the manifest."""
    working: str = STUDY
    """The folder from which the study was run."""
    files: dict[str, str] = {}
    """The SHA-256 of the tables, the manifest, the code, the inputs and the answers, by place."""
    left_out: list[Omission] = []
    libraries: dict[str, str] = {}
    programs: list[str] = []
    variables: list[str] = []
    answers: int = 0
    is_pseudonymised: bool = False


class _Heading(Struct):
    format: int


def write(package: Package, folder: Path) -> None:
    (folder / FILE).write_bytes(msgspec.json.format(msgspec.json.encode(package)) + b"\n")


def read(folder: Path) -> Package:
    path = inside(folder, FILE)
    try:
        content = path.read_bytes()
        if msgspec.json.decode(content, type=_Heading).format != FORMAT:
            raise UsageError(f"{folder} is a package of a later format: upgrade repomine")
        return msgspec.json.decode(content, type=Package)
    except OSError as error:
        raise UsageError(
            f"{folder} is not a package that `repomine export` wrote: cannot read {FILE} ({error.strerror})"
        ) from None
    except (ValueError, RecursionError) as error:
        raise UsageError(printable(f"{path} is damaged: {error}")) from None


def inside(folder: Path, place: str) -> Path:
    """The path of a place in a package. It passes no link, and is a file, a folder or absent."""
    path = folder
    for name in place.split("/"):
        path = path / name
        if name in ("", ".", "..") or "\0" in name or os.path.islink(path):
            raise UsageError(f"the package is refused, since {place!r} could lead out of its folder")
    if os.path.exists(path) and not (path.is_file() or path.is_dir()):
        raise UsageError(f"the package is refused, since {place!r} is not a regular file")
    return path


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

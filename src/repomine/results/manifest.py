"""`manifest.json`: what was mined, at which commits, by what, and into which files."""

from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from repomine.errors import UsageError
from repomine.sources.pins import Pins, checked
from repomine.sources.pins import Repository as Repository
from repomine.sources.source import Gap

FILE = "manifest.json"
CHOOSING = (
    *("since", "until", "range", "branch", "tags", "path", "author", "message", "sample", "first_parent"),
    *("skip_merges", "skip_bots", "skip_tests", "skip_vendored", "skip_generated"),
)
"""The options that choose a part of the history or of the files."""


class Reuse(Struct):
    """How much of the tables the last invocation made, and how much it took from earlier ones."""

    repositories_mined: int = 0
    repositories_reused: int = 0
    jobs_run: int = 0
    jobs_reused: int = 0
    commits_mined: int = 0
    """A snapshot counts as a commit."""
    commits_reused: int = 0
    calls_made: int = 0
    """Of tasks."""
    calls_reused: int = 0


class Maker(Struct, omit_defaults=True):
    """A study that gave a table."""

    study: str
    table: str
    """What the study calls it."""
    built_in: bool
    call: int = 0
    """Tells apart the calls of one study with different options or repositories."""
    has_page: bool = True
    """False for a user's study without one."""
    choice: dict[str, Any] = {}
    """Those of `CHOOSING` that it got. `author` and `message` may name people, so they are only true."""


class TableFile(Struct, omit_defaults=True):
    file: str
    rows: int
    columns: dict[str, str]
    """DuckDB's types."""
    row_limit: int = 0
    """Bytes that hold any row, for a large CSV or JSONL file."""
    first_parent: bool = False
    """Its commits were chosen on the first-parent line, where a merge stands for its branch."""
    made_by: list[Maker] = []
    """The study that made it, and then each study that passed it on."""


class TrackerRead(Struct):
    """A repository's issues or its pull requests."""

    repo: str
    kind: str
    api: str
    project: str
    as_of: datetime
    """All that had changed by then has been read. It is by the service's clock."""
    count: int


class Manifest(Pins, kw_only=True):
    study: str | None
    options: dict[str, Any]
    """The study's."""
    fingerprint: str
    finished: datetime
    versions: dict[str, str]
    run: dict[str, Any]
    metrics: dict[str, Any]
    """Of the last invocation."""
    work: Reuse | None = None
    mixed: list[str] = msgspec.field(default_factory=list)
    """What changed between some of the rows and the others, where the user chose to keep them."""
    tables: dict[str, TableFile] = msgspec.field(default_factory=dict)
    choices: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict)
    """By table, what its steps choose. It has the form of a maker's `choice`."""
    gaps: list[Gap]
    trackers: list[TrackerRead] = msgspec.field(default_factory=list)


def write(manifest: Manifest, folder: Path) -> None:
    fields = msgspec.structs.asdict(manifest)
    fields["repositories"] = fields.pop("repositories")  # The long lists go last.
    listed = fields.pop("listed")
    if listed:
        fields["listed"] = listed
    (folder / FILE).write_bytes(msgspec.json.format(msgspec.json.encode(fields)) + b"\n")


def read(folder: Path) -> Manifest:
    path = folder / FILE
    try:
        return checked(msgspec.json.decode(path.read_bytes()), Manifest)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    except OSError as error:
        if (folder / ".repomine").is_dir() and not path.exists():
            raise UsageError(f"the run in {folder} has not finished: run its command again") from None
        raise UsageError(f"{folder} is not a run's folder: cannot read {FILE} ({error.strerror})") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not a repomine manifest: {error}") from None

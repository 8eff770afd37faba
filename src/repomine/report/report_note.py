"""Spares the drawing of findings that an earlier report already has.

Findings follow from the tables' bytes, the manifest, the stored pages and the installed code. Those make a
key. After each report, `.repomine/report.json` notes a digest of that key together with the report's text. If
the file that is about to be replaced still fits the note, only its details, which tell of the run itself,
are drawn again. Its captions keep the day on which those tables were first mined.

The key has the times at which the code's files were installed. So a note and a report from another machine
never fit, and nothing that a foreign folder holds is passed on as our own markup.
"""

import hashlib
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

import repomine
from repomine.report.pages import stored
from repomine.results.tables import Results

_FILE = Path(".repomine", "report.json")
_OF_ONE_INVOCATION = {"finished", "metrics", "work", "run"}
"""The fields of the manifest that only the details show."""


class _Note(Struct):
    digest: str
    findings: list[str]


class ReportNote:
    def __init__(self, results: Results) -> None:
        self._file = results.path / _FILE
        self._key = _key(results)

    def findings_of(self, text: bytes) -> list[str] | None:
        """The opening sentences of that report, if it is true of the tables as they are now."""
        if not (text and self._file.is_file()):
            return None
        try:
            note = msgspec.json.decode(self._file.read_bytes(), type=_Note)
        except (OSError, ValueError, RecursionError, msgspec.DecodeError):
            return None
        return note.findings if note.digest == self._digest(text, note.findings) else None

    def write(self, text: bytes, findings: list[str]) -> None:
        note = _Note(self._digest(text, findings), findings)
        with suppress(OSError):  # The next report is then drawn whole.
            self._file.unlink(missing_ok=True)  # It may be a link to a file of the user's.
            self._file.write_bytes(msgspec.json.encode(note))

    def _digest(self, text: bytes, findings: list[str]) -> str:
        return hashlib.sha256(self._key + msgspec.json.encode(findings) + text).hexdigest()


def _key(results: Results) -> bytes:
    record = results.manifest
    unpinned = [replace(repo, pinned_at=None) for repo in record.repositories]
    fields = asdict(replace(record, repositories=unpinned))
    inputs = {
        "manifest": {name: value for name, value in fields.items() if name not in _OF_ONE_INVOCATION},
        "tables": [_content(results[name].path) for name in record.tables],
        "pages": stored.read(results),
        "folder": ascii((results.path, results.path.resolve())),
        "code": _installed_files(),
        "libraries": [version("duckdb"), version("plotly")],
    }
    return hashlib.sha256(msgspec.json.encode(inputs)).digest()


def _content(table: Path) -> str:
    """Empty where it cannot be read, which the drawing then reports."""
    with suppress(OSError):
        if table.is_file():
            with table.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def _installed_files() -> list[int]:
    paths = Path(repomine.__path__[0]).rglob("*")
    return sorted(path.stat().st_ctime_ns for path in paths if path.suffix in (".py", ".js", ".css"))

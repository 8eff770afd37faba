"""From a folder to its report, which replaces nothing but an earlier report."""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from repomine.errors import UsageError
from repomine.formatting import printable
from repomine.report import labels
from repomine.report.html.document import render, with_details
from repomine.report.pages import run_page, simulation_page, study_page
from repomine.report.pages.study_calls import FindBuiltIn
from repomine.report.parts import Document, Section, Subject
from repomine.report.report_note import ReportNote
from repomine.results import manifest
from repomine.results.makers import Drawer
from repomine.results.tables import Results
from repomine.results.trace import read_traces
from repomine.results.unfinished import mark_of
from repomine.simulation import findings

_SEAL_START = b"<!-- repomine report, format 1, sha256 "
_MANY_REPOSITORIES = 100
_LARGER_THAN_ANY_REPORT = 100_000_000
_ADVICE = "choose another file with --out"


class WrittenReport(NamedTuple):
    path: Path
    findings: list[str]
    """The sentences with which the page opens."""


class _Content(NamedTuple):
    text: bytes
    findings: list[str]


def write(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None,
    find_built_in: FindBuiltIn,
    open_results: Callable[[Path], Results],
    *,
    repo: str | None = None,
    again: Drawer | None = None,
    quiet: bool = False,
) -> WrittenReport:
    """`again` is a study whose page is drawn anew."""
    source = Path(folder).expanduser()
    if os.path.isfile(source):
        raise UsageError(f"{source} is a file; give the folder of a run or of a simulation")
    if not os.path.isdir(source):
        raise UsageError(f"there is no folder {source}")
    has_tables = (source / manifest.FILE).exists() or mark_of(source)
    results = open_results(source) if has_tables or again or repo is not None else None
    only = _repository(results, repo) if results is not None and repo is not None else None
    if results is not None and results.unfinished and not quiet:
        print(printable(f"{source}: {results.unfinished}"), file=sys.stderr)
    target = _target(source if out is None else out, only)
    earlier = _earlier_report(target)
    is_whole_run = not (only or again or (source / findings.FILE).exists())
    note = ReportNote(results) if results is not None and is_whole_run and not results.unfinished else None
    try:
        content = _renewed(earlier, note, source, find_built_in) if note else None
        if content is None:
            with _document(source, results, only, find_built_in, again) as document:
                if document.chooser and document.chooser.repositories > _MANY_REPOSITORIES and not quiet:
                    print("Drawing the repositories' pages.", file=sys.stderr)
                content = _Content(
                    render(document).encode(), list(map(labels.name, document.subject.findings))
                )
    except OSError as error:
        raise UsageError(f"cannot read {error.filename or source}: {error.strerror}") from None
    _earlier_report(target)  # The user may have put a file there meanwhile.
    _save(target, content.text + _seal(content.text))
    if note:
        note.write(content.text, content.findings)
    return WrittenReport(target, content.findings)


def _renewed(earlier: bytes, note: ReportNote, folder: Path, find_built_in: FindBuiltIn) -> _Content | None:
    """The earlier report with the details of today's run, if its findings still hold."""
    sentences = note.findings_of(earlier)
    if sentences is None:
        return None
    details = study_page.details_alone(Results(folder), _run(folder), find_built_in)
    text = with_details(earlier, details)
    return None if text is None else _Content(text, sentences)


def _run(folder: Path) -> list[Section]:
    traces = read_traces(folder)
    return [run_page.section(folder, traces)] if traces else []


def _target(out: str | os.PathLike[str], only: str | None) -> Path:
    path = Path(out).expanduser()
    if not (os.path.isdir(path) or str(out).endswith(os.sep)):
        return path
    words = re.findall(r"[\w.]+", only[-60:]) if only else []
    return path / f"{'-'.join(['report', *words])}.html"


def _repository(results: Results, typed: str) -> str:
    """The one that has this name or address, or else whose name ends so."""
    repos = results.manifest.repositories
    names = [repo.name for repo in repos]
    end = _as_path(typed)
    exact = {repo.name for repo in repos if typed in (repo.name, repo.location)}
    found = sorted(exact or {name for name in names if _as_path(name).endswith(end)})
    if len(found) > 1:
        several = labels.listed(found, 5)
        raise UsageError(f"{typed!r} fits several repositories, so give more of the name: {several}")
    if not found:
        near = [name for name in names if end.removeprefix("/") in name.lower()]
        known = labels.listed(near or names or ["none"], 5)
        noun = "finished repository" if results.is_partial else "repository"
        raise UsageError(f"the run in {results.path} has no {noun} {typed!r}; it has {known}")
    return found[0]


def _as_path(name: str) -> str:
    """`https://Host/a/b.git/` is `/host/a/b`."""
    return "/" + re.sub(r"^\w+://|(\.git)?/*$", "", name.strip().lower()).lstrip("/")


@contextmanager
def _document(
    folder: Path, results: Results | None, only: str | None, find_built_in: FindBuiltIn, again: Drawer | None
) -> Iterator[Document]:
    # A run and its replay are about all of the repositories.
    run = [] if only else _run(folder)
    simulated = None
    if (folder / findings.FILE).exists() and not only:
        simulated = simulation_page.document(findings.read_comparison(folder))
    if results is not None:
        with study_page.document(results, only, run, find_built_in, again) as document:
            yield _with_simulation(document, simulated)
    elif run:
        warning = "There are no tables yet. Run its command again."
        subject = Subject(folder.resolve().name, "A run that has not finished", run, [warning])
        yield _with_simulation(Document("run", subject, []), simulated)
    elif simulated:
        yield simulated
    else:
        raise UsageError(
            f"{folder} holds neither a run nor a simulation; give the folder that "
            "`repomine run` or `repomine simulate --out` wrote"
        )


def _with_simulation(document: Document, simulated: Document | None) -> Document:
    if simulated:
        parts = [part for section in simulated.subject.sections for part in section.parts]
        document.subject.sections.append(Section("Simulation", parts))
        document.details += simulated.details
    return document


def _seal(text: bytes) -> bytes:
    """The last line. It tells a report from the user's own page, and from a report that they edited."""
    return _SEAL_START + hashlib.sha256(text).hexdigest().encode() + b" -->\n"


def _earlier_report(path: Path) -> bytes:
    """Without its seal, or empty if there is none. Raises for any other file."""
    if not os.path.lexists(path):
        return b""
    try:
        may_be_ours = (
            path.is_file() and not path.is_symlink() and path.stat().st_size < _LARGER_THAN_ANY_REPORT
        )
        found = path.read_bytes() if may_be_ours else b""
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}; {_ADVICE}") from None
    text = found[: -len(_seal(b""))]
    if found != text + _seal(text):
        how = "was changed after repomine wrote it" if _SEAL_START in found else "was not written by repomine"
        raise UsageError(f"{path} {how}, so it is not replaced: move it, or {_ADVICE}")
    return text


def _save(path: Path, content: bytes) -> None:
    draft = path.with_name(f".repomine-{os.urandom(6).hex()}.html")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}; {_ADVICE}") from None

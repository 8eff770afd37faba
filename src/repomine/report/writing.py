"""From a folder to its report, which replaces nothing but an earlier report."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from repomine.errors import UsageError
from repomine.report import labels
from repomine.report.html.page import render
from repomine.report.html.parts import Page, Section, Subject
from repomine.report.pages import comparison, run, study
from repomine.results import manifest
from repomine.results.tables import Results
from repomine.results.trace import read_traces
from repomine.simulation import findings

_SEAL = "<!-- repomine report, format 1, sha256 {} -->\n"
_MANY = 100
_LARGEST = 100_000_000


class Written(NamedTuple):
    path: Path
    findings: list[str]
    """The sentences with which the page opens."""


def write_report(
    folder: str | os.PathLike[str], out: str | os.PathLike[str] | None = None, *, repo: str | None = None
) -> Path:
    """Draw what `repomine run` or `repomine simulate --out` left in a folder, and give the file's path.

    `out` is the file, or a folder for it. By default it is `report.html` in `folder`. With `repo`, which is
    a repository's name or the end of it, the page is about that one alone, and the file is named after it.
    """
    return write(folder, out, repo, quiet=True).path


def write(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    repo: str | None = None,
    quiet: bool = False,
) -> Written:
    source = Path(folder).expanduser()
    target = source if out is None else Path(out).expanduser()
    if os.path.isfile(source):
        raise UsageError(f"{source} is a file; give the folder of a run or of a simulation")
    if not os.path.isdir(source):
        raise UsageError(f"there is no folder {source}")
    only = None if repo is None else _repository(source, repo)
    if os.path.isdir(target) or str(out).endswith(os.sep):
        target /= "-".join(["report", *re.findall(r"[\w.]+", (only or "")[-60:])]) + ".html"
    _check(target)
    try:
        with _page(source, only) as page:
            if page.chooser and page.chooser.repositories > _MANY and not quiet:
                print("Drawing the repositories' pages, which can take a minute or two.", file=sys.stderr)
            text = render(page).encode()
    except OSError as error:
        raise UsageError(f"cannot read {error.filename or source}: {error.strerror}") from None
    _check(target)
    _save(target, text + _seal(text))
    return Written(target, list(map(labels.name, page.subject.findings)))


def _repository(folder: Path, typed: str) -> str:
    """The one that has this name or address, or else whose name ends so."""

    def plain(name: str) -> str:
        return "/" + re.sub(r"^\w+://|(\.git)?/*$", "", name.strip().lower()).lstrip("/")

    listed, end = manifest.read(folder).repositories, plain(typed)
    exact = {it.name for it in listed if typed in (it.name, it.location)}
    found = sorted(exact or {it.name for it in listed if plain(it.name).endswith(end)})
    if len(found) > 1:
        raise UsageError(
            f"{typed!r} fits several repositories, so give more of the name: {labels.listed(found, 5)}"
        )
    if not found:
        near = [it.name for it in listed if end[1:] in it.name.lower()] or [it.name for it in listed]
        raise UsageError(
            f"the run in {folder} has no repository {typed!r}; it has {labels.listed(near or ['none'], 5)}"
        )
    return found[0]


@contextmanager
def _page(folder: Path, only: str | None) -> Iterator[Page]:
    # A run and its replay are about all of the repositories.
    traces = [] if only else read_traces(folder)
    ran = [run.section(folder, traces)] if traces else []
    simulated = None
    if (folder / findings.FILE).exists() and not only:
        simulated = comparison.page(findings.read_comparison(folder))
    if (folder / manifest.FILE).exists():
        with study.page(Results(folder), only, ran) as page:
            yield _with(page, simulated)
    elif ran:
        warning = "There are no tables yet. Run its command again."
        subject = Subject(folder.resolve().name, "A run that has not finished", ran, [warning])
        yield _with(Page("run", subject, []), simulated)
    elif simulated:
        yield simulated
    else:
        raise UsageError(
            f"{folder} holds neither a run nor a simulation; give the folder that "
            "`repomine run` or `repomine simulate --out` wrote"
        )


def _with(page: Page, simulated: Page | None) -> Page:
    if simulated:
        parts = [part for section in simulated.subject.sections for part in section.parts]
        page.subject.sections.append(Section("Simulation", parts))
        page.details += simulated.details
    return page


def _seal(text: bytes) -> bytes:
    """The last line. It tells a report from the user's own page, and from a report that they edited."""
    return _SEAL.format(hashlib.sha256(text).hexdigest()).encode()


def _check(path: Path) -> None:
    if not os.path.lexists(path):
        return
    try:
        plain = path.is_file() and not path.is_symlink() and path.stat().st_size < _LARGEST
        found = path.read_bytes() if plain else b""
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}; choose another file with --out") from None
    text = found[: -len(_seal(b""))]
    if found != text + _seal(text):
        edited = _SEAL.partition("{")[0].encode() in found
        how = "was changed after repomine wrote it" if edited else "was not written by repomine"
        raise UsageError(f"{path} {how}, so it is not replaced: move it, or choose another file with --out")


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
        raise UsageError(f"cannot write {path}: {error.strerror}; choose another file with --out") from None

"""Writes a folder's report, with the built-in studies at hand to draw their pages."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from repomine.studies._loading import BUILT_IN
from repomine.studies._study import Study

if TYPE_CHECKING:
    from repomine.report.writing import WrittenReport


def write_report(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    repo: str | None = None,
    study: str | os.PathLike[str] | None = None,
    partial: bool = False,
) -> Path:
    """Draw what `repomine run` or `repomine simulate --out` left in a folder, and give the file's path.

    `out` is the file, or a folder for it. By default it is `report.html` in `folder`. With `repo`, which is
    a repository's name or the end of it, the page is about that one alone, and the file is named after it.
    With `study`, which is a study's file or folder, that study's page is drawn again. A run that has not
    finished is drawn as `load` opens it, and `partial` means the same.
    """
    return report_of(folder, out, repo=repo, study=study, partial=partial, quiet=True).path


def report_of(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    repo: str | None = None,
    study: str | os.PathLike[str] | None = None,
    partial: bool = False,
    quiet: bool = False,
) -> "WrittenReport":
    from repomine.report import writing  # It is slow to import, and most runs draw nothing.
    from repomine.runtime.run.loading import open_results

    again = None if study is None else Study(study)
    return writing.write(
        folder, out, _built_in, lambda path: open_results(path, partial), repo=repo, again=again, quiet=quiet
    )


def _built_in(name: str) -> Study | None:
    """The name comes from a manifest, so it must never be taken for a path."""
    return Study(name) if name in BUILT_IN else None

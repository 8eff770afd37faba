"""`rm.load`: the tables of a folder, whether its run has finished, is going or was stopped."""

import os
from pathlib import Path

from repomine.results import manifest
from repomine.results.tables import Results
from repomine.results.unfinished import Unfinished, mark_of
from repomine.sources.notes import say


def load(folder: str | os.PathLike[str], *, partial: bool = False) -> Results:
    """Open the tables in a run's folder.

    Of a run that is going or was stopped, they have the repositories that are finished. A notice then says
    how many those are, and so does `results.unfinished`. Their files last as long as this process.

    partial: where such a run's folder still has the whole tables of an earlier run, do not open those.
    """
    results = open_results(Path(folder), partial)
    if results.unfinished:
        say(f"{results.path}: {results.unfinished}")
    return results


def open_results(folder: Path, partial: bool) -> Results:
    folder = folder.expanduser()
    mark = mark_of(folder)
    if mark is None:
        return Results(folder)
    if (folder / manifest.FILE).exists():
        whole = Results(folder)
        record = whole.manifest
        if record.finished.timestamp() >= mark.started.timestamp():  # The run has just written them.
            return whole
        if not partial:
            total = len(record.repositories)
            whole.unfinished = Unfinished(
                is_going=mark.is_going, finished=total, total=total, earlier=record.finished
            )
            return whole
    from repomine.runtime.run.partial_tables import partial_results

    return partial_results(folder, mark.is_going)

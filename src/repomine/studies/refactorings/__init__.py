"""The functions that each commit renamed, moved, extracted or inlined, and the parameters that it changed.

A commit's functions are paired as in the study `functions`, and each kind of refactoring is read off those
pairs. That needs no other commit, so a history is mined in ranges, on all cores.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import repomine as rm

from .extractions import extractions_in, inlinings_in
from .moved_functions import Moves
from .paired import Paired, Site, UnreadFiles
from .parameters import parameter_changes


@dataclass
class Refactoring:
    kind: str
    path: str
    function: str
    old_path: str
    old_function: str
    detail: str | None


def _row(kind: str, old: Site, new: Site, detail: str | None = None) -> Refactoring:
    return Refactoring(
        kind=kind,
        path=new.path,
        function=new.function.function,
        old_path=old.path,
        old_function=old.function.function,
        detail=detail,
    )


def refactorings_in(paired: Paired) -> Iterator[Refactoring]:
    moves = Moves(paired)
    for old, new in paired.pairs():
        if not (old.name and new.name):
            continue
        if old.name != new.name and not (old.is_constructor and new.is_constructor):
            yield _row("rename function", old, new)
        if moves.has_moved(old, new):
            yield _row("move function", old, new, moves.detail(old, new))
        for change in parameter_changes(old.function, new.function):
            yield _row(change.kind, old, new, change.detail)
    for extraction in extractions_in(paired):
        yield _row("extract function", extraction.caller, extraction.helper)
    for inlining in inlinings_in(paired):
        yield _row("inline function", inlining.helper, inlining.caller)


@rm.task(version=rm.FUNCTIONS_VERSION)
def refactorings(options: rm.PathOptions, commit: rm.Commit) -> Iterator[Refactoring | rm.Failure]:
    if commit.is_merge and not commit.first_parent:
        return  # It would repeat what the commits of its branch did.
    unread = UnreadFiles()
    changes = filter(options.keeps_change, commit.changes(rm.FUNCTION_GLOBS))
    paired = Paired.of(changes, unread)
    yield from refactorings_in(paired)
    paired.dissolve()
    for path, reason in unread.reasons.items():
        yield rm.Failure(reason, path, lasting=unread.are_lasting(commit))


def study(
    repos: rm.Repos, all_files: bool = False, options: rm.CommitOptions = rm.CommitOptions()
) -> rm.Tables:
    """The functions that each commit renamed, moved, extracted or inlined, and their changed parameters.

    all_files: also read vendored and generated files, in which a new version looks like many refactorings.
    """
    paths = options.paths
    if not all_files:
        paths = replace(paths, skip_vendored=True, skip_generated=True)
    return {"refactorings": options.commits(repos).each(partial(refactorings, paths))}

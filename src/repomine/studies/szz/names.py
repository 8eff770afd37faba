"""The last name of each file that a fix changed, so that its fixes can be counted across renames."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import repomine as rm
from repomine.git.history import CommitRef
from repomine.model.commit import commits
from repomine.studies.files.renames import Renames


class FixedFile(NamedTuple):
    """A file, by the name that it had just before a fix."""

    fix: str
    path: str


class _NameChange(NamedTuple):
    path: str
    old_path: str | None = None
    status: str = "modified"


def last_names(
    repo: rm.Repo, options: rm.CommitOptions, history: Sequence[CommitRef], fixed: Iterable[FixedFile]
) -> dict[FixedFile, str]:
    """Renames are followed as in the study `files`. Only those from the first fix on can matter."""
    by_fix: dict[str, list[FixedFile]] = defaultdict(list)
    for file in fixed:
        by_fix[file.fix].append(file)
    if not by_fix:
        return {}
    first = next(place for place, commit in enumerate(history) if commit.id in by_fix)
    renames = Renames[FixedFile]()
    for commit in commits(repo.access, history[first:], options.first_parent):
        files = by_fix.get(commit.id, [])
        for file, notes in zip(
            files, renames.follow([_NameChange(file.path) for file in files]), strict=True
        ):
            notes.append(file)
        with suppress(rm.GitError):  # Its files then keep their names.
            renames.follow([change for change in commit.changes() if change.status in ("added", "renamed")])
    alive = {file.path for end in repo.snapshots("tip", **options.end) for file in end.files()}
    return {file: name for name, files in renames.by_last_name(alive).items() for file in files}

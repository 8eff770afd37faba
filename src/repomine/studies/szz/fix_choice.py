"""What the option `--fixes` stands for. Trackers are imported only for those who ask for one."""

import os
from collections.abc import Sequence

from repomine.errors import UsageError
from repomine.studies.issues.references import checked_forms
from repomine.workflow.options import CommitOptions
from repomine.workflow.streams import Repos, Rows

from .fixes import Fix, read_fixes


def choose_fixes(
    repos: Repos,
    given: Sequence[str],
    labels: Sequence[str] = (),
    options: CommitOptions | None = None,
    *,
    forms: Sequence[str] = (),
) -> tuple[Fix, ...] | Rows:
    """Turn the values of `--fixes` into the `fixes` that `suspects` takes.

    given: `issues` for the service's tracker, the files that a tracker exported, or what `read_fixes` takes.
    labels: the labels or issue types that mark bugs. By default, any with the word bug, defect or regression.
    forms: regular expressions for a project's own ways to name an issue, as in `references`.
    """
    exports = list(filter(_is_export, given))
    names_service = any(entry.lower() == "issues" for entry in given)
    if not (exports or names_service):
        if labels:
            raise UsageError("--bug-label needs --fixes issues, or a tracker's export in --fixes")
        return read_fixes(given)
    if len(given) > max(1, len(exports)):
        raise UsageError("--fixes takes one of these: `issues`, a tracker's exports, or lists of commits")
    from .bugs import bug_fixes

    return bug_fixes(repos, exports, labels, options or CommitOptions(), checked_forms(forms))


def _is_export(entry: str) -> bool:
    if not (os.path.isfile(entry) or os.path.isfile(entry.partition("#")[0])):
        return False
    from repomine.sources.lists.exports import is_export

    return is_export(entry)

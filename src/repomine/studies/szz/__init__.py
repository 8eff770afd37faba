"""For each fix, the commits that wrote the lines which it changed.

This is the algorithm of Śliwerski, Zimmermann and Zeller (2005). `definition.py` says which commits are
fixes, unless `fix_choice.py` has them from the user. `clues.py` finds the lines that each of them changed,
and `suspects.py` blames those lines.
"""

import repomine as rm

from .fix_choice import choose_fixes
from .suspects import suspects as suspects_of

WITH_UNFOUND = """
    FROM found UNION ALL BY NAME (
        SELECT id AS commit, 'no repository has this commit among those selected' AS reason,
            false AS incomplete, false AS is_latest, false AS is_test
        FROM unnest(?::VARCHAR[]) AS listed(id)
        WHERE id NOT IN (
            SELECT left(commit, size) FROM (SELECT commit FROM found UNION SELECT commit FROM failures),
            unnest(?::INTEGER[]) AS sizes(size) WHERE commit IS NOT NULL))
    ORDER BY repo, time, commit, path, line
"""
"""Adds a row for each listed fix that no repository has."""


def study(
    repos: rm.Repos,
    fixes: tuple[str, ...] = (),
    ignore_whitespace: bool = False,
    options: rm.CommitOptions = rm.CommitOptions(),
    all_files: bool = False,
    bug_label: tuple[str, ...] = (),
    tests: bool = False,
    plain: bool = False,
    reference: tuple[str, ...] = (),
) -> rm.Tables:
    """For each fixing commit, the commits that introduced the lines of source code which it changed.

    fixes: the fixing commits: ids, or a file that lists them, perhaps with the dates of their bug reports.
        `issues` takes those that closed bugs on GitHub or GitLab, and a tracker's CSV export does so too.
        Without it, those whose message matches --message, or else tells of a fix.
    ignore_whitespace: with --plain, still look through commits that changed only a line's white space.
    all_files: plain SZZ: take evidence from prose, data and tests too, and do not look through reverts. It
        implies --plain.
    bug_label: a label or an issue type that marks bugs; by default any with the word bug, defect or
        regression. Repeat it for more.
    tests: take evidence from tests too.
    plain: name the last commit that touched a line, even if it only moved it or changed its white space.
    reference: a regular expression for the project's own way to name an issue, with a group for the number:
        'ticket ([0-9]+)'. Repeat it for more.
    """
    listed = choose_fixes(repos, fixes, bug_label, options, forms=reference)
    found = suspects_of(
        repos,
        options,
        listed,
        all_files=all_files,
        ignore_whitespace=ignore_whitespace,
        tests=tests,
        plain=plain,
        forms=reference,
    )
    if isinstance(listed, rm.Rows) or not listed:
        return {"szz": found}
    ids = [fix.id for fix in listed]
    lengths = sorted(set(map(len, ids)))
    return {"szz": rm.sql(WITH_UNFOUND, ids, lengths, found=found)}

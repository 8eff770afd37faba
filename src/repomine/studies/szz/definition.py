"""What a fix is, where nobody has listed the fixes. Every study and page goes by this.

The subject says what a commit is for. The word fix in a body says little, because a squashed feature lists
the fixes that were made on the way to it. So a body counts only where it names what was fixed.
"""

import re
from collections.abc import Sequence

import repomine as rm
from repomine.studies.issues.references import read_message

_FIX = re.compile(r"(?i)(?<![a-z])(bug|hot)?fix(e[sd]|ing)?(?![a-z])")
_OTHER_TYPE = re.compile(r"(?i)(build|chore|ci|docs|feat|perf|refactor|revert|style|test)(\([^()]*\))?!?:")
"""The types of Conventional Commits."""
_REVERT = re.compile(r'Revert "')
_ADDS = re.compile(r"(?i)add(s|ed|ing)?\b")
_TRAILER = re.compile(r"(?im)^fixes:[ \t]*\S")
_MERGE_OF_REQUEST = re.compile(r"(Merge pull request #|Merged in |Merge branch '.*' into ')[^\n]*\n\s*(?=\S)")
"""The line that GitHub, Bitbucket and GitLab put above the title of a pull request."""


@rm.task(cheap=True)
def is_fix(commit: rm.Commit, *, forms: Sequence[str] = ()) -> bool:
    """Whether a commit is a fix by its message, as `szz` and `jit` judge it. Give it to `Commits.where`.

    A merge is one only if it stands for its branch, as it does with `first_parent`.

    forms: regular expressions for a project's own ways to name an issue, as in `references`.
    """
    return (commit.first_parent or not commit.is_merge) and tells_of_fix(commit.message, forms)


def tells_of_fix(message: str, forms: Sequence[str] = ()) -> bool:
    merge_line = _MERGE_OF_REQUEST.match(message)
    if merge_line:
        message = message[merge_line.end() :]
    subject, _, body = message.lstrip().partition("\n")
    if _OTHER_TYPE.match(subject) or _REVERT.match(subject):
        return False
    if _FIX.search(subject) or _TRAILER.search(body):
        return True
    if _ADDS.match(subject):
        return False
    may_say_so = "fix" in body.lower() or "closes-bug" in body.lower()  # Far quicker than reading it.
    return may_say_so and any(said.says_fixed for said in read_message(body, forms))

"""The branch, tag or commit that the address of a page in a browser shows. It takes the place of HEAD.

Such an address ends in a name and perhaps a path, as `tree/fix/login/src` does. Only the remote's refs tell
where the name ends. Git allows no branch `fix` beside `fix/login`, so at most one branch and one tag fit.
"""

import re
from collections.abc import Iterable
from itertools import accumulate

from repomine.git import history
from repomine.git.process import GitError
from repomine.git.refs import BRANCHES, TAG_DATES, TAGS, Refs
from repomine.git.store import Store

_ADDRESSED = "addressed/"
_ID = re.compile(r"[0-9a-fA-F]{7,64}")


def revision(refs: Refs, endings: Iterable[str]) -> str | None:
    """The ref or id that all addresses of one repository show. None if that is the default branch's tip."""
    names = {_named(refs, ending) for ending in endings}
    by_target = {refs.get(name, name): name for name in sorted(names)}
    if len(by_target) > 1:
        which = " and ".join(map(_spoken, by_target.values()))
        raise GitError(f"its addresses point to {which}, but a run mines it once: keep one of them")
    ((target, name),) = by_target.items()
    return None if target == refs["HEAD"] else name


def _named(refs: Refs, ending: str) -> str:
    starts = list(accumulate(ending.split("/"), "{}/{}".format))
    spellings = (kind + start for kind in ("", BRANCHES, TAGS) for start in starts)
    found = [name for name in spellings if name in refs]
    if len({refs[name] for name in found}) > 1:
        raise GitError(
            f"its address fits both a branch and a tag: write {' or '.join(map(repr, found))} after /tree/"
        )
    if found:
        return found[0]
    if _ID.fullmatch(starts[0]):
        return starts[0].lower()
    if starts[0] == "master":  # Many have renamed it since the address was copied.
        return "HEAD"
    raise _missing(ending)


def _spoken(name: str) -> str:
    return "the default branch" if name == "HEAD" else repr(name)


def _missing(ending: str) -> GitError:
    return GitError(
        f"its address points to {ending!r}, but it has no such branch, tag or commit; "
        "for the default branch, end the address after the repository's name"
    )


def as_head(store: Store, pin: Refs, name: str) -> Refs:
    """`pin` has that revision. As in a clone of one branch, only the tags in its history stay."""
    if name not in pin:
        raise _missing(name)
    tip = pin[name]
    tags = {ref for ref in pin if ref.startswith((TAGS, TAG_DATES))}
    reached = {commit.id for commit in history.walk(store, [tip])} if tags else set()
    kept = {ref: id for ref, id in pin.items() if ref not in tags or id in reached}
    return kept | {"HEAD": tip, _ADDRESSED + name: tip}


def name_in(pin: Refs) -> str | None:
    """The revision that `as_head` was given."""
    return next((ref.removeprefix(_ADDRESSED) for ref in pin if ref.startswith(_ADDRESSED)), None)

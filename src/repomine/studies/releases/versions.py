"""Reads the version in a tag's name, as projects really write them.

A tag has a prefix, numbers and a suffix: `grep-pcre2-`, `0.1.0` and `-rc.1`. The prefix gives the name of a
series, unless it is a mere mark such as `v` or `rel/`. The numbers are the first run that is joined by dots
or underscores, or else by dashes. One number alone is a version only after a mark or the repository's name,
since `issue-12` is none. The suffix says whether the version comes before or after the plain one.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal

Stage = Literal["before", "plain", "after"]

DATES = "(dates)"
"""The name for tags such as `2024-01-15`, until it is known whether they continue the other versions."""

_MARK = r"(?:v|r|ver|version|versions|rel|release|releases|tag|tags|stable)"
_LEADING_MARKS = re.compile(rf"^(?:{_MARK}/)+", re.IGNORECASE)
_LAST_MARKS = re.compile(rf"(?:(?:^|[-_./@ ]+){_MARK})+[-_./@ ]*$", re.IGNORECASE)
_CANDIDATES = re.compile(r"alpha|beta|rc", re.IGNORECASE)
_UNSTABLE_SERIES = re.compile(r"nightly|daily|weekly|snapshot|canary|dev", re.IGNORECASE)
_BOOKMARK = re.compile(
    r"(?:before|after|backup|archive|archived)(?:[-_/].*)?"
    r"|pre|post|old|tmp|temp|test|wip|merge|merged|branch|start|end|issue|bug|pr|build|deploy",
    re.IGNORECASE,
)
"""A prefix that marks a place in history, and no release."""

_DATE = r"(?:19|20)\d\d-[01]\d-[0-3]\d(?!\d)"
_NUMBERS = tuple(
    re.compile(rf"(?<!\d)(?:{numbers})", re.ASCII)
    for numbers in (rf"{_DATE}(?:[-.]\d+)*|\d+(?:\.\d+)+|\d+(?:_\d+)+", r"(?<![a-uw-z])\d+(?:-\d+)+", r"\d+")
)
_STARTS_WITH_ONE_NUMBER = re.compile(r"v?(\d+)(?=[-_.]?[a-z]{2})", re.IGNORECASE | re.ASCII)
_IS_DATE = re.compile(rf"{_DATE}.*|(?:19|20)\d\d[01]\d[0-3]\d")
_LONGEST_NUMBER = 14
_LONGEST_BARE_NUMBER = 4

_SAYS_NOTHING = {"final", "release", "released", "ga", "stable", "lts"}
_AFTER = {"post", "sp", "sr", "p", "pl", "patch", "u", "update", "hotfix", "fix"}
_MATURITY = {
    **dict.fromkeys(("dev", "snapshot", "nightly", "canary"), 0),
    **dict.fromkeys(("a", "alpha"), 1),
    **dict.fromkeys(("b", "beta"), 2),
    **dict.fromkeys(("m", "milestone"), 3),
    **dict.fromkeys(("c", "cr", "rc"), 5),
}
_OTHER_MATURITY = 4
_STAGES = ("before", "plain", "after")

_Step = tuple[int, str, int]
"""One word or number of a suffix, so that they compare: its maturity, its text and its value."""


@dataclass(frozen=True)
class Version:
    name: str
    """Of its series. It is empty where the prefix is only a mark."""
    text: str
    numbers: tuple[int, ...]
    stage: Stage = "plain"
    steps: tuple[_Step, ...] = ()
    has_bare_letter: bool = False
    """As `1.1.1b`, which is a patch in some projects and a beta in others."""

    @property
    def is_prerelease(self) -> bool:
        return self.stage == "before"

    @property
    def key(self) -> tuple[tuple[int, ...], int, tuple[_Step, ...]]:
        """Sorts versions. It is equal for `1.2` and `1.2.0.Final`."""
        numbers = list(self.numbers)
        while numbers and not numbers[-1]:
            numbers.pop()
        return tuple(numbers), _STAGES.index(self.stage), self.steps

    def at(self, stage: Stage) -> "Version":
        return replace(self, stage=stage)


def version_in(tag: str, project: str) -> Version | None:
    """`project` is the repository's own name."""
    span = _numbers_in(tag)
    if span is None:
        return None
    start, end = span
    prefix = tag[:start]
    written = tag[start:end]
    suffix = tag[end:]
    unmarked = _LAST_MARKS.sub("", prefix)
    name = _LEADING_MARKS.sub("", unmarked).rstrip("-_./@ ")
    parts = re.split(r"[-._]", written)
    if _BOOKMARK.fullmatch(name) or max(map(len, parts)) > _LONGEST_NUMBER:
        return None
    is_date = bool(_IS_DATE.fullmatch(written))
    if len(parts) == 1 and not is_date:
        is_marked = unmarked != prefix or prefix.endswith("@") or is_named_after(name, project)
        if not (is_marked or (not prefix and not suffix and len(written) <= _LONGEST_BARE_NUMBER)):
            return None
    text = (written if is_date else ".".join(parts)) + suffix
    version = Version(name or (DATES if is_date else ""), text, tuple(map(int, parts)))
    if _CANDIDATES.fullmatch(name):  # As in `rc-8_10_0-1`.
        return _with_suffix(replace(version, name=""), f"-{name}{suffix}")
    if _UNSTABLE_SERIES.fullmatch(name):
        return _with_suffix(version, f"-{name}{suffix}")
    return _with_suffix(version, suffix)


def plain_name(name: str) -> str:
    """Letter case and the kind of separator make no other series."""
    return re.sub(r"[-_. ]+", "-", name.casefold())


def is_named_after(name: str, project: str) -> bool:
    return bool(name) and plain_name(name.rpartition("/")[2]) == plain_name(project)


def _numbers_in(tag: str) -> tuple[int, int] | None:
    first = _STARTS_WITH_ONE_NUMBER.match(tag)
    if first and tag[0] in "vV":  # The numbers in `v2-beta.1.4` belong to the suffix.
        return first.span(1)
    for pattern in _NUMBERS:
        found = pattern.search(tag)
        if found:
            return found.span()
    return None


def _with_suffix(version: Version, suffix: str) -> Version | None:
    suffix, _, build = suffix.casefold().partition("+")
    words = [word for word in re.findall(r"[0-9]+|[^\W0-9_]+", suffix) if word not in _SAYS_NOTHING]
    if words[:1] == ["x"] or "/" in suffix:  # `2.1.x` names a branch.
        return None
    builds = tuple(map(_step, re.findall(r"[0-9]+", build)))
    if not words:
        return replace(version, steps=builds)
    if len(words) == 1 and len(words[0]) == 1 and words[0].isalpha():
        letter = ((_OTHER_MATURITY, words[0], 0),)
        return replace(version, stage="before", steps=letter, has_bare_letter=suffix == words[0])
    stage: Stage = "after" if words[0] in _AFTER else "before"
    return replace(version, stage=stage, steps=(*map(_step, words), *builds))


def _step(word: str) -> _Step:
    if word.isdecimal():
        return -1, "", int(word[:_LONGEST_NUMBER])
    if word in _MATURITY:
        return _MATURITY[word], "", 0
    return _OTHER_MATURITY, word, 0

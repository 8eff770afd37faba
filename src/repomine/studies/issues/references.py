"""The issues and pull requests that a commit's message names.

Each hyperlink is first replaced by its target, which decides whose issue it is. One pattern then finds every
form of reference. The text since the reference before it tells whether it closes: that text ends in a
keyword, or it only joins this one to a closing one, as in `Fixes #1, #2 and #3`.

Only ASCII letters and digits join a reference to its neighbours, since Chinese has no spaces, and branches
have underscores and slashes in their place.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from repomine.errors import UsageError

from .hyperlinks import replace_hyperlinks

_FIXES = r"fix(?:e[sd]|ing)?"
_CLOSES = rf"clos(?:e[sd]?|ing)|{_FIXES}|resolv(?:e[sd]?|ing)"
_DIGITS = r"[1-9][0-9]{0,8}"
_NUMBER = rf"{_DIGITS}(?![0-9A-Za-z]|[.-][0-9])"
_PROJECT = r"[\w.-]{1,100}(?:/[\w.-]{1,100}){1,20}?"
_KEY = rf"[A-Z][A-Z0-9_]{{1,19}}-{_NUMBER}"
_WORD_START = r"(?<![0-9A-Za-z])"
_SITE = r"https?://[!-~]{1,200}?"
_REST_OF_ADDRESS = r"(?:[/#?&][\w/#?&=%-]*)?"
_FORMS = (
    rf"https?://(?P<page>{_PROJECT}|[\w.-]{{1,100}}:[0-9]+/{_PROJECT})(?:/-)?"
    rf"/(?P<section>issues|work_items|pull|merge_requests)/(?P<paged>{_NUMBER}){_REST_OF_ADDRESS}",
    rf"{_SITE}/browse/(?P<browsed>{_KEY}){_REST_OF_ADDRESS}",
    rf"(?=https?://(?P<host>[\w.:-]{{1,100}}))"
    rf"(?:{_SITE}/(?:show_bug\.cgi\?id=|\+bug/)|https?://(?:bugzil\.la|(?:bugs\.)?launchpad\.net/bugs)/)"
    rf"(?P<shown>{_NUMBER}){_REST_OF_ADDRESS}",
    r"https?://[!-~]+",  # Nothing else in an address is a reference.
    # Gerrit's footers, as in `Closes-Bug: #12`.
    rf"{_WORD_START}(?i:(?P<footer>closes|fixes|partial|related)-bug):?[ \t]*#?(?P<footed>{_NUMBER})",
    # Bugzilla's `Bug 12`, `BUG: 12`, `b=12` and `rhbz#12`. `Bug #12` is left to the next form.
    rf"{_WORD_START}(?P<word>(?i:bug(?:[:=][ \t]*|[ \t_-]?)|(?:bugzilla|(?:rh)?bz)[:=]?[ \t]?#?)|(?<!\S)b=)"
    rf"(?P<worded>{_NUMBER})",
    rf"(?:(?<![\w/.-])(?P<project>{_PROJECT})(?<![_-])|{_WORD_START}(?i:issue|bug|pr|{_CLOSES})|(?<![0-9A-Za-z&]))"
    rf"(?P<sign>[#\uff03!])(?P<signed>{_NUMBER})",
    rf"{_WORD_START}(?i:gh)-(?P<short>{_DIGITS})(?![0-9A-Za-z])",
    rf"(?<![0-9A-Za-z.])(?<![A-Z]-)(?<!\bx-)(?P<key>{_KEY})",
)
_REFERENCE = re.compile("|".join(_FORMS), re.ASCII)
_KEYWORD = re.compile(
    rf"(?ai)(?<![0-9a-z-])(?<!not )(?<!n't )(?P<keyword>{_CLOSES})"
    r"[:\uff1a_]?[ \t]*(?:(?:issue|bug)s?[ \t_]*)?[\[(<]?$"
)
_AND = re.compile(r"(?i)[ \t]*(?:[,/\uff0c\u3001]|,?[ \t]*and|&)?[ \t]*")
_WHOLE_NUMBER = re.compile(rf"(?<![0-9])0*({_DIGITS})(?![0-9])")
_LONGEST_KEYWORD = 40
_LONGEST_AND = 8
_STANDARDS = re.compile(
    r"(.*_)?(AES|ANSI|A?GPL|BASE|BSD|CC|CP|CRC|CVE|CWE|DES|ECMA|EUC|FIPS|GHSA|HTTP|IEC|IEEE|IPV|ISO|JEP|JSR|KOI8"
    r"|LATIN|LGPL|MD|MPL|NTLM|PEP|PKCS|POSIX|RFC|RSA|SHA[23]?|SSL|TLS|UCS|UTC|GMT|UTF|WIN(DOWS)?|X86|COVID)-.*"
)
"""What looks like a Jira key, but is none."""


class Reference(NamedTuple):
    """An issue or a pull request that a commit's message names.

    number: its number.
    """

    number: int
    kind: str | None
    """`issue`, `pull`, `jira`, or `bug` for Bugzilla and Launchpad. None for `#12`, which on GitHub can be
    either of the first two."""
    closes: bool
    """Whether a closing keyword comes before it, or before the list that it is in."""
    project: str | None = None
    """Where the message says which: `pallets/flask`, `github.com/pallets/flask`, Jira's `LANG`, or the
    host of a Bugzilla."""


class Said(NamedTuple):
    """A reference, with how the message put it."""

    reference: Reference
    says_fixed: bool
    """Whether it is called fixed. Features and pull requests are closed and resolved too."""
    is_own_form: bool


class _PlaceInText(NamedTuple):
    start: int
    end: int
    reference: Reference | None
    """None for what only looks like one. It `closes` if its form alone says so."""
    says_fixed: bool = False
    is_own_form: bool = False


def references(message: str, forms: Sequence[str] = ()) -> Iterator[Reference]:
    """Find the issues and pull requests that a message names.

    It reads `#12`, `GH-12`, `!12`, `owner/name#12`, the address of a page, keys such as `LANG-1234`,
    `Closes-Bug: #12` and `Bug 12`.

    forms: regular expressions for a project's own forms, as for `--reference`.
    """
    return (said.reference for said in read_message(message, forms))


def read_message(message: str, forms: Sequence[str] = ()) -> Iterator[Said]:
    text = replace_hyperlinks(message, _instead_of_hyperlink)
    # Of two that overlap, the first counts, and of two that start together the project's own.
    places = sorted([*_own_places(text, forms), *_usual_places(text)], key=lambda place: place.start)
    end = 0
    closes = False
    says_fixed = False
    for place in places:
        if place.start < end:
            continue
        before = text[end : place.start]
        end = place.end
        continues_list = closes and len(before) <= _LONGEST_AND and _AND.fullmatch(before)
        if not continues_list:
            keyword = _KEYWORD.search(before[-_LONGEST_KEYWORD:])
            closes = keyword is not None
            says_fixed = keyword is not None and keyword["keyword"].lower().startswith("fix")
        if place.reference:
            closes = closes or place.reference.closes
            says_fixed = says_fixed or place.says_fixed
            yield Said(place.reference._replace(closes=closes), says_fixed, place.is_own_form)


def checked_forms(forms: Iterable[str]) -> tuple[str, ...]:
    """The values of `--reference`. A wrong one is refused before anything is mined."""
    checked = (forms,) if isinstance(forms, str) else tuple(forms)
    for form in checked:
        try:
            re.compile(form)
        except re.error as error:
            raise UsageError(f"--reference {form}: it is not a regular expression: {error}") from None
    return checked


def _instead_of_hyperlink(label: str, target: str) -> str:
    if not any(place.reference for place in _usual_places(target)):
        # It leads out of every tracker that is known, so a number in its label is someone else's.
        return re.sub(r"(?i)(?:[#!]|\bgh-)[0-9]+", "", label) + f" {target} "
    keyword = re.match(rf"(?ai)\s*(?:{_CLOSES})\b", label)
    return f"{keyword[0]} {target} " if keyword else f"{target} "


def _usual_places(text: str) -> Iterator[_PlaceInText]:
    for found in _REFERENCE.finditer(text):
        # In `fixes#12`, the keyword is part of the match.
        start = found.start("sign") if found["sign"] and not found["project"] else found.start()
        reference = _reference(found)
        says_fixed = bool(found["footer"] and reference and reference.closes)
        yield _PlaceInText(start, found.end(), reference, says_fixed)


def _reference(found: re.Match[str]) -> Reference | None:
    key = found["key"] or found["browsed"]
    if key:
        return None if _STANDARDS.fullmatch(key) else _jira(key)
    if found["page"]:
        kind = "issue" if found["section"] in ("issues", "work_items") else "pull"
        return Reference(int(found["paged"]), kind, closes=False, project=found["page"].removeprefix("www."))
    if found["shown"]:
        return Reference(int(found["shown"]), "bug", closes=_is_bug_footer(found), project=found["host"])
    if found["footer"]:
        return Reference(int(found["footed"]), "bug", closes=found["footer"].lower() in ("closes", "fixes"))
    if found["word"]:
        closes = _opens_subject(found) or found["word"].rstrip().endswith((":", "="))
        host = "bugzilla.redhat.com" if found["word"].lower().startswith("rhbz") else None
        return Reference(int(found["worded"]), "bug", closes=closes, project=host)
    if found["sign"] == "!":
        return Reference(int(found["signed"]), "pull", closes=False, project=found["project"])
    number = found["signed"] or found["short"]
    return Reference(int(number), None, closes=False, project=found["project"]) if number else None


def _opens_subject(found: re.Match[str]) -> bool:
    """Where Bugzilla is used, `Bug 12 - ...` and `[Bug 12] ...` name the bug that the commit is for."""
    return found.start() <= 1 and found.string[: found.start()] in ("", "[", "(")


def _is_bug_footer(found: re.Match[str]) -> bool:
    """Whether an address follows `Bug:` or `Bugzilla:` at the start of its line."""
    before = found.string[max(0, found.start() - _LONGEST_KEYWORD) : found.start()]
    return bool(re.search(r"(?i)\n(?:closes-)?bug(?:zilla)?:[ \t]*\Z", before))


def _jira(key: str) -> Reference:
    project, _, number = key.partition("-")
    return Reference(int(number), "jira", closes=False, project=project.upper())


def _own_places(text: str, forms: Sequence[str]) -> Iterator[_PlaceInText]:
    """A form's group holds a number or a Jira key. Without a group, the last number of the match counts."""
    for form in forms:
        for found in re.finditer(form, text, re.IGNORECASE | re.MULTILINE):
            groups = [group for group in found.groups() if group]
            keys = [group for group in groups if re.fullmatch(rf"[A-Za-z]\w*-{_DIGITS}", group)]
            numbers = _WHOLE_NUMBER.findall(" ".join(groups)) or _WHOLE_NUMBER.findall(found[0])
            if keys:
                yield _PlaceInText(found.start(), found.end(), _jira(keys[0]), is_own_form=True)
            elif numbers:
                reference = Reference(int(numbers[-1]), "issue", closes=False)
                yield _PlaceInText(found.start(), found.end(), reference, is_own_form=True)

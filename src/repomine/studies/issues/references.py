"""The issues and pull requests that a commit's message names.

One pattern finds every form of reference. The text since the reference before it then tells whether it
closes: that text ends in a keyword, or it only joins this one to a closing one, as in `Fixes #1, #2 and #3`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_CLOSES = r"clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)"
_NUMBER = r"[1-9][0-9]{0,8}(?![\w-]*\w|\.[0-9])"
_PROJECT = r"[\w.-]{1,100}(?:/[\w.-]{1,100}){1,20}?"
_REFERENCE = re.compile(
    rf"https?://(?P<page>{_PROJECT}|[\w.-]{{1,100}}:[0-9]+/{_PROJECT})(?:/-)?"
    rf"/(?P<section>issues|pull|merge_requests)/(?P<paged>{_NUMBER})"
    rf"|https?://[^\s]{{1,200}}/browse/(?P<browsed>[A-Z][A-Z0-9_]{{1,19}}-{_NUMBER})"
    r"|https?://\S+"  # Nothing else in an address is a reference.
    rf"|(?<![\w&/.-])(?:(?P<project>{_PROJECT})|(?i:issue|bug|pr|{_CLOSES}))?(?P<sign>[#!])(?P<signed>{_NUMBER})"
    rf"|(?<![\w-])(?i:gh)-(?P<short>[1-9][0-9]{{0,8}})\b"
    r"|(?<![\w.-])(?P<key>[A-Z][A-Z0-9_]{1,19}-[1-9][0-9]{0,8})(?![0-9A-Za-z]|[.-][0-9])"
)
_KEYWORD = re.compile(
    rf"(?i)(?<![\w-])(?<!not )(?<!n't )(?:{_CLOSES}):?[ \t]*(?:(?:issue|bug)s?[ \t]*)?[\[(]?$"
)
_AND = re.compile(r"(?i)[ \t]*(?:,|,?[ \t]*and|&)?[ \t]*")
_LONGEST_KEYWORD = 40
_LONGEST_AND = 8
_STANDARDS = re.compile(
    r"(AES|ANSI|A?GPL|BASE|BSD|CC|CP|CRC|CVE|CWE|DES|ECMA|EUC|FIPS|GHSA|HTTP|IEC|IEEE|IPV|ISO|JEP|JSR|KOI8|LATIN"
    r"|LGPL|MD|MPL|NTLM|PEP|PKCS|POSIX|RFC|RSA|SHA[23]?|SSL|TLS|UCS|UTC|GMT|UTF|WIN(DOWS)?|X86|COVID)-.*"
)
"""What looks like a Jira key, but is none."""


class Reference(NamedTuple):
    """An issue or a pull request that a commit's message names.

    number: its number.
    """

    number: int
    kind: str | None
    """`issue`, `pull` or `jira`. None for `#12`, which on GitHub can be either of the first two."""
    closes: bool
    """Whether a closing keyword comes before it, or before the list that it is in."""
    project: str | None = None
    """Where the message says which: `pallets/flask`, `github.com/pallets/flask`, or Jira's `LANG`."""


def references(message: str) -> Iterator[Reference]:
    """Find the issues and pull requests that a message names.

    It reads `#12`, `GH-12`, `!12`, `owner/name#12`, the address of a page, and keys such as `LANG-1234`.
    """
    end = 0
    closes = False
    for found in _REFERENCE.finditer(message):
        # In `fixes#12`, the keyword is part of the match.
        start = found.start("sign") if found["sign"] and not found["project"] else found.start()
        before = message[end:start]
        end = found.end()
        follows_closing = closes and len(before) <= _LONGEST_AND and _AND.fullmatch(before)
        closes = bool(follows_closing or _KEYWORD.search(before[-_LONGEST_KEYWORD:]))
        key = found["key"] or found["browsed"]
        number = found["signed"] or found["short"]
        if key:
            project, _, number = key.partition("-")
            if not _STANDARDS.fullmatch(key):
                yield Reference(number=int(number), kind="jira", closes=closes, project=project)
        elif found["page"]:
            yield Reference(
                number=int(found["paged"]),
                kind="issue" if found["section"] == "issues" else "pull",
                closes=closes,
                project=found["page"].removeprefix("www."),
            )
        elif number:
            kind = "pull" if found["sign"] == "!" else None
            yield Reference(number=int(number), kind=kind, closes=closes, project=found["project"])

"""Replaces people's names, addresses and logins.

A pseudonym is a keyed hash of the text that it stands for, so equal texts stay equal in every table. The key
is random and lives only in this object. An address counts without its letter case, and stays an address:

    Ann Lee          person-3f9c0a1b72de
    ann@example.org  person-90ab41c7d2e5@example.invalid

How much is replaced depends on what is known of a value:

| The value | What is replaced |
|---|---|
| stands for a person (`person`) | all of it |
| may be anything (`cell`) | all of it if it is a known name or login, and otherwise as in free text |
| is free text (`text`) | addresses, the people in trailers, known full names, and known logins after `@` |

A single word in free text is left alone, since a person may well be called `test` or `Will`.
"""

import hmac
import os
import re
from collections import defaultdict

PATTERN = r"person-[0-9a-f]{12}"
_DOMAIN = "@example.invalid"

_PSEUDONYM = re.compile(rf"{PATTERN}({re.escape(_DOMAIN)})?")
_ADDRESS = re.compile(r"(?<![\w.+%-])[\w.+%-]+(?:\[bot\])?@[\w-]+(?:\.[\w-]+)*")
_PUBLIC_ADDRESS = re.compile(r"(?!git@)[^@]+@(?!\dx\.)[\w.-]+\.[^\W\d_]{2,}")
"""Unlike `git@github.com`, `logo@2x.png` and `react@18.2.0`."""
_NAME_AND_ADDRESS = re.compile(r"(?P<name>[^<>]*)<(?P<address>[^<>]*)>")
_TRAILER = re.compile(
    r"(?im)^(?P<label>[ \t>*#+-]{0,20}"
    r"(?:[a-z-]{1,40}-by|(?:co-?|original-)?authors?|committer|reviewers?|b?cc|thanks-to):[ \t]*)"
    r"(?P<people>\S[^\r\n]*)"
)
_BEFORE_AN_ADDRESS = re.compile(rf"(?<![\w.'-])(?:[A-ZÀ-Þ][\w.'-]{{0,40}} ){{1,4}}(?=<{PATTERN}@)")
"""Words with capitals, which are its owner's name."""
_MERGED_FROM = re.compile(r"(?m)^(Merge pull request #\d+ from )([\w.-]+)")
_MENTION = re.compile(r"(?<![\w.])@([\w-]+(?:\.[\w-]+)*)")
_LOGIN_IN_ADDRESS = re.compile(r"(?:\d+[+-])?([\w.-]+)@users\.noreply\.[\w.]+")
_WORD = re.compile(r"[^\W_]+")


class Pseudonyms:
    def __init__(self) -> None:
        self._key = os.urandom(32)
        self._known: set[str] = set()
        self._spellings: dict[str, str] = {}
        """The first spelling of each name and login, by its lower case."""
        self._full_names: dict[str, set[int]] = defaultdict(set)
        """By their first word in lower case: the lengths of the names that have several words."""

    def learn(self, person: str) -> None:
        """Take note of a name, a login, an address, or a name with an address."""
        both = _NAME_AND_ADDRESS.fullmatch(person.strip())
        for part in both.groups() if both else [person]:
            self._learn_one(part.strip())

    def learn_from_text(self, text: str) -> None:
        for trailer in _TRAILER.finditer(text):
            if _NAME_AND_ADDRESS.fullmatch(trailer["people"].strip()):
                self.learn(trailer["people"])
        for _, login in _MERGED_FROM.findall(text):
            self.learn(login)

    def knows(self, value: str) -> bool:
        return value.strip() in self._known or value.strip() in self._spellings

    def person(self, value: str) -> str:
        both = _NAME_AND_ADDRESS.fullmatch(value.strip())
        if both:
            return f"{self._of(both['name'])} <{self._of(both['address'])}>".lstrip()
        return self._of(value)

    def cell(self, value: str) -> str:
        return self._of(self._as_known(value.strip())) if self.knows(value) else self.text(value)

    def text(self, value: str) -> str:
        if ":" in value:
            value = _TRAILER.sub(self._in_trailer, value)
        if "@" in value:
            value = _ADDRESS.sub(self._in_address, value)
            value = _MENTION.sub(self._in_mention, value)
        value = _MERGED_FROM.sub(lambda merge: merge[1] + self._of(merge[2]), value)
        value = self._without_full_names(value)
        if _DOMAIN in value:
            value = _BEFORE_AN_ADDRESS.sub(lambda name: f"{self._of(name[0])} ", value)
        return value

    def _learn_one(self, name: str) -> None:
        if not name or name in self._known or _PSEUDONYM.fullmatch(name):
            return
        self._known.add(name)
        self._spellings.setdefault(name.lower(), name)
        login = _LOGIN_IN_ADDRESS.fullmatch(name)
        if login:
            self._learn_one(login[1])
        first_word = _WORD.match(name)
        is_several_words = " " in name or not name.isascii()  # Many scripts put no space into a name.
        if first_word and is_several_words and len(name) > 1:
            self._full_names[first_word[0].lower()].add(len(name))

    def _as_known(self, written: str) -> str:
        return written if written in self._known else self._spellings[written.lower()]

    def _of(self, value: str) -> str:
        value = value.strip()
        if not value or _PSEUDONYM.fullmatch(value):
            return value
        is_address = "@" in value[1:]
        hashed = value.lower() if is_address else value.removeprefix("@")
        pseudonym = "person-" + hmac.digest(self._key, hashed.encode(errors="replace"), "sha256")[:6].hex()
        return pseudonym + _DOMAIN if is_address else pseudonym

    def _in_trailer(self, trailer: re.Match[str]) -> str:
        is_credit = "-by:" in trailer["label"].lower() and not trailer["people"].startswith("{")
        if not (is_credit or "@" in trailer["people"] or self.knows(trailer["people"])):
            return trailer[0]  # Such as `author: str` in code, or `Author: {name}` in a prompt.
        people = re.split(r"(?<=>)[ \t]*,[ \t]*", trailer["people"])
        return trailer["label"] + ", ".join(map(self.person, people))

    def _in_address(self, found: re.Match[str]) -> str:
        address = found[0]
        is_personal = _PUBLIC_ADDRESS.fullmatch(address) or address.lower() in self._spellings
        return self._of(address) if is_personal else address

    def _in_mention(self, found: re.Match[str]) -> str:
        login = self._spellings.get(found[1].lower())
        return f"@{self._of(login)}" if login else found[0]

    def _without_full_names(self, text: str) -> str:
        """At each word, the longest known name that begins there. The work does not grow with the people."""
        parts = []
        done = 0
        for word in _WORD.finditer(text):
            lengths = self._full_names.get(word[0].lower())
            if not lengths or word.start() < done:
                continue
            for length in sorted(lengths, reverse=True):
                end = word.start() + length
                written = text[word.start() : end]
                if written.lower() in self._spellings and not text[end : end + 1].isalnum():
                    parts += [text[done : word.start()], self._of(self._as_known(written))]
                    done = end
                    break
        return "".join([*parts, text[done:]])

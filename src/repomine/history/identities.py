"""Which of a history's names and addresses are one person.

Each rule gives an identity a key, and identities that share a key are joined. No rule compares pairs, so
the work grows with the number of identities. A name or an address that strangers share gives no key.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from repomine.git.process import text
from repomine.history.people import Mailmap, NameAndEmail

_BOT = re.compile(
    r"\[bot\]|[-_]bot( <|@)|<bot@"
    r"|^(dependabot|renovate|greenkeeper|github[- ]actions?|pre-commit-ci|imgbot|travis[- ]ci|weblate)"
    r"( ?bot)? <",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    "(|root|unknown|unknown(user|author|name)|none|null|devnull|nil|na|nobody|anon|anonymous(user|coward)?"
    "|ghost|no(author|name|email|mail)|(system)?admin(istrator)?|user(name)?|owner|guest|default|dummy|fake|foo"
    "|test(user|er)?|you|(your|my)(full|user)?(name|email|mail|emailaddress)(here)?|name|email|author"
    "|first(name)?last(name)?|(john|jane)doe|example|invalid|someone|ubuntu|debian|vagrant|pi|ec2user"
    "|(ec2default|cloud|git|github|gitlab|livesession|superdomain|super)user|git|github|gitlab|svn|cvs"
    r"|wwwdata|apache|docker|jenkins|build|builder|ci|deploy|developer)\d*",
    re.IGNORECASE,
)
_NO_REPLY = re.compile(r"no[-_.]?reply|do[-_.]?not[-_.]?reply")
_ACCOUNT = re.compile(r"(?:(\d+)[+-])?([^@]+)@users\.noreply\.(git(?:hub|lab)\.com)")
_PUNCTUATION = re.compile(r"[ -/:-@\[-`{-~]")
_RELAYED = " via "
"""A mailing list puts its own name behind the sender's, and its own address in place of theirs."""
_RULES = ("same address", "same account", "same full name", "same handle", "same name and mailbox")
"""The surest first."""
_STRANGERS = 3
"""An address with so many unrelated full names is a team's or a service's."""
_HANDLE = 6
"""A single word of fewer letters is too common to be one person's."""


class Identity(NamedTuple):
    name: str
    email: str

    def __str__(self) -> str:
        return f"{self.name} <{self.email}>"


@dataclass(frozen=True)
class Person:
    """One person, with all of their names and addresses joined.

    id: their main address in lower case, or `name <address>` if that address is not theirs alone.
    name, email: those of their main identity.
    is_bot: whether they are a bot.
    """

    id: str
    name: str
    email: str
    is_bot: bool


class Alias(NamedTuple):
    """Whose a recorded identity is, and why: `reason` says what it has in common with the identity `via`."""

    person: Person
    reason: str
    via: Identity | None = None


class Corrections(Mailmap):
    """A user's mailmap, which has the last word. A no-break space, as pasted text has it, is a space."""

    def __init__(self, content: bytes) -> None:
        super().__init__(_spaced(content))

    def lists(self, name: bytes, email: bytes) -> bool:
        return (_spaced(name).lower(), email.lower()) in self._by_both or email.lower() in self._by_email

    def apply(self, name: bytes, email: bytes) -> NameAndEmail:
        return super().apply(_spaced(name), email) if self.lists(name, email) else (name, email)


def _spaced(words: bytes) -> bytes:
    return words.replace("\N{NO-BREAK SPACE}".encode(), b" ")


@lru_cache(1 << 14)
def is_bot(name: str, email: str) -> bool:
    return bool(_BOT.search(f"{name} <{email}>"))


@lru_cache(1 << 14)
def _words(name: str) -> tuple[str, ...]:
    """Without accents, letter case and punctuation."""
    if not name.isascii():
        name = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    return tuple(_PUNCTUATION.sub(" ", name.casefold()).split())


def _is_placeholder(name: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch("".join(_words(name))))


def _full_name(words: tuple[str, ...]) -> tuple[str, ...]:
    """In any order. It is empty for a single word, even beside initials."""
    # Chinese, Japanese and Korean names are written without spaces.
    parts = sum(len(word) if word[0] >= "\u1100" else len(word) > 1 for word in words)
    return tuple(sorted(words)) if parts > 1 else ()


def _is_personal(identity: Identity) -> bool:
    mailbox, _, host = (email := identity.email.lower()).partition("@")
    if _RELAYED in identity.name:
        return False
    if account := _ACCOUNT.fullmatch(email):
        return not _is_placeholder(account[2])
    # People give these mailboxes to their own domains too.
    if mailbox in ("git", "github", "gitlab", "email"):
        return "." in host and not re.search(r"git(hub|lab)|example|e?mail\.|local|\(none\)", host)
    return not (_is_placeholder(mailbox) or _NO_REPLY.search(email))


def _shared_addresses(identities: Collection[Identity]) -> set[str]:
    seen: dict[str, set[str]] = defaultdict(set)
    strangers: Counter[str] = Counter()
    for name, email in identities:
        if len(words := _words(name)) > 1:
            strangers[email.lower()] += seen[email.lower()].isdisjoint(words)
            seen[email.lower()].update(words)
    shared = {email for email, count in strangers.items() if count >= _STRANGERS}
    return shared | {it.email.lower() for it in identities if not _is_personal(it)}


def _keys(identity: Identity, shared: set[str], common: set[str]) -> Iterator[tuple[str, Hashable]]:
    """`common` are the words of full names, which are no one's handle."""
    email, words = identity.email.lower(), _words(identity.name.partition(_RELAYED)[0])
    mailbox = None
    if email not in shared:
        yield "same address", email
        if account := _ACCOUNT.fullmatch(email):
            yield from (("same account", (part, account[3])) for part in account.group(1, 2) if part)
        mailbox = "".join(_words(account[2] if account else email.partition("@")[0]))
    if _PLACEHOLDER.fullmatch(joined := "".join(words)):
        return
    handles = [] if identity.name.isalpha() and identity.name.istitle() else [joined]  # Michael is no handle.
    if full := _full_name(words):
        yield "same full name", full
        if mailbox and mailbox.rstrip("0123456789") == words[0][0] + words[-1]:
            handles.append(words[0][0] + words[-1])
    yield from (("same handle", it) for it in handles if len(it) >= _HANDLE and it not in common)
    if mailbox and mailbox != joined:  # Many an Alex is alex@.
        yield "same name and mailbox", (joined, mailbox)


class _Groups:
    """Disjoint sets. Two that each hold a `settled` identity stay apart."""

    def __init__(self, settled: set[Identity]) -> None:
        self.links: dict[Identity, list[tuple[Identity, str]]] = defaultdict(list)
        self._above: dict[Identity, Identity] = {}
        self._settled = settled

    def find(self, it: Identity) -> Identity:
        while (above := self._above.get(it)) is not None:
            self._above[it] = it = self._above.get(above, above)
        return it

    def join(self, one: Identity, other: Identity, reason: str) -> None:
        top, under = sorted((self.find(one), self.find(other)), key=lambda it: it not in self._settled)
        if top != under and under not in self._settled:
            self._above[under] = top
            self.links[one].append((other, reason))
            self.links[other].append((one, reason))

    def paths(self, start: Identity) -> dict[Identity, tuple[str, Identity | None]]:
        """The members of a group, each with the link that leads toward `start`."""
        found: dict[Identity, tuple[str, Identity | None]] = {start: ("main identity", None)}
        for it in (due := [start]):
            for other, reason in self.links[it]:
                if other not in found:
                    found[other] = reason, it
                    due.append(other)
        return found


def merge(
    commits: Mapping[NameAndEmail, int], mailmap: Mailmap, own: Corrections
) -> dict[NameAndEmail, Alias]:
    """`commits` counts those of each recorded identity, and `mailmap` is the repository's."""
    mapped: dict[NameAndEmail, tuple[Identity, str | None]] = {}
    weights: Counter[Identity] = Counter()
    settled, gathering = set[Identity](), set[Identity]()
    for recorded, count in sorted(commits.items()):
        known = recorded if own.lists(*recorded) else mailmap.apply(*recorded)
        listed, proper = own.lists(*known), own.apply(*known)
        identity = Identity(*map(text, proper))
        reason = "--mailmap" if listed else ".mailmap" if proper != recorded else None
        mapped[recorded] = identity, reason
        weights[identity] += count
        if listed:
            settled.add(identity)
            gathering.update([identity] * (proper != known))
    # A line that changes nothing can only be meant to keep its identity from the rules.
    identities = sorted(weights.keys() - (settled - gathering), key=lambda it: (-weights[it], it))
    shared, groups = _shared_addresses(weights), _Groups(settled)
    alike: dict[str, dict[Hashable, list[Identity]]] = {rule: defaultdict(list) for rule in _RULES}
    common = {word for it in weights for word in _full_name(_words(it.name))}
    for identity in identities:
        for rule, key in _keys(identity, shared, common):
            alike[rule][key, is_bot(*identity)].append(identity)
    for rule, buckets in alike.items():
        for first, *others in (it for it in buckets.values() if it[1:]):
            # The handle jsmith could be Jane's or John's.
            if (
                rule == "same handle"
                and len({_full_name(_words(it.name)) for it in (first, *others)} - {()}) > 1
            ):
                continue
            for other in others:
                groups.join(first, other, rule)

    def rank(it: Identity) -> tuple[object, ...]:
        is_poor = _is_placeholder(it.name), not it.email, it.email.lower() in shared, len(it.name.split()) < 2
        return it not in settled, is_poor, -weights[it], it

    aliases: dict[Identity, Alias] = {}
    taken: set[str] = set()
    for main in sorted(weights, key=rank):
        if main not in aliases:
            id = main.email.lower()
            taken.add(id := str(main) if id in shared or id in taken else id)
            person = Person(id, *main, is_bot(*main))
            aliases.update((it, Alias(person, *link)) for it, link in groups.paths(main).items())
    return {
        recorded: Alias(aliases[identity].person, reason, identity) if reason else aliases[identity]
        for recorded, (identity, reason) in mapped.items()
    }


def proposal(pairs: Iterable[Sequence[Identity]]) -> list[str]:
    """The lines of a mailmap, from pairs of a main identity and an alias, of any number of repositories."""
    groups = _Groups(set())
    for main, alias in pairs:
        groups.join(main, alias, "")
    lines = ((groups.find(it), it) for it in groups.links)
    # The format has no way to write a proper identity without an address, or one that starts a comment.
    return sorted(
        f"{main} {it}\n" for main, it in lines if main != it and main.email and main.name[:1] != "#"
    )

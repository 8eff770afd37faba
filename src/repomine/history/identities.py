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
from repomine.history import bots
from repomine.history.mailmap import Mailmap, NameAndEmail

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
_ACCOUNT = re.compile(
    r"(?:(?P<number>\d+)[+-])?(?P<login>[^@]+)@users\.noreply\.(?P<forge>git(?:hub|lab)\.com)"
)
_SUBVERSION_ID = re.compile(r"@[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
"""git-svn makes an address of a login, by putting the repository's id behind it."""
_PUNCTUATION = re.compile(r"[ -/:-@\[-`{-~]")
_RELAYED = " via "
"""A mailing list puts its own name behind the sender's, and its own address in place of theirs."""
_RULES = (
    "same agent",
    "same address",
    "same account",
    "same full name",
    "same handle",
    "same name and mailbox",
)
"""The surest first."""
_STRANGERS = 3
"""An address with so many unrelated full names is a team's or a service's."""
_HANDLE = 6
"""A single word of fewer letters is too common to be one person's."""
_LOGIN = 5
"""A login of CVS or Subversion is one of few, all of them committers, so it may be shorter."""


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
    is_bot: whether they are a bot or a coding agent.
    """

    id: str
    name: str
    email: str
    is_bot: bool

    def __hash__(self) -> int:
        return hash(self.id)  # Twice as quick as that of all fields, and studies ask it for each commit.


class Alias(NamedTuple):
    """Whose a recorded identity is, and why: `reason` says what it has in common with the identity `via`."""

    person: Person
    reason: str
    via: Identity | None = None


@dataclass(frozen=True)
class Corrections:
    """All that a user says about who is who. `PeopleOptions.corrections` gives it to `Repo.people`.

    mailmap: the text of a mailmap.
    bots: patterns for the `name <address>` of further bots.
    """

    mailmap: str = ""
    bots: tuple[str, ...] = ()


class _UsersMailmap(Mailmap):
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
def _words(name: str) -> tuple[str, ...]:
    """Without accents, letter case and punctuation."""
    if not name.isascii():
        name = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    return tuple(_PUNCTUATION.sub(" ", name.casefold()).split())


def _is_placeholder(name: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch("".join(_words(name))))


def _full_name(words: tuple[str, ...]) -> tuple[str, ...]:
    """In any order. It is empty for a single word, even beside initials."""
    parts = 0
    for word in words:
        if word[0] >= "\u1100":  # Chinese, Japanese and Korean names are written without spaces.
            parts += len(word)
        elif len(word) > 1:
            parts += 1
    return tuple(sorted(words)) if parts > 1 else ()


def _is_personal(identity: Identity) -> bool:
    """Whether the address can be one person's own."""
    if _RELAYED in identity.name:
        return False
    email = identity.email.lower()
    if account := _ACCOUNT.fullmatch(email):
        return not _is_placeholder(account["login"])
    mailbox, _, host = email.partition("@")
    # People give these mailboxes to their own domains too.
    if mailbox in ("git", "github", "gitlab", "email"):
        return "." in host and not re.search(r"git(hub|lab)|example|e?mail\.|local|\(none\)", host)
    return not (_is_placeholder(mailbox) or _NO_REPLY.search(email))


def _shared_addresses(identities: Collection[Identity]) -> set[str]:
    """The addresses that say nothing about who uses them, in lower case."""
    words_seen: dict[str, set[str]] = defaultdict(set)
    strangers: Counter[str] = Counter()
    for identity in identities:
        email = identity.email.lower()
        words = _words(identity.name)
        if len(words) > 1:
            if words_seen[email].isdisjoint(words):
                strangers[email] += 1
            words_seen[email].update(words)
    shared = {email for email, count in strangers.items() if count >= _STRANGERS}
    return shared | {identity.email.lower() for identity in identities if not _is_personal(identity)}


def _imported_logins(identities: Iterable[Identity]) -> set[str]:
    """A history from CVS or Subversion has only logins, which stand for both the name and the address."""
    logins = set()
    for identity in identities:
        login = _SUBVERSION_ID.sub("", identity.email.lower())
        if login == identity.name.lower() and login.isalnum() and len(login) >= _LOGIN:
            logins.add(login)
    return logins


def _keys(
    identity: Identity, shared: set[str], common: set[str], logins: set[str]
) -> Iterator[tuple[str, Hashable]]:
    """Each rule with its key. `common` are the words of full names, which are no one's handle."""
    agent = bots.agent_of(*identity)
    if agent:
        yield "same agent", agent
        return

    email = identity.email.lower()
    mailbox = None
    if email not in shared:
        imported = _SUBVERSION_ID.sub("", email)
        is_whole_address = "@" in imported and imported not in shared
        yield "same address", imported if is_whole_address else email
        account = _ACCOUNT.fullmatch(email)
        if account:
            for part in filter(None, account.group("number", "login")):
                yield "same account", (part, account["forge"])
        mailbox = "".join(_words(account["login"] if account else email.partition("@")[0]))

    words = _words(identity.name.partition(_RELAYED)[0])
    joined = "".join(words)
    if _PLACEHOLDER.fullmatch(joined):
        return
    is_given_name = identity.name.isalpha() and identity.name.istitle()  # Michael is no handle.
    handles = [] if is_given_name else [joined]
    full_name = _full_name(words)
    if full_name:
        yield "same full name", full_name
        initial_and_surname = words[0][0] + words[-1]
        is_their_mailbox = mailbox and mailbox.rstrip("0123456789") == initial_and_surname
        if is_their_mailbox or initial_and_surname in logins:
            handles.append(initial_and_surname)
    for handle in handles:
        if (len(handle) >= _HANDLE or handle in logins) and handle not in common:
            yield "same handle", handle
    if mailbox and mailbox != joined:  # Many an Alex is alex@.
        yield "same name and mailbox", (joined, mailbox)


class _Groups:
    """Disjoint sets. Two that each hold a `settled` identity stay apart."""

    def __init__(self, settled: set[Identity]) -> None:
        self.links: dict[Identity, list[tuple[Identity, str]]] = defaultdict(list)
        self._above: dict[Identity, Identity] = {}
        self._settled = settled

    def find(self, identity: Identity) -> Identity:
        """The identity that stands for its group. The way there is halved for the next time."""
        while identity in self._above:
            parent = self._above[identity]
            grandparent = self._above.get(parent, parent)
            self._above[identity] = grandparent
            identity = grandparent
        return identity

    def join(self, one: Identity, other: Identity, reason: str) -> None:
        top, under = sorted((self.find(one), self.find(other)), key=lambda root: root not in self._settled)
        if top != under and under not in self._settled:
            self._above[under] = top
            self.links[one].append((other, reason))
            self.links[other].append((one, reason))

    def paths(self, start: Identity) -> dict[Identity, tuple[str, Identity | None]]:
        """The members of a group, each with the link that leads toward `start`."""
        found: dict[Identity, tuple[str, Identity | None]] = {start: ("main identity", None)}
        due = [start]
        for member in due:
            for other, reason in self.links[member]:
                if other not in found:
                    found[other] = reason, member
                    due.append(other)
        return found


class _Mapped(NamedTuple):
    """A recorded identity after both mailmaps."""

    identity: Identity
    reason: str | None
    """The mailmap that had the last word, if any."""
    is_settled: bool
    """Whether the user named it."""
    is_corrected: bool
    """Whether the user's mailmap changed it."""


def merge(
    commits: Mapping[NameAndEmail, int], mailmap: Mailmap, corrections: Corrections
) -> dict[NameAndEmail, Alias]:
    """`commits` counts those of each recorded identity, and `mailmap` is the repository's.

    An identity that has only been a co-author has 0 commits.
    """
    users = _UsersMailmap(corrections.mailmap.encode())
    mapped = {recorded: _map(recorded, mailmap, users) for recorded in sorted(commits)}
    weights: Counter[Identity] = Counter()
    for recorded, entry in mapped.items():
        weights[entry.identity] += commits[recorded]
    settled = {entry.identity for entry in mapped.values() if entry.is_settled}
    # A line that changes nothing can only be meant to keep its identity from the rules.
    kept_apart = settled - {entry.identity for entry in mapped.values() if entry.is_corrected}
    shared = _shared_addresses(weights)
    groups = _Groups(settled)
    for rule, (first, *others) in _alike(weights, kept_apart, shared, corrections):
        for other in others:
            groups.join(first, other, rule)

    aliases = _name_persons(groups, weights, settled, shared, corrections)
    found = {}
    for recorded, entry in mapped.items():
        alias = aliases[entry.identity]
        found[recorded] = Alias(alias.person, entry.reason, entry.identity) if entry.reason else alias
    return found


def _map(recorded: NameAndEmail, repositorys: Mailmap, users: _UsersMailmap) -> _Mapped:
    known = recorded if users.lists(*recorded) else repositorys.apply(*recorded)
    proper = users.apply(*known)
    is_settled = users.lists(*known)
    reason = None
    if is_settled:
        reason = "--mailmap"
    elif proper != recorded:
        reason = ".mailmap"
    name, email = proper
    return _Mapped(Identity(text(name), text(email)), reason, is_settled, is_corrected=proper != known)


def _alike(
    weights: Counter[Identity], kept_apart: set[Identity], shared: set[str], corrections: Corrections
) -> Iterator[tuple[str, list[Identity]]]:
    """Each set of identities that a rule joins, from the surest rule on and with the busiest first."""
    common = {word for identity in weights for word in _full_name(_words(identity.name))}
    logins = _imported_logins(weights)
    by_rule: dict[str, dict[Hashable, list[Identity]]] = {rule: defaultdict(list) for rule in _RULES}
    for identity in sorted(weights.keys() - kept_apart, key=lambda identity: (-weights[identity], identity)):
        for rule, key in _keys(identity, shared, common, logins):
            by_rule[rule][key, bots.is_bot(*identity, corrections.bots)].append(identity)
    for rule, by_key in by_rule.items():
        for identities in by_key.values():
            if len(identities) > 1 and not (rule == "same handle" and _have_several_full_names(identities)):
                yield rule, identities


def _have_several_full_names(identities: list[Identity]) -> bool:
    """The handle jsmith could be Jane's or John's."""
    full_names = {_full_name(_words(identity.name)) for identity in identities}
    return len(full_names - {()}) > 1


def _name_persons(
    groups: _Groups,
    weights: Counter[Identity],
    settled: set[Identity],
    shared: set[str],
    corrections: Corrections,
) -> dict[Identity, Alias]:
    """Each group becomes a person, named after its best identity."""

    def rank(identity: Identity) -> tuple[object, ...]:
        return (
            identity not in settled,
            weights[identity] == 0,
            _is_placeholder(identity.name),
            not identity.email,
            identity.email.lower() in shared,
            len(identity.name.split()) < 2,
            -weights[identity],
            identity,
        )

    aliases: dict[Identity, Alias] = {}
    taken_ids: set[str] = set()
    for main in sorted(weights, key=rank):
        if main in aliases:
            continue
        id = main.email.lower()
        if id in shared or id in taken_ids:
            id = str(main)
        taken_ids.add(id)
        person = Person(id=id, name=main.name, email=main.email, is_bot=bots.is_bot(*main, corrections.bots))
        for member, (reason, via) in groups.paths(main).items():
            aliases[member] = Alias(person, reason, via)
    return aliases


def proposal(pairs: Iterable[Sequence[Identity]]) -> list[str]:
    """The lines of a mailmap, from pairs of a main identity and an alias, of any number of repositories."""
    groups = _Groups(set())
    for main, alias in pairs:
        groups.join(main, alias, "")
    lines = []
    for alias in groups.links:
        main = groups.find(alias)
        # The format has no way to write a proper identity without an address, or one that starts a comment.
        if main != alias and main.email and not main.name.startswith("#"):
            lines.append(f"{main} {alias}\n")
    return sorted(lines)

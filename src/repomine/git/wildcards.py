"""The patterns of `.gitattributes`, each as one regular expression over a file's path.

A pattern comes from an untrusted repository, so it must not make the matcher backtrack without end. Between
two stars lies a piece of fixed length, and its earliest place is always as good as any later one. Each such
piece is therefore an atomic group. The same holds one level up, for the folders between two `**`.
"""

import re
import string
from functools import cached_property

_TOKEN = re.compile(rb"\*+|\\.|\[[!^]?+(?:\]|(?!\]))(?:\[:[^\]]*:\]|\\.|[^\]\\])*+\]|.", re.DOTALL)
_MEMBER = re.compile(rb"\[:(?P<kind>[^\]]*):\]|\\?(?P<low>.)(?:-\\?(?P<high>.))?", re.DOTALL)
_SPECIAL = re.compile(rb"[*?[\\]")
_VISIBLE = string.ascii_letters + string.digits + string.punctuation
_KINDS = {
    b"alnum": string.ascii_letters + string.digits,
    b"alpha": string.ascii_letters,
    b"blank": " \t",
    b"cntrl": "".join(map(chr, [*range(32), 127])),
    b"digit": string.digits,
    b"graph": _VISIBLE,
    b"lower": string.ascii_lowercase,
    b"print": _VISIBLE + " ",
    b"punct": string.punctuation,
    b"space": " \t\n\r",
    b"upper": string.ascii_uppercase,
    b"xdigit": string.hexdigits,
}
_NOTHING = b"(?!)"


class Wildcard:
    def __init__(self, pattern: bytes) -> None:
        self._is_of_a_name = b"/" not in pattern
        self._pattern = pattern.removeprefix(b"/")

    @property
    def fixed_start(self) -> bytes:
        """The folder, with its slash, that holds all matches. For a pattern without wildcards, the file."""
        if self._is_of_a_name:
            return b""
        fixed, *wild = _SPECIAL.split(self._pattern, 1)
        if not wild:
            return fixed
        folder, slash, _ = fixed.rpartition(b"/")
        return folder + slash

    @cached_property
    def _expression(self) -> re.Pattern[bytes]:
        return re.compile(_translated(self._pattern), re.DOTALL)

    def matches(self, path: bytes) -> bool:
        """The path starts at the folder of the file that holds the pattern."""
        if self._is_of_a_name:
            _, _, path = path.rpartition(b"/")
        return bool(self._expression.fullmatch(path + b"/"))


def _translated(pattern: bytes) -> bytes:
    """It matches a path with a slash after each name, the last one too."""
    names: list[list[bytes]] = [[]]
    for token in _TOKEN.findall(pattern):
        if token in (b"/", rb"\/"):
            names.append([])
        else:
            names[-1].append(token)
    stretches = [b""]
    for tokens in names:
        if _is_any_depth(tokens):
            stretches.append(b"")
        else:
            stretches[-1] += _name(tokens)
    if _is_any_depth(names[-1]):  # At the end, it stands for at least one name.
        stretches[-1] = rb"[^/]++/"
    return _joined(stretches, gap=rb"(?:[^/]++/)*")


def _is_any_depth(tokens: list[bytes]) -> bool:
    return len(tokens) == 1 and tokens[0].startswith(b"**")


def _name(tokens: list[bytes]) -> bytes:
    pieces = [b""]
    for token in tokens:
        if token.startswith(b"*"):
            pieces.append(b"")
        else:
            pieces[-1] += _character(token)
    return _joined(pieces, gap=rb"[^/]*") + b"/"


def _joined(pieces: list[bytes], gap: bytes) -> bytes:
    if len(pieces) == 1:
        return pieces[0]
    first, *middle, last = pieces
    earliest = b"".join(b"(?>%s?%s)" % (gap, piece) for piece in middle)
    return first + earliest + gap + last


def _character(token: bytes) -> bytes:
    if token == b"?":
        return b"[^/]"
    if token in (b"[", b"\\"):  # It is never finished.
        return _NOTHING
    if token.startswith(b"["):
        return _one_of(token[1:-1])
    return re.escape(token.removeprefix(b"\\"))


def _one_of(members: bytes) -> bytes:
    is_negated = members.startswith((b"!", b"^"))
    chosen: set[int] = set()
    for member in _MEMBER.finditer(members, 1 if is_negated else 0):
        if member["kind"] is None:
            low = ord(member["low"])
            high = ord(member["high"] or member["low"])
            chosen.update([low], range(low, high + 1))
        elif member["kind"] in _KINDS:
            chosen.update(_KINDS[member["kind"]].encode())
        else:
            return _NOTHING
    if is_negated:
        chosen = set(range(256)) - chosen
    chosen.discard(ord("/"))
    return b"[%s]" % re.escape(bytes(sorted(chosen))) if chosen else _NOTHING

"""Finds the functions that were extracted from others, and those that were inlined into others.

A function was extracted if it is new, another function has begun to name it, and much of its body is code
that this caller has lost. To inline is the same with the two versions exchanged, so one method finds both.
It speaks of a *helper*, and of a caller that is *whole* without the helper and *split* with it.

Code is compared as a bag of pieces: its words, and its pairs of neighbouring tokens. So it does not matter
whether statements or a part of an expression went into the helper, nor that a few names changed on the way.

Helpers are looked up by the words of each changed function. The work thus grows with the text that changed,
and not with the product of helpers and callers.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from repomine.code.functions.pairing import Pairable

from .paired import Paired, Site

_WORD = re.compile(r"\w+")
_GLUE = {"return", "self", "this", "final", "const", "let", "var", "val", ";", "{", "}"}
"""Tokens that come and go when code is put into a function."""
_QUOTES = ('"', "'", "`")
_MOST_NAMESAKES = 10
"""If more helpers than this could be meant by a name, none is tried."""
_DEEPEST = 3
"""How many calls may lie between a caller and a helper."""
_MOST_FURTHER = 50
"""How many names are followed from one level of helpers to the next."""
_LEAST_PIECES = 3
"""In another file, a helper needs twice as many of the lost pieces."""
_MANY_PIECES = 10

_Statements = Counter[tuple[str, ...]]
_Pieces = Counter[tuple[str, ...]]


class Extraction(NamedTuple):
    """A helper, and the function that holds its code in the other version.

    share: how much of the helper is that function's code, from 0 to 1.
    """

    helper: Site
    caller: Site
    share: float


def extractions_in(paired: Paired) -> list[Extraction]:
    """Each caller is as it was before the commit."""
    # Most commits show at a glance that they have none, and `functions` asks this of each.
    news = [new for file in paired.files for new in file.versions.after]
    has_helper = any(new.name and not new.partner for new in news)
    if not (has_helper and any(new.partner and new.partner.text != new.text for new in news)):
        return []
    return _splits(whole_version=paired.before, split_version=paired.after)


def inlinings_in(paired: Paired) -> list[Extraction]:
    """Each caller is as it is after the commit."""
    return _splits(whole_version=paired.after, split_version=paired.before)


def _splits(
    whole_version: Mapping[Pairable, Site], split_version: Mapping[Pairable, Site]
) -> list[Extraction]:
    single = [site for pairable, site in split_version.items() if not pairable.partner]
    helpers = _Helpers(site for site in single if site.name and not site.is_in_local_class)
    if not helpers:
        return []
    found: list[Extraction] = []
    for pairable, split in split_version.items():
        if not pairable.partner or pairable.partner.text == pairable.text:
            continue
        if pairable.name or not split.outer:  # A callback is part of the function around it.
            found += _splits_of(whole_version[pairable.partner], split, helpers)
    # A method of a local class is also part of the function around it. The inner one counts.
    around = {(split.helper, outer) for split in found for outer in split.caller.outers()}
    return [split for split in found if (split.helper, split.caller) not in around]


class _Helpers:
    """The functions that only one version has, by the word that names them."""

    def __init__(self, sites: Iterable[Site]) -> None:
        self._by_scope = defaultdict[tuple[str, Hashable], list[Site]](list)
        self._words = set()
        for site in sites:
            for word in _WORD.findall(site.name)[-1:]:
                self._words.add(word)
                # A function that is assigned to a member can be reached from outside.
                is_local = site.outer and not site.holder
                for scope in [site.outer] if is_local else _wide_scopes(site):
                    self._by_scope[word, scope].append(site)
        self.body_of = cache(_Body)
        # To `cache` a bound method would make a cycle, which keeps the files until a full collection.
        self._named_by: dict[Site, list[list[Site]]] = {}

    def __bool__(self) -> bool:
        return bool(self._words)

    def named_by(self, helper: Site) -> list[list[Site]]:
        if helper not in self._named_by:
            self._named_by[helper] = list(self.named_in(_code(_statements(helper)), helper))
        return self._named_by[helper]

    def named_in(self, text: str, caller: Site) -> Iterator[list[Site]]:
        """For each name in a text, the helpers with that name that are nearest to the caller."""
        words = set(_WORD.findall(text))
        if caller.is_constructor and "this" in words:
            words.add(caller.name)
        for word in sorted(words & self._words):
            for scope in (caller, *caller.outers(), *_wide_scopes(caller)):
                namesakes = self._by_scope.get((word, scope))
                if namesakes:
                    if len(namesakes) <= _MOST_NAMESAKES:
                        yield namesakes
                    break


def _wide_scopes(site: Site) -> list[Hashable]:
    """Its class, its file and the whole commit."""
    return [(site.path, site.function.owner), site.path, ()]


def _splits_of(whole: Site, split: Site, helpers: _Helpers) -> Iterator[Extraction]:
    # Most changed functions lose no line or name no helper on a new one, which shows without a syntax tree.
    whole_lines = _own_lines(whole)
    split_lines = _own_lines(split)
    new_text = b"\n".join(split_lines - whole_lines).decode(errors="replace")
    if whole_lines <= split_lines or not any(helpers.named_in(new_text, split)):
        return
    whole_statements = _own_statements(whole, other=split)
    split_statements = _own_statements(split, other=whole)
    gained = split_statements - whole_statements
    loss = _LostStatements(lost=whole_statements - split_statements, gained=gained)
    if not loss.net:
        return

    for namesakes in _reached(split, list(helpers.named_in(_code(gained), split)), helpers):
        shares = {
            helper: loss.share_of(helpers.body_of(helper), is_near=helper.path == split.path)
            for helper in namesakes
        }
        best = max(shares, key=shares.__getitem__)
        if shares[best]:
            yield Extraction(helper=best, caller=whole, share=shares[best])


def _reached(caller: Site, called: list[list[Site]], helpers: _Helpers) -> Iterator[list[Site]]:
    """The helpers that a caller names, then those to which they may have passed a part of its code on."""
    calls = set(caller.function.outline.calls)
    seen: set[Site] = set()
    for _ in range(_DEEPEST):
        further: list[list[Site]] = []
        for namesakes in called:
            fresh = [
                helper for helper in namesakes if helper not in seen and _can_call(caller, calls, helper)
            ]
            if fresh:
                yield fresh
            seen.update(fresh)
            for helper in fresh:
                further += helpers.named_by(helper)[: _MOST_FURTHER - len(further)]
        called = further


def _can_call(caller: Site, calls: set[str], helper: Site) -> bool:
    if helper.is_inside(caller):  # Its own declaration names it too, so a name proves nothing.
        return helper.name in calls
    return not caller.is_inside(helper)


class _Body:
    """The pieces of a helper.

    optional: those with a parameter in them. The caller may have had any argument in that place.
    """

    def __init__(self, helper: Site) -> None:
        self.pieces = _pieces(_statements(helper))
        parameters = set(helper.function.outline.parameters)
        self.optional = {piece for piece in self.pieces if not parameters.isdisjoint(piece)}
        self.least_size = self.pieces.total() - sum(self.pieces[piece] for piece in self.optional)


class _LostStatements:
    """What a caller lost.

    touched: the pieces of the statements that it no longer has.
    net: those of them that are in none of its new statements either.
    """

    def __init__(self, lost: _Statements, gained: _Statements) -> None:
        self.touched = _pieces(lost)
        self.net = self.touched - _pieces(gained)
        self.net_size = self.net.total()

    def share_of(self, body: _Body, is_near: bool) -> float:
        """How much of a helper's body is this code, or 0 if that is too little."""
        # Python goes through the smaller of the two, so a huge helper costs its callers nothing.
        common = body.pieces.keys() & self.touched.keys()
        size = body.least_size + sum(body.pieces[piece] for piece in common & body.optional)
        shared = sum(min(body.pieces[piece], self.touched[piece]) for piece in common)
        net = sum(min(body.pieces[piece], self.net[piece]) for piece in common)
        if net < (_LEAST_PIECES if is_near else 2 * _LEAST_PIECES):
            return 0
        is_mostly_old = shared >= size / 2 and net >= size / 4
        # A helper can gain much new code, and still be where nearly all of the loss has gone.
        took_all = net >= _MANY_PIECES and shared >= size / 4 and net >= 0.75 * self.net_size
        return shared / size if is_mostly_old or took_all else 0


def _statements(site: Site) -> _Statements:
    return Counter(site.function.outline.statements)


def _own_lines(site: Site) -> Counter[bytes]:
    """Without the text of the functions inside it, which is nearly all of a module's or a test suite's."""
    text = site.function.text
    parts = []
    start = 0
    for inner in site.inner:
        end = text.find(inner.function.text, start)
        if end >= 0 and not inner.is_in_local_class:
            parts.append(text[start:end])
            start = end + len(inner.function.text)
    parts.append(text[start:])
    return Counter(b"".join(parts).splitlines())


def _own_statements(site: Site, other: Site) -> _Statements:
    """Without those of the functions inside it, which are callers themselves.

    The ones that its other version has too can stay, since they are neither lost nor gained.
    """
    statements = _statements(site)
    unchanged = {inner.function.text for inner in other.inner}
    for inner in site.inner:
        if inner.function.text not in unchanged and not inner.is_in_local_class:
            statements.subtract(inner.function.outline.statements)
    return +statements


def _code(statements: _Statements) -> str:
    """Without the strings, whose words call nothing."""
    return " ".join(token for statement in statements for token in statement if not token.endswith(_QUOTES))


def _pieces(statements: _Statements) -> _Pieces:
    pieces = _Pieces()
    for statement in statements.elements():
        tokens = [token for token in statement if token not in _GLUE]
        pieces.update((token,) for token in tokens if _WORD.search(token))
        pieces.update(pair for pair in pairwise(tokens) if _WORD.search("".join(pair)))
    return pieces

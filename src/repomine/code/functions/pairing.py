"""Says which function of one version is which of the next. The surest evidence pairs first."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, product, starmap
from typing import Protocol

from repomine.code.content import Content
from repomine.code.functions.finding import Function, functions_in

_NAMELESS = re.compile(r"anonymous__\d+|\(anonymous\)")
_WORD = re.compile(rb"\w+|[^\w\s]")
_MOST_PAIRS = 2500
"""Of a larger group, only functions that share a name, a body or lines in the diff are compared."""
_SMALL = 25
"""Functions of fewer tokens look alike by chance."""
_REMEMBERED_FILES, _REMEMBERED_BYTES = 100, 500_000
_recent: dict[tuple[str, str], list[tuple[Function, bytes, str]]] = {}


@dataclass(frozen=True)
class FunctionChange:
    """One function before and after a change.

    before: the function as it was, or None if it was added.
    after: the function as it is now, or None if it was deleted.
    """

    before: Function | None
    after: Function | None

    @property
    def function(self) -> str:
        """Its name after the change, or its last name if it was deleted."""
        latest = self.after or self.before
        assert latest
        return latest.function

    @property
    def status(self) -> str:
        """`added`, `deleted`, `modified` or `renamed`."""
        if not (self.before and self.after):
            return "added" if self.after else "deleted"
        return "modified" if label(self.before.function) == label(self.after.function) else "renamed"

    @property
    def cosmetic(self) -> bool:
        """Whether its code is the same, apart from layout, comments and docstrings."""
        return bool(self.before and self.after and self.before.has_code_of(self.after))


class Diffed(Protocol):
    """What is needed of an `rm.Change`."""

    @property
    def before(self) -> Content | None: ...
    @property
    def after(self) -> Content | None: ...
    @property
    def lines_deleted(self) -> Mapping[int, str]: ...
    @property
    def lines_added(self) -> Mapping[int, str]: ...


class Candidate:
    """A function of one version, and its partner in the other once that is known."""

    __slots__ = ("function", "name", "partner", "source")

    def __init__(self, function: Function, source: bytes, name: str) -> None:
        self.function, self.source, self.name = function, source, name
        self.partner: Candidate | None = None


Candidates = Sequence[Candidate]
_Pair = tuple[Candidate, Candidate]


@lru_cache(1 << 14)
def label(name: str) -> str:
    """The number of a closure is no name: it changes with every closure above it."""
    return _NAMELESS.sub("", name)


@lru_cache(1 << 14)
def _short(name: str) -> str:
    """Without the class or the function around it."""
    return label(name).rpartition("::")[2].rpartition(".")[2]


def changed(change: Diffed) -> list[FunctionChange]:
    """Those whose source differs: in the order of the new version, then the deleted ones."""
    file = Versions(change)
    file.pair_rest()
    return [
        *(
            FunctionChange(copy(new.partner.function) if new.partner else None, copy(new.function))
            for new in file.after
            if not new.partner or new.partner.source != new.source
        ),
        *(FunctionChange(copy(old.function), None) for old in _single(file.before)),
    ]


class Versions:
    """The functions of a file before and after a change. The sure pairs are made at once."""

    def __init__(self, change: Diffed) -> None:
        self._change = change
        self.before = before = _candidates(change.before) if change.before else []
        self.after = after = _candidates(change.after) if change.after else []
        _pair_equal(before, after)
        for key in (lambda it: it.function.signature, lambda it: it.function.function):
            if _single(before) and _single(after):
                for olds, news in _groups(before, after, key):
                    if len(olds) == len(news) == 1 and olds[0].name:
                        _join([(olds[0], news[0])])

    def pair_rest(self) -> None:
        olds, news = _single(self.before), _single(self.after)
        if olds and news:
            kept = _kept_lines(olds, news, self._change)
            _pair_best([*kept, *_comparable(olds, news)], lambda old, new: _in_file(old, new, kept[old, new]))


def _candidates(file: Content) -> list[Candidate]:
    """What one change leaves is what the next one finds, so the latest small files are remembered."""
    if (found := _recent.pop(key := (file.id, file.name), None)) is None:
        found = [(it, it.source_bytes, _short(it.function)) for it in functions_in(file)]
        if file.size > _REMEMBERED_BYTES:
            return list(starmap(Candidate, found))
    _recent[key] = found
    if len(_recent) > _REMEMBERED_FILES:
        del _recent[next(iter(_recent))]
    return list(starmap(Candidate, found))


def pair_across(files: Sequence[Versions]) -> None:
    """Pairs the rest of one commit's functions. An equal one in another file beats a like one in its own."""
    olds = _single([it for file in files for it in file.before])
    news = _single([it for file in files for it in file.after])
    _pair_equal([it for it in olds if it.name], news)
    for file in files:
        file.pair_rest()
    _pair_best(_comparable(_single(olds), _single(news)), _across_files)


def _in_file(old: Candidate, new: Candidate, kept: int) -> float:
    alike, shortest = _likeness(old.source, new.source), min(_length(old), _length(new))
    in_place = kept / shortest
    if old.name == new.name:
        same = old.function.function == new.function.function
        enough = alike >= 0.6 or (in_place > 0 and alike >= 0.2) or in_place >= 0.5
        enough |= bool(old.name) and same and alike >= 0.4
        return enough * (0.5 * bool(old.name) + 0.1 * same + alike + in_place / 2)
    small = min(old.function.tokens, new.function.tokens) < _SMALL
    enough = (in_place >= 0.3 and alike >= 0.45) or alike >= (0.85 if small else 0.6)
    return enough * (alike + in_place / 2)


def _across_files(old: Candidate, new: Candidate) -> float:
    alike, named = _likeness(old.source, new.source), bool(old.name) and old.name == new.name
    if min(old.function.tokens, new.function.tokens) < _SMALL:
        return alike * (named and alike >= 0.75)
    return (alike + named / 2) * (alike >= (0.5 if named else 0.75))


def _single(functions: Candidates) -> list[Candidate]:
    return [it for it in functions if not it.partner]


def _length(it: Candidate) -> int:
    return max(1, it.function.end_line - it.function.line + 1)


def _join(pairs: Iterable[_Pair]) -> None:
    for old, new in pairs:
        if not (old.partner or new.partner):
            old.partner, new.partner = new, old


def _groups(
    before: Candidates, after: Candidates, key: Callable[[Candidate], Hashable]
) -> Iterator[tuple[list[Candidate], list[Candidate]]]:
    groups = defaultdict[Hashable, tuple[list[Candidate], list[Candidate]]](lambda: ([], []))
    for side, functions in enumerate((before, after)):
        for it in functions:
            groups[key(it)][side].append(it)
    return (group for group in groups.values() if all(group))


def _pair_equal(before: Candidates, after: Candidates) -> None:
    """Where a copy came or went, only the diff can say which it was."""
    for olds, news in _groups(before, after, lambda it: (it.name, it.source)):
        if len(olds) == len(news):
            _join(zip(olds, news, strict=True))


def _comparable(before: Candidates, after: Candidates) -> Iterator[_Pair]:
    if len(before) * len(after) <= _MOST_PAIRS:
        yield from product(before, after)
        return
    for key in (lambda it: it.name, lambda it: it.source.partition(b"\n")[2]):
        for olds, news in _groups(before, after, key):
            few = len(olds) * len(news) <= _MOST_PAIRS
            yield from product(olds, news) if few else zip(olds, news, strict=False)


def _pair_best(pairs: Iterable[_Pair], score: Callable[[Candidate, Candidate], float]) -> None:
    scores = {pair: score(*pair) for pair in pairs}
    _join(sorted(filter(scores.get, scores), key=scores.__getitem__, reverse=True))


def _kept_lines(before: Candidates, after: Candidates, change: Diffed) -> Counter[_Pair]:
    """How many lines with a word on them the diff carries from each function into each other one."""

    def owners(functions: Candidates, changed: list[int]) -> dict[int, Candidate]:
        """By a line's rank among the unchanged ones. Inner functions come later, and take their lines."""
        found, skipped = {}, set(changed)
        for it in functions:
            lines = it.source.splitlines()[-_length(it) :] if _length(it) > 1 else [it.source]
            for number, line in enumerate(lines, it.function.line):
                if number not in skipped and re.search(rb"\w", line):
                    found[number - bisect_right(changed, number)] = it
        return found

    old, new = owners(before, sorted(change.lines_deleted)), owners(after, sorted(change.lines_added))
    return Counter((it, new[rank]) for rank, it in old.items() if rank in new)


def _likeness(one: bytes, other: bytes) -> float:
    """Dice's coefficient of their words and pairs of words."""
    if one == other:
        return 1
    ours, theirs = _features(one), _features(other)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


@lru_cache(256)
def _features(source: bytes) -> frozenset[Hashable]:
    words = _WORD.findall(source[:20_000])
    return frozenset((*filter(bytes.isalnum, words), *pairwise(words)))

"""Says which function of one version is which of the next. The surest evidence pairs first."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, product
from operator import attrgetter
from typing import NamedTuple, Protocol

from msgspec import Struct

from repomine.code.content import Content
from repomine.code.functions.finding import functions_in
from repomine.code.functions.function import READING, Function
from repomine.code.functions.recent import RecentValues

_WORD = re.compile(rb"\w+|[^\w\s]")
_LETTER = re.compile(rb"\w")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_MOST_PAIRS = 2500
"""Of a larger group, only functions that share a name, a body or lines in the diff are compared."""
_SMALL = 25
"""Functions of fewer tokens look alike by chance."""
_COMPARED_BYTES = 20_000
_SHORT_LINE = 160
"""In bytes. The features of longer lines are not remembered, which bounds the memory."""
_CLEARLY_MORE = 0.1
"""By this much one likeness must exceed another to outweigh an equal name."""

_latest_files = RecentValues[list[Function]](8 << 20)
"""What one change leaves is what the next one finds."""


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
        return "modified" if has_name_of(self.before, self.after) else "renamed"

    @property
    def cosmetic(self) -> bool:
        """Whether its code is the same, apart from layout, comments and docstrings."""
        return bool(self.before and self.after and self.before.has_code_of(self.after))


def has_name_of(one: Function, other: Function) -> bool:
    """A nameless callback is called after its surroundings, and is not renamed when those change."""
    return one.function == other.function or not (one.own_name or other.own_name)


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


class Pairable:
    """A function of one version, and its partner in the other once that is known."""

    __slots__ = ("function", "name", "partner", "text")

    def __init__(self, function: Function) -> None:
        self.function = function
        self.text = function._declared.text
        self.name = function._declared.own_name
        self.partner: Pairable | None = None


Pairables = Sequence[Pairable]
_Pair = tuple[Pairable, Pairable]


class _Alike(NamedTuple):
    """The functions of both versions that have something in common."""

    olds: list[Pairable]
    news: list[Pairable]


def changed(change: Diffed) -> list[FunctionChange]:
    """Those whose text differs: in the order of the new version, then the deleted ones."""
    file = Versions(change)
    file.pair_rest()
    changes = []
    for new in file.after:
        if new.partner is None:
            changes.append(FunctionChange(None, copy(new.function)))
        elif new.partner.text != new.text or new.partner.name != new.name:
            changes.append(FunctionChange(copy(new.partner.function), copy(new.function)))
    changes += [FunctionChange(copy(old.function), None) for old in _single(file.before)]
    file.dissolve()
    return changes


class Versions:
    """The functions of a file before and after a change. The sure pairs are made at once."""

    def __init__(self, change: Diffed) -> None:
        self._change = change
        self.before = _candidates(change.before)
        self.after = _candidates(change.after)
        _pair_untouched(self.before, self.after)
        _pair_equal(_single(self.before), _single(self.after), attrgetter("function.signature", "text"))
        _pair_equal(_single(self.before), _single(self.after), attrgetter("name", "text"))
        self._pair_unique(attrgetter("function.signature"))
        self._pair_unique(attrgetter("function.function"))

    def _pair_unique(self, key: Callable[[Pairable], Hashable]) -> None:
        """Pairs the named functions whose key no other function of their version has."""
        olds = _single(self.before)
        news = _single(self.after)
        keys = {key(old) for old in olds if old.name} & {key(new) for new in news}
        if not keys:
            return
        before = [old for old in self.before if key(old) in keys]
        after = [new for new in self.after if key(new) in keys]
        for group in _groups(before, after, key):
            if len(group.olds) == len(group.news) == 1:
                _join(zip(group.olds, group.news, strict=True))

    def pair_rest(self) -> None:
        olds = _single(self.before)
        news = _single(self.after)
        if olds and news:
            kept = _kept_lines(olds, news, self._change)
            _pair_best([*kept, *_comparable(olds, news)], lambda old, new: _in_file(old, new, kept[old, new]))

    def dissolve(self) -> None:
        """Partners refer to each other, and so would keep both files until a full garbage collection."""
        for old in self.before:
            old.partner = None


def _candidates(file: Content | None) -> list[Pairable]:
    if file is None:
        return []
    key = file.id, file.name, file.language
    with READING:
        functions = _latest_files.get(key)
        if functions is None:
            functions = functions_in(file)
            _latest_files.put(key, functions, 3 * file.size + 600 * len(functions) + 200)
    return list(map(Pairable, functions))


def pair_across(files: Sequence[Versions]) -> None:
    """Pairs the rest of one commit's functions. An equal one in another file beats a like one in its own."""
    olds = [old for file in files for old in _single(file.before)]
    news = [new for file in files for new in _single(file.after)]
    _pair_equal([old for old in olds if old.name], news, attrgetter("name", "text"))
    _pair_chains(files, _single(olds), _single(news))
    for file in files:
        file.pair_rest()
    _pair_best(_comparable(_single(olds), _single(news)), _across_files)


def _pair_chains(files: Sequence[Versions], olds: Pairables, news: Pairables) -> None:
    """Parts two namesakes if each is much more like a single function: one passed its name to the other."""
    if not (olds and news):
        return
    edited = [
        (old, old.partner)
        for file in files
        for old in file.before
        if old.partner and old.text != old.partner.text
    ]
    doubtful = [(old, new) for old, new in edited if _likeness(old.text, new.text) < 1 - _CLEARLY_MORE]
    successors = _better_partners(_comparable([old for old, _ in doubtful], news))
    predecessors = _better_partners(_comparable([new for _, new in doubtful], olds))
    for old, new in doubtful:
        successor = successors.get(old)
        predecessor = predecessors.get(new)
        if successor and predecessor and not (successor.partner or predecessor.partner):
            old.partner = None
            new.partner = None
            _join([(old, successor), (predecessor, new)])


def _better_partners(pairs: Iterable[_Pair]) -> dict[Pairable, Pairable]:
    """For the first function of each pair, the most alike of those that clearly beat its partner."""
    better = {}
    to_beat: dict[Pairable, float] = {}
    for paired, single in pairs:
        assert paired.partner
        if paired not in to_beat:
            to_beat[paired] = max(0.6, _likeness(paired.text, paired.partner.text) + _CLEARLY_MORE)
        alike = _likeness(paired.text, single.text)
        if alike > to_beat[paired]:
            to_beat[paired] = alike
            better[paired] = single
    return better


def _in_file(old: Pairable, new: Pairable, kept_lines: int) -> float:
    """How well two functions of one file fit, or 0 if not well enough."""
    alike = _likeness(old.text, new.text)
    in_place = kept_lines / min(_length(old), _length(new))
    score = alike + in_place / 2
    if old.name != new.name:
        enough = (in_place >= 0.3 and alike >= 0.45) or alike >= (0.85 if _is_small(old, new) else 0.6)
        if not enough and alike >= 0.45 and _are_like_names(old.name, new.name):
            return score / 2  # Any function that fits without its name comes first.
        return score if enough else 0

    enough = alike >= 0.6 or (in_place > 0 and alike >= 0.2) or in_place >= 0.5
    if old.name:
        score += 0.5
    if old.function.function == new.function.function:
        score += 0.1
        if old.name and alike >= 0.4:
            enough = True
    return score if enough else 0


def _are_like_names(one: str, other: str) -> bool:
    """Whether they share at least two words, and those are most of their words."""
    ours = set(_NAME_PART.findall(one))
    theirs = set(_NAME_PART.findall(other))
    shared = len(ours & theirs)
    return shared >= 2 and 2 * shared > len(ours | theirs)


def _across_files(old: Pairable, new: Pairable) -> float:
    """How well two functions of different files fit, or 0 if not well enough."""
    is_namesake = bool(old.name) and old.name == new.name
    if _is_small(old, new):
        alike = _likeness(old.text, new.text) if is_namesake else 0
        return alike if alike >= 0.75 else 0
    alike = _likeness(old.text, new.text)
    if is_namesake:
        return alike + 0.5 if alike >= 0.5 else 0
    return alike if alike >= 0.75 else 0


def _is_small(old: Pairable, new: Pairable) -> bool:
    return min(old.function.tokens, new.function.tokens) < _SMALL


def _single(candidates: Pairables) -> list[Pairable]:
    return [candidate for candidate in candidates if candidate.partner is None]


def _length(candidate: Pairable) -> int:
    return max(1, candidate.function.end_line - candidate.function.line + 1)


def _join(pairs: Iterable[_Pair]) -> None:
    for old, new in pairs:
        if old.partner is None and new.partner is None:
            old.partner = new
            new.partner = old


def _groups(before: Pairables, after: Pairables, key: Callable[[Pairable], Hashable]) -> Iterator[_Alike]:
    if not (before and after):
        return iter(())
    olds = defaultdict(list)
    news = defaultdict(list)
    for old in before:
        olds[key(old)].append(old)
    for new in after:
        news[key(new)].append(new)
    return (_Alike(olds[shared], news[shared]) for shared in olds if shared in news)


def _pair_untouched(before: Pairables, after: Pairables) -> None:
    """A quick way for nearly all functions of a file: those that are equal, and of which there is no copy."""
    news = _by_unique_text(after)
    for text, old in _by_unique_text(before).items():
        new = news.get(text)
        if new is not None and new.name == old.name:
            old.partner = new
            new.partner = old


def _by_unique_text(candidates: Pairables) -> dict[bytes, Pairable]:
    last = {candidate.text: candidate for candidate in candidates}
    if len(last) < len(candidates):
        for copied in {candidate.text for candidate in candidates if last[candidate.text] is not candidate}:
            del last[copied]
    return last


def _pair_equal(before: Pairables, after: Pairables, key: Callable[[Pairable], Hashable]) -> None:
    """Pairs the functions with equal keys. Where a copy came or went, only the diff can say which it was."""
    for group in _groups(before, after, key):
        if len(group.olds) == len(group.news):
            _join(zip(group.olds, group.news, strict=True))


def _comparable(before: Pairables, after: Pairables) -> Iterator[_Pair]:
    if len(before) * len(after) <= _MOST_PAIRS:
        yield from product(before, after)
        return
    for key in (attrgetter("name"), _below_first_line):
        for olds, news in _groups(before, after, key):
            if len(olds) * len(news) <= _MOST_PAIRS:
                yield from product(olds, news)
            else:
                yield from zip(olds, news, strict=False)


def _below_first_line(candidate: Pairable) -> bytes:
    _, _, rest = candidate.text.partition(b"\n")
    return rest


def _pair_best(pairs: Iterable[_Pair], score: Callable[[Pairable, Pairable], float]) -> None:
    scores = {pair: score(*pair) for pair in dict.fromkeys(pairs)}
    fitting = [pair for pair in scores if scores[pair]]
    _join(sorted(fitting, key=scores.__getitem__, reverse=True))


def _kept_lines(before: Pairables, after: Pairables, change: Diffed) -> Counter[_Pair]:
    """How many lines with a word on them the diff carries from each function into each other one."""
    olds = _owners_of_unchanged_lines(before, sorted(change.lines_deleted))
    news = _owners_of_unchanged_lines(after, sorted(change.lines_added))
    return Counter((old, news[rank]) for rank, old in olds.items() if rank in news)


def _owners_of_unchanged_lines(candidates: Pairables, changed_lines: list[int]) -> dict[int, Pairable]:
    """By a line's rank among the unchanged ones. Inner functions come later, and take their lines."""
    owners = {}
    skipped = set(changed_lines)
    for candidate in candidates:
        lines = (
            candidate.text.splitlines()[-_length(candidate) :] if _length(candidate) > 1 else [candidate.text]
        )
        for number, line in enumerate(lines, candidate.function.line):
            if number not in skipped and _LETTER.search(line):
                owners[number - bisect_right(changed_lines, number)] = candidate
    return owners


def _likeness(one: bytes, other: bytes) -> float:
    """Dice's coefficient of their words and pairs of words."""
    if one == other:
        return 1
    ours = _features(one)
    theirs = _features(other)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


@lru_cache(256)
def _features(text: bytes) -> frozenset[bytes]:
    """Put together from its lines, most of which an earlier version or the function around it has too."""
    lines = [
        _short_line_features(line) if len(line) <= _SHORT_LINE else _line_features(line)
        for line in text[:_COMPARED_BYTES].split(b"\n")
        if line.strip()
    ]
    across_lines = [above.last_word + b" " + below.first_word for above, below in pairwise(lines)]
    return frozenset(across_lines).union(*[line.features for line in lines])


class _LineFeatures(Struct, gc=False):
    first_word: bytes
    last_word: bytes
    features: tuple[bytes, ...]


def _line_features(line: bytes) -> _LineFeatures:
    words = _WORD.findall(line)
    features = (*filter(bytes.isalnum, words), *map(b" ".join, pairwise(words)))
    return _LineFeatures(words[0], words[-1], features)


_short_line_features = lru_cache(8192)(_line_features)

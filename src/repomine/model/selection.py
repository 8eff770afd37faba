"""Which commits and snapshots of a repository a step stands for."""

import hashlib
import heapq
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from itertools import islice
from typing import Self, TypedDict, TypeVar, Unpack

from repomine import dates
from repomine.errors import UsageError
from repomine.git import history, refs
from repomine.git.history import CommitRef
from repomine.git.process import GitError, LimitError
from repomine.git.refs import Need
from repomine.history import bots, clocks
from repomine.model import globs, shallow
from repomine.model.access import Access
from repomine.model.commit import Commit, commits
from repomine.model.snapshot import SnapshotRef as SnapshotRef

MAX_PERIODS = 100_000
ALL_BRANCHES = "*"
_T = TypeVar("_T")


class ScopeFilters(TypedDict, total=False):
    since: dates.When
    until: dates.When
    range: str | None
    branch: str | None
    tags: globs.Glob
    listed: bool


class CommitFilters(ScopeFilters, total=False):
    author: str | None
    message: str | None
    path: globs.Glob
    merges: bool | None
    bots: bool | None
    first_parent: bool
    sample: int | None
    seed: int | None
    bot_patterns: str | Iterable[str] | None


@dataclass(frozen=True)
class Scope:
    """A part of history: what `head` reaches and `base` does not, between two committer times."""

    since: int = -(2**63)
    until: int = 2**63
    base: str | None = None
    head: str = "HEAD"
    head_is_branch: bool = False
    """Whether a branch wins over a tag of the same name. In a range the tag does, as in git."""
    tags: tuple[str, ...] = ()
    """Globs. Where no range or branch is named, the history of these tags counts too."""

    @classmethod
    def of(cls, options: ScopeFilters) -> Self:
        since = options.get("since")
        until = options.get("until")
        between = options.get("range")
        branch = options.get("branch")
        base, dots, head = (between or "").strip().rpartition("..")
        if between and (not dots or ".." in base or base.endswith(".")):
            raise UsageError(f"the range {between!r} must have the form A..B, A.. or ..B")
        if head and branch:
            raise UsageError(f"the range {between!r} has an end already, so it cannot take a branch too")
        scope = cls(
            since=dates.span(since)[0] if since else cls.since,
            until=dates.span(until)[1] if until else cls.until,
            base=base or None,
            head=head or branch or "HEAD",
            head_is_branch=bool(branch),
            tags=_tag_globs(options.get("tags")),
        )
        if scope.since > scope.until:
            raise UsageError(f"since ({since}) is later than until ({until})")
        return scope

    @property
    def need(self) -> Need:
        named = {name for name in (self.base, self.head) if name and name not in ("HEAD", ALL_BRANCHES)}
        return Need(
            history=True,
            tags=bool(self.tags),
            branches=self.head == ALL_BRANCHES,
            revisions=tuple(sorted(named)),
        )

    def with_tags(self) -> Self:
        """With all tags, unless some were chosen."""
        return self if self.tags else replace(self, tags=("*",))

    @property
    def is_any_history(self) -> bool:
        """Whether it names no part of the history, so that a listed commit is in it wherever that lies."""
        return self.head in ("HEAD", ALL_BRANCHES) and not self.base

    def walk(self, access: Access, first_parent: bool, with_listed: bool = True) -> Iterator[CommitRef]:
        """Oldest first, whatever their dates. Unless it has a named end, listed commits are ends too."""
        if not access.refs:
            return iter(())
        heads = [self.head]
        if self.head == ALL_BRANCHES:
            heads = ["HEAD", *sorted(name for name in access.refs if name.startswith(refs.BRANCHES))]
        wanted = [access.resolve(name, self.head_is_branch) for name in heads]
        if self.base:
            wanted.append(f"^{access.resolve(self.base)}")
        elif self.tags and self.head in ("HEAD", ALL_BRANCHES):
            wanted += sorted(set(refs.tags(access.refs, self.tags).values()))
        if with_listed and self.head in ("HEAD", ALL_BRANCHES):
            wanted += _listed_ids(access)
        return shallow.walk(access, wanted, first_parent)

    def listed(self, access: Access, first_parent: bool, alone: bool) -> Iterator[CommitRef]:
        """The listed commits in it, whatever their dates. With `alone`, no other commit is read."""
        ids = _listed_ids(access)
        if alone:
            found = history.look_up(access.store, ids)
            return _parents_first([shallow.with_parents(access, ref) for ref in found])
        wanted = set(ids)
        return (ref for ref in self.walk(access, first_parent) if ref.id in wanted)

    def holds(self, time: int) -> bool:
        return self.since <= time <= self.until


@dataclass(frozen=True)
class CommitChoice:
    scope: Scope
    author: str | None
    message: str | None
    path: tuple[str, ...]
    merges: bool | None
    bots: bool | None
    first_parent: bool
    sample: int | None
    bot_patterns: tuple[str, ...] = ()
    seed: int | None = None
    listed: bool = True
    """Whether it keeps to the listed commits, in a repository that comes from a list of them."""
    alone: bool = False
    """Whether those are read without their history. The plan decides that."""

    @classmethod
    def of(cls, **options: Unpack[CommitFilters]) -> Self:
        check_options("commits", options, CommitFilters)
        for pattern in (options.get("author"), options.get("message")):
            try:
                re.compile(pattern or "")
            except re.error as error:
                raise UsageError(f"{pattern!r} is not a regular expression: {error}") from None
        sample = options.get("sample")
        if sample is not None and not (isinstance(sample, int) and sample > 0):
            raise UsageError(f"sample must be a number of commits above 0, not {sample!r}")
        seed = options.get("seed")
        if seed is not None and not isinstance(seed, int):
            raise UsageError(f"seed must be a whole number, not {seed!r}")
        if seed is not None and sample is None:
            raise UsageError("a seed chooses a sample, so give the sample's size too")
        return cls(
            scope=Scope.of(options),
            author=options.get("author"),
            message=options.get("message"),
            path=globs.patterns(options.get("path")),
            merges=options.get("merges"),
            bots=options.get("bots"),
            first_parent=options.get("first_parent", False),
            sample=sample,
            bot_patterns=bots.checked(options.get("bot_patterns")),
            seed=seed,
            listed=options.get("listed", True),
        )

    @property
    def need(self) -> Need:
        return (
            Need() if self.listed and self.scope.is_any_history and not self.scope.tags else self.scope.need
        )

    def is_of_list(self, access: Access) -> bool:
        return self.listed and bool(access.source.listed)

    def commits(self, access: Access, refs: Iterable[CommitRef]) -> Iterator[Commit]:
        return commits(access, refs, self.first_parent, self.bot_patterns, self.is_of_list(access))

    def select(self, access: Access) -> Iterator[CommitRef]:
        scope = self.scope
        if self.is_of_list(access):
            reached = scope.listed(access, self.first_parent, self.alone)
        else:
            reached = scope.walk(access, self.first_parent)
        found: Iterator[CommitRef] = (
            ref
            for ref in reached
            if scope.since <= ref.time <= scope.until and self.merges in (None, len(ref.parents) > 1)
        )
        if self.author or self.message or self.path or self.bots is not None:
            found = (commit.ref for commit in self.commits(access, found) if self._keeps(access, commit))
        return iter(sampled(list(found), self.sample, self.seed)) if self.sample else found

    def _keeps(self, access: Access, commit: Commit) -> bool:
        if self.author and not bots.matches(self.author, commit.author_name, commit.author_email):
            return False
        if self.bots is not None and commit.is_bot != self.bots:
            return False
        if self.message and not re.search(self.message, commit.message, re.IGNORECASE | re.MULTILINE):
            return False
        try:
            return not self.path or bool(commit.changes(self.path, renames=False))
        except GitError as error:
            access.report(commit.id, str(error), lasting=isinstance(error, LimitError))
            return False


@dataclass(frozen=True)
class SnapshotChoice:
    every: str | int
    scope: Scope = Scope()
    listed: bool = False
    """Whether there is a snapshot for each listed commit, in place of each one on the first-parent line."""
    alone: bool = False
    """As for commits."""

    @classmethod
    def of(cls, every: str | int, **options: Unpack[ScopeFilters]) -> Self:
        check_options("snapshots", options, ScopeFilters)
        word = str(every).strip().lower()
        if not (word in ("tip", "tag", "commit", *dates.PERIODS) or (word.isdecimal() and int(word) > 0)):
            raise UsageError(
                f"every must be tip, tag, commit, {', '.join(dates.PERIODS)} or a number, not {every!r}"
            )
        if options.get("branch") == ALL_BRANCHES:
            raise UsageError("snapshots follow one branch, so the branch cannot be *")
        if options.get("tags") and word != "tag":
            raise UsageError(f"tags chooses among the tags, so every must be tag, not {every!r}")
        listed = word == "commit" and options.get("listed", True)
        return cls(int(word) if word.isdecimal() else word, Scope.of(options), listed)

    @property
    def has_period(self) -> bool:
        return self.every == "tag" or self.every in dates.PERIODS

    @property
    def need(self) -> Need:
        if self == TIP or (self.listed and self.scope.is_any_history):
            return Need()
        return self.scope.need | Need(tags=self.every == "tag")

    def select(self, access: Access) -> list[SnapshotRef]:
        scope = self.scope
        if not access.refs:
            return []
        if self == TIP:
            return [SnapshotRef(access.tip.id, access.tip.time)]
        if self.every == "tag":
            return self._tags(access)
        if self.listed and access.source.listed:
            listed = scope.listed(access, first_parent=False, alone=self.alone)
            return [SnapshotRef(ref.id, ref.time) for ref in listed if scope.holds(ref.time)]
        line = list(scope.walk(access, first_parent=True, with_listed=False))
        if self.every == "commit":
            return [SnapshotRef(ref.id, ref.time) for ref in line if scope.holds(ref.time)]
        # Here one commit stands for others, so a wrong clock must not put it in their place.
        corrected = clocks.corrected([ref.time for ref in line], access.is_future)
        if self.every in dates.PERIODS:
            return self._periods(line, corrected) if line else []
        chosen_refs = [
            SnapshotRef(ref.id, ref.time)
            for ref, date in zip(line, corrected, strict=True)
            if scope.holds(date)
        ]
        return spread(chosen_refs, 1 if self.every == "tip" else int(self.every))

    def _tags(self, access: Access) -> list[SnapshotRef]:
        scope = self.scope.with_tags()
        tags = refs.tags(access.refs, scope.tags)
        history_refs = list(scope.walk(access, first_parent=False, with_listed=False))
        corrected = clocks.corrected_history(access.history, history_refs, access.is_future)
        places = {ref.id: place for place, ref in enumerate(history_refs)}
        found = [(corrected[id], places[id], name) for name, id in tags.items() if id in places]
        return [
            SnapshotRef(history_refs[place].id, history_refs[place].time, name)
            for date, place, name in sorted(found)
            if scope.holds(date)
        ]

    def _periods(self, line: list[CommitRef], corrected: list[int]) -> list[SnapshotRef]:
        scope = self.scope
        first = max(corrected[0], scope.since)
        last = min(corrected[-1], scope.until)
        if first > scope.until:
            return []
        ends = list(islice(dates.periods(str(self.every), first, last), MAX_PERIODS + 1))
        if len(ends) > MAX_PERIODS:
            raise LimitError(f"its dates span more than {MAX_PERIODS:,} periods, which is the limit")
        snapshots = []
        for period, end in ends:
            last_commit = line[bisect_right(corrected, min(end, scope.until)) - 1]
            snapshots.append(SnapshotRef(last_commit.id, last_commit.time, period))
        return snapshots


TIP = SnapshotChoice("tip")


def sampled(commit_refs: Sequence[CommitRef], count: int, seed: int | None) -> list[CommitRef]:
    """So many of the commits, in their order: at random with a seed, and otherwise at even steps.

    Each commit draws a lot from the seed and its own id alone, and the lowest lots win. So a smaller sample
    lies within a larger one, and a new commit displaces at most one.
    """
    if seed is None:
        return spread(commit_refs, count)

    def lot(ref: CommitRef) -> bytes:
        return hashlib.sha256(f"{seed} {ref.id}".encode()).digest()

    winners = {ref.id for ref in heapq.nsmallest(count, commit_refs, key=lot)}
    return [ref for ref in commit_refs if ref.id in winners]


def _listed_ids(access: Access) -> list[str]:
    return refs.listed_commits(access.refs, access.source.listed)


def _parents_first(commit_refs: Sequence[CommitRef]) -> Iterator[CommitRef]:
    """Oldest first, but none before its parent."""
    by_id = {ref.id: ref for ref in commit_refs}
    sorter = TopologicalSorter({ref.id: by_id.keys() & ref.parents for ref in commit_refs})
    sorter.prepare()
    ready: list[tuple[int, str]] = []
    while sorter.is_active():
        for id in sorter.get_ready():
            heapq.heappush(ready, (by_id[id].time, id))
        _, oldest = heapq.heappop(ready)
        yield by_id[oldest]
        sorter.done(oldest)


def spread(items: Sequence[_T], count: int) -> list[_T]:
    """So many items at even steps, from the first to the last. One alone is the last."""
    if count >= len(items) or count == 1:
        return list(items[-count:])
    return [items[step * (len(items) - 1) // (count - 1)] for step in range(count)]


def _tag_globs(given: object) -> tuple[str, ...]:
    patterns = globs.listed(given)
    if not all(isinstance(pattern, str) and pattern for pattern in patterns):
        raise UsageError(f"{given!r} is not a pattern of tags: give text, such as 'v*', or a list of texts")
    return tuple(patterns)


def check_options(step: str, options: Mapping[str, object], known: type) -> None:
    hints = known.__annotations__
    for name, value in options.items():
        if name not in hints:
            raise UsageError(f"{step}() has no option {name}; it has {', '.join(hints)}")
        if hints[name] in (str | None, bool | None, bool) and not isinstance(value, hints[name] | None):
            wanted = "text" if hints[name] == str | None else "True or False"
            raise UsageError(f"the option {name} of {step}() must be {wanted}, not {value!r}")

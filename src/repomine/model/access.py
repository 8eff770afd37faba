"""One job's way into its repository, and to all that depends on the pinned tip.

A task may read its repository from many threads. Each object that they share guards its own state with a
lock, and none holds it while a task's code runs. Calls begin and end in the job's own thread alone.
"""

import os
import re
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from sys import getsizeof
from typing import Any, NamedTuple, TypeVar

from repomine.git import blame_command, refs
from repomine.git.history import CommitRef, look_up
from repomine.git.process import GitError, text
from repomine.git.refs import Refs
from repomine.git.store import Store
from repomine.git.work_tree import WorkTrees
from repomine.history.mailmap import Mailmap
from repomine.history.reader import HistoryReader
from repomine.model.attributes import NO_ATTRIBUTES, Attributes, at_tip
from repomine.model.directory import Directories
from repomine.model.pin_facts import ATTRIBUTES, IGNORED, REPO, PinFact
from repomine.sources.source import Source

BATCH = 2048
_RECENT_BYTES = 2**24
_T = TypeVar("_T")


class Problem(NamedTuple):
    """Something that a result had to do without. It becomes a failure."""

    commit: str | None
    reason: str
    lasting: bool


class MappedPerson(NamedTuple):
    """A name and an address after `.mailmap`, and as they were recorded."""

    name: str
    email: str
    recorded_name: str
    recorded_email: str
    fact: PinFact


@dataclass(eq=False)
class Access:
    source: Source
    history: HistoryReader
    refs: Refs
    """The pin. An empty repository has none."""
    off_the_clock: Callable[[], AbstractContextManager[None]] = nullcontext
    """Wraps work done for a whole batch, which must not count toward one call's time limit."""
    pinned_at: int = field(default_factory=lambda: int(time.time()))
    """When the refs were pinned, in seconds since 1970."""
    first_batch: int = BATCH
    """How many commits are read ahead at first. Few, where someone waits for the first."""
    on_problem: Callable[[str | None, str], None] = lambda commit, reason: None
    problems: list[Problem] = field(default_factory=list)
    consulted: set[PinFact] = field(default_factory=set)
    """What has been asked of the pin. Results hold only while the answers do."""
    carried: dict[Any, Any] = field(default_factory=dict)
    """What one call has worked out and leaves for later ones, under a key of its own choosing."""
    _people: dict[tuple[bytes, bytes], MappedPerson] = field(default_factory=dict)
    _recent: OrderedDict[str, bytes] = field(default_factory=OrderedDict)
    _recent_bytes: int = 0
    _has_given_attributes: bool = False

    def __post_init__(self) -> None:
        self.directories = Directories(self.store)
        self.work_trees = WorkTrees(self.store)
        self._lock = threading.Lock()
        self._pinning_has_passed = PinFact("future", b"%d" % self.pinned_at)

    @property
    def store(self) -> Store:
        return self.history.store

    @property
    def is_sound(self) -> bool:
        """Whether neither damage nor a shallow cut has been met, so that content alone explains a failure."""
        return not (self.store.damaged or self.history.shallow)

    def blob(self, id: str) -> bytes:
        """The last few are kept, since one change's `after` is the next one's `before`."""
        with self._lock:
            if id in self._recent:
                self._recent.move_to_end(id)
                return self._recent[id]
        content = self.store.read(id)
        with self._lock:
            if id not in self._recent:  # Another thread may have read it too.
                self._recent[id] = content
                self._recent_bytes += getsizeof(content)
            while self._recent_bytes > _RECENT_BYTES:
                _, oldest = self._recent.popitem(last=False)
                self._recent_bytes -= getsizeof(oldest)
        return content

    def report(self, commit: str | None, reason: str, lasting: bool = False) -> None:
        self.problems.append(Problem(commit, reason, lasting))
        self.on_problem(commit, reason)

    def is_future(self, seconds: int) -> bool:
        """Whether a date lies after the time of pinning, and so must come from a wrong clock."""
        if seconds > self.pinned_at:
            self.consulted.add(PinFact("future", b"%d" % seconds))
            return True
        # One fact stands for all earlier dates: none is in the future while this pinning is not.
        self.consulted.add(self._pinning_has_passed)
        return False

    def person(self, name: bytes, email: bytes) -> MappedPerson:
        person = self._people.get((name, email))
        if person is None:
            new_name, new_email = self.mailmap.apply(name, email)
            person = MappedPerson(
                name=text(new_name),
                email=text(new_email),
                recorded_name=text(name),
                recorded_email=text(email),
                fact=PinFact("person", name + b"\n" + email),
            )
            self._people[name, email] = person
        self.consulted.add(person.fact)
        return person

    def repo_name(self) -> str:
        """For a task, whose result then holds for no fork."""
        self.consulted.add(REPO)
        return self.source.name

    def carried_facts(self) -> set[PinFact]:
        """What was chosen by the attributes, such as a list of files, may be carried from call to call."""
        return {ATTRIBUTES} if self._has_given_attributes else set()

    def consulting(self, work: Callable[..., _T], *arguments: Any) -> tuple[_T, set[PinFact]]:
        """What `work` gives, and the facts that it has consulted, in any of its threads."""
        outer = self.consulted
        own = self.carried_facts()
        self.consulted = own
        try:
            return work(*arguments), own
        finally:
            outer.update(own)
            self.consulted = outer

    def resolve(self, revision: str, branch: bool = False) -> str:
        if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", revision):
            self.consulted.add(PinFact("revision", os.fsencode(revision)))
        resolve = refs.resolve_branch if branch else refs.resolve
        found = resolve(self.store, self.refs, revision)
        if found is None:
            raise GitError(f"it has no branch, tag or commit {revision!r}")
        return found

    def ignored(self) -> frozenset[str]:
        """The commits that the tip's `.git-blame-ignore-revs` lists."""
        self.consulted.add(IGNORED)
        return self._ignored

    def attributes(self) -> Attributes:
        """What the tip's `.gitattributes` files state."""
        self.consulted.add(ATTRIBUTES)
        self._has_given_attributes = True
        return self._attributes

    def answer(self, fact: PinFact) -> str:
        """What this pin says, as a text that differs whenever the answer does."""
        match fact.kind:
            case "pin":
                return repr([*sorted(self.refs.items()), *self.source.listed])
            case "repo":
                return self.source.name
            case "shallow":
                return " ".join(sorted(self.history.shallow))
            case "mailmap":
                return self._at_the_top.get(".mailmap", "")
            case "person":
                name, _, email = fact.name.partition(b"\n")
                return repr(self.mailmap.apply(name, email))
            case "ignored":
                return " ".join(sorted(self._ignored))
            case "attributes":
                return self._attributes.summary
            case "revision":
                name_as_text = os.fsdecode(fact.name)
                as_tag = refs.resolve(self.store, self.refs, name_as_text)
                return repr((as_tag, refs.resolve_branch(self.store, self.refs, name_as_text)))
            case "future":
                return str(int(fact.name) > self.pinned_at)

    @cached_property
    def tip(self) -> CommitRef:
        """The commit at HEAD. Many steps ask for it, and each look would start a git."""
        (tip,) = look_up(self.store, [self.refs["HEAD"]])
        return tip

    @cached_property
    def mailmap(self) -> Mailmap:
        return Mailmap(self._read_at_the_top(".mailmap"))

    @cached_property
    def whole(self) -> HistoryReader:
        """The history, with every blob that the pin reaches."""
        with self.off_the_clock():
            self.store.complete(list(self.refs.values()))
        return self.history

    def end_call(self) -> None:
        """A task's call has ended, so the next one may reuse its folders."""
        self.directories.release()

    def close(self) -> None:
        self.history.index.save()
        self.directories.close()
        self.work_trees.close()

    @cached_property
    def _attributes(self) -> Attributes:
        if "HEAD" not in self.refs:
            return NO_ATTRIBUTES
        with self.off_the_clock():
            return at_tip(self.history, self.refs["HEAD"], is_local=bool(self.source.local))

    @cached_property
    def _ignored(self) -> frozenset[str]:
        self.store.require_history()  # Only the commits that are there can be told.
        return frozenset(blame_command.ignored(self.store, self._read_at_the_top(blame_command.IGNORE_FILE)))

    @cached_property
    def _at_the_top(self) -> dict[str, str]:
        listed = self.store.run("ls-tree", self.refs["HEAD"], ".mailmap", blame_command.IGNORE_FILE).decode()
        return {name: id for id, name in re.findall(r"(?m)^\d+ blob (\w+)\t(.*)", listed)}

    def _read_at_the_top(self, name: str) -> bytes:
        id = self._at_the_top.get(name)
        if id is None:
            return b""
        self.store.require([id])
        # Git goes without a file that a user's partial clone lacks. In a clone of ours, that is damage.
        if self.source.local and not self.store.look_up([id])[0]:
            return b""
        return self.store.read(id)

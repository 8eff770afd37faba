"""One job's way into its repository, and to all that depends on the pinned tip.

A task may read its repository from many threads. Each object that they share guards its own state with a
lock, and none holds it while a task's code runs. Calls begin and end in the job's own thread alone.
"""

import re
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from sys import getsizeof
from typing import Any, TypeVar

from repomine.git import blame, refs
from repomine.git.process import GitError, text
from repomine.git.refs import Refs
from repomine.git.store import Store
from repomine.history.people import Mailmap
from repomine.history.reader import HistoryReader
from repomine.model.directory import Directories
from repomine.sources.model import Source

BATCH = 2048
_RECENT_BYTES = 2**24
_T = TypeVar("_T")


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
    problems: list[tuple[str | None, str]] = field(default_factory=list)
    """Commits that a result had to do without, with the reason. They become failures."""
    expires: int | None = None
    """The earliest date that was distrusted for lying ahead. Once it has passed, the rows may differ."""
    consulted: set[str] = field(default_factory=set)
    """The names of the `condition`s that have been read. Results hold only while those do."""
    _people: dict[tuple[bytes, bytes], tuple[str, str, str]] = field(default_factory=dict)
    _recent: OrderedDict[str, bytes] = field(default_factory=OrderedDict)
    _recent_bytes: int = 0

    def __post_init__(self) -> None:
        self.directories = Directories(self.store)
        self._lock = threading.Lock()

    @property
    def store(self) -> Store:
        return self.history.store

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

    def report(self, commit: str | None, reason: str) -> None:
        self.problems.append((commit, reason))
        self.on_problem(commit, reason)

    def is_future(self, seconds: int) -> bool:
        """Whether a date lies after the time of pinning, and so must come from a wrong clock."""
        if seconds > self.pinned_at:
            with self._lock:
                self.expires = min(seconds, self.expires or seconds)
        return seconds > self.pinned_at

    def person(self, name: bytes, email: bytes) -> tuple[str, str, str]:
        """The name and the address after `.mailmap`, and the name of that condition."""
        if (known := self._people.get((name, email))) is None:
            new_name, new_email = self.mailmap.apply(name, email)
            known = text(new_name), text(new_email), f"person {name.hex()} {email.hex()}"
            self._people[name, email] = known
        self.consulted.add(known[2])
        return known

    def consulting(self, work: Callable[..., _T], *arguments: Any) -> tuple[_T, set[str]]:
        """What `work` gives, and the conditions that it has read, in any of its threads."""
        outer, own = self.consulted, set[str]()
        self.consulted = own
        try:
            return work(*arguments), own
        finally:
            outer.update(own)
            self.consulted = outer

    def resolve(self, revision: str, branch: bool = False) -> str:
        if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", revision):
            self.consulted.add(f"revision {revision}")
        found = (refs.resolve_branch if branch else refs.resolve)(self.store, self.refs, revision)
        if found is None:
            raise GitError(f"it has no branch, tag or commit {revision!r}")
        return found

    def ignored(self) -> frozenset[str]:
        """The commits that the tip's `.git-blame-ignore-revs` lists."""
        self.consulted.add("ignored")
        return self._ignored

    def condition(self, name: str) -> str:
        """The present state of something that can differ from one pin to the next."""
        match name.split(" ", 1):
            case ["person", both]:
                return repr(self.mailmap.apply(*map(bytes.fromhex, both.split(" "))))
            case ["revision", revision]:
                return refs.resolve(self.store, self.refs, revision) or ""
            case ["ignored"]:
                return " ".join(sorted(self._ignored))
            case ["mailmap"]:
                return self._at_the_top.get(".mailmap", "")
        return " ".join(sorted(self.history.shallow))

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

    @cached_property
    def _ignored(self) -> frozenset[str]:
        return frozenset(blame.ignored(self.store, self._read_at_the_top(blame.IGNORE_FILE)))

    @cached_property
    def _at_the_top(self) -> dict[str, str]:
        listed = self.store.run("ls-tree", self.refs["HEAD"], ".mailmap", blame.IGNORE_FILE).decode()
        return {name: id for id, name in re.findall(r"(?m)^\d+ blob (\w+)\t(.*)", listed)}

    def _read_at_the_top(self, name: str) -> bytes:
        if (id := self._at_the_top.get(name)) is None:
            return b""
        self.store.require([id])
        # Git goes without a file that a user's partial clone lacks. In a clone of ours, that is damage.
        if self.source.local and not self.store.look_up([id])[0]:
            return b""
        return self.store.read(id)

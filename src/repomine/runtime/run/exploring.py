"""History at a prompt: one repository in this process, and a stream's rows without a folder."""

import dataclasses
import os
import sys
import time
import warnings
import weakref
from contextlib import ExitStack, closing, nullcontext
from typing import Any

from repomine.cache.manager import CloneManager
from repomine.errors import UsageError
from repomine.execution.output import Quota
from repomine.git import process
from repomine.git.process import GitError
from repomine.git.refs import Need
from repomine.history.index import Index
from repomine.history.reader import HistoryReader
from repomine.model.access import Access
from repomine.model.repo import Repo
from repomine.results.tables import Table
from repomine.runtime.run import summary
from repomine.runtime.run.running import Mining
from repomine.runtime.run.settings import Settings
from repomine.sources.corpus import resolve
from repomine.workflow import streams
from repomine.workflow.plan import Derived

_BATCH = 32
"""Few commits are read at a time, so that the first answer comes soon."""


def mine(source: Any, rows: int | None, options: dict[str, Any]) -> Table:
    """All the rows of a stream, an aggregate or a query, or the first so many."""
    unknown = options.keys() - {field.name for field in dataclasses.fields(Settings)}
    if unknown:
        raise UsageError(f"there is no option {min(unknown)} here; for a folder of results, call rm.run")
    name = type(source).__name__.lower()
    settings = Settings(**options)
    table = source if rows is None else streams.sql(f"FROM given LIMIT {rows}", given=source)
    mining = Mining({name: table}, settings)
    limited = mining.plan.tables[name]
    if isinstance(limited, Derived) and rows is not None:
        node = limited.inputs["given"]
        # A query's or an open aggregate's first rows can depend on all that is mined.
        if isinstance(node, int) and not mining.plan.is_open(node) and settings.cluster is None:
            mining.quota = Quota(node, rows)
    results = mining.into(None)
    if len(results.failures) and not settings.quiet:
        print(summary.of_failures(results, "; see `.failures`."), file=sys.stderr)
    return results[name]


class OpenRepo(Repo):
    """It keeps its clone from being pruned until it is closed, or until nothing of it is in use."""

    _close: weakref.finalize  # type: ignore[type-arg]

    @property
    def problems(self) -> list[tuple[str | None, str]]:
        """What the answers so far had to do without: each commit, with the reason."""
        return list(dict.fromkeys((problem.commit, problem.reason) for problem in self._access.problems))

    def close(self) -> None:
        self._close()

    def __enter__(self) -> "OpenRepo":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open(source: str | os.PathLike[str], *, cache: str | os.PathLike[str] | None = None) -> OpenRepo:
    """Open one repository in this process, as the `Repo` that a task would get.

    A remote one is fetched into the cache, or brought up to date there. Raises `GitError` if it cannot be
    read. What a run would record as a failure is a warning here, and the result's `problems` lists those. It
    is closed by `close()`, at the end of a `with` block, or when nothing of it is in use any more.
    """
    corpus = resolve([source], False)
    if corpus.searches or len(corpus.sources) != 1:
        raise UsageError("rm.open takes one repository; for a list or a search, use rm.repos(...)")
    (found,) = corpus.sources
    process.check_version()
    clones = CloneManager(
        Settings(cache=cache).cache_folder, notice=lambda _, text: print(text, file=sys.stderr)
    )
    with ExitStack() as stack:
        everything = Need(history=True, blobs=True, tags=True, branches=True)
        invocation = os.urandom(8).hex()
        try:
            opening = clones.open(found, everything, None, invocation, corpus.logins.get(found.key))
            store, pin = stack.enter_context(opening)
        except GitError as error:
            raise type(error)(f"{found.name}: {error}") from None
        index = stack.enter_context(closing(Index(clones.cache, found.key)))
        history = HistoryReader(store, index)
        if clones.grown:
            clones.evict(set())

        def warn(commit: str | None, reason: str) -> None:
            where = f"{found.name} at {commit[:10]}" if commit else found.name
            warnings.warn(f"{where}: {reason}", stacklevel=2)

        pinned_at = found.pinned_at or int(time.time())
        access = Access(found, history, pin, nullcontext, pinned_at, _BATCH, warn)
        repo = OpenRepo.opened(access)
        repo._close = weakref.finalize(access, stack.pop_all().close)
    return repo

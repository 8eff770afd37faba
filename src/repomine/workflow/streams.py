"""The workflow API. A stream only describes work: nothing is read until `rm.run`."""

import os
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, Unpack

from repomine.errors import UsageError
from repomine.model import globs
from repomine.model.blob import Blob, File
from repomine.model.change import Change
from repomine.model.commit import Commit
from repomine.model.repo import Repo, Snapshot
from repomine.model.selection import TIP, CommitChoice, CommitFilters, ScopeFilters, SnapshotChoice
from repomine.sources.source import CommitList, Frame
from repomine.workflow import steps, tasks
from repomine.workflow.aggregates import Aggregate, Count
from repomine.workflow.columns import ORIGIN, Column, column
from repomine.workflow.steps import Node

if TYPE_CHECKING:
    from repomine.results.tables import Table
    from repomine.workflow.trackers import Issues

INCOMPLETE = column("incomplete", bool)
_Yields = Iterable[Any] | AsyncIterable[Any] | Awaitable[Iterable[Any]]
_AT_COMMIT = ("repo", "commit", "time")
_ITEMS = {Repo: "repos", Commit: "commits()", Change: "changes()", Snapshot: "snapshots()", Blob: "files()"}


class _Minable:
    """What can be a table."""

    def collect(self, **options: Any) -> "Table":
        """Mine all of it now, and return the table. No folder is kept. The options are those of `run`."""
        return _mine(self, None, options)

    def head(self, n: int = 5, **options: Any) -> "Table":
        """Mine only its first `n` rows, in this process, and return them as a table."""
        if not isinstance(n, int) or n < 0:
            raise UsageError(f"head() takes a number of rows, not {n!r}")
        return _mine(self, n, options)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}, not mined yet: call .head() or .collect(), or give it to rm.run>"


def _mine(source: Any, rows: int | None, options: dict[str, Any]) -> "Table":
    from repomine.runtime.run.exploring import mine  # The one import that points up.

    return mine(source, rows, options)


class Stream(_Minable):
    """Any stream can be a table. It then has its origin and its items' own columns."""

    def __init__(self, node: Node) -> None:
        self.node = node

    @property
    def origin(self) -> tuple[str, ...]:
        """Which of `repo`, `commit`, `time`, `period` and `path` say where each item came from."""
        return self.node.origin

    def where(self, predicate: Callable[[Any], object]) -> Self:
        """Keep the items for which `predicate` is true."""
        step = steps.Where(self._checked(tasks.predicate(predicate)))
        return type(self)(replace(self.node, parent=self.node, step=step))

    def each(self, task: Callable[[Any], _Yields]) -> Any:
        """Call `task` on each item, and give the stream of what it yields.

        It can yield rows, or `Repo`s and `Snapshot`s, which become new jobs. If it yields several types,
        choose one with `.only(Type)`. The task can also be a program, from `rm.command`.
        """
        if isinstance(task, tasks.Command):
            from repomine.workflow.commands import task_on

            return self._each(steps.Each(task_on(task, self.node, self.rows())))
        return self._each(steps.Each(self._checked(tasks.generator(task))))

    def each_batch(self, task: Callable[[list[Any]], _Yields], size: int = 200) -> Any:
        """Call `task` on lists of up to `size` items, for a tool that is slow to start or a paid request.

        The task yields `(item, row)`. An item's rows must not depend on the other items. When a batch fails,
        its items are tried apart.
        """
        if not isinstance(size, int) or size < 1:
            raise UsageError(f"a batch's size must be a number above 0, not {size!r}")
        batched = tasks.generator(task, batch=True)
        if batched.takes is None and self.node.item is Blob:
            batched = replace(batched, takes=File)
        return self._each(steps.Each(self._checked(batched), size))

    def aggregate(self, *by: str, **aggregates: Aggregate) -> "Aggregated":
        """Group by the columns `by`, and give a column for each aggregate and the column `incomplete`."""
        for name, aggregate in aggregates.items():
            if not isinstance(aggregate, Aggregate):
                raise UsageError(f"{name} must be an aggregate such as rm.Sum('lines'), not {aggregate!r}")
        if not (by or aggregates) or not all(isinstance(name, str) for name in by):
            raise UsageError("aggregate() takes column names, then aggregates: ('repo', n=rm.Count())")
        known = {name: ORIGIN[name] for name in self.origin}
        known |= {own.name: own for own in self.rows().columns}
        used = list(by)
        compared = set(by)
        for aggregate in aggregates.values():
            used += aggregate.inputs()
            if not isinstance(aggregate, Count):
                compared.update(aggregate.inputs())
        for name in used:
            if name not in known:
                raise UsageError(f"aggregate() finds no column {name!r}; there are {', '.join(known)}")
            if name in compared and known[name].nested:
                raise UsageError(f"aggregate() cannot compare {name}, which is {known[name].sql}")
        columns = [known[name] for name in by]
        for name, aggregate in aggregates.items():
            sql_type, _ = aggregate.bind(known)
            columns.append(Column(name, sql_type, convert=repr))
        columns.append(INCOMPLETE)
        _check_distinct("aggregate()", columns)
        step = steps.GroupBy(by, tuple(aggregates.items()))
        return Aggregated(Node(self.rows(used), step, origin=(), columns=tuple(columns)))

    def rows(self, only: Iterable[str] | None = None) -> Node:
        """The node that gives this stream as rows. Attributes that are not asked for are never read."""
        own: dict[str, Any] | None = getattr(self.node.item, "COLUMNS", None)
        if own is None or self.node.columns:
            return self.node
        columns = tuple(column(name, hint) for name, hint in own.items() if only is None or name in only)
        return Node(self.node, steps.Pick(columns), origin=self.origin, columns=columns)

    def _checked(self, task: tasks.Task) -> tasks.Task:
        item = self.node.item
        if not isinstance(task.takes, type):
            return task
        wanted = next((kind for kind in _ITEMS if issubclass(task.takes, kind)), None)
        if wanted and item and wanted is not item:
            raise UsageError(
                f"the task {task.name} takes a {wanted.__name__}, but this step gives {item.__name__}s: "
                f"apply it to {_ITEMS[wanted]}"
            )
        return task

    def _each(self, step: steps.Each) -> Any:
        yielded = Mixed(Node(self.node, step, origin=self.origin))
        return yielded.only(step.task.kinds[0].type) if len(step.task.kinds) == 1 else yielded

    def __iter__(self) -> Any:
        raise UsageError(
            "a stream cannot be looped over: loop over its .collect(), or over rm.open(source).commits()"
        )


class Rows(Stream):
    """A stream of the rows that a task yields."""


class Mixed:
    """What a task yielded, of several types."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the task yields several types: choose one with .only(Type) before .{name}")

    def only(self, kind: type) -> Any:
        """The items of one type. The task still runs once."""
        assert isinstance(self.node.step, steps.Each)
        task = self.node.step.task
        origin = self.node.origin
        place = next((place for place, known in enumerate(task.kinds) if known.type is kind), None)
        if place is None:
            names = ", ".join(known.type.__name__ for known in task.kinds)
            raise UsageError(f"the task {task.name} yields only {names}")
        if kind is Repo:
            return Repos(Node(self.node, steps.Only(place), Repo))
        if kind is Snapshot:
            return Snapshots(Node(self.node, steps.Only(place), Snapshot, (*_AT_COMMIT, "period")))
        columns = task.kinds[place].columns
        taken = [own.name for own in columns if own.name.lower() in origin]
        if taken:
            raise UsageError(
                f"{kind.__name__} has a field {taken[0]}, but repomine adds that column to the rows of "
                f"{task.name}: rename the field, or drop it"
            )
        _check_distinct(kind.__name__, columns)
        return Rows(Node(self.node, steps.Only(place), kind, origin, columns))


class Aggregated(_Minable):
    """An aggregate's table. To go on from it, use `rm.sql`."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"an aggregate has no .{name}: go on with rm.sql('FROM t WHERE ...', t=it)")


class Files(Stream):
    """A stream of regular files, each a `Blob` or a `File`."""


class Changes(Stream):
    """A stream of `Change`s, ordered by commit and then by path."""


class Commits(Stream):
    """A stream of `Commit`s. Parents come first, and otherwise the older commit."""

    def changes(self, glob: globs.Glob = None, *, renames: bool = True) -> Changes:
        """The files that each commit changed. The arguments are those of `Commit.changes`."""
        step = steps.ListChanges(globs.patterns(glob), renames)
        return Changes(Node(self.node, step, Change, (*self.origin, "path")))


class Snapshots(Stream):
    """A stream of `Snapshot`s, oldest first."""

    def files(self, glob: globs.Glob = None) -> Files:
        """The files that match one pattern or several, as in `.gitignore`."""
        return Files(Node(self.node, steps.ListFiles(globs.patterns(glob)), Blob, (*self.origin, "path")))


class Repos(Stream):
    """A stream of `Repo`s, ordered by name."""

    @property
    def is_listed(self) -> bool:
        """Whether they come from a list of commits, as with `--commits`, to which `commits()` keeps."""
        node = self.node
        while node.parent and isinstance(node.step, steps.Where):
            node = node.parent
        return isinstance(node.step, steps.Root) and node.step.listed

    def commits(self, **options: Unpack[CommitFilters]) -> Commits:
        """The commits that the default branch reaches, or those that the options choose.

        since, until: committer dates in UTC, both included: `2020`, `"2020-09"`, `"13 Sep 2020"` or a
            `datetime`. A commit with a wrong clock hides no other.
        range: `"A..B"`, of tags, branches or ids. Either end may be left out. As in git, a tag wins over a
            branch of the same name.
        branch: another branch, or `"*"` for all. A tag or an id is taken if no branch has the name.
        tags: globs as in `git tag --list`, where `!` excludes. Without a range or a branch, the commits that
            only such a tag reaches count too.
        author, message: regular expressions, in any letter case. `author` sees `name <email>`, and matches as
            plain text too.
        path: globs, of which the commit must change one.
        merges, bots: True for those commits alone, False for none of them.
        bot_patterns: further bots, each matched as `author` is. The commits' `is_bot` follows them too.
        first_parent: only the branch's own line. There a merge stands for its branch: its changes are all
            that it brought, and their `blame()` names merges too.
        sample: only so many, spread evenly over what the other options leave.
        seed: draw the sample at random. With one seed, a smaller sample lies within a larger, and a new
            commit displaces at most one other.
        listed: with False, all of the history, even where the repositories come from a list of commits.
        """
        choice = CommitChoice.of(**options)
        step = replace(choice, listed=choice.listed and self.is_listed)
        return Commits(Node(self.node, step, Commit, _AT_COMMIT))

    def changes(self, glob: globs.Glob = None, *, renames: bool = True) -> Changes:
        """Short for `.commits().changes(...)`."""
        return self.commits().changes(glob, renames=renames)

    def snapshots(self, every: str | int = "commit", **options: Unpack[ScopeFilters]) -> Snapshots:
        """The state of each repository at points of its history.

        A period's snapshot is the last first-parent commit by the period's end, in UTC and by committer date.
        Every period from the first commit to the tip has one, even a quiet period. Periods are named `2020`,
        `2020-09`, `2020-W37` and `2020-09-13`.

        every: `"tag"`; or along the first-parent line `"commit"`, `"day"`, `"week"`, `"month"`, `"year"`,
            `"tip"`, or a number of snapshots to spread evenly.
        tags: with `"tag"`, only those that match a glob or several: `"v*"`, `["v*", "!*rc*"]`.
        since, until, range, branch, listed: as in `commits`. A list of commits counts only for `"commit"`.
        """
        choice = SnapshotChoice.of(every, **options)
        step = replace(choice, listed=choice.listed and self.is_listed)
        origin = (*_AT_COMMIT, "period") if step.has_period else _AT_COMMIT
        return Snapshots(Node(self.node, step, Snapshot, origin))

    def in_order(self, task: Callable[..., Iterable[Any]], /, **inputs: Stream) -> Any:
        """Call `task(repo, name=rows, ...)` once for each repository, with its rows of each input stream.

        The inputs are mined first, in ranges on every core. Each arrives as an `Ordered`, in history order.
        A task needs no input. If it blames many files or calls `Repo.alive`, the costly part of that runs on
        every core too. The task is then ended at that call and started again, and its rows count once.
        """
        if not all(isinstance(stream, Stream) for stream in inputs.values()):
            raise UsageError("in_order() takes a task and streams by name: (task, edits=commits.each(edit))")
        nodes = tuple((name, stream.rows()) for name, stream in inputs.items())
        checked = self._checked(tasks.generator(task, inputs=inputs))
        if checked.is_slow:
            raise UsageError(
                f"in_order() cannot take {checked.name}, which is async, kept or has a concurrency: "
                "let it yield rows, and make the slow calls in an .each() after it"
            )
        return self._each(steps.InOrder(checked, inputs=nodes))

    def issues(
        self, columns: Iterable[str] | None = None, *, pulls: bool = False, confidential: bool = False
    ) -> "Issues":
        """The issues on GitHub or GitLab.

        columns: the columns that a table has and a task may read. By default a table has all, and a task gets
            those that its code names.
        pulls: whether the pull requests follow, with the columns of an issue.
        confidential: whether GitLab's confidential issues and internal notes are included.
        """
        from repomine.workflow.trackers import Issues

        return Issues.of(self.node, ("issue", "pull") if pulls else ("issue",), columns, confidential)

    def pulls(self, columns: Iterable[str] | None = None, *, confidential: bool = False) -> "Issues":
        """GitHub's pull requests, or GitLab's merge requests. The arguments are as in `issues`."""
        from repomine.workflow.trackers import Issues

        return Issues.of(self.node, ("pull",), columns, confidential)

    def tip(self) -> Snapshots:
        """The snapshot at the tip of each repository's default branch."""
        return self.snapshots(TIP.every)

    def files(self, glob: globs.Glob = None) -> Files:
        """The files at the tip."""
        return self.tip().files(glob)


@dataclass(frozen=True, repr=False)
class Sql(_Minable):
    query: str
    parameters: tuple[Any, ...]
    inputs: Mapping[str, "Stream | Aggregated | Sql"]


Tables = Mapping[str, Stream | Aggregated | Sql]
"""What `study` returns and `run` takes: a stream, an aggregate or a query for each table's name."""


def sql(query: str, /, *parameters: Any, **inputs: Stream | Aggregated | Sql) -> Sql:
    """A table that DuckDB derives when mining ends, from the `inputs` by name and from `failures`.

    Each `?` in the query takes one of the `parameters`. End it with ORDER BY to fix the rows' order.
    """
    return Sql(query, parameters, inputs)


def repos(*sources: Any) -> Repos:
    """Start a stream of repositories.

    sources: URLs, `owner/name`, folders, list files, manifests or searches, or lists of those. A run's
        table, a data frame or a list of dicts gives the repositories in its column `repo`.
    """
    specs = list(_specs(sources))
    if not any(isinstance(spec, CommitList) for spec in specs):
        specs += _recorded_lists(specs)
    listed = any(isinstance(spec, CommitList) for spec in specs)
    return Repos(Node(None, steps.Root(tuple(specs), listed), Repo))


def commits(listed: Any, *sources: Any) -> Commits:
    """Start a stream of exactly the listed commits. A run of it also has the table `listed`.

    listed: a list file, a run's table, a data frame, or rows: dicts, pairs `(repo, commit)` or commits' URLs.
    sources: the repository, if the list has only ids; or a manifest, to pin the list's repositories.
    """
    return listed_repos(listed, *sources).commits()


def listed_repos(listed: Any, *sources: Any) -> Repos:
    """The repositories of a list of commits."""
    from repomine.sources.lists.commit_lists import commit_list_for

    specs = list(_specs(sources))
    return repos(specs, commit_list_for(listed, specs))


def repos_of_list(listed: Commits) -> Repos:
    """Of a stream as `commits` gave it."""
    parent = listed.node.parent
    if not (parent and listed.node.step == CommitChoice.of()):
        raise UsageError("a study takes repositories, or what rm.commits gave before any further step")
    return Repos(parent)


def _recorded_lists(specs: list[Any]) -> list[CommitList]:
    """A run that was given a list of commits is repeated on that list."""
    paths = (os.path.expanduser(spec) for spec in specs if isinstance(spec, str | os.PathLike))
    manifests = [path for path in paths if path.endswith(".json") or os.path.isfile(f"{path}/manifest.json")]
    if not manifests:
        return []
    from repomine.sources.lists.commit_lists import of_manifest

    return list(filter(None, map(of_manifest, manifests)))


def _specs(sources: Iterable[Any]) -> Iterator[Any]:
    for source in sources:
        if isinstance(source, Stream):
            if not isinstance(source.node.step, steps.Root):
                raise UsageError("sources can be joined only before their first step")
            yield from source.node.step.specs
        elif _is_table(source):
            yield Frame(source)
        elif isinstance(source, Iterable) and not isinstance(source, str | bytes | os.PathLike):
            yield from _specs(source)
        else:
            yield source


def _is_table(source: Any) -> bool:
    if isinstance(source, list):
        return bool(source) and all(isinstance(row, Mapping) for row in source)
    return hasattr(source, "columns") and not isinstance(source, CommitList)


def github(query: str) -> Repos:
    """The repositories that a GitHub repository search finds."""
    return repos(f"github:{query}")


def github_code(query: str) -> Repos:
    """The repositories in which a GitHub code search finds a file."""
    return repos(f"github-code:{query}")


def gitlab(group: str) -> Repos:
    """The projects of a GitLab group and its subgroups."""
    return repos(f"gitlab:{group}")


def _check_distinct(owner: str, columns: Sequence[Column]) -> None:
    lowered = [own.name.lower() for own in columns]
    for own in columns:
        if lowered.count(own.name.lower()) > 1:
            raise UsageError(f"{owner} would give two columns named {own.name}: rename one")

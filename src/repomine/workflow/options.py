"""The options that the studies share. Each field is a flag, and the defaults leave nothing out."""

import re
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from repomine.code import roles
from repomine.errors import UsageError
from repomine.history import bots
from repomine.history.identities import Corrections
from repomine.model import path_choice
from repomine.model.blob import File
from repomine.model.change import Change
from repomine.model.commit import Commit
from repomine.model.globs import patterns
from repomine.model.repo import Repo
from repomine.model.snapshot import Snapshot
from repomine.workflow.streams import Changes, Commits, Files, Repos, Snapshots
from repomine.workflow.tasks import task


@dataclass(frozen=True)
class PathOptions:
    """Which files count.

    path: only files that match, as in .gitignore: *.py, /src/, !tests/. Repeat it for more.
    skip_vendored: leave out other people's code: linguist-vendored, vendor/, node_modules/ and the like.
    skip_generated: leave out what tools wrote: linguist-generated, lock files, *.pb.go and the like.
    skip_tests: leave out tests and their data: tests/, test_*.py, *_test.go, *Test.java and the like.
    """

    path: tuple[str, ...] = ()
    skip_vendored: bool = False
    skip_generated: bool = field(default=False, kw_only=True)
    skip_tests: bool = field(default=False, kw_only=True)

    @property
    def globs(self) -> tuple[str, ...]:
        """The patterns that these options stand for."""
        skipped: list[str] = []
        if self.skip_vendored:
            skipped.append(roles.IS_VENDORED)
        if self.skip_generated:
            skipped.append(roles.IS_GENERATED)
        if self.skip_tests:
            skipped += roles.TESTS
        return (*patterns(self.path), *(f"!{glob}" for glob in skipped))

    @property
    def paths(self) -> "PathOptions":
        """Only the options that choose files. A task that takes no more is kept when dates change."""
        return PathOptions(**{option.name: getattr(self, option.name) for option in fields(PathOptions)})

    def keeps(self, path: str, within: Repo | Snapshot | None = None) -> bool:
        """Whether a path is kept. Only `keeps_file` also sees a header that says "generated".

        within: where the path is from. Without it, `.gitattributes` is not heeded.
        """
        return path_choice.has_path(self.globs, path, within)

    def keeps_file(self, file: File) -> bool:
        """Whether a file is kept, by its path and its content."""
        return path_choice.has_file(self.globs, file) and not self._says_generated(file)

    def keeps_change(self, change: Change) -> bool:
        """Whether a change is kept, by its new or old path and by the content that it left or deleted."""
        if not path_choice.has_change(self.globs, change):
            return False
        return not self._says_generated(change.after or change.before)

    def files(self, source: Repos | Snapshots, *globs: str) -> Files:
        """The files that match both these options and the study's own `globs`."""
        # The last pattern that matches decides, so exclusions can follow any list. Inclusions cannot.
        if not globs or all(glob.startswith("!") for glob in self.globs):
            files = source.files((*globs, *self.globs))
            return files.where(self.keeps_file) if self.skip_generated else files
        return source.files(globs).where(self.keeps_file)

    def _says_generated(self, file: File | None) -> bool:
        return self.skip_generated and file is not None and path_choice.says_generated(file)


@dataclass(frozen=True)
class _ScopeOptions(PathOptions):
    """Which part of history counts.

    since: from this date on, by the committer's clock in UTC: 2020, 2020-09 or 2020-09-13.
    until: up to and including this date.
    range: A..B, the commits that B has and A lacks. Each is a tag, a branch or an id, and may be left out.
    branch: this branch in place of the default one.
    """

    since: str | None = None
    until: str | None = None
    range: str | None = None
    branch: str | None = None

    @property
    def scope(self) -> dict[str, Any]:
        """These options as keyword arguments for `Repo.snapshots` and `Repos.snapshots`."""
        return {"since": self.since, "until": self.until, "range": self.range, "branch": self.branch}

    @property
    def end(self) -> dict[str, Any]:
        """Keyword arguments with which `snapshots("tip", ...)` gives the end of the chosen history."""
        return {
            "until": self.until,
            "range": self.range,
            "branch": None if self.branch == "*" else self.branch,
        }

    @property
    def whole(self) -> dict[str, Any]:
        """Keyword arguments with which `commits` gives all history up to the end of the range or branch."""
        end = (self.range or "").rpartition("..")[2]
        return {"range": end and f"..{end}", "branch": self.branch, "listed": False}

    def snapshots(self, repos: Repos, every: str | int) -> Snapshots:
        """The stream of the snapshots that these options choose."""
        return repos.snapshots(every, **self.scope)


@dataclass(frozen=True)
class SnapshotOptions(_ScopeOptions):
    """Which snapshots count.

    tags: only tags that match, as in git tag --list: 'v*', '!*rc*'. Repeat it for more.
    """

    tags: tuple[str, ...] = ()

    @property
    def scope(self) -> dict[str, Any]:
        if self.tags:
            return super().scope | {"tags": self.tags}
        return super().scope


@dataclass(frozen=True)
class CommitOptions(_ScopeOptions):
    """Which commits count.

    branch: this branch in place of the default one, or '*' for all.
    author: only commits whose "name <email>" matches this regular expression, in any letter case.
    message: only commits whose message matches this regular expression, in any letter case.
    first_parent: only the branch's own line of commits, on which a merge stands for all that it brought.
    skip_merges: leave out merges.
    skip_bots: leave out commits by bots, such as Dependabot, and by coding agents.
    bot: a further bot, whose "name <email>" matches this regular expression. Repeat it for more.
    sample: only so many of each repository's commits, spread evenly.
    seed: draw that sample at random, and the same one for the same number.
    """

    author: str | None = None
    message: str | None = None
    first_parent: bool = False
    skip_merges: bool = False
    skip_bots: bool = False
    sample: int | None = None
    bot: tuple[str, ...] = ()
    seed: int | None = None

    @property
    def scope(self) -> dict[str, Any]:
        """The chosen part of history, whichever commits are listed, as keyword arguments."""
        return super().scope | {"listed": False}

    @property
    def filters(self) -> dict[str, Any]:
        """These options as keyword arguments for `Repo.commits` and `Repos.commits`."""
        return self.scope | {
            "author": self.author,
            "message": self.message,
            "path": self.globs if self.path else None,
            "merges": False if self.skip_merges else None,
            "bots": False if self.skip_bots else None,
            "first_parent": self.first_parent,
            "sample": self.sample,
            "seed": self.seed,
            "bot_patterns": self.bot,
            "listed": True,
        }

    def commits(self, repos: Repos) -> Commits:
        """The stream of the commits that these options choose.

        With `path`, those are the commits that change such a file. A commit of nothing but skipped files is
        skipped.
        """
        commits = repos.commits(**self.filters)
        if self.skip_generated:
            return commits.where(task(reads="everything")(partial(self._has_own_change)))
        if self.globs and not self.path:
            return commits.where(self._has_own_change)
        return commits

    def changes(self, repos: Repos) -> Changes:
        """The stream of the changes that these options choose."""
        # Choosing the commits by path first would compare each twice, and only a sample depends on it.
        choice = self if self.sample else replace(self, path=())
        changes = repos.commits(**choice.filters).changes(self.globs)
        return changes.where(self.keeps_change) if self.skip_generated else changes

    @task(reads="history")
    def _has_own_change(self, commit: Commit) -> bool:
        changes = commit.changes(renames=False)
        return not changes or any(map(self.keeps_change, changes))


@dataclass(frozen=True)
class PeopleOptions:
    """Who is who.

    mailmap: a file like .mailmap that corrects which names and addresses count as one person.
    bot: a further bot, whose "name <email>" matches this regular expression. Repeat it for more.
    """

    mailmap: Path | None = None
    bot: tuple[str, ...] = ()

    def corrections(self) -> Corrections:
        """Read what these options say, as one value for `Repo.people`.

        Call it in `study` and not in a task, so that the value reaches the workers and an edit is noticed.
        """
        mailmap = _read_mailmap(str(self.mailmap)) if self.mailmap else ""
        return Corrections(mailmap=mailmap, bots=bots.checked(self.bot))


def _read_mailmap(path: str) -> str:
    """Its entries, without comments. Git would pass over a malformed line, and with it a correction."""
    from repomine.sources.lists.text import lines, open_text

    entries = []
    with open_text(path) as (file, _):
        numbered = list(enumerate(lines(file, path), 1))
    for number, line in numbered:
        entry = line.strip()
        if not entry or entry.startswith("#"):
            continue
        if re.search(r"[\ud800-\udfff]", entry):
            raise UsageError(f"{path}, line {number}: the text is not UTF-8; save the file as UTF-8")
        if not re.fullmatch(r"[^<>]*<[^<>]+>([^<>]*<[^<>]*>)?\s*(#.*)?", entry):
            raise UsageError(f"{path}, line {number}: expected `Proper Name <proper address> Name <address>`")
        entries.append(entry)
    return "\n".join(entries)

"""SZZ (Śliwerski, Zimmermann and Zeller, 2005): the commits that wrote the lines which a fix changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from repomine.code.comments import code_lines
from repomine.code.languages import languages_version
from repomine.git.process import GitError, text
from repomine.model import blame
from repomine.model.blame import BlameFlags, Blamer, Question
from repomine.model.change import Change
from repomine.model.commit import Ancestry, Commit
from repomine.model.repo import Repo
from repomine.model.selection import Scope, ScopeFilters
from repomine.studies.files.renames import maybe_renamed
from repomine.workflow.options import CommitOptions
from repomine.workflow.ordered import Ordered, Position
from repomine.workflow.streams import Repos, Rows, Stream
from repomine.workflow.tasks import Failure, task

from .fixes import Fix, report_times
from .reverts import RevertBlamer

_FIX = r"(?<![a-z])(bug|hot)?fix(e[sd]|ing)?(?![a-z])"
_FEW = 20
"""So many fixes are blamed sooner one by one than by tracing all of history."""
_REASONS = (
    "it changes no selected file",
    "it changes or deletes no line of text",
    "it changes or deletes no line of source code",
    "it changes only comments and blank lines",
)
"""Why a fix has no clue. It gets the last that holds for one of its files."""


@dataclass
class Suspect:
    """A line that a fix changed, with the commit that wrote it. It is a row of the study `szz`.

    commit, time: the fix.
    path, line, text: the line in the fix's parent.
    introduced_by, introduced_time: the commit that wrote it.
    introduced_path, introduced_line: where that commit put it.
    reason: why the fix has no such line. It then has only this row.
    incomplete: whether the fix was too large for git to tell a deleted file from a renamed one.
    is_latest: whether this origin is the fix's most recent one.
    is_test: whether the line is in a test.
    """

    commit: str
    time: datetime | None
    path: str | None = None
    line: int | None = None
    text: str | None = None
    introduced_by: str | None = None
    introduced_time: datetime | None = None
    introduced_path: str | None = None
    introduced_line: int | None = None
    reason: str | None = None
    incomplete: bool = False
    is_latest: bool = False
    is_test: bool = False


@dataclass
class Clue:
    """Lines of code that a fix changed, in a file of its parent; or the `reason` why the fix has none."""

    reason: str | None
    parent: str = ""
    path: bytes = b""
    lines: list[int] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    incomplete: bool = False
    is_test: bool = False


@dataclass(frozen=True)
class _Rules:
    options: CommitOptions
    listed: bool
    all_files: bool
    ignore_whitespace: bool

    @property
    def filters(self) -> dict[str, Any]:
        # A listed merge changes no path by itself, so paths choose only among a listed fix's files.
        return (replace(self.options, path=()) if self.listed else self.options).filters

    @property
    def history(self) -> ScopeFilters:
        """Lines are traced to the start of history, whichever fixes are chosen."""
        end = (self.options.range or "").rpartition("..")[2]
        return {"range": end and f"..{end}", "branch": self.options.branch}


@dataclass(frozen=True)
class _Listed:
    fixes: tuple[Fix, ...]

    @cached_property
    def _times(self) -> dict[str, datetime | None]:
        return report_times(self.fixes)

    @cached_property
    def _sizes(self) -> set[int]:
        return set(map(len, self._times))

    def reported(self, id: str) -> datetime | None:
        return min(filter(None, (self._times.get(id[:size]) for size in self._sizes)), default=None)

    @task(cheap=True)
    def has(self, commit: Commit) -> bool:
        return any(commit.id[:size] in self._times for size in self._sizes)

    def has_many(self, options: CommitOptions, repo: Repo) -> bool:
        return len(self.fixes) > _FEW and sum(map(self.has, repo.commits(**options.scope))) > _FEW


def suspects(
    repos: Repos,
    options: CommitOptions | None = None,
    fixes: Sequence[Fix] | Stream = (),
    *,
    all_files: bool = False,
    ignore_whitespace: bool = False,
) -> Rows:
    """A `Suspect` for each line of source code that a fix changed, in history order.

    fixes: a list for all repositories, or a stream that gives each its own `Fix` rows. Without either,
        the commits whose message matches that of `options`, or else has the word fix.
    all_files: the plain algorithm, which takes every text file and does not look through reverts.
    """
    options = options or CommitOptions()
    if not (is_listed := isinstance(fixes, Stream) or bool(fixes)):
        options = replace(options, message=options.message or _FIX)
    elif not (options.branch or options.range):
        options = replace(options, branch="*")
    rules = _Rules(options, is_listed, all_files, ignore_whitespace)

    def traced(some: Repos) -> Any:
        scope = rules.history | {"until": options.until}
        history = some.commits(**scope, first_parent=options.first_parent)
        return history.each(partial(ancestry, ignore_whitespace))

    if isinstance(fixes, Stream):
        found: Rows = repos.in_order(partial(blame_fixes, rules), fixes=fixes, traced=traced(repos))
    else:
        listed, chosen, many = _Listed(tuple(fixes)), repos.commits(**rules.filters), repos
        if fixes:
            chosen, many = chosen.where(listed.has), repos.where(partial(listed.has_many, options))
        # A fix's clues are kept for other runs, however those come to choose it.
        undated = replace(rules, options=replace(options, since=None, until=None, range=None, message=None))
        kept = task(version=languages_version())(partial(clues, undated))
        inputs = {"found": chosen.each(kept), "traced": traced(many)}
        found = repos.in_order(partial(blame_clues, rules, listed), **inputs)
    return found


@task(cheap=True)
def ancestry(ignore_whitespace: bool, commit: Commit) -> Iterator[Ancestry]:
    yield commit.ancestry(ignore_whitespace=ignore_whitespace)


def clues(rules: _Rules, fix: Commit) -> Iterator[Clue | Failure]:
    plain_merge = fix.is_merge and not rules.options.first_parent
    if plain_merge and not rules.listed:
        yield Clue("it is a merge, whose commits are judged by themselves")
        return
    reasons: list[str | None] = [_REASONS[0]]
    for change in fix.changes(rules.options.globs, base=fix.parents[0] if plain_merge else None):
        try:
            found = _clue(rules, change)
        except GitError as error:
            found = Failure.of(error, change.path)
        reasons.append(found if isinstance(found, str) else None)
        if not isinstance(found, str):
            yield found
    if None not in reasons:
        yield Clue(next(reason for reason in reversed(_REASONS) if reason in reasons))


def _clue(rules: _Rules, change: Change) -> Clue | Failure | str:
    if rules.options.skip_generated and not rules.options.keeps_change(change):
        return _REASONS[0]
    nothing = _REASONS[1 if rules.all_files else 2]
    if not (change.old_mode.startswith("100") and (old := change.before)):
        return nothing
    if not (rules.all_files or old.is_source) or ((new := change.after) and new.id == old.id):
        return nothing
    if change.deleted == 0 and change.status != "typechanged":  # The file need not be read.
        return nothing
    if not rules.all_files and (reason := old.unreadable):
        return Failure(reason, change.path, lasting=True)
    gone = change.lines_deleted
    if not (lines := code_lines(old, gone) if gone else []):
        return _REASONS[3] if gone else nothing
    parent, texts = change.commit.parents[0], [gone[number] for number in lines]
    return Clue(None, parent, old.path_bytes, lines, texts, maybe_renamed(change), old.is_test)


def blame_fixes(
    rules: _Rules, repo: Repo, fixes: Ordered[Fix], traced: Ordered[Ancestry]
) -> Iterator[Suspect | Failure]:
    """These fixes were not known when the ranges were mined, so their clues are sought here."""
    listed, found = _Listed(tuple(fixes.rows())), list[tuple[Position, Clue]]()
    for fix in filter(listed.has, repo.commits(**rules.filters)):
        try:
            with repo._access.off_the_clock():
                made = list(clues(rules, fix))
        except GitError as error:
            made = [Failure.of(error)]
        yield from (replace(it, commit=fix.id) for it in made if isinstance(it, Failure))
        found += [(Position(fix.id, fix.time), it) for it in made if isinstance(it, Clue)]
    yield from blame_clues(rules, listed, repo, Ordered(found.__iter__), traced)


def blame_clues(
    rules: _Rules, listed: _Listed, repo: Repo, found: Ordered[Clue], traced: Ordered[Ancestry]
) -> Iterator[Suspect | Failure]:
    access, flags = repo._access, BlameFlags(True, rules.ignore_whitespace, rules.options.first_parent)
    questions = [Question(clue.parent, clue.path, clue.lines) for clue in found.rows() if not clue.reason]
    with access.off_the_clock():
        history = list(Scope.of(rules.history).walk(access, flags.first_parent)) if questions else []
        blamer = (Blamer if rules.all_files else RevertBlamer)(access, flags, history)
        if len(questions) > blame._FEW:
            blamer.prepare([it[:2] for it in questions], blame.given(traced.rows(), flags))
    # History order is that of time, but a wrong clock cannot put a commit after its descendant.
    places = {ref.id: place for place, ref in enumerate(history)}
    answers = blamer.answers(questions)
    for (fix, time, *_), its_clues in groupby(found, itemgetter(0)):
        reported, rows = listed.reported(fix), list[Suspect]()
        reason: str | None = "its lines were all written after the bug was reported"
        for _, clue in its_clues:
            if clue.reason:
                reason = clue.reason
                continue
            path = text(clue.path)
            if isinstance(origins := next(answers), GitError):
                reason = None
                yield Failure.of(origins, path, fix)
                continue
            for (line, by, there, at), said in zip(origins, clue.texts, strict=True):
                if not (reported and by.author_time and by.author_time > reported):
                    rows.append(row := Suspect(fix, time, path, line, said, by.id, by.time, there, at))
                    row.incomplete, row.is_test = clue.incomplete, clue.is_test
        latest = max({str(row.introduced_by) for row in rows}, key=places.__getitem__, default=None)
        for row in rows:
            row.is_latest = row.introduced_by == latest
            yield row
        if reason and not rows:
            yield Suspect(fix, time, reason=reason)

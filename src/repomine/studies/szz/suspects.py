"""The second half of SZZ: the commits that wrote the lines which a fix changed.

The clues of all fixes are blamed together, in history order. Blame looks through moves, changes of white
space, the commits that the project lists in `.git-blame-ignore-revs`, and reverts. A line that was written
after the bug was reported cannot have caused it, and is dropped.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from itertools import groupby
from typing import cast

import repomine as rm
from repomine.code.languages import languages_version
from repomine.git.history import CommitRef
from repomine.git.process import text
from repomine.model.blame import BlameFlags, Question
from repomine.model.bulk_blame import BulkBlamer
from repomine.model.commit import commits
from repomine.model.selection import Scope, sampled
from repomine.studies.issues.references import checked_forms
from repomine.workflow.streams import Stream

from .clues import Clue, SzzRules, clues
from .definition import is_fix
from .fixes import Fix, report_times
from .names import FixedFile, last_names
from .reverts import Reverts

_ALL_LATER = "its lines were all written after the bug was reported"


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
    last_path: the file's name at the end of history, or when it was deleted.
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
    last_path: str | None = None


@dataclass(frozen=True)
class _ListedFixes:
    """Their ids may be abbreviated, each to its own length."""

    fixes: tuple[Fix, ...]

    @cached_property
    def _times(self) -> dict[str, datetime | None]:
        return report_times(self.fixes)

    @cached_property
    def _lengths(self) -> set[int]:
        return set(map(len, self._times))

    def reported(self, commit: str) -> datetime | None:
        times = (self._times.get(commit[:length]) for length in self._lengths)
        return min(filter(None, times), default=None)

    @rm.task(cheap=True)
    def has(self, commit: rm.Commit) -> bool:
        return any(commit.id[:length] in self._times for length in self._lengths)


def suspects(
    repos: rm.Repos,
    options: rm.CommitOptions | None = None,
    fixes: Sequence[Fix] | Stream = (),
    *,
    all_files: bool = False,
    ignore_whitespace: bool = False,
    tests: bool = False,
    plain: bool = False,
    forms: Sequence[str] = (),
    beyond_list: bool = False,
) -> rm.Rows:
    """A `Suspect` for each line of source code that a fix changed, in history order.

    fixes: a list for all repositories, or a stream that gives each its own `Fix` rows. Without either,
        the commits whose message matches that of `options`, or else those of `is_fix`.
    all_files: the plain algorithm, which takes every text file and does not look through reverts. It implies
        `tests` and `plain`.
    tests: take evidence from tests too.
    plain: take a line for changed by any commit that moved it, the fix too, or that changed its white space.
    ignore_whitespace: with `plain`, still look through earlier changes of white space.
    forms: regular expressions for a project's own ways to name an issue, as in `references`.
    beyond_list: seek the fixes in all history, even where `repos` come from a list of commits. Otherwise the
        listed commits are the fixes.
    """
    options = options or rm.CommitOptions()
    forms = checked_forms(forms)
    is_listed = isinstance(fixes, Stream) or bool(fixes) or (repos.is_listed and not beyond_list)
    if is_listed and not (options.branch or options.range):
        options = replace(options, branch="*")
    rules = SzzRules(
        options,
        is_listed=is_listed,
        is_guessed=not (is_listed or options.message),
        all_files=all_files,
        tests=tests or all_files,
        plain=plain or all_files,
        beyond_list=beyond_list,
    )
    flags = BlameFlags(
        ignore_revs=True,
        ignore_whitespace=ignore_whitespace,
        first_parent=options.first_parent,
        moves=not rules.plain,
    )

    if isinstance(fixes, Stream):
        return cast(rm.Rows, repos.in_order(partial(blame_fixes, rules, flags), fixes=fixes))
    listed = _ListedFixes(tuple(fixes))
    chosen = repos.commits(**rules.filters)
    if fixes:
        chosen = chosen.where(listed.has)
    elif rules.is_guessed and options.sample:
        return cast(rm.Rows, repos.in_order(partial(blame_sample, rules, flags, forms)))
    elif rules.is_guessed:
        chosen = chosen.where(rm.task(cheap=True)(partial(is_fix, forms=forms)))
    # A fix's clues are kept for other runs, however those come to choose it.
    unscoped = replace(options, since=None, until=None, range=None, message=None)
    kept_clues = rm.task(version=languages_version())(partial(clues, replace(rules, options=unscoped)))
    return cast(
        rm.Rows, repos.in_order(partial(blame_clues, rules, flags, listed), found=chosen.each(kept_clues))
    )


def blame_fixes(
    rules: SzzRules, flags: BlameFlags, repo: rm.Repo, fixes: rm.Ordered[Fix]
) -> Iterator[Suspect | rm.Failure]:
    listed = _ListedFixes(tuple(fixes.rows()))
    yield from _blame_commits(rules, flags, listed, repo, filter(listed.has, repo.commits(**rules.filters)))


def blame_sample(
    rules: SzzRules, flags: BlameFlags, forms: tuple[str, ...], repo: rm.Repo
) -> Iterator[Suspect | rm.Failure]:
    """The sample is one of the fixes, and not of all commits."""
    assert rules.options.sample
    unsampled = replace(rules, options=replace(rules.options, sample=None, seed=None))
    with repo.off_the_clock():
        candidates = repo.commits(**unsampled.filters)
        fixes = [commit.ref for commit in candidates if is_fix(commit, forms=forms)]
    sample = commits(
        repo.access, sampled(fixes, rules.options.sample, rules.options.seed), flags.first_parent
    )
    yield from _blame_commits(rules, flags, _ListedFixes(()), repo, sample)


def _blame_commits(
    rules: SzzRules, flags: BlameFlags, listed: _ListedFixes, repo: rm.Repo, fixes: Iterable[rm.Commit]
) -> Iterator[Suspect | rm.Failure]:
    """These fixes were not known when the ranges were mined, so their clues are sought here."""
    found: list[tuple[rm.Position, Clue]] = []
    for fix in fixes:
        try:
            with repo.off_the_clock():
                rows = list(clues(rules, fix))
        except rm.GitError as error:
            rows = [rm.Failure.of(error)]
        for row in rows:
            if isinstance(row, Clue):
                found.append((rm.Position(fix.id, fix.time), row))
            else:
                yield replace(row, commit=fix.id)
    yield from blame_clues(rules, flags, listed, repo, rm.Ordered(partial(iter, found)))


def blame_clues(
    rules: SzzRules, flags: BlameFlags, listed: _ListedFixes, repo: rm.Repo, found: rm.Ordered[Clue]
) -> Iterator[Suspect | rm.Failure]:
    questions = []
    fixed = []
    for position, clue in found:
        if not clue.reason:
            questions.append(Question.of(clue.parent, clue.path, clue.lines))
            fixed.append(FixedFile(str(position.commit), text(clue.path)))
    scope = Scope.of({"range": rules.options.whole["range"], "branch": rules.options.branch})
    with repo.off_the_clock():
        history = list(scope.walk(repo.access, flags.first_parent)) if questions else []
        tracer = _Tracer(rules, flags, repo, history, questions)
        names = last_names(repo, rules.options, history, fixed)
    for fix, pairs in groupby(found, key=lambda pair: pair[0]):
        assert fix.commit
        its_clues = (clue for _, clue in pairs)
        for row in _rows_of_fix(fix.commit, fix.time, listed.reported(fix.commit), its_clues, tracer):
            if isinstance(row, Suspect) and row.path:
                row.last_path = names[FixedFile(row.commit, row.path)]
            yield row
    tracer.blamer.finish()


class _Tracer:
    """Answers the questions in their order. Lines are traced to the start of history, whichever the fixes."""

    def __init__(
        self,
        rules: SzzRules,
        flags: BlameFlags,
        repo: rm.Repo,
        history: Sequence[CommitRef],
        questions: Sequence[Question],
    ) -> None:
        self._places = {commit.id: place for place, commit in enumerate(history)}
        self._reverts = None if rules.all_files else Reverts(repo, self._blame, history)
        last = max((self._places.get(question.file.commit, 0) for question in questions), default=0)
        # Which reverts will be blamed is not known yet, and one pass serves them all.
        perhaps = self._reverts.files_undone(last) if self._reverts else ()
        self.blamer = BulkBlamer(repo.access, flags, history, questions, perhaps)
        self._answers = self.blamer.answers()

    def _blame(self, question: Question) -> list[rm.Blamed]:
        return self.blamer.answer(question)

    def next_origins(self) -> list[rm.Blamed]:
        origins = next(self._answers)
        if isinstance(origins, rm.GitError):
            raise origins
        return self._reverts.look_through(origins) if self._reverts else origins

    def latest(self, origins: Iterable[str]) -> str | None:
        """History order is that of time, but a wrong clock cannot put a commit after its descendant."""
        return max(origins, key=self._places.__getitem__, default=None)


def _rows_of_fix(
    fix: str, time: datetime | None, reported: datetime | None, its_clues: Iterable[Clue], tracer: _Tracer
) -> Iterator[Suspect | rm.Failure]:
    rows = []
    reason_for_none: str | None = _ALL_LATER
    for clue in its_clues:
        if clue.reason:
            reason_for_none = clue.reason
            continue
        path = text(clue.path)
        try:
            origins = tracer.next_origins()
        except rm.GitError as error:
            reason_for_none = None
            yield rm.Failure.of(error, path, fix)
            continue
        for origin, line_text in zip(origins, clue.texts, strict=True):
            if reported and origin.commit.author_time and origin.commit.author_time > reported:
                continue
            row = Suspect(
                commit=fix,
                time=time,
                path=path,
                line=origin.line,
                text=line_text,
                introduced_by=origin.commit.id,
                introduced_time=origin.commit.time,
                introduced_path=origin.path,
                introduced_line=origin.original_line,
                incomplete=clue.incomplete,
                is_test=clue.is_test,
            )
            rows.append(row)
    latest = tracer.latest({str(row.introduced_by) for row in rows})
    for row in rows:
        row.is_latest = row.introduced_by == latest
        yield row
    if reason_for_none and not rows:
        yield Suspect(fix, time, reason=reason_for_none)

"""The commits that fixed the issues which a tracker calls bugs.

A bug is an issue that was closed as done, and whose label or type says so. Its fixes are the commits with the
best evidence that it has: those that closed it, or else those that the tracker links to it, or else those
whose message names it after a word such as "fixes".
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import cast

import repomine as rm
from repomine.sources.corpus import resolve
from repomine.sources.forges.trackers.records import Link
from repomine.sources.lists.exports import Exported, read_export
from repomine.studies.issues.links import OwnTracker, project_of
from repomine.studies.issues.references import Reference, read_message
from repomine.workflow.steps import Root

from .fixes import Fix

_BUG = re.compile(r"(?i)(?!.*\b(not?|non)[\W_])(.*[\W_])?(bugs?|defect|regression)([\W_].*)?")
"""Matches `bug`, `Type: Bug` and `kind/regression`, but neither `debug` nor `not a bug`."""
_BEST_EVIDENCE_FIRST = ("closed", "linked", "keyword")
_UNFIXED = ("not_planned", "duplicate", "moved")


@dataclass
class BugReport:
    kind: str
    number: int
    url: str
    created: datetime
    labels: list[str]
    """With its type, since projects are replacing the label `bug` with the type Bug."""
    is_fixed: bool
    links: list[Link]


@dataclass
class NamedBug:
    """A reference in a commit's message."""

    reference: Reference
    is_own_form: bool


def bug_fixes(
    repos: rm.Repos,
    exports: Sequence[str],
    labels: Sequence[str],
    options: rm.CommitOptions,
    forms: tuple[str, ...],
) -> rm.Rows:
    """Each repository's `Fix` rows, by the files that its tracker exported, or else by the service."""
    wanted = frozenset(label.casefold() for label in labels)
    commits = repos.commits(
        range=options.range,
        branch=options.branch,
        # A merge mostly repeats what the commits on its branch say, and they would count twice.
        merges=None if options.first_parent else False,
        first_parent=options.first_parent,
        listed=False,
    )
    said = commits.each(rm.task(cheap=True)(partial(named, forms)))
    if exports:
        bugs = _exported_bugs(exports, wanted)
        if not all(map(_has_a_home, bugs)) and _are_several(repos):
            raise rm.UsageError(
                f"{', '.join(exports)}: it does not say which of the repositories its issues belong to. "
                "Export it with the column URL, or run each repository with its own export"
            )
        return cast(rm.Rows, repos.in_order(partial(exported_fixes, bugs), said=said))
    tracked = repos.issues(["labels", "links"], pulls=True).each(report)
    return cast(rm.Rows, repos.in_order(partial(closing_fixes, wanted), tracked=tracked, said=said))


def _exported_bugs(exports: Sequence[str], wanted: frozenset[str]) -> tuple[Exported, ...]:
    issues = [issue for path in exports for issue in read_export(path)]
    bugs = tuple(issue for issue in issues if issue.is_fixed and _is_bug(issue.labels, wanted))
    if not bugs:
        labels = Counter(label for issue in issues for label in issue.labels)
        raise rm.UsageError(f"{', '.join(exports)}: {_no_bugs(labels)}")
    return bugs


def _has_a_home(bug: Exported) -> bool:
    """On GitHub and GitLab each repository has its own issue 1."""
    return bool(bug.project or bug.is_tracker_wide or project_of(bug.url))


def _are_several(repos: rm.Repos) -> bool:
    start = repos.node
    while start.parent:
        start = start.parent
    assert isinstance(start.step, Root)
    corpus = resolve(start.step.specs, quiet=True)
    return len(corpus.sources) > 1 or bool(corpus.searches)


def named(forms: tuple[str, ...], commit: rm.Commit) -> Iterator[NamedBug]:
    for said in read_message(commit.message, forms):
        yield NamedBug(said.reference, said.is_own_form)


@rm.task(cheap=True)
def report(issue: rm.Issue) -> Iterator[BugReport]:
    yield BugReport(
        kind=issue.kind,
        number=issue.number,
        url=issue.url,
        created=issue.created_time,
        labels=[*issue.labels, issue.type] if issue.type else issue.labels,
        is_fixed=issue.state == "closed" and issue.state_reason not in _UNFIXED,
        links=issue.links,
    )


def closing_fixes(
    wanted: frozenset[str], repo: rm.Repo, tracked: rm.Ordered[BugReport], said: rm.Ordered[NamedBug]
) -> Iterator[Fix | rm.Failure]:
    home = OwnTracker(repo)
    reported: dict[int, datetime] = {}
    labels: Counter[str] = Counter()
    commits: dict[tuple[int, str], set[str]] = defaultdict(set)  # By issue and evidence.
    for item in tracked.rows():
        home.learn(item.kind, item.number, item.url)
        if item.kind == "issue":
            labels.update(item.labels)
            if item.is_fixed and _is_bug(item.labels, wanted):
                reported[item.number] = item.created
        for link in item.links:
            if link.kind == "issue" and link.commit:
                commits[link.number, link.evidence].add(link.commit)
    for position, name in said:
        if position.commit and _closes_number(home, name, is_forge=True):
            commits[name.reference.number, "keyword"].add(position.commit)
    if not (reported or tracked.gaps):
        yield rm.Failure(_no_bugs(labels))
    for number, time in reported.items():
        best = next((evidence for evidence in _BEST_EVIDENCE_FIRST if (number, evidence) in commits), None)
        if best:
            yield from (Fix(commit, time) for commit in sorted(commits[number, best]))


def exported_fixes(
    bugs: tuple[Exported, ...], repo: rm.Repo, said: rm.Ordered[NamedBug]
) -> Iterator[Fix | rm.Failure]:
    """A Jira key is all that links a commit, so any mention of one counts."""
    home = OwnTracker(repo)
    by_key = {(bug.project, bug.number): bug for bug in bugs if bug.project}
    by_number = {bug.number: bug for bug in _own_bugs(repo, home, bugs)}
    for own in by_number.values():
        home.learn("issue", own.number, own.url)
    has_fixes = False
    for position, name in said:
        reference = name.reference
        if reference.kind == "jira":
            # In `CART_SHOP-12`, the underscore may be part of the key or stand before it.
            parts = str(reference.project).split("_")
            keys = (("_".join(parts[start:]), reference.number) for start in range(len(parts)))
            bug = next(filter(None, map(by_key.get, keys)), None)
        else:
            bug = by_number.get(reference.number)
            if bug and not _closes_number(home, name, is_forge=bool(project_of(bug.url))):
                continue
        if bug and position.commit:
            has_fixes = True
            yield Fix(position.commit, bug.created)
    if not has_fixes:
        yield rm.Failure("no commit's message names a bug of this repository that is in the export")


def _own_bugs(repo: rm.Repo, home: OwnTracker, bugs: Sequence[Exported]) -> list[Exported]:
    """The numbered bugs, but for those whose page is another project's."""
    numbered = [bug for bug in bugs if not bug.project]
    own = {project_of(bug.url) for bug in numbered if home.has_page(bug.url)}
    if repo.source.local and not own:  # It may have no `origin`, or that of a fork.
        folder = repo.name.lower().removesuffix(".git").rpartition("/")[2]
        projects = filter(None, (project_of(bug.url) for bug in numbered))
        own = {project for project in projects if project.endswith(f"/{folder}")}
    own.add(None)  # Bugzilla's column URL holds the page on which the bug was seen.
    return [bug for bug in numbered if project_of(bug.url) in own]


def _closes_number(home: OwnTracker, name: NamedBug, is_forge: bool) -> bool:
    """A number needs a keyword or the project's own form. On a forge, another tracker's bug is not ours."""
    reference = name.reference
    if not (reference.closes or name.is_own_form):
        return False
    if reference.kind == "bug":
        return not (is_forge and reference.project)
    link = home.link(None, reference)
    return link is not None and link.kind == "issue"


def _is_bug(labels: Iterable[str], wanted: frozenset[str]) -> bool:
    if wanted:
        return any(label.casefold() in wanted for label in labels)
    return any(map(_BUG.fullmatch, labels))


def _no_bugs(labels: Counter[str]) -> str:
    common = ", ".join(repr(name[:40]) for name, _ in labels.most_common(8))
    advice = f"; with --bug-label, choose among {common}" if common else ""
    return f"no issue that was fixed is labelled as a bug{advice}"

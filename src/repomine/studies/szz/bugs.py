"""The commits that fixed the issues which a tracker calls bugs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from repomine.errors import UsageError
from repomine.model.repo import Repo
from repomine.sources.forges.trackers.records import Issue, Link
from repomine.sources.lists.exports import Exported, read_export
from repomine.studies.issues.links import Home, named
from repomine.studies.issues.references import Reference
from repomine.workflow.options import CommitOptions
from repomine.workflow.ordered import Ordered
from repomine.workflow.streams import Repos, Rows
from repomine.workflow.tasks import Failure, task

from .fixes import Fix

_BUG = re.compile(r"(?i)(?!.*\b(not?|non)[\W_])(.*[\W_])?(bugs?|defect|regression)([\W_].*)?")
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


def bug_fixes(repos: Repos, exports: Sequence[str], labels: Sequence[str], options: CommitOptions) -> Rows:
    """Each repository's `Fix` rows, by the files that its tracker exported, or else by the service."""
    wanted = frozenset(it.casefold() for it in labels)
    # A merge mostly repeats what the commits on its branch say, and they would count twice.
    merges, first_parent = None if options.first_parent else False, options.first_parent
    commits = repos.commits(
        range=options.range, branch=options.branch, merges=merges, first_parent=first_parent
    )
    if exports:
        issues = [issue for path in exports for issue in read_export(path)]
        if not (bugs := tuple(it for it in issues if it.is_fixed and _is_bug(it.labels, wanted))):
            raise UsageError(
                f"{', '.join(exports)}: {_no_bugs(Counter(n for it in issues for n in it.labels))}"
            )
        found: Rows = repos.in_order(partial(exported_fixes, bugs), said=commits.each(named))
    else:
        tracked = repos.issues(["labels", "links"], pulls=True).each(report)
        found = repos.in_order(partial(closing_fixes, wanted), tracked=tracked, said=commits.each(named))
    return found


@task(cheap=True)
def report(issue: Issue) -> Iterator[BugReport]:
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
    wanted: frozenset[str], repo: Repo, tracked: Ordered[BugReport], said: Ordered[Reference]
) -> Iterator[Fix | Failure]:
    """For each bug, the commits with the best evidence that it has."""
    home, bugs, labels = Home(repo), dict[int, datetime](), Counter[str]()
    commits: dict[tuple[int, str], set[str]] = defaultdict(set)
    for it in tracked.rows():
        home.learn(it.kind, it.number, it.url)
        if it.kind == "issue":
            labels.update(it.labels)
            if it.is_fixed and _is_bug(it.labels, wanted):
                bugs[it.number] = it.created
        for link in it.links:
            if link.kind == "issue" and link.commit:
                commits[link.number, link.evidence].add(link.commit)
    for at, reference in said:
        if (row := home.link(at.commit, reference)) and row.kind == "issue" and at.commit:
            commits[row.number, row.evidence].add(at.commit)
    if not (bugs or tracked.gaps):
        yield Failure(_no_bugs(labels))
    for number, created in bugs.items():
        found = (commits.get((number, evidence)) for evidence in ("closed", "linked", "keyword"))
        yield from (Fix(id, created) for id in sorted(next(filter(None, found), ())))


def exported_fixes(
    bugs: tuple[Exported, ...], repo: Repo, said: Ordered[Reference]
) -> Iterator[Fix | Failure]:
    """A Jira key is all that links a commit, so any mention of one counts. A number needs a keyword."""
    home, reported, is_found = Home(repo), dict[str | int, datetime | None](), False
    for it in bugs:
        if it.project:
            reported[f"{it.project}-{it.number}"] = it.created
        elif not it.url or home.has_page(it.url):
            reported[it.number] = it.created
            home.learn("issue", it.number, it.url)
    for at, reference in said:
        row = home.link(at.commit, reference)
        name = row and (row.key or (row.number if reference.closes and row.kind == "issue" else None))
        if at.commit and name and name in reported:
            is_found = True
            yield Fix(at.commit, reported[name])
    if not is_found:
        yield Failure("no commit's message names a bug of this repository that is in the export")


def _is_bug(labels: Iterable[str], wanted: frozenset[str]) -> bool:
    return any(it.casefold() in wanted if wanted else _BUG.fullmatch(it) for it in labels)


def _no_bugs(labels: Counter[str]) -> str:
    common = ", ".join(repr(name[:40]) for name, _ in labels.most_common(8))
    advice = f"; with --bug-label, choose among {common}" if common else ""
    return f"no issue that was fixed is labelled as a bug{advice}"

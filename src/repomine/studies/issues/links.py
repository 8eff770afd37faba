"""Joins issues, pull requests and commits, by what the service knows and by what messages say."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from repomine.errors import UsageError
from repomine.model.commit import Commit
from repomine.model.repo import Repo
from repomine.sources.forges.trackers.records import Issue, Link, Pull
from repomine.workflow.ordered import Ordered
from repomine.workflow.streams import Commits, Repos, Rows
from repomine.workflow.tasks import task

from .references import Reference, checked_forms, references

_EVIDENCE = ("closed", "linked", "merge", "squash", "contains", "keyword", "mention")
_PAGE = re.compile(r"\w+://(.*?)(?:/-)?/(?:issues|pull|merge_requests|work_items)/\d+")


@dataclass(frozen=True)
class LinkRow:
    number: int
    kind: str | None
    commit: str | None
    evidence: str
    pull: int | None = None
    key: str | None = None


@dataclass
class Linkable:
    """An issue or a pull request, as far as its links need it."""

    kind: str
    number: int
    url: str
    links: list[Link]
    commits: list[str]


def named(forms: tuple[str, ...], commit: Commit) -> Iterator[Reference]:
    yield from references(commit.message, forms)


@task(cheap=True)
def known(item: Issue) -> Iterator[Linkable]:
    commits = item.commits if isinstance(item, Pull) else []
    yield Linkable(kind=item.kind, number=item.number, url=item.url, links=item.links, commits=commits)


def project_of(url: str) -> str | None:
    """The host and path of the project that has this issue or pull request, if it is the page of one."""
    page = _PAGE.fullmatch(url)
    return page[1].lower() if page else None


class OwnTracker:
    """Tells which references are to a repository's own tracker, and what they are."""

    def __init__(self, repo: Repo) -> None:
        name = repo.name
        if repo.source.local:
            from repomine.sources.forges.trackers.locating import origin_of  # It loads the HTTP client.

            with suppress(UsageError):  # It was not cloned from a server.
                name = origin_of(repo.source).name
        self._is_gitlab = "gitlab" in name.lower().partition("/")[0]
        self._numbers: dict[str, set[int]] = {"issue": set(), "pull": set()}
        self._names = {name.lower()}

    def learn(self, kind: str, number: int, url: str) -> None:
        """The pages of a tracker also tell a repository's new name."""
        self._numbers[kind].add(number)
        project = project_of(url)
        if project:
            self._is_gitlab = "/-/" in url
            self._names.add(project)

    def has_page(self, url: str) -> bool:
        return project_of(url) in self._names

    def link(self, commit: str | None, reference: Reference) -> LinkRow | None:
        """The row for what a commit's message names, unless that is in another project's tracker."""
        evidence = "keyword" if reference.closes else "mention"
        number = reference.number
        kind = reference.kind
        if kind == "jira":
            key = f"{reference.project}-{number}"
            return LinkRow(number=number, kind=kind, commit=commit, evidence=evidence, key=key)
        if kind == "bug":  # Bugzilla and Launchpad have numbers of their own.
            return LinkRow(number=number, kind=kind, commit=commit, evidence=evidence)
        if reference.project is None:
            if kind == "pull" and not self._is_gitlab:  # Only GitLab writes `!12`.
                return None
        elif not self._goes_by(reference.project.lower()):
            return None
        if self._is_gitlab:
            kind = kind or "issue"
        else:  # GitHub numbers both together, and leads from either address to the right page.
            kind = next((name for name, numbers in self._numbers.items() if number in numbers), kind)
        return LinkRow(number=number, kind=kind, commit=commit, evidence=evidence)

    def _goes_by(self, project: str) -> bool:
        """A message may leave out the host."""
        return any(project in (name, name.partition("/")[2]) for name in self._names)


def join(repo: Repo, tracked: Ordered[Linkable], said: Ordered[Reference]) -> Iterator[LinkRow]:
    home = OwnTracker(repo)
    rows: set[LinkRow] = set()
    for item in tracked.rows():
        home.learn(item.kind, item.number, item.url)
        for link in item.links:
            rows.add(
                LinkRow(
                    number=link.number,
                    kind=link.kind,
                    commit=link.commit,
                    evidence=link.evidence,
                    pull=link.pull,
                )
            )
        for commit in item.commits:
            rows.add(LinkRow(number=item.number, kind=item.kind, commit=commit, evidence="contains"))
    for origin, reference in said:
        row = home.link(origin.commit, reference)
        if row:
            rows.add(row)
    for row in sorted(rows, key=_order):
        # A message that closes an issue is not also said to mention it.
        if row.evidence == "mention" and replace(row, evidence="keyword", pull=None) in rows:
            continue
        yield row


def _order(row: LinkRow) -> tuple[str, int, str, int, str, int]:
    project = (row.key or "").partition("-")[0]
    return project, row.number, row.kind or "", _EVIDENCE.index(row.evidence), row.commit or "", row.pull or 0


def links(
    repos: Repos, commits: Commits | None = None, *, confidential: bool = False, forms: Sequence[str] = ()
) -> Rows:
    """Each link between an issue or a pull request and a commit, with its evidence.

    The messages are those of `commits`, or of the default branch. They count even if the tracker fails.
    `confidential` is as in `Repos.issues`, and `forms` as in `references`.
    """
    tracked = repos.issues(["links", "commits"], pulls=True, confidential=confidential).each(known)
    said = (commits or repos.commits()).each(task(cheap=True)(partial(named, checked_forms(forms))))
    found: Rows = repos.in_order(join, tracked=tracked, said=said)
    return found

"""Joins issues, pull requests and commits, by what the service knows and by what messages say."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from repomine.model.commit import Commit
from repomine.model.repo import Repo
from repomine.sources.forges.trackers.records import Issue, Link, Pull
from repomine.workflow.ordered import Ordered
from repomine.workflow.streams import Commits, Repos, Rows
from repomine.workflow.tasks import task

from .references import Reference, references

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


@task(cheap=True)
def named(commit: Commit) -> Iterator[Reference]:
    yield from references(commit.message)


@task(cheap=True)
def known(item: Issue) -> Iterator[Linkable]:
    yield Linkable(
        item.kind, item.number, item.url, item.links, item.commits if isinstance(item, Pull) else []
    )


class Home:
    """Tells which references are to a repository's own tracker, and what they are."""

    def __init__(self, repo: Repo) -> None:
        self._name = repo.name.lower()
        self._is_gitlab = "gitlab" in self._name.partition("/")[0]
        self._numbers: dict[str, set[int]] = {"issue": set(), "pull": set()}
        self._names = {self._name}

    def learn(self, kind: str, number: int, url: str) -> None:
        """The pages of a tracker also tell where a local clone is from, and a repository's new name."""
        self._numbers[kind].add(number)
        if page := _PAGE.fullmatch(url):
            self._is_gitlab = "/-/" in url
            self._names.add(page[1].lower())

    def has_page(self, url: str) -> bool:
        """Of a local clone, only its folder's name is known."""
        project = page[1].lower() if (page := _PAGE.fullmatch(url)) else ""
        folder = self._name.removesuffix(".git").rpartition("/")[2]
        return project.endswith(f"/{folder}") if self._name.startswith("/") else project in self._names

    def link(self, commit: str | None, it: Reference) -> LinkRow | None:
        evidence, kind = "keyword" if it.closes else "mention", it.kind
        if kind == "jira":
            return LinkRow(it.number, kind, commit, evidence, key=f"{it.project}-{it.number}")
        if it.project is None:
            if kind == "pull" and not self._is_gitlab:  # Only GitLab writes `!12`.
                return None
        elif not any(it.project.lower() in (name, name.partition("/")[2]) for name in self._names):
            return None
        if self._is_gitlab:
            kind = kind or "issue"
        else:  # GitHub numbers both together, and leads from either address to the right page.
            kind = next((name for name, numbers in self._numbers.items() if it.number in numbers), kind)
        return LinkRow(it.number, kind, commit, evidence)


def join(repo: Repo, tracked: Ordered[Linkable], said: Ordered[Reference]) -> Iterator[LinkRow]:
    home, rows = Home(repo), set()
    for it in tracked.rows():
        home.learn(it.kind, it.number, it.url)
        rows |= {LinkRow(link.number, link.kind, link.commit, link.evidence, link.pull) for link in it.links}
        rows |= {LinkRow(it.number, it.kind, commit, "contains") for commit in it.commits}
    rows.update(filter(None, (home.link(at.commit, it) for at, it in said)))
    for row in sorted(rows, key=_order):
        if (
            row.evidence != "mention"
            or LinkRow(row.number, row.kind, row.commit, "keyword", key=row.key) not in rows
        ):
            yield row


def _order(row: LinkRow) -> tuple[str, int, str, int, str, int]:
    project = (row.key or "").partition("-")[0]
    return project, row.number, row.kind or "", _EVIDENCE.index(row.evidence), row.commit or "", row.pull or 0


def links(repos: Repos, commits: Commits | None = None, *, confidential: bool = False) -> Rows:
    """Each link between an issue or a pull request and a commit, with its evidence.

    The messages are those of `commits`, or of the default branch. They count even if the tracker fails.
    `confidential` is as in `Repos.issues`.
    """
    tracked = repos.issues(["links", "commits"], pulls=True, confidential=confidential).each(known)
    found: Rows = repos.in_order(join, tracked=tracked, said=(commits or repos.commits()).each(named))
    return found

"""Issues, pull requests, their comments and reviews, and their links to commits."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import repomine as rm

NESTED = ("kind", "comments", "reviews", "links", "commits")
"""What the other tables hold."""


@dataclass
class CommentRow:
    number: int
    kind: str
    author: str | None
    created_time: datetime
    updated_time: datetime
    text: str
    path: str | None
    line: int | None


@dataclass
class ReviewRow:
    number: int
    author: str | None
    time: datetime
    state: str
    text: str
    commit: str | None


@rm.task(cheap=True)
def comments(item: rm.Issue) -> Iterator[CommentRow]:
    for it in item.comments:
        yield CommentRow(
            item.number, item.kind, it.author, it.created_time, it.updated_time, it.text, it.path, it.line
        )


@rm.task(cheap=True)
def reviews(pull: rm.Pull) -> Iterator[ReviewRow]:
    for it in pull.reviews:
        yield ReviewRow(pull.number, it.author, it.time, it.state, it.text, it.commit)


def study(repos: rm.Repos, branch: str | None = None) -> rm.Tables:
    """Issues and pull requests from GitHub or GitLab, and the commits that they are linked to.

    branch: read the commit messages of this branch in place of the default one, or '*' for all.
    """
    return {
        "issues": repos.issues([name for name in rm.Issue.COLUMNS if name not in NESTED]),
        "pulls": repos.pulls([name for name in rm.Pull.COLUMNS if name not in NESTED]),
        "comments": repos.issues(["comments"], pulls=True).each(comments),
        "reviews": repos.pulls(["reviews"]).each(reviews),
        "links": rm.links(repos, repos.commits(branch=branch)),
    }

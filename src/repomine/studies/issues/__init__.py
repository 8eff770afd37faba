"""Issues, pull requests, their comments and reviews, and their links to commits."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import repomine as rm

from .links import links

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
    for comment in item.comments:
        yield CommentRow(
            number=item.number,
            kind=item.kind,
            author=comment.author,
            created_time=comment.created_time,
            updated_time=comment.updated_time,
            text=comment.text,
            path=comment.path,
            line=comment.line,
        )


@rm.task(cheap=True)
def reviews(pull: rm.Pull) -> Iterator[ReviewRow]:
    for review in pull.reviews:
        yield ReviewRow(
            number=pull.number,
            author=review.author,
            time=review.time,
            state=review.state,
            text=review.text,
            commit=review.commit,
        )


def study(
    repos: rm.Repos, branch: str | None = None, confidential: bool = False, reference: tuple[str, ...] = ()
) -> rm.Tables:
    """Issues and pull requests from GitHub or GitLab, and the commits that they are linked to.

    branch: read the commit messages of this branch in place of the default one, or '*' for all.
    confidential: include GitLab's confidential issues and internal notes, if the token may see them.
    reference: a regular expression for the project's own way to name an issue, with a group for the number:
        'ticket ([0-9]+)'. Repeat it for more.
    """
    issue_columns = [name for name in rm.Issue.COLUMNS if name not in NESTED]
    pull_columns = [name for name in rm.Pull.COLUMNS if name not in NESTED]
    return {
        "issues": repos.issues(issue_columns, confidential=confidential),
        "pulls": repos.pulls(pull_columns, confidential=confidential),
        "comments": repos.issues(["comments"], pulls=True, confidential=confidential).each(comments),
        "reviews": repos.pulls(["reviews"], confidential=confidential).each(reviews),
        "links": links(repos, repos.commits(branch=branch), confidential=confidential, forms=reference),
    }

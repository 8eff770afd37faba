"""Issues and pull requests, alike for every service. People are logins, and None once they are deleted."""

from datetime import datetime
from typing import Any, ClassVar, Literal, get_type_hints

from msgspec import Struct

from repomine.errors import UsageError
from repomine.formatting import clipped

RecordKind = Literal["issue", "pull"]
NOUNS = {"issue": "issues", "pull": "pull requests"}
BOT_ENDING = "[bot]"
"""Of the login of an app on GitHub."""

PARTS = {
    "text": "text",
    "labels": "labels",
    "comments": "comments",
    "links": "links",
    "commits": "commits",
    "reviews": "reviews",
    "first_review_time": "reviews",
}
"""The columns that are requested only when something reads them, with what is requested for each."""


class Comment(Struct, omit_defaults=True):
    """A comment on an issue or a pull request.

    author: the writer's login, or None for a deleted user.
    created_time, updated_time: when it was written and last edited.
    text: its text.
    path, line: the place of a comment on a pull request's code. The line can be missing.
    """

    author: str | None
    created_time: datetime
    updated_time: datetime
    text: str
    path: str | None = None
    line: int | None = None


class Review(Struct, omit_defaults=True):
    """A review of a pull request.

    author: the reviewer's login, or None for a deleted user.
    time: when it was submitted.
    text: its summary.
    commit: the id of the commit that was reviewed, if the service says.
    """

    author: str | None
    time: datetime
    state: str
    """`approved`, `changes_requested`, `commented` or `dismissed`."""
    text: str = ""
    commit: str | None = None


class Link(Struct, omit_defaults=True):
    """A link that the service records between an issue or a pull request and a commit.

    kind, number: the issue or the pull request.
    commit: the commit's id, or None while the linked pull request is not merged.
    """

    kind: RecordKind
    number: int
    commit: str | None
    evidence: str
    """For an issue, `closed` or `linked`. For a pull request, `merge` or `squash`."""
    pull: int | None = None
    """The pull request that stands between an issue and the commit."""


class Issue(Struct, kw_only=True, omit_defaults=True):
    """An issue on GitHub or GitLab.

    kind: `issue` or `pull`.
    number, title, text, url, labels: as the service shows them.
    state: `open`, `closed` or `merged`.
    state_reason: why it has that state, such as `completed` or `duplicate`.
    author: the login of whoever opened it, or None for a deleted user.
    created_time, updated_time, closed_time: when it was opened, last changed and closed.
    comments: its comments.
    links: the commits that the service links it to.
    type: an issue's type, such as GitHub's `Bug` or GitLab's `incident`, or None.
    """

    COLUMNS: ClassVar[dict[str, Any]]

    kind: RecordKind
    number: int
    title: str
    state: Literal["open", "closed", "merged"]
    state_reason: str | None = None
    author: str | None
    created_time: datetime
    updated_time: datetime
    closed_time: datetime | None
    url: str
    labels: list[str] = []
    text: str = ""
    comments: list[Comment] = []
    links: list[Link] = []
    type: str | None = None

    def __getattr__(self, name: str) -> Any:
        """A part that was not requested is taken away, so that it cannot pass for an empty one."""
        if name in PARTS and name in self.COLUMNS:
            raise UsageError(
                f"`{name}` was not requested: name it, as in repos.{self.kind}s(columns=[..., {name!r}])"
            )
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} #{self.number} {self.state}: {clipped(self.title, 72)}>"


class Pull(Issue, kw_only=True):
    """A pull request, or GitLab's merge request.

    is_draft: whether it is marked as a draft.
    base_branch: the branch that it is to be merged into.
    head_branch, head_commit: the branch that it comes from, and that branch's last commit.
    merged_time, merged_by: when and by whom it was merged.
    commits: the ids of its own commits.
    reviews: its reviews.
    """

    is_draft: bool
    base_branch: str
    head_branch: str
    head_commit: str | None
    merged_time: datetime | None
    merged_by: str | None
    merge_commit: str | None
    """The merge, the squashed commit, or the last of the commits that were rebased or fast-forwarded."""
    commits: list[str] = []
    reviews: list[Review] = []
    first_review_time: datetime | None = None
    """When someone other than its author or a GitHub app first reviewed it."""

    def __post_init__(self) -> None:
        by_others = [review for review in self.reviews if not review.author or review.author != self.author]
        by_people = [review for review in by_others if not (review.author or "").endswith(BOT_ENDING)]
        self.first_review_time = min((review.time for review in by_people), default=None)

    __repr__ = Issue.__repr__


RECORDS: dict[str, type[Issue]] = {"issue": Issue, "pull": Pull}


def _columns(record: type[Issue], without: str | None = None) -> dict[str, Any]:
    hints = get_type_hints(record)
    return {name: hints[name] for name in record.__struct_fields__ if name != without}


Issue.COLUMNS = _columns(Issue)
Pull.COLUMNS = _columns(Pull, without="type")

"""The trackers of GitHub and GitLab on loopback. Both serve the same tickets.

    with TrackerHost({"team/app": Tracker([Ticket(1), Ticket(2, is_pull=True)])}) as host:
        subprocess.run([..., "issues", "team/app"], env={**os.environ, **host.environ})

Times are seconds since 1970. An author of None has been deleted.
"""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from tests.repos import START
from tests.sources.hosts import Host
from tests.sources.trackers import github_server, gitlab_server

_GITLAB_ROUTE = re.compile(r"/api/v4/projects/([^/]+)/(issues|merge_requests)(?:/(\d+)/(\w+))?")


@dataclass
class Note:
    text: str
    author: str | None = "bo"
    time: float = START
    path: str | None = None
    line: int | None = None
    is_internal: bool = False


@dataclass
class Verdict:
    state: str
    author: str | None = "cy"
    time: float = START
    text: str = ""
    notes: list[Note] = field(default_factory=list)
    """On the code."""


@dataclass
class Ticket:
    number: int
    title: str = "It breaks"
    text: str = ""
    author: str | None = "ann"
    created: float = 0
    updated: float = 0
    closed: float | None = None
    reason: str = "COMPLETED"
    labels: list[str] = field(default_factory=list)
    type: str | None = None
    is_confidential: bool = False
    notes: list[Note | None] = field(default_factory=list)
    """GitHub gives None as a null."""
    closers: list[str | int | None] = field(default_factory=list)
    """For each time that it was closed: a commit, a pull request's number, or None for a person."""
    is_pull: bool = False
    merge: str | None = None
    squash: str | None = None
    commits: list[str] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    on_code: list[Note] = field(default_factory=list)
    """Those that belong to no review."""
    closes: list[int] = field(default_factory=list)

    def __post_init__(self):
        self.created = self.created or START + 60 * self.number
        self.updated = self.updated or self.closed or self.created

    @property
    def state(self):
        if self.merge or self.squash:
            return "merged"
        return "closed" if self.closed else "open"

    @property
    def head(self):
        return self.commits[-1] if self.commits else "0" * 40


class Tracker:
    def __init__(self, tickets=(), has_issues=True):
        self.tickets = {ticket.number: ticket for ticket in tickets}
        self.has_issues = has_issues
        self.is_taken_down = False
        self.hidden = 0
        """How many issues are counted but never listed, as spam is."""

    def add(self, *tickets):
        self.tickets |= {ticket.number: ticket for ticket in tickets}

    def listed(self, is_pull):
        return [ticket for ticket in self.tickets.values() if ticket.is_pull == is_pull]

    def order(self, is_pull, field="CREATED_AT", direction="ASC"):
        """Sorted keys, each ending in a ticket's number."""
        sign = -1 if direction == "DESC" else 1
        name = field.removesuffix("_AT").lower()
        return sorted((sign * int(getattr(ticket, name)), ticket.number) for ticket in self.listed(is_pull))


class TrackerHost(Host):
    def __init__(self, trackers, schema=github_server.SCHEMA, **options):
        super().__init__(**options)
        self.trackers = trackers
        self.github = github_server.GitHubServer(self, schema)
        self.totals_up_to = 10_000
        """GitLab gives no total for a longer list."""

    def route(self, request):
        if request.path == "/api/graphql" and request.body:
            return self.edit(request, self.github.reply(request))
        if match := _GITLAB_ROUTE.fullmatch(request.path):
            project, section, number, part = match.groups()
            reply = gitlab_server.reply(self, request, unquote(project), section, number, part)
            return self.edit(request, reply)
        return super().route(request)

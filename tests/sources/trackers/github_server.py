"""GitHub's GraphQL API: a real executor, with the limits and the costs that GitHub documents."""

import base64
import json
from bisect import bisect_right
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import NamedTuple

import graphql

from tests.sources.hosts import cut_short

_PAGED = "first: Int, after: String"
_WRITTEN = "author: Actor  body: String!  createdAt: DateTime!  updatedAt: DateTime!"
_TICKET = f"""id: ID!  number: Int!  title: String!  url: URI!  closedAt: DateTime  repository: Repository!
    {_WRITTEN}  labels({_PAGED}): LabelConnection  comments({_PAGED}): IssueCommentConnection!"""
_LISTED = (
    "Issue",
    "IssueComment",
    "IssueTimelineItems",
    "Label",
    "PullRequest",
    "PullRequestCommit",
    "PullRequestReview",
    "PullRequestReviewComment",
    "PullRequestReviewThread",
)
SCHEMA = f"""
scalar DateTime  scalar GitObjectID  scalar URI
enum IssueOrderField {{ CREATED_AT UPDATED_AT }}
enum OrderDirection {{ ASC DESC }}
enum IssueTimelineItemsItemType {{ CLOSED_EVENT }}
input IssueOrder {{ field: IssueOrderField!  direction: OrderDirection! }}
interface Node {{ id: ID! }}
interface Actor {{ login: String! }}
type User implements Actor {{ login: String! }}
type Bot implements Actor {{ login: String! }}
type Query {{ node(id: ID!): Node  repository(owner: String!, name: String!): Repository }}
type PageInfo {{ hasNextPage: Boolean!  endCursor: String }}
type Repository {{
    id: ID!  hasIssuesEnabled: Boolean!  issues({_PAGED}, orderBy: IssueOrder): IssueConnection!
    pullRequests({_PAGED}, orderBy: IssueOrder): PullRequestConnection! }}
type Issue implements Node {{
    {_TICKET}  state: String!  stateReason: String  issueType: IssueType
    timelineItems({_PAGED}, itemTypes: [IssueTimelineItemsItemType!]): IssueTimelineItemsConnection! }}
type PullRequest implements Node {{
    {_TICKET}  state: String!  isDraft: Boolean!  baseRefName: String!  headRefName: String!
    headRefOid: GitObjectID!  mergedAt: DateTime  mergedBy: Actor  mergeCommit: Commit
    commits({_PAGED}): PullRequestCommitConnection!  reviews({_PAGED}): PullRequestReviewConnection
    reviewThreads({_PAGED}): PullRequestReviewThreadConnection!
    closingIssuesReferences({_PAGED}): IssueConnection }}
type PullRequestReview {{ id: ID!  {_WRITTEN}  state: String!  submittedAt: DateTime  commit: Commit }}
type PullRequestReviewThread implements Node {{
    id: ID!  comments({_PAGED}): PullRequestReviewCommentConnection! }}
type PullRequestReviewComment {{
    {_WRITTEN}  state: String!  path: String!  originalLine: Int  originalCommit: Commit
    pullRequestReview: PullRequestReview }}
type PullRequestCommit {{ commit: Commit! }}
type IssueComment {{ {_WRITTEN} }}
type IssueType {{ name: String! }}
type Label {{ name: String! }}
type Commit {{ oid: GitObjectID!  repository: Repository! }}
type ClosedEvent {{ closer: Closer }}
union Closer = Commit | PullRequest
union IssueTimelineItems = ClosedEvent
""" + "".join(
    f"type {name}Connection {{ nodes: [{name}]  pageInfo: PageInfo!  totalCount: Int! }}\n"
    for name in _LISTED
)
"""What the client asks for. `benchmarks/trackers.py` runs the same server on GitHub's own schema."""
OLDER_SCHEMA = SCHEMA.replace("issueType: IssueType", "")
"""As on an older Enterprise Server."""

MOST_NODES = 500_000
PASSING_ERROR = (200, {}, {"data": None, "errors": [{"message": "Something went wrong. Try again."}]})


class Refusal(Exception):
    def __init__(self, type, message):
        super().__init__(message)
        self.type = type


class Weight(NamedTuple):
    """The pages that a query fetches and the nodes that it may give, if every page is full."""

    pages: int
    nodes: int


class GitHubServer:
    def __init__(self, host, schema):
        self.schema = schema
        self.points = 0
        """Spent in all."""
        self.quota = 5000
        """The points that an hour allows."""
        self.patience = MOST_NODES
        """A query that may give more nodes times out."""
        self.cuts_short = False
        """Whether it then ends in mid-body, in place of a 502."""
        self.timeouts = 0
        self.broken = {}
        """By a ticket's number, the field that fails."""
        self.blank = set()
        """The numbers of the tickets that are null in a listing."""
        self.lacking = set()
        """The permissions that the token lacks: `Contents` or `Issues`."""
        self.forbidden = set()
        """The fields of a ticket that are refused as a whole."""
        self._host = host
        self._reset = 0
        self._used = 0

    def reply(self, request):
        if request.headers.get("authorization") != f"Bearer {self._host.token}":
            return 401, {}, {"message": "Bad credentials"}
        document, mistakes, weight = _checked(self.schema, request.body["query"])
        if weight.nodes > MOST_NODES:
            mistakes = ["too many nodes"]
        if mistakes:
            return 200, {}, {"errors": [{"message": str(mistake)} for mistake in mistakes]}
        is_allowed, headers = self._spend(max(1, round(weight.pages / 100)))
        if not is_allowed:
            self._host.refused += 1
            return 200, headers, {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}
        if weight.nodes <= self.patience:
            return 200, headers, self._execute(document, request.body.get("variables"))
        self.timeouts += 1
        if self.cuts_short:
            return cut_short((200, headers, {"data": {"n0": {"title": "It breaks"}}}))
        return 502, headers, {"data": None, "errors": [{"message": "This may be the result of a timeout"}]}

    def _spend(self, cost):
        """Returns whether the quota allows it, and the headers that tell what is left."""
        if self._host.now() >= self._reset:
            self._reset = int(self._host.now()) + 3600
            self._used = 0
        is_allowed = self._used + cost <= self.quota
        if is_allowed:
            self.points += cost
        self._used = min(self.quota, self._used + cost)
        remaining = self.quota - self._used
        return is_allowed, {"x-ratelimit-remaining": str(remaining), "x-ratelimit-reset": str(self._reset)}

    def _execute(self, document, variables):
        root = {"node": self._node, "repository": self._repository}
        result = graphql.execute_sync(_built(self.schema), document, root, variable_values=variables)
        answer = {"data": result.data}
        if result.errors:
            answer["errors"] = [_shown(error) for error in result.errors]
        return answer

    def _node(self, info, id):
        project, number, *thread = base64.b64decode(id).decode().split()
        ticket = self._host.trackers[project].tickets.get(int(number))
        if not ticket:
            raise Refusal("NOT_FOUND", f"Could not resolve to a node with the global id of '{id}'")
        if thread:
            return self._thread(project, ticket, int(thread[0]))
        return self._ticket(project, ticket)

    def _repository(self, info, owner, name, **_):
        project = f"{owner}/{name}"
        tracker = self._host.trackers.get(project)
        if not tracker:
            raise Refusal("NOT_FOUND", f"Could not resolve to a Repository with the name '{project}'.")
        if tracker.is_taken_down:
            raise Refusal("FORBIDDEN", "Repository access blocked")

        def entry(key):
            _, number = key
            return None if number in self.blank else self._ticket(project, tracker.tickets[number])

        def listing(is_pull):
            def resolve(info, orderBy=None, **paging):
                keys = tracker.order(is_pull, **(orderBy or {}))
                hidden = 0 if is_pull else tracker.hidden
                return _connection(keys, entry, keys)(info, **paging) | {"totalCount": len(keys) + hidden}

            return resolve

        return {
            "id": node_id(project),
            "hasIssuesEnabled": tracker.has_issues,
            "issues": _forbid if "Issues" in self.lacking else listing(is_pull=False),
            "pullRequests": listing(is_pull=True),
        }

    def _ticket(self, project, ticket):
        def other(number):
            return self._ticket(project, self._host.trackers[project].tickets[number])

        def closing(closer):
            node = other(closer) if isinstance(closer, int) else self._commit(project, closer)
            return {"__typename": "ClosedEvent", "closer": node}

        merge = ticket.merge or ticket.squash
        section = "pull" if ticket.is_pull else "issues"
        node = {
            **_written(ticket.author, ticket.text, ticket.created, ticket.updated),
            "__typename": "PullRequest" if ticket.is_pull else "Issue",
            "id": node_id(project, ticket.number),
            "number": ticket.number,
            "title": ticket.title,
            "url": f"https://github.com/{project}/{section}/{ticket.number}",
            "state": ticket.state.upper(),
            "stateReason": ticket.closed and ticket.reason,
            "issueType": ticket.type and {"name": ticket.type},
            "closedAt": stamp(ticket.closed),
            "repository": {"id": node_id(project)},
            "labels": _connection(ticket.labels, lambda name: {"name": name}),
            "comments": _connection(ticket.notes, _note),
            "timelineItems": _connection(ticket.closers, closing),
            "isDraft": False,
            "baseRefName": "main",
            "headRefName": "topic",
            "headRefOid": ticket.head,
            "mergedAt": merge and stamp(ticket.closed),
            "mergedBy": merge and _actor("mo"),
            "mergeCommit": self._commit(project, merge),
            "commits": _connection(ticket.commits, lambda id: {"commit": self._commit(project, id)}),
            "reviews": _connection(ticket.verdicts, lambda verdict: self._review(project, ticket, verdict)),
            "reviewThreads": _connection(
                range(len(_threads(ticket))), lambda place: self._thread(project, ticket, place)
            ),
            "closingIssuesReferences": _connection(ticket.closes, other),
        }
        if ticket.number in self.broken:
            node[self.broken[ticket.number]] = _fail
        return node | dict.fromkeys(self.forbidden, _forbid)

    def _commit(self, project, id):
        if not id:
            return None
        if "Contents" in self.lacking:
            return _forbid
        return {"__typename": "Commit", "oid": id, "repository": {"id": node_id(project)}}

    def _review(self, project, ticket, verdict):
        return {
            **_written(verdict.author, verdict.text, verdict.time, verdict.time),
            "id": node_id(project, ticket.number, verdict.time),
            "state": verdict.state.upper(),
            "submittedAt": None if verdict.state == "pending" else stamp(verdict.time),
            "commit": self._commit(project, ticket.commits and ticket.head),
        }

    def _thread(self, project, ticket, place):
        verdict, notes = _threads(ticket)[place]
        shared = {
            "state": "PENDING" if verdict and verdict.state == "pending" else "SUBMITTED",
            "originalCommit": self._commit(project, ticket.commits and ticket.head),
            "pullRequestReview": verdict and self._review(project, ticket, verdict),
        }
        return {
            "__typename": "PullRequestReviewThread",
            "id": node_id(project, ticket.number, place),
            "comments": _connection(notes, lambda note: _note(note) | shared),
        }


def stamp(seconds):
    return seconds and f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def node_id(*parts):
    return base64.b64encode(" ".join(map(str, parts)).encode()).decode()


@cache
def _built(schema):
    return graphql.build_schema(schema, assume_valid=True)


@lru_cache(64)
def _checked(schema, query):
    document = graphql.parse(query, no_location=True)
    return document, graphql.validate(_built(schema), document), _weigh(document)


def _weigh(document):
    operation, *fragments = document.definitions
    by_name = {fragment.name.value: fragment for fragment in fragments}

    def weigh(node, times):
        if isinstance(node, graphql.FragmentSpreadNode):
            node = by_name[node.name.value]
        pages = nodes = 0
        for argument in getattr(node, "arguments", None) or ():
            if argument.name.value == "first":
                pages = times
                times *= int(argument.value.value)
                nodes = times
        for child in node.selection_set.selections if node.selection_set else ():
            below = weigh(child, times)
            pages += below.pages
            nodes += below.nodes
        return Weight(pages, nodes)

    return weigh(operation, 1)


def _connection(items, show, keys=None):
    """A cursor holds the last item's key, so a deletion moves nothing to another page."""

    def resolve(info, first=None, after=None, **_):
        asked = {selection.name.value for selection in info.field_nodes[0].selection_set.selections}
        if asked != {"totalCount"} and not 1 <= (first or 0) <= 100:
            raise Refusal("EXCESSIVE_PAGINATION", "`first` must be between 1 and 100")
        known = keys or [(place,) for place in range(len(items))]
        start = bisect_right(known, tuple(json.loads(base64.b64decode(after)))) if after else 0
        end = min(start + (first or 0), len(items))
        cursor = base64.b64encode(json.dumps(known[end - 1]).encode()).decode() if end > start else None
        return {
            "nodes": list(map(show, items[start:end])),
            "pageInfo": {"hasNextPage": end < len(items), "endCursor": cursor},
            "totalCount": len(items),
        }

    return resolve


def _threads(ticket):
    """Each thread's review, or None, and its notes."""
    reviewed = [(verdict, verdict.notes) for verdict in ticket.verdicts if verdict.notes]
    return [(None, [note]) for note in ticket.on_code] + reviewed


def _shown(error):
    return {"type": getattr(error.original_error, "type", None), "path": error.path, "message": error.message}


def _fail(info, **_):
    raise Refusal("SERVICE_UNAVAILABLE", "This part is unavailable")


def _forbid(info, **_):
    raise Refusal("FORBIDDEN", "Resource not accessible by personal access token")


def _actor(name):
    if not name:
        return None
    return {"__typename": "Bot" if name.endswith("[bot]") else "User", "login": name.removesuffix("[bot]")}


def _written(author, text, created, updated):
    return {"author": _actor(author), "body": text, "createdAt": stamp(created), "updatedAt": stamp(updated)}


def _note(note):
    if note is None:
        return None
    written = _written(note.author, note.text, note.time, note.time)
    return written | {"path": note.path, "originalLine": note.line}

"""The GraphQL queries for GitHub's issues and pull requests."""

from typing import Any, NamedTuple

from repomine.sources.forges.trackers.interface import Stub
from repomine.sources.forges.trackers.records import RecordKind

GraphNode = dict[str, Any]

TYPES = {"issue": "Issue", "pull": "PullRequest"}
LISTS = {"issue": "issues", "pull": "pullRequests"}

_AUTHOR = "author { __typename login }"
_WRITTEN = f"{_AUTHOR} createdAt updatedAt"
_COMMON = f"id number title state url closedAt repository {{ id }} {_WRITTEN}"
_OWN_FIELDS = {
    "issue": f"{_COMMON} stateReason",
    "pull": f"{_COMMON} isDraft baseRefName headRefName headRefOid mergedAt mergeCommit {{ oid }}"
    " mergedBy { __typename login }",
}
_CLOSED_EVENT = (
    "... on ClosedEvent { closer { __typename ... on Commit { oid repository { id } }"
    " ... on PullRequest { number mergeCommit { oid } repository { id } } } }"
)


class GraphQuery(NamedTuple):
    text: str
    variables: dict[str, Any]


class Connection(NamedTuple):
    """A list that comes in pages."""

    field: str
    selection: str
    arguments: str = ""

    def page(self, size: int, after: str = "null") -> str:
        arguments = f"first: {size}, after: {after}{self.arguments}"
        selection = f"pageInfo {{ hasNextPage endCursor }} nodes {{ {self.selection} }}"
        return f"{self.field}({arguments}) {{ {selection} }}"


THREADS = Connection("reviewThreads", "id")
"""Comments on code from before September 2016 belong to no review, but each belongs to a thread."""
THREAD_COMMENTS = Connection(
    "comments", f"{_WRITTEN} state body path originalLine originalCommit {{ oid }} pullRequestReview {{ id }}"
)
"""Nested in the first request, they would multiply its cost by the threads that it allows."""


class Want(NamedTuple):
    """What one field of a query asks for: a node's own fields, or a page of one of its connections."""

    stub: Stub
    into: GraphNode
    """The node as far as it is known, which takes the answer."""
    type: str
    connection: Connection | None = None
    after: str | None = None
    is_bare: bool = False
    """The own fields come without the first page of each connection."""
    is_retry: bool = False

    @property
    def is_whole(self) -> bool:
        return self.connection is None and not self.is_bare


def connections_for(kind: RecordKind, parts: frozenset[str]) -> list[Connection]:
    connections = []
    if "labels" in parts:
        connections.append(Connection("labels", "name"))
    if "comments" in parts:
        connections.append(Connection("comments", f"{_WRITTEN} body"))
    if kind == "issue":
        if "links" in parts:
            connections.append(Connection("timelineItems", _CLOSED_EVENT, ", itemTypes: [CLOSED_EVENT]"))
        return connections
    if "links" in parts:
        connections.append(Connection("closingIssuesReferences", "number repository { id }"))
    if "commits" in parts:
        connections.append(Connection("commits", "commit { oid }"))
    if "reviews" in parts:
        connections.append(Connection("reviews", f"{_AUTHOR} state submittedAt body commit {{ oid }}"))
    if "reviews" in parts or "comments" in parts:
        connections.append(THREADS)
    return connections


class Queries:
    """For one repository's issues, or its pull requests."""

    def __init__(self, project: str, kind: RecordKind, parts: frozenset[str]) -> None:
        owner, _, name = project.partition("/")
        self._repository = {"owner": owner, "name": name}
        self._kind = kind
        self._has_text = "text" in parts
        self.connections = connections_for(kind, parts)
        self.has_issue_type = kind == "issue"
        """Older Enterprise Servers lack the field."""

    def simplest(self) -> GraphQuery:
        text = "query($owner: String!, $name: String!) { repository(owner: $owner, name: $name) { id } }"
        return GraphQuery(text, self._repository)

    def listing(self, by_change: bool, cursor: str | None, size: int) -> GraphQuery:
        field = LISTS[self._kind]
        order = "UPDATED_AT, direction: DESC" if by_change else "CREATED_AT, direction: ASC"
        stubs = Connection(field, "id number updatedAt", f", orderBy: {{field: {order}}}")
        text = (
            "query($owner: String!, $name: String!, $after: String) {"
            " repository(owner: $owner, name: $name) { id hasIssuesEnabled"
            f" all: {field} {{ totalCount }} {stubs.page(size, '$after')} }} }}"
        )
        return GraphQuery(text, {**self._repository, "after": cursor})

    def nodes(self, wants: list[Want], depth: int) -> GraphQuery:
        """`depth` is the size of each nested page. The answer has each want under its `alias`."""
        declarations = []
        fields = []
        variables = {}
        for place, want in enumerate(wants):
            name = alias(place)
            declarations.append(f"${name}: ID!")
            variables[name] = want.into["id"]
            after = "null"
            if want.after:
                after = f"$after{place}"
                declarations.append(f"{after}: String")
                variables[f"after{place}"] = want.after
            if want.connection:
                selection = f"... on {want.type} {{ {want.connection.page(depth, after)} }}"
            elif want.is_bare:
                selection = f"... on {want.type} {{ {self._own_fields()} }}"
            else:
                selection = "...whole"
            fields.append(f"{name}: node(id: ${name}) {{ {selection} }}")
        text = f"query({', '.join(declarations)}) {{ {' '.join(fields)} }}"
        if any(want.is_whole for want in wants):
            pages = " ".join(connection.page(depth) for connection in self.connections)
            text += f" fragment whole on {TYPES[self._kind]} {{ {self._own_fields()} {pages} }}"
        return GraphQuery(text, variables)

    def _own_fields(self) -> str:
        fields = _OWN_FIELDS[self._kind]
        if self._has_text:
            fields += " body"
        if self.has_issue_type:
            fields += " issueType { name }"
        return fields


def alias(place: int) -> str:
    return f"n{place}"

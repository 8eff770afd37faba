"""GitHub's issues and pull requests, through GraphQL.

A listing names them, a hundred to a request. Those that have changed are then asked for by id, many to a
request, and so are the further pages of their comments, reviews and the like.
"""

from collections.abc import Generator, Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from repomine.sources.forges.api import TIMED_OUT, Api, FaultError, OversizeError
from repomine.sources.forges.trackers.protocol import PAGE, FetchedRecord, Listing, Stub
from repomine.sources.forges.trackers.records import RECORDS, Issue, Kind
from repomine.sources.model import Wait

_Node = dict[str, Any]

_AUTHOR = "author { __typename login }"
_WRITTEN = f"{_AUTHOR} createdAt updatedAt"
_COMMON = f"id number title state url closedAt repository {{ id }} {_WRITTEN}"
_SCALARS = {
    "issue": f"{_COMMON} stateReason",
    "pull": f"{_COMMON} isDraft baseRefName headRefName headRefOid mergedAt mergeCommit {{ oid }}"
    " mergedBy { __typename login }",
}
_CLOSER = (
    "closer { __typename ... on Commit { oid repository { id } }"
    " ... on PullRequest { number mergeCommit { oid } repository { id } } }"
)
_TYPES = {"issue": "Issue", "pull": "PullRequest"}
_PAGE_INFO = "pageInfo { hasNextPage endCursor }"
_TRIES = 3
"""For a query that cannot be made smaller, and keeps coming back with errors."""


class _Connection(NamedTuple):
    field: str
    selection: str
    arguments: str = ""

    def of(self, size: int, after: str = "null") -> str:
        arguments = f"first: {size}, after: {after}{self.arguments}"
        return f"{self.field}({arguments}) {{ {_PAGE_INFO} nodes {{ {self.selection} }} }}"


_ON_CODE = _Connection("comments", f"{_WRITTEN} body path originalLine")
"""Of a review. Nested in the first request, they would multiply its cost by the reviews that it allows."""


def _connections(kind: Kind, parts: frozenset[str]) -> Iterator[_Connection]:
    if "labels" in parts:
        yield _Connection("labels", "name")
    if "comments" in parts:
        yield _Connection("comments", f"{_WRITTEN} body")
    if kind == "issue":
        if "links" in parts:
            yield _Connection(
                "timelineItems", f"... on ClosedEvent {{ {_CLOSER} }}", ", itemTypes: [CLOSED_EVENT]"
            )
        return
    if "links" in parts:
        yield _Connection("closingIssuesReferences", "number repository { id }")
    if "commits" in parts:
        yield _Connection("commits", "commit { oid }")
    if parts & {"reviews", "comments"}:
        own = f" {_AUTHOR} submittedAt body commit {{ oid }}" * ("reviews" in parts)
        yield _Connection("reviews", f"id state{own}" + " comments { totalCount }" * ("comments" in parts))


class _Want(NamedTuple):
    """A node's own fields, or the next page of one of its connections. The answer goes `into` a node."""

    stub: Stub
    into: _Node
    type: str
    connection: _Connection | None = None
    after: str | None = None


class GitHubTracker:
    def __init__(self, api: Api, project: str, kind: Kind, parts: frozenset[str]) -> None:
        self._api, self._kind, self._parts = api, kind, parts
        self._owner, _, self._name = project.partition("/")
        self._connections = list(_connections(kind, parts))
        self._repository = ""
        self._time = 0.0
        self._is_lost = False
        self._batch = self._size = PAGE
        """How many nodes a request asks for, and how much of each connection."""

    def listing(self, by_change: bool, cursor: str | None) -> Generator[Wait, None, Listing]:
        field = "issues" if self._kind == "issue" else "pullRequests"
        order = "UPDATED_AT, direction: DESC" if by_change else "CREATED_AT, direction: ASC"
        page = _Connection(field, "id number updatedAt", f", orderBy: {{field: {order}}}")
        for halvings in range(_TRIES + 1):
            query = (
                "query($owner: String!, $name: String!, $after: String) {"
                " repository(owner: $owner, name: $name) { id hasIssuesEnabled"
                f" all: {field} {{ totalCount }} {page.of(PAGE >> halvings, '$after')} }} }}"
            )
            variables = {"owner": self._owner, "name": self._name, "after": cursor}
            data, errors = yield from self._ask(query, variables, halvings < _TRIES)
            if any(it.get("type") == "NOT_FOUND" for it in errors):
                raise self._api.error(
                    f"GitHub has no {self._owner}/{self._name}, or the token may not see it"
                )
            if data and not errors:
                break
        else:
            raise self._api.error(f"GitHub answered: {self._said(errors)}")
        found = data["repository"]
        if self._kind == "issue" and not found["hasIssuesEnabled"]:
            raise self._api.error("its issues are turned off on GitHub")
        self._repository, info = found["id"], found[field]["pageInfo"]
        stubs = [
            Stub(it["number"], datetime.fromisoformat(it["updatedAt"]).timestamp(), it["id"])
            for it in found[field]["nodes"]
        ]
        following = info["endCursor"] if info["hasNextPage"] else None
        return Listing(stubs, following, found["all"]["totalCount"], self._time)

    def counts(self, count: int, last: Listing) -> Generator[Wait, None, bool]:
        yield from ()
        return count == last.total

    def fetch(self, stubs: list[Stub]) -> Iterator[Wait | list[FetchedRecord]]:
        began = self._time
        nodes: dict[Stub, _Node] = {stub: {"id": stub.handle} for stub in stubs}
        wants = [_Want(stub, node, _TYPES[self._kind]) for stub, node in nodes.items()]
        problems: dict[Stub, str] = {}
        while wants:
            wants = yield from self._round(wants, problems)
        yield [
            FetchedRecord(stub, self._record(node), problems.get(stub), began) for stub, node in nodes.items()
        ]

    def _round(self, wants: list[_Want], problems: dict[Stub, str]) -> Generator[Wait, None, list[_Want]]:
        """One request. Returns what is still wanted. An error counts only once a node has it when alone."""
        asked, rest = wants[: self._batch], wants[self._batch :]
        divisible = len(asked) > 1 or self._size > PAGE >> _TRIES
        try:
            data, errors = yield from self._ask(*self._query(asked), divisible)
        except FaultError as error:
            if divisible:
                raise
            data, errors = {}, [{"message": str(error).partition(": ")[2]}]
        places = {str((it.get("path") or [""])[0]) for it in errors if not _is_gone(it)}
        if divisible and (not data or "" in places or len(places) > 1 or len(places) == len(asked)):
            if len(asked) > 1:
                self._batch = len(asked) // 2
            else:
                self._size //= 2
            return wants
        was_lost, self._is_lost = self._is_lost, not data or "" in places
        if self._is_lost:
            if was_lost:  # One can be too heavy for GitHub. With two in a row, the fault is not theirs.
                raise self._api.error(f"GitHub answered: {self._said(errors)}")
            problems[asked[0].stub] = f"GitHub could not give it: {self._said(errors)}"
            return rest
        self._batch, self._size = min(PAGE, self._batch + 1 + self._batch // 4), min(PAGE, 2 * self._size)
        for place, want in enumerate(asked):
            if f"n{place}" in places and len(asked) > 1:
                again = [want]
                while again:
                    again = yield from self._round(again, problems)
                continue
            if f"n{place}" in places:
                problems[want.stub] = f"GitHub gave only a part of it: {self._said(errors)}"
            if node := data[f"n{place}"]:
                rest += self._take(want, node)
        return rest

    def _query(self, wants: list[_Want]) -> tuple[str, dict[str, Any]]:
        declared, fields, variables = [], [], {}
        for place, want in enumerate(wants):
            declared.append(f"$n{place}: ID!")
            variables[f"n{place}"], selection = want.into["id"], "...whole"
            if want.connection:
                declared.append(f"$after{place}: String")
                variables[f"after{place}"] = want.after or None
                selection = f"... on {want.type} {{ {want.connection.of(self._size, f'$after{place}')} }}"
            fields.append(f"n{place}: node(id: $n{place}) {{ {selection} }}")
        query = f"query({', '.join(declared)}) {{ {' '.join(fields)} }}"
        if not all(want.connection for want in wants):
            nested = " ".join(it.of(self._size) for it in self._connections)
            text = "body" * ("text" in self._parts)
            query += f" fragment whole on {_TYPES[self._kind]} {{ {_SCALARS[self._kind]} {text} {nested} }}"
        return query, {name: value for name, value in variables.items() if value}

    def _take(self, want: _Want, node: _Node) -> Iterator[_Want]:
        """Keeps each connection as the plain list of its nodes so far."""
        connections = [want.connection] if want.connection else self._connections
        pages = [(it, node.pop(it.field)) for it in connections]
        want.into.update(node)
        for connection, page in pages:
            found = list(filter(None, page["nodes"] or ())) if page else []
            want.into.setdefault(connection.field, []).extend(found)
            if page and page["pageInfo"]["hasNextPage"]:
                if page["pageInfo"]["endCursor"] == want.after:
                    raise self._api.error("GitHub's pages go round in a circle")
                yield want._replace(connection=connection, after=page["pageInfo"]["endCursor"])
            for review in found if connection.field == "reviews" else ():
                if review.pop("comments", {}).get("totalCount") and review["state"] != "PENDING":
                    yield _Want(want.stub, review, "PullRequestReview", _ON_CODE)

    def _ask(
        self, query: str, variables: dict[str, Any], divisible: bool
    ) -> Generator[Wait, None, tuple[_Node, list[_Node]]]:
        try:
            reply = yield from self._api.graphql(query, variables, divisible)
        except OversizeError as error:
            return {}, [{"message": str(error)}]
        if reply.status in TIMED_OUT:
            return {}, []
        document, self._time = self._api.decode(reply, _Node), reply.time
        return document.get("data") or {}, document.get("errors") or []

    def _said(self, errors: list[_Node]) -> str:
        return self._api.clean("; ".join(dict.fromkeys(str(it.get("message")) for it in errors))) or "nothing"

    def _is_own(self, node: _Node) -> bool:
        return bool(node.get("repository", {}).get("id") == self._repository)

    def _record(self, node: _Node) -> Issue | None:
        if not self._is_own(node):
            return None
        # A pending review is a draft, which only the token's owner sees.
        reviews = [it for it in node.get("reviews", ()) if it["state"] != "PENDING"]
        comments = [
            *node.get("comments", ()),
            *(it for review in reviews for it in review.get("comments", ())),
        ]
        fields = {
            **_written(node),
            "kind": self._kind,
            "number": node["number"],
            "title": node["title"],
            "state": node["state"].lower(),
            "state_reason": (node.get("stateReason") or "").lower() or None,
            "closed_time": node["closedAt"],
            "url": node["url"],
            "labels": sorted(it["name"] for it in node.get("labels", ())),
            "comments": [
                _written(it) | {"path": it.get("path"), "line": it.get("originalLine")}
                for it in sorted(comments, key=lambda it: it["createdAt"])
            ],
            "links": list(self._links(node)) if "links" in self._parts else [],
        }
        if self._kind == "pull":
            fields |= {
                "is_draft": node["isDraft"],
                "base_branch": node["baseRefName"],
                "head_branch": node["headRefName"],
                "head_commit": node["headRefOid"],
                "merged_time": node["mergedAt"],
                "merged_by": _login(node["mergedBy"]),
                "merge_commit": _id(node["mergeCommit"]),
                "commits": [_id(it["commit"]) for it in node.get("commits", ())],
                "reviews": [_review(it) for it in reviews if it.get("submittedAt")],
            }
        return msgspec.convert(fields, RECORDS[self._kind])

    def _links(self, node: _Node) -> Iterator[_Node]:
        own = {"kind": self._kind, "number": node["number"]}
        for event in node.get("timelineItems", ()):
            if (closer := event["closer"]) and self._is_own(closer):
                commit = _id(closer.get("mergeCommit", closer))
                yield own | {"commit": commit, "evidence": "closed", "pull": closer.get("number")}
        if merge := _id(node.get("mergeCommit")):
            yield own | {"commit": merge, "evidence": "merge"}
        for issue in filter(self._is_own, node.get("closingIssuesReferences", ())):
            link = {"kind": "issue", "number": issue["number"], "evidence": "linked"}
            yield link | {"commit": merge, "pull": node["number"]}


def _is_gone(error: _Node) -> bool:
    return error.get("type") == "NOT_FOUND" and len(error.get("path") or ()) == 1


def _login(actor: _Node | None) -> str | None:
    """Spelled as on GitHub's pages and in commits."""
    return actor["login"] + "[bot]" * (actor["__typename"] == "Bot") if actor else None


def _id(commit: _Node | None) -> str | None:
    return commit["oid"] if commit else None


def _written(node: _Node) -> _Node:
    times = {"created_time": node["createdAt"], "updated_time": node["updatedAt"]}
    return {"author": _login(node["author"]), "text": node.get("body", ""), **times}


def _review(node: _Node) -> _Node:
    said = {"state": node["state"].lower(), "text": node["body"], "commit": _id(node["commit"])}
    return {"author": _login(node["author"]), "time": node["submittedAt"], **said}

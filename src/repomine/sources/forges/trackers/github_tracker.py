"""GitHub's issues and pull requests, through GraphQL.

A listing names them, a hundred to a request. Those that have changed are then asked for by id, many to a
request, and so are the further pages of their comments, reviews and the like.

When a request fails as a whole, we cannot tell whether it was too heavy, one node is broken, or GitHub is
down. So the next one asks for less: first for fewer nodes, then for smaller pages of one node's connections,
and then for that node's own fields and each connection apart. If the least fails too, we wait until GitHub
answers the simplest query, and try once more. Only what fails then is given up, and the rest goes on.

When an answer has an error or a null in some nodes only, the others are taken, and those are asked for again.
"""

import re
from collections.abc import Generator, Iterator
from datetime import datetime
from typing import NamedTuple

from repomine.sources.forges.api import RETRIES, Api, FaultError
from repomine.sources.forges.trackers.github_queries import (
    LISTS,
    THREAD_COMMENTS,
    THREADS,
    TYPES,
    Connection,
    GraphNode,
    GraphQuery,
    Queries,
    Want,
    alias,
)
from repomine.sources.forges.trackers.github_records import record_of
from repomine.sources.forges.trackers.interface import FetchedRecord, Stub, StubPage
from repomine.sources.forges.trackers.pacing import Losses, Pace
from repomine.sources.forges.trackers.records import NOUNS, RECORDS, RecordKind
from repomine.sources.source import Wait

_SMALLEST_DEPTH = 12
_PERMISSIONS = {"issue": "Issues", "pull": "Pull requests"}
_DENIALS = ("FORBIDDEN", "INSUFFICIENT_SCOPES")
_TOO_HEAVY = ("RESOURCE_LIMITS_EXCEEDED", "MAX_NODE_LIMIT_EXCEEDED")
_COMMIT_FIELDS = ("commits", "commit", "mergeCommit", "originalCommit")
_UNKNOWN_FIELD = re.compile(r"[Ff]ield '(\w+)'.* on type")
_MAY_BE_ELSEWHERE = "closingIssuesReferences"
"""An entry that the token may not see is of another repository, and so would be left out anyway."""


class _Denial(NamedTuple):
    problem: str
    columns: tuple[str, ...]


_NO_CONTENTS = _Denial(
    "the token lacks the permission Contents, so commits are missing; give it read access",
    ("merge_commit", "commits", "reviews", "links"),
)
_NO_CLOSER = _Denial(
    "the token may not see what closed some issues; "
    "a commit takes the permission Contents, and a project the permission Projects",
    ("links",),
)


class _GraphError(NamedTuple):
    type: str | None
    path: list[str | int]
    """From the top of the answer to the field that failed. It is empty if the whole query did."""
    message: str


class _GraphReply(NamedTuple):
    data: GraphNode
    errors: list[_GraphError]

    @property
    def has_failed(self) -> bool:
        """As a whole."""
        return not self.data or any(not error.path or error.type in _TOO_HEAVY for error in self.errors)


class GitHubTracker:
    def __init__(self, api: Api, project: str, kind: RecordKind, parts: frozenset[str]) -> None:
        self._api = api
        self._project = project
        self._kind = kind
        self._parts = parts
        self._queries = Queries(project, kind, parts)
        self._repository = ""
        """Its id, from the listing."""
        self._time = 0.0
        """The server's, at its last answer."""
        self._listing_pace = Pace()
        self._node_pace = Pace()
        self._page_pace = Pace()
        """How many further pages one request asks for. They are lighter than nodes."""
        self._depth = Pace(_SMALLEST_DEPTH)
        """The size of each nested page."""
        self._losses = Losses(api)
        self._outcomes: dict[Stub, FetchedRecord] = {}
        """For the stubs that are being fetched, all but the record."""
        self._standing_denial: _Denial | None = None
        """Why a connection is no longer asked for."""

    def listing(self, by_change: bool, cursor: str | None) -> Generator[Wait, None, StubPage]:
        repository = yield from self._listed(by_change, cursor)
        if None in repository[LISTS[self._kind]]["nodes"]:
            yield Wait(1, "GitHub left an entry of its list empty")
            repository = yield from self._listed(by_change, cursor)
        self._repository = repository["id"]
        page = repository[LISTS[self._kind]]
        stubs = [
            Stub(node["number"], datetime.fromisoformat(node["updatedAt"]).timestamp(), node["id"])
            for node in page["nodes"]
            if node
        ]
        return StubPage(
            stubs,
            cursor=_next_cursor(page),
            total=repository["all"]["totalCount"],
            time=self._time,
            has_blanks=len(stubs) < len(page["nodes"]),
        )

    def counts(self, count: int, last: StubPage) -> Generator[Wait, None, bool]:
        yield from ()
        return count == last.total

    def fetch(self, stubs: list[Stub]) -> Iterator[Wait | list[FetchedRecord]]:
        nodes: dict[Stub, GraphNode] = {stub: {"id": stub.handle} for stub in stubs}
        self._outcomes = {stub: FetchedRecord(stub, self._time) for stub in stubs}
        wants = [Want(stub, node, TYPES[self._kind]) for stub, node in nodes.items()]
        while wants:
            # A request has one sort of want, so that each pace learns the weight of its own.
            whole = [want for want in wants if want.is_whole]
            parts = [want for want in wants if not want.is_whole]
            if whole:
                wants = (yield from self._round(whole, self._node_pace)) + parts
            else:
                wants = yield from self._round(parts, self._page_pace)
        fetched = []
        for stub, node in nodes.items():
            record = record_of(node, self._kind, self._parts, self._repository)
            if record and self._standing_denial:
                self._deny(stub, self._standing_denial)
            fetched.append(self._outcomes[stub]._replace(record=record))
        yield fetched

    def _listed(self, by_change: bool, cursor: str | None) -> Generator[Wait, None, GraphNode]:
        """The repository's node, with one page of its list."""
        pace = self._listing_pace
        is_retry = False
        while True:
            answer = yield from self._ask(self._queries.listing(by_change, cursor, pace.size))
            self._check_access(answer)
            repository: GraphNode | None = answer.data.get("repository")
            if repository and not answer.has_failed:
                if self._kind == "issue" and not repository["hasIssuesEnabled"]:
                    raise self._api.error("its issues are turned off on GitHub")
                if repository[LISTS[self._kind]]["nodes"] is not None:
                    pace.note_success()
                    return repository
            if pace.shrink(pace.size):
                continue
            if is_retry:
                raise self._api.error(f"GitHub answered: {self._said(answer.errors)}")
            yield from self._await_service()
            is_retry = True

    def _check_access(self, answer: _GraphReply) -> None:
        """Raises for the errors of a listing that no other try would mend."""
        for error in answer.errors:
            if "nodes" in error.path:
                continue
            if error.type == "NOT_FOUND":
                raise self._api.error(f"GitHub has no {self._project}, or the token may not see it")
            if error.type in _DENIALS and len(error.path) > 1:
                permission = _PERMISSIONS[self._kind]
                raise self._api.error(f"the token lacks the permission {permission}; give it read access")
            if error.type in _DENIALS:
                raise self._api.error(f"GitHub refuses {self._project}: {self._said([error])}")

    def _round(self, wants: list[Want], pace: Pace) -> Generator[Wait, None, list[Want]]:
        """Makes one request. Returns what is still wanted."""
        asked = wants[: pace.size]
        rest = wants[pace.size :]
        answer = yield from self._ask(self._queries.nodes(asked, self._depth.size))
        if self._queries.has_issue_type and "issueType" in _unknown_fields(answer):
            self._queries.has_issue_type = False
            return wants
        if _unknown_fields(answer):
            raise self._api.error(f"GitHub answered: {self._said(answer.errors)}")
        if answer.has_failed:
            if pace.shrink(len(asked)) or (not asked[0].is_bare and self._depth.shrink(self._depth.size)):
                return wants
            return (yield from self._after_failure(asked[0], answer)) + rest
        self._losses.note_success()
        again: list[Want] = []
        further: list[Want] = []
        for place, want in enumerate(asked):
            node = answer.data[alias(place)]
            errors = [error for error in answer.errors if error.path[0] == alias(place)]
            flaw = self._flaw(want, node, errors)
            if flaw and not want.is_retry:
                again.append(want._replace(is_retry=True))
            elif flaw and node is None and want.is_whole:
                further.append(want._replace(is_bare=True))
            elif flaw and node is None:
                self._give_up(want, flaw)
            elif node is not None:
                if flaw:
                    self._note(want.stub, problem=f"GitHub gave only a part of it: {flaw}")
                further += self._take(want, node)
            elif want.type == TYPES[self._kind]:  # It has been deleted.
                want.into.pop("repository", None)
        if again:
            yield Wait(1, f"GitHub gave only a part of some {NOUNS[self._kind]}")
        if len(again) > 1:
            pace.shrink(len(asked))
        elif not again and len(asked) == pace.size:
            pace.note_success()
            self._depth.note_success()
        return again + rest + further

    def _after_failure(self, want: Want, answer: _GraphReply) -> Generator[Wait, None, list[Want]]:
        """What to ask for in place of a want that failed alone, with the smallest pages."""
        for pace in (self._node_pace, self._page_pace, self._depth):
            pace.recover()
        if want.is_whole and self._queries.connections:
            return [want._replace(is_bare=True, is_retry=False)]
        if not want.is_retry:
            yield from self._await_service()
            return [want._replace(is_retry=True)]
        self._give_up(want, self._said(answer.errors))
        self._losses.note_loss(self._said(answer.errors))
        return []

    def _await_service(self) -> Generator[Wait, None, None]:
        """Returns once GitHub answers the simplest query."""
        for tries in range(RETRIES + 1):
            reply = yield from self._api.graphql(*self._queries.simplest())
            if self._api.decode(reply, GraphNode).get("data"):
                return
            if tries < RETRIES:
                yield Wait(2**tries, f"GitHub answered: {self._api.message(reply)}")
        raise self._api.error(f"GitHub keeps answering: {self._api.message(reply)}; run again to resume")

    def _flaw(self, want: Want, node: GraphNode | None, errors: list[_GraphError]) -> str | None:
        """What another try might mend in a want's answer. Notes what the token may not see."""
        denials = [error for error in errors if error.type in _DENIALS and len(error.path) > 1]
        for denial in denials:
            self._note_denial(want, denial, costs_node=node is None)
        if node is None:
            is_deleted = any(error.type == "NOT_FOUND" and len(error.path) == 1 for error in errors)
            return None if is_deleted else self._said(errors)
        faults = [error for error in errors if error not in denials]
        if faults:
            return self._said(faults)
        excused = {_MAY_BE_ELSEWHERE, *(denial.path[1] for denial in denials)}
        for connection in self._connections_of(want):
            if connection.field not in excused and _has_null(node[connection.field]):
                return f"there is a null in its {connection.field}"
        return None

    def _note_denial(self, want: Want, error: _GraphError, costs_node: bool) -> None:
        field = error.path[1]
        if field == _MAY_BE_ELSEWHERE:
            return
        if any(name in _COMMIT_FIELDS for name in error.path):
            denial = _NO_CONTENTS
        elif "closer" in error.path:
            denial = _NO_CLOSER
        else:
            problem = f"the token may not read the {self._api.clean(str(field))} of some {NOUNS[self._kind]}"
            denial = _Denial(problem, tuple(RECORDS[self._kind].COLUMNS))
        self._deny(want.stub, denial)
        if costs_node and field == "commits":  # That list would take every other pull request with it too.
            self._standing_denial = denial
            self._queries.connections = [kept for kept in self._queries.connections if kept.field != field]

    def _deny(self, stub: Stub, denial: _Denial) -> None:
        outcome = self._outcomes[stub]
        if not outcome.problem:
            self._outcomes[stub] = outcome._replace(problem=denial.problem, denied=denial.columns)

    def _note(self, stub: Stub, problem: str) -> None:
        self._outcomes[stub] = self._outcomes[stub]._replace(problem=problem, denied=())

    def _give_up(self, want: Want, cause: str) -> None:
        lost = f"its {want.connection.field}" if want.connection else "it"
        self._note(want.stub, problem=f"GitHub could not give {lost}: {cause}")
        self._outcomes[want.stub] = self._outcomes[want.stub]._replace(is_stopgap=True)

    def _connections_of(self, want: Want) -> list[Connection]:
        """Those of which the want's answer has a page."""
        if want.connection:
            return [want.connection]
        return [] if want.is_bare else self._queries.connections

    def _take(self, want: Want, node: GraphNode) -> Iterator[Want]:
        """Keeps each connection as the plain list of its entries so far. Yields what that leads to."""
        pages = {connection: node.pop(connection.field) for connection in self._connections_of(want)}
        want.into.update(node)
        if want.is_bare:
            for connection in self._queries.connections:
                yield Want(want.stub, want.into, want.type, connection)
        for connection, page in pages.items():
            if page is None:
                continue
            entries = [entry for entry in page["nodes"] or () if entry]
            want.into.setdefault(connection.field, []).extend(entries)
            cursor = _next_cursor(page)
            if cursor and cursor == want.after:
                raise self._api.error("GitHub's pages go round in a circle")
            if cursor:
                yield Want(want.stub, want.into, want.type, connection, after=cursor)
            if connection is THREADS:
                for thread in entries:
                    yield Want(want.stub, thread, "PullRequestReviewThread", THREAD_COMMENTS)

    def _ask(self, query: GraphQuery) -> Generator[Wait, None, _GraphReply]:
        try:
            reply = yield from self._api.graphql(query.text, query.variables, patient=False)
        except FaultError as error:
            return _GraphReply({}, [_GraphError(None, [], self._api.cause(error))])
        self._time = reply.time
        document = self._api.decode(reply, GraphNode)
        errors = [
            _GraphError(error.get("type"), error.get("path") or [], str(error.get("message")))
            for error in document.get("errors") or ()
        ]
        answer = _GraphReply(document.get("data") or {}, errors)
        is_lasting = _unknown_fields(answer) or any(error.type in _DENIALS for error in errors)
        if answer.has_failed and not is_lasting:
            yield Wait(1, f"GitHub answered: {self._said(errors)}")
        return answer

    def _said(self, errors: list[_GraphError]) -> str:
        messages = dict.fromkeys(error.message for error in errors)
        return self._api.clean("; ".join(messages)) or "an empty answer"


def _unknown_fields(answer: _GraphReply) -> list[str]:
    """Those that the server's schema lacks."""
    if answer.data:
        return []
    return [field for error in answer.errors for field in _UNKNOWN_FIELD.findall(error.message)]


def _has_null(page: GraphNode | None) -> bool:
    return page is None or page["nodes"] is None or None in page["nodes"]


def _next_cursor(page: GraphNode) -> str | None:
    info = page["pageInfo"]
    return info["endCursor"] if info["hasNextPage"] else None

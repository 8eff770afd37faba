"""GitLab's issues and merge requests, through REST. Notes, commits and links cost requests for each one.

A page that fails is asked for again at half the size. If the smallest fails too, we wait until GitLab answers
the simplest request, and try once more. Only what fails then is given up, and the rest goes on.
"""

from collections.abc import Generator, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from repomine.sources.forges.api import Api, FaultError, Reply
from repomine.sources.forges.trackers.gitlab_records import Entity, GitLabFields, is_internal, merge_commit
from repomine.sources.forges.trackers.interface import FetchedRecord, Stub, StubPage, TrackerSubject
from repomine.sources.forges.trackers.pacing import Losses, Pace
from repomine.sources.forges.trackers.records import NOUNS, RECORDS
from repomine.sources.source import Wait

_LISTS = {"issue": "issues", "pull": "merge_requests"}
_SMALLEST_PART_PAGE = 12
_FED_COLUMNS = {"notes": ("comments", "reviews", "first_review_time"), "commits": ("commits",)}
"""By each list of an issue or merge request. All other lists feed `links`."""


class _GoneError(Exception):
    """The issue or merge request was deleted after it had been listed."""


class _ListPlace(msgspec.Struct):
    """Each page starts at the time where the last one ended. By page numbers, a deletion would hide one."""

    bound: str | None = None
    offset: int = 0
    """How many entries from that time on have been listed."""

    @property
    def cursor(self) -> str:
        return msgspec.json.encode(self).decode()


class GitLabTracker:
    def __init__(
        self, api: Api, project: str, subject: TrackerSubject, parts: frozenset[str], ghost: str
    ) -> None:
        self._api = api
        self._kind = subject.kind
        self._wants_confidential = subject.confidential
        self._parts = parts
        self._fields = GitLabFields(ghost)
        self._path = f"/projects/{quote(project, safe='')}/{_LISTS[subject.kind]}"
        self._listed: dict[int, Entity] = {}
        """The last page of the listing, by number."""
        self._time = 0.0
        """The server's, at that page."""
        self._total: int | None = None
        self._listing_pace = Pace()
        self._part_pace = Pace(_SMALLEST_PART_PAGE)
        self._losses = Losses(api)
        self._outcome = FetchedRecord(Stub(0, 0, ""), 0)
        """For the stub that is being fetched, all but the record."""

    def listing(self, by_change: bool, cursor: str | None) -> Generator[Wait, None, StubPage]:
        place = msgspec.json.decode(cursor, type=_ListPlace) if cursor else _ListPlace()
        pace = self._listing_pace
        while True:
            try:
                return (yield from self._page(by_change, place, pace.size))
            except FaultError as error:
                if pace.shrink(pace.size):
                    continue
                self._losses.note_loss(self._api.cause(error))
            pace.recover()
            beyond = _ListPlace(place.bound, place.offset + 1)
            return StubPage([], beyond.cursor, self._total, self._time, has_blanks=True)

    def counts(self, count: int, last: StubPage) -> Generator[Wait, None, bool]:
        if last.total is not None:
            return count == last.total
        # Above 10,000, GitLab gives no total. It has so many if that is the place of its last.
        try:
            reply = yield from self._list({"per_page": 1, "page": max(count, 1)}, is_least=True)
        except FaultError:
            return False
        return len(self._api.decode(reply, list[Entity])) == min(count, 1) and not reply.following

    def fetch(self, stubs: list[Stub]) -> Iterator[Wait | list[FetchedRecord]]:
        for stub in stubs:
            self._outcome = FetchedRecord(stub, self._time)
            try:
                yield from self._fetch_one(stub)
            except _GoneError:
                self._outcome = FetchedRecord(stub, self._time)
            except FaultError as error:
                self._give_up("it", error)
            yield [self._outcome]
            if self._outcome.problem and not self._outcome.denied:
                self._losses.note_loss(self._outcome.problem)
            else:
                self._losses.note_success()

    def _page(self, by_change: bool, place: _ListPlace, size: int) -> Generator[Wait, None, StubPage]:
        field = "updated_at" if by_change else "created_at"
        page = place.offset // size + 1
        asked = {"order_by": field, "sort": "desc" if by_change else "asc", "per_page": size, "page": page}
        if place.bound:
            asked["updated_before" if by_change else "created_after"] = place.bound
        reply = yield from self._list(asked, is_least=size == 1)
        entities = self._api.decode(reply, list[Entity])
        self._listing_pace.note_success()
        self._losses.note_success()
        self._listed = {entity["iid"]: entity for entity in entities}
        self._time = reply.time
        if not place.bound:
            total = reply.headers.get("x-total", "")
            self._total = int(total) if total.isdecimal() else None
        cursor = None
        if reply.following and entities:
            last = datetime.fromisoformat(entities[-1][field])
            if by_change:  # GitLab shows milliseconds and compares microseconds.
                last += timedelta(milliseconds=1)
            bound = last.astimezone(UTC).isoformat(timespec="milliseconds")
            cursor = _ListPlace(bound, page * size if bound == place.bound else 0).cursor
        stubs = [
            Stub(entity["iid"], datetime.fromisoformat(entity["updated_at"]).timestamp(), handle="")
            for entity in entities
        ]
        return StubPage(stubs, cursor, self._total, reply.time)

    def _fetch_one(self, stub: Stub) -> Generator[Wait, None, None]:
        entity = self._listed.get(stub.number)
        if entity is None:
            reply = yield from self._list({"iids[]": stub.number}, is_least=True)
            found = self._api.decode(reply, list[Entity])
            if not found:
                raise _GoneError
            entity = found[0]
        if self._is_left_out(entity):
            self._outcome = self._outcome._replace(is_confidential=True)
            return
        fields = yield from self._record_fields(entity)
        self._outcome = self._outcome._replace(record=msgspec.convert(fields, RECORDS[self._kind]))

    def _is_left_out(self, issue: Entity) -> bool:
        return bool(issue.get("confidential")) and not self._wants_confidential

    def _record_fields(self, entity: Entity) -> Generator[Wait, None, Entity]:
        is_pull = self._kind == "pull"
        fields = self._fields.of_pull(entity) if is_pull else self._fields.of_issue(entity)
        fields["kind"] = self._kind
        if "text" in self._parts:
            fields["text"] = entity["description"] or ""
        wants_comments = "comments" in self._parts and entity.get("user_notes_count") != 0
        wants_reviews = is_pull and "reviews" in self._parts
        notes = (yield from self._notes(entity)) if wants_comments or wants_reviews else []
        if wants_comments:
            fields["comments"] = [self._fields.of_comment(note) for note in notes if not note["system"]]
        if wants_reviews:
            fields["reviews"] = list(filter(None, map(self._fields.of_review, notes)))
        if "links" in self._parts:
            fields["links"] = yield from self._pull_links(entity) if is_pull else self._issue_links(entity)
        if is_pull and "commits" in self._parts:
            commits = yield from self._part(entity, "commits")
            fields["commits"] = [commit["id"] for commit in reversed(commits)]
        return fields

    def _notes(self, entity: Entity) -> Generator[Wait, None, list[Entity]]:
        notes = yield from self._part(entity, "notes", order_by="created_at", sort="asc")
        if self._wants_confidential:
            return notes
        internal = [note for note in notes if is_internal(note) and not note["system"]]
        self._outcome = self._outcome._replace(internal_notes=len(internal))
        return [note for note in notes if not is_internal(note)]

    def _issue_links(self, issue: Entity) -> Generator[Wait, None, list[Entity]]:
        events = yield from self._part(issue, "resource_state_events")
        closings = [event for event in events if event["state"] == "closed"]
        closed = {"kind": "issue", "number": issue["iid"], "evidence": "closed"}
        links = [
            {**closed, "commit": event["source_commit"]} for event in closings if event.get("source_commit")
        ]
        closers = {event.get("source_merge_request_id") for event in closings} - {None}
        if closers:
            for pull in (yield from self._part(issue, "closed_by")):
                if pull["id"] in closers and pull["project_id"] == issue["project_id"]:
                    links.append({**closed, "commit": merge_commit(pull), "pull": pull["iid"]})
        return links

    def _pull_links(self, pull: Entity) -> Generator[Wait, None, list[Entity]]:
        merge = merge_commit(pull)
        squash = pull.get("squash_commit_sha")
        own = {"kind": "pull", "number": pull["iid"]}
        links = []
        if merge and merge != squash:
            links.append({**own, "commit": merge, "evidence": "merge"})
        if merge and squash:
            links.append({**own, "commit": squash, "evidence": "squash"})
        for issue in (yield from self._part(pull, "closes_issues")):
            # An issue of an outside tracker has no project.
            if issue.get("project_id") == pull["project_id"] and not self._is_left_out(issue):
                linked = {"kind": "issue", "number": issue["iid"]}
                links.append({**linked, "commit": merge, "evidence": "linked", "pull": pull["iid"]})
        return links

    def _part(self, entity: Entity, name: str, **asked: str) -> Generator[Wait, None, list[Entity]]:
        """All of an entity's notes, commits or the like. If that cannot be had, the outcome says so."""
        pace = self._part_pace
        while True:
            entries: list[Entity] = []
            try:
                yield from self._read_pages(entity, name, {"per_page": pace.size, **asked}, entries)
            except FaultError as error:
                if pace.shrink(pace.size):
                    continue
                pace.recover()
                self._give_up(f"its {name}", error)
            else:
                pace.note_success()
            return entries

    def _read_pages(
        self, entity: Entity, name: str, asked: dict[str, Any], entries: list[Entity]
    ) -> Generator[Wait, None, None]:
        """Adds each page to `entries`, so that a fault leaves those before it."""
        path = f"{self._path}/{int(entity['iid'])}/{name}"
        query: str | None = urlencode(asked)
        earlier_queries = set()
        while query:
            if query in earlier_queries:
                raise self._api.error("GitLab's pages go round in a circle")
            earlier_queries.add(query)
            reply = yield from self._get(path, query, is_least=asked["per_page"] <= _SMALLEST_PART_PAGE)
            if reply.status == 404:
                raise _GoneError
            if reply.status == 403:
                problem = f"the token may not read the {name} of some {NOUNS[self._kind]}"
                self._outcome = self._outcome._replace(
                    problem=problem, denied=_FED_COLUMNS.get(name, ("links",))
                )
                return
            entries += self._api.decode(reply, list[Entity])
            query = reply.following

    def _give_up(self, lost: str, error: FaultError) -> None:
        problem = f"GitLab could not give {lost}: {self._api.cause(error)}"
        self._outcome = self._outcome._replace(problem=problem, denied=(), is_stopgap=True)

    def _list(self, asked: dict[str, Any], is_least: bool) -> Generator[Wait, None, Reply]:
        query = urlencode({"scope": "all", "state": "all", **asked})
        reply = yield from self._get(self._path, query, is_least)
        if reply.status == 403 and self._api.message(reply).startswith("403"):
            cause = f"its {NOUNS[self._kind]} are turned off on GitLab, or only members may see them"
            raise self._api.error(cause)
        return reply

    def _get(self, path: str, query: str, is_least: bool) -> Generator[Wait, None, Reply]:
        """Raises `FaultError`: at once, or after a second try for a request that cannot be made smaller."""
        try:
            return (yield from self._api.get(path, query, patient=False))
        except FaultError as error:
            if not is_least:
                raise
            yield Wait(1, f"GitLab did not answer ({self._api.cause(error)})")
        yield from self._await_service()
        return (yield from self._api.get(path, query, patient=False))

    def _await_service(self) -> Generator[Wait, None, None]:
        """Returns once GitLab gives an empty list."""
        try:
            yield from self._api.get(self._path, urlencode({"iids[]": 0}))
        except FaultError as error:  # No smaller request would do, so it ends the reading.
            raise self._api.error(self._api.cause(error)) from None

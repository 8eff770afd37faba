"""GitLab's issues and merge requests, through REST. Notes, commits and links cost requests for each one."""

from collections.abc import Generator, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from repomine.sources.forges.api import Api, FaultError, Reply
from repomine.sources.forges.trackers.protocol import PAGE, FetchedRecord, Listing, Stub
from repomine.sources.forges.trackers.records import NOUNS, RECORDS, Kind
from repomine.sources.model import Wait

_Entity = dict[str, Any]

_STATES = {"opened": "open", "reopened": "open", "locked": "open"}
"""A merge request is locked while it is being merged."""
_VERDICTS = {
    "approved this merge request": "approved",
    "requested changes": "changes_requested",
    "unapproved this merge request": "dismissed",
}
"""GitLab keeps reviews, with their times, only as its own notes."""


class _GoneError(Exception):
    pass


class GitLabTracker:
    def __init__(self, api: Api, project: str, kind: Kind, parts: frozenset[str]) -> None:
        self._api, self._kind, self._parts = api, kind, parts
        self._path = (
            f"/projects/{quote(project, safe='')}/{'issues' if kind == 'issue' else 'merge_requests'}"
        )
        self._listed: dict[int, _Entity] = {}
        self._time = 0.0
        self._is_lost = False
        self._total: int | None = None

    def listing(self, by_change: bool, cursor: str | None) -> Generator[Wait, None, Listing]:
        """Each page starts at the time where the last one ended. By numbers, a deletion would hide one."""
        field, end, sort = (
            ("updated_at", "updated_before", "desc") if by_change else ("created_at", "created_after", "asc")
        )
        bound, _, page = (cursor or " 1").partition(" ")
        asked = {"order_by": field, "sort": sort, "per_page": PAGE, "page": page} | (
            {end: bound} if bound else {}
        )
        reply = yield from self._list(asked)
        entities = self._api.decode(reply, list[_Entity])
        self._listed, self._time, following = {it["iid"]: it for it in entities}, reply.time, None
        if not cursor:
            self._total = int(total) if (total := reply.headers.get("x-total", "")).isdecimal() else None
        if reply.following and entities:
            # GitLab shows milliseconds and compares microseconds.
            last = datetime.fromisoformat(entities[-1][field]) + timedelta(milliseconds=by_change)
            next_bound = last.astimezone(UTC).isoformat(timespec="milliseconds")
            following = f"{next_bound} {int(page) + 1 if next_bound == bound else 1}"
        stubs = [Stub(it["iid"], datetime.fromisoformat(it["updated_at"]).timestamp(), "") for it in entities]
        return Listing(stubs, following, self._total, reply.time)

    def counts(self, count: int, last: Listing) -> Generator[Wait, None, bool]:
        if last.total is not None:
            return count == last.total
        # Above 10,000, GitLab gives no total. It has so many if that is the place of its last.
        reply = yield from self._list({"per_page": 1, "page": max(count, 1)})
        return len(self._api.decode(reply, list[_Entity])) == min(count, 1) and not reply.following

    def fetch(self, stubs: list[Stub]) -> Iterator[Wait | list[FetchedRecord]]:
        for stub in stubs:
            record = problem = None
            try:
                if stub.number not in self._listed:
                    reply = yield from self._list({"iids[]": stub.number})
                    self._listed |= {it["iid"]: it for it in self._api.decode(reply, list[_Entity])}
                if entity := self._listed.get(stub.number):
                    record = msgspec.convert((yield from self._fields(entity)), RECORDS[self._kind])
            except _GoneError:
                pass
            except FaultError as error:
                if self._is_lost:  # One can be broken. With two in a row, the fault is not theirs.
                    raise
                problem = str(error)
            self._is_lost = problem is not None
            yield [FetchedRecord(stub, record, problem, self._time)]

    def _list(self, asked: dict[str, Any]) -> Generator[Wait, None, Reply]:
        reply = yield from self._api.get(self._path, urlencode({"scope": "all", "state": "all", **asked}))
        if reply.status == 403 and self._api.message(reply).startswith("403"):
            raise self._api.error(
                f"its {NOUNS[self._kind]} are turned off on GitLab, or only members may see them"
            )
        return reply

    def _all(self, entity: _Entity, what: str, **asked: str) -> Generator[Wait, None, list[_Entity]]:
        found: list[_Entity] = []
        query: str | None = urlencode({"per_page": PAGE, **asked})
        queries = set()
        while query:
            if query in queries:
                raise self._api.error("GitLab's pages go round in a circle")
            queries.add(query)
            reply = yield from self._api.get(f"{self._path}/{int(entity['iid'])}/{what}", query)
            if reply.status == 404:
                raise _GoneError
            found += self._api.decode(reply, list[_Entity])
            query = reply.following
        return found

    def _fields(self, it: _Entity) -> Generator[Wait, None, _Entity]:
        parts, is_pull, notes = self._parts, self._kind == "pull", []
        if ("comments" in parts and it.get("user_notes_count") != 0) or (is_pull and "reviews" in parts):
            notes = yield from self._all(it, "notes", order_by="created_at", sort="asc")
        duplicate = (it.get("_links") or {}).get("closed_as_duplicate_of")
        fields = {
            **_written(it),
            "kind": self._kind,
            "number": it["iid"],
            "title": it["title"],
            "state": _STATES.get(it["state"], it["state"]),
            "state_reason": "moved" if it.get("moved_to_id") else "duplicate" if duplicate else None,
            "closed_time": it.get("merged_at") or it["closed_at"],
            "url": it["web_url"],
            "labels": sorted(it["labels"]),
            "text": (it["description"] or "") * ("text" in parts),
            "comments": [_comment(note) for note in notes if "comments" in parts and not note["system"]],
        }
        if "links" in parts:
            fields["links"] = yield from (self._pull_links if is_pull else self._issue_links)(it)
        if not is_pull:
            return fields
        commits = (yield from self._all(it, "commits")) if "commits" in parts else []
        return fields | {
            "is_draft": bool(it.get("draft")),
            "base_branch": it["target_branch"],
            "head_branch": it["source_branch"],
            "head_commit": it["sha"],
            "merged_time": it["merged_at"],
            "merged_by": _login(it.get("merge_user") or it.get("merged_by"))
            if it["state"] == "merged"
            else None,
            "merge_commit": _merge_commit(it),
            "commits": [commit["id"] for commit in reversed(commits)],
            "reviews": list(filter(None, map(_review, notes))),
        }

    def _issue_links(self, issue: _Entity) -> Generator[Wait, None, list[_Entity]]:
        events = yield from self._all(issue, "resource_state_events")
        closings = [it for it in events if it["state"] == "closed"]
        own = {"kind": "issue", "number": issue["iid"], "evidence": "closed"}
        links = [own | {"commit": it["source_commit"]} for it in closings if it.get("source_commit")]
        if closers := {it.get("source_merge_request_id") for it in closings} - {None}:
            for pull in (yield from self._all(issue, "closed_by")):
                if pull["id"] in closers and pull["project_id"] == issue["project_id"]:
                    links.append(own | {"commit": _merge_commit(pull), "pull": pull["iid"]})
        return links

    def _pull_links(self, pull: _Entity) -> Generator[Wait, None, list[_Entity]]:
        merge, squash = _merge_commit(pull), pull.get("squash_commit_sha")
        commits = {merge: "merge", squash: "squash"} if merge else {}
        links = [
            {"kind": "pull", "number": pull["iid"], "commit": commit, "evidence": evidence}
            for commit, evidence in commits.items()
            if commit
        ]
        for issue in (yield from self._all(pull, "closes_issues")):
            if issue.get("project_id") == pull["project_id"]:  # One of an outside tracker has none.
                link = {"kind": "issue", "number": issue["iid"], "evidence": "linked"}
                links.append(link | {"commit": merge, "pull": pull["iid"]})
        return links


def _merge_commit(pull: _Entity) -> str | None:
    """A fast-forward makes no merge commit."""
    commit: str | None = pull["merge_commit_sha"] or pull.get("squash_commit_sha") or pull["sha"]
    return commit if pull["state"] == "merged" else None


def _login(user: _Entity | None) -> str | None:
    """GitLab hands a deleted user's work to `ghost`."""
    return user["username"] if user and user["username"] != "ghost" else None


def _written(entity: _Entity) -> _Entity:
    times = {"created_time": entity["created_at"], "updated_time": entity["updated_at"]}
    return {"author": _login(entity["author"]), **times}


def _comment(note: _Entity) -> _Entity:
    at = note.get("position") or {}
    place = {
        "path": at.get("new_path") or at.get("old_path"),
        "line": at.get("new_line") or at.get("old_line"),
    }
    return {**_written(note), "text": note["body"] or "", **place}


def _review(note: _Entity) -> _Entity | None:
    """As on GitHub, a comment on code is a review too."""
    at = note.get("position") or {}
    state = _VERDICTS.get(note["body"]) if note["system"] else "commented" if at else None
    review = {"author": _login(note["author"]), "time": note["created_at"], "commit": at.get("head_sha")}
    return review | {"state": state} if state else None

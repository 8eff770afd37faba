"""Turns GitLab's entities into the fields of records."""

import re
from typing import Any

Entity = dict[str, Any]

_STATES = {"opened": "open", "reopened": "open", "locked": "open"}
"""A merge request is locked while it is being merged."""
_VERDICTS = {
    "approved this merge request": "approved",
    "requested changes": "changes_requested",
    "unapproved this merge request": "dismissed",
}
"""GitLab keeps reviews, with their times, only as its own notes."""


class GitLabFields:
    """`ghost` is the login to which this server is known to hand a deleted user's work."""

    def __init__(self, ghost: str) -> None:
        self._ghost = ghost

    def of_issue(self, issue: Entity) -> Entity:
        """Those that a merge request has too."""
        issue_type = issue.get("issue_type")
        return {
            **self._written(issue),
            "number": issue["iid"],
            "title": issue["title"],
            "state": _STATES.get(issue["state"], issue["state"]),
            "state_reason": _state_reason(issue),
            "closed_time": issue.get("merged_at") or issue["closed_at"],
            "url": issue["web_url"],
            "labels": sorted(issue["labels"]),
            "type": None if issue_type == "issue" else issue_type,
        }

    def of_pull(self, pull: Entity) -> Entity:
        merger = pull.get("merge_user") or pull.get("merged_by")
        return {
            **self.of_issue(pull),
            "is_draft": bool(pull.get("draft")),
            "base_branch": pull["target_branch"],
            "head_branch": pull["source_branch"],
            "head_commit": pull["sha"],
            "merged_time": pull["merged_at"],
            "merged_by": self._login(merger) if pull["state"] == "merged" else None,
            "merge_commit": merge_commit(pull),
        }

    def of_comment(self, note: Entity) -> Entity:
        position = note.get("position") or {}
        return {
            **self._written(note),
            "text": note["body"] or "",
            "path": position.get("new_path") or position.get("old_path"),
            "line": position.get("new_line") or position.get("old_line"),
        }

    def of_review(self, note: Entity) -> Entity | None:
        """None if the note is no review. As on GitHub, a comment on code is one."""
        position = note.get("position") or {}
        if note["system"]:
            state = _VERDICTS.get(note["body"])
        elif position:
            state = "commented"
        else:
            state = None
        if state is None:
            return None
        return {
            "author": self._login(note["author"]),
            "time": note["created_at"],
            "state": state,
            "commit": position.get("head_sha"),
        }

    def _written(self, entity: Entity) -> Entity:
        return {
            "author": self._login(entity["author"]),
            "created_time": entity["created_at"],
            "updated_time": entity["updated_at"],
        }

    def _login(self, user: Entity | None) -> str | None:
        if not user or user["username"] == self._ghost:
            return None
        login: str = user["username"]
        # Where a person had taken the login first, GitLab has numbered its own.
        if re.fullmatch(r"ghost\d*", login) and user.get("name") == "Ghost User":
            return None
        return login


def is_internal(note: Entity) -> bool:
    """Older servers call such a note confidential."""
    return bool(note.get("internal") or note.get("confidential"))


def merge_commit(pull: Entity) -> str | None:
    """A fast-forward makes no merge commit."""
    commit: str | None = pull["merge_commit_sha"] or pull.get("squash_commit_sha") or pull["sha"]
    return commit if pull["state"] == "merged" else None


def _state_reason(issue: Entity) -> str | None:
    if issue.get("moved_to_id"):
        return "moved"
    if (issue.get("_links") or {}).get("closed_as_duplicate_of"):
        return "duplicate"
    return None

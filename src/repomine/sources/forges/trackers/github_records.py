"""Turns GitHub's nodes into records. In these nodes, each connection is the plain list of all its entries."""

from collections.abc import Iterator
from typing import Any

import msgspec

from repomine.sources.forges.trackers.github_queries import GraphNode
from repomine.sources.forges.trackers.records import BOT_ENDING, RECORDS, Issue, RecordKind

_Fields = dict[str, Any]


def record_of(node: GraphNode, kind: RecordKind, parts: frozenset[str], repository: str) -> Issue | None:
    """None if it is not in the repository with this id, as after a transfer."""
    if not _is_in(node, repository):
        return None
    comments = [*node.get("comments", ()), *_comments_on_code(node)] if "comments" in parts else []
    comments.sort(key=lambda comment: comment["createdAt"])
    fields = {
        **_written(node),
        "kind": kind,
        "number": node["number"],
        "title": node["title"],
        "state": node["state"].lower(),
        "state_reason": (node.get("stateReason") or "").lower() or None,
        "closed_time": node["closedAt"],
        "url": node["url"],
        "labels": sorted(label["name"] for label in node.get("labels", ())),
        "comments": [_comment(comment) for comment in comments],
        "links": list(_links(node, kind, repository)) if "links" in parts else [],
        "type": (node.get("issueType") or {}).get("name"),
    }
    if kind == "pull":
        fields |= {
            "is_draft": node["isDraft"],
            "base_branch": node["baseRefName"],
            "head_branch": node["headRefName"],
            "head_commit": node["headRefOid"],
            "merged_time": node["mergedAt"],
            "merged_by": _login(node["mergedBy"]),
            "merge_commit": _commit_id(node["mergeCommit"]),
            "commits": [_commit_id(entry["commit"]) for entry in node.get("commits", ())],
            "reviews": _reviews(node) if "reviews" in parts else [],
        }
    return msgspec.convert(fields, RECORDS[kind])


def _is_in(node: GraphNode, repository: str) -> bool:
    return bool(node.get("repository", {}).get("id") == repository)


def _is_draft(review_or_comment: GraphNode) -> bool:
    """Only the token's owner sees these."""
    return bool(review_or_comment["state"] == "PENDING")


def _comments_on_code(pull: GraphNode) -> Iterator[GraphNode]:
    for thread in pull.get("reviewThreads", ()):
        for comment in thread.get("comments", ()):
            if not _is_draft(comment):
                yield comment


def _comment(node: GraphNode) -> _Fields:
    return {**_written(node), "path": node.get("path"), "line": node.get("originalLine")}


def _reviews(pull: GraphNode) -> list[_Fields]:
    reviews = [
        {
            "author": _login(review["author"]),
            "time": review["submittedAt"],
            "state": review["state"].lower(),
            "text": review["body"],
            "commit": _commit_id(review["commit"]),
        }
        for review in pull.get("reviews", ())
        if review["submittedAt"] and not _is_draft(review)
    ]
    # Today GitHub makes a review for a single comment on code. Before it did, the comment stands for one.
    reviews += [
        {
            "author": _login(comment["author"]),
            "time": comment["createdAt"],
            "state": "commented",
            "commit": _commit_id(comment["originalCommit"]),
        }
        for comment in _comments_on_code(pull)
        if comment["pullRequestReview"] is None
    ]
    return sorted(reviews, key=lambda review: review["time"])


def _links(node: GraphNode, kind: RecordKind, repository: str) -> Iterator[_Fields]:
    own = {"kind": kind, "number": node["number"]}
    for event in node.get("timelineItems", ()):
        closer = event["closer"]  # A commit or a pull request, where it is neither a person nor a project.
        if closer and _is_in(closer, repository):
            commit = _commit_id(closer.get("mergeCommit", closer))
            yield {**own, "commit": commit, "evidence": "closed", "pull": closer.get("number")}
    merge = _commit_id(node.get("mergeCommit"))
    if merge:
        yield {**own, "commit": merge, "evidence": "merge"}
    for issue in node.get("closingIssuesReferences", ()):
        if _is_in(issue, repository):
            linked = {"kind": "issue", "number": issue["number"]}
            yield {**linked, "commit": merge, "evidence": "linked", "pull": node["number"]}


def _written(node: GraphNode) -> _Fields:
    return {
        "author": _login(node["author"]),
        "text": node.get("body", ""),
        "created_time": node["createdAt"],
        "updated_time": node["updatedAt"],
    }


def _login(actor: GraphNode | None) -> str | None:
    """Spelled as on GitHub's pages and in commits."""
    if not actor:
        return None
    login: str = actor["login"]
    return login + BOT_ENDING if actor["__typename"] == "Bot" else login


def _commit_id(commit: GraphNode | None) -> str | None:
    return commit["oid"] if commit else None

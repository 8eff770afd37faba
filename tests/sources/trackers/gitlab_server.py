"""GitLab's issues and merge requests, by numbered pages, with times that are shown in milliseconds."""

from datetime import UTC, datetime
from functools import partial

PROJECT_ID = 7
_VERDICTS = {"approved": "approved this merge request", "changes_requested": "requested changes"}


def reply(host, request, project, section, number, part):
    """`number` and `part` are None for a listing."""
    token = request.headers.get("authorization")
    is_pull = section == "merge_requests"
    if token not in (None, f"Bearer {host.token}") or (part == "notes" and not token):
        return 401, {}, {"message": "401 Unauthorized"}
    tracker = host.trackers.get(project)
    if not tracker:
        return 404, {}, {"message": "404 Project Not Found"}
    if not (is_pull or tracker.has_issues):
        return 403, {}, {"message": "403 Forbidden"}
    if number is None:
        visible = [ticket for ticket in tracker.listed(is_pull) if token or not ticket.is_confidential]
        return paged(host, request, _chosen(visible, request.parameters), partial(entity_of, project))
    ticket = tracker.tickets.get(int(number))
    if not ticket or ticket.is_pull != is_pull:
        return 404, {}, {"message": "404 Not found"}
    if part == "notes":
        entities = sorted(_notes(ticket), key=lambda note: note["created_at"])
        if request.parameters.get("sort") != "asc":
            entities.reverse()
    elif part == "resource_state_events":
        entities = [_closing(ticket, closer) for closer in ticket.closers]
    elif part == "closed_by" and not is_pull:
        closers = [pull for pull in tracker.listed(is_pull=True) if ticket.number in pull.closes]
        entities = [entity_of(project, pull) for pull in closers]
    elif part == "closes_issues" and is_pull:
        entities = [entity_of(project, tracker.tickets[issue]) for issue in ticket.closes]
    elif part == "commits" and is_pull:
        entities = [{"id": id, "short_id": id[:8]} for id in reversed(ticket.commits)]
    else:
        return 404, {}, {"error": "404 Not Found"}
    return paged(host, request, entities)


def paged(host, request, items, show=lambda entity: entity):
    page, size = host.paging(request, default_size=20)
    headers = {}
    if len(items) <= host.totals_up_to:
        headers["x-total"] = str(len(items))
    if page * size < len(items):
        headers["Link"] = host.link(request, page=page + 1)
    return 200, headers, list(map(show, items[(page - 1) * size : page * size]))


def entity_of(project, ticket):
    section = "merge_requests" if ticket.is_pull else "issues"
    is_merged = ticket.state == "merged"
    entity = {
        "id": _global_id(ticket.number),
        "iid": ticket.number,
        "project_id": PROJECT_ID,
        "title": ticket.title,
        "description": ticket.text or None,
        "state": "opened" if ticket.state == "open" else ticket.state,
        "created_at": _stamp(ticket.created),
        "updated_at": _stamp(ticket.updated),
        "closed_at": None if is_merged else _stamp(ticket.closed),
        "labels": ticket.labels,
        "author": _user(ticket.author),
        "user_notes_count": len([note for note in _notes(ticket) if not note["system"]]),
        "web_url": f"https://gitlab.com/{project}/-/{section}/{ticket.number}",
    }
    if not ticket.is_pull:
        return entity | {
            "confidential": ticket.is_confidential,
            "issue_type": ticket.type or "issue",
            "moved_to_id": None,
            "_links": {"closed_as_duplicate_of": None},
        }
    return entity | {
        "draft": False,
        "target_branch": "main",
        "source_branch": "topic",
        "sha": ticket.head,
        "merged_at": _stamp(ticket.closed) if is_merged else None,
        "merge_user": _user("mo") if is_merged else None,
        "merge_commit_sha": ticket.merge,
        "squash_commit_sha": ticket.squash,
    }


def _chosen(tickets, asked):
    for field in ("created", "updated"):
        after = datetime.fromisoformat(asked.get(f"{field}_after", "1970-01-01T00:00Z")).timestamp()
        before = datetime.fromisoformat(asked.get(f"{field}_before", "9000-01-01T00:00Z")).timestamp()
        tickets = [ticket for ticket in tickets if after <= getattr(ticket, field) <= before]
    tickets = [ticket for ticket in tickets if asked.get("iids[]") in (None, str(ticket.number))]
    order = asked.get("order_by", "created_at").removesuffix("_at")
    is_descending = asked.get("sort") != "asc"
    return sorted(tickets, key=lambda ticket: (getattr(ticket, order), ticket.number), reverse=is_descending)


def _global_id(number):
    return 1000 + number


def _stamp(seconds):
    if not seconds:
        return None
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _user(name):
    """On the public service, `ghost1` has the work of deleted users."""
    return {"id": 1, "username": name or "ghost1", "name": name or "Ghost User", "state": "active"}


def _note(text, author, time, **others):
    return {
        "id": 1,
        "type": None,
        "body": text,
        "author": _user(author),
        "system": False,
        "internal": False,
        "created_at": _stamp(time),
        "updated_at": _stamp(time),
        **others,
    }


def _notes(ticket):
    yield _note("changed the description", ticket.author, ticket.created, system=True)
    for note in ticket.notes:
        yield _note(note.text, note.author, note.time, internal=note.is_internal)
    on_code = list(ticket.on_code)
    for verdict in ticket.verdicts:
        if verdict.state in _VERDICTS:
            yield _note(_VERDICTS[verdict.state], verdict.author, verdict.time, system=True)
        if verdict.state != "pending":
            on_code += verdict.notes
    for note in on_code:
        position = {"head_sha": ticket.head, "new_path": note.path, "new_line": note.line}
        yield _note(
            note.text, note.author, note.time, internal=note.is_internal, type="DiffNote", position=position
        )


def _closing(ticket, closer):
    return {
        "id": 1,
        "user": _user("mo"),
        "created_at": _stamp(ticket.closed),
        "resource_type": "Issue",
        "resource_id": _global_id(ticket.number),
        "source_commit": closer if isinstance(closer, str) else None,
        "source_merge_request_id": _global_id(closer) if isinstance(closer, int) else None,
        "state": "closed",
    }

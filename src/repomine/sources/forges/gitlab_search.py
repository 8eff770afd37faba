"""The projects of a GitLab group or user.

A name is tried as a group's, and then as a user's. A group's projects come by numbered pages, so deleting one
moves later ones onto pages that have been read. When the total falls, we go back by as many.
"""

from collections.abc import Iterator
from contextlib import closing
from math import ceil
from typing import Literal
from urllib.parse import parse_qsl, quote, urlencode

import msgspec
from msgspec import Struct

from repomine.errors import UsageError
from repomine.sources.forges.api import Api, Reply
from repomine.sources.forges.hits import listed, read_cursor, search_page
from repomine.sources.source import Gap, SearchPage, Source, Wait
from repomine.sources.tokens import Forge

PER_PAGE = 100

# Only a user's projects come by keyset and with sizes today. For a group, GitLab ignores both requests.
_FIRST_QUERY = (
    f"pagination=keyset&order_by=id&sort=asc&per_page={PER_PAGE}"
    "&include_subgroups=true&with_shared=false&statistics=true"
)


class _Statistics(Struct):
    repository_size: int | None = None
    commit_count: int | None = None


class _ProjectHit(Struct):
    id: int
    http_url_to_repo: str
    statistics: _Statistics | None = None


class _NextPage(Struct):
    """The cursor, as JSON."""

    format: Literal[1]
    kind: Literal["groups", "users"]
    query: str
    """Empty at the end."""
    total: int | None = None
    """As the last page gave it."""


def crawl(service: Forge, spec: str, group: str, cursor: str | None) -> Iterator[SearchPage | Wait]:
    first = _NextPage(format=1, kind="groups", query=_FIRST_QUERY)
    state = read_cursor(spec, cursor, _NextPage) if cursor else first
    given_ids: set[int] = set()
    earlier_states: set[tuple[str, int | None]] = set()
    with closing(Api(service, spec)) as api:
        while state.query:
            reply = yield from api.get(f"/{state.kind}/{quote(group, safe='')}/projects", state.query)
            if reply.status == 404 and state.query == _FIRST_QUERY:
                if state.kind == "groups" and "/" not in group:
                    state.kind = "users"
                    continue
                hint = f"check its path, and that a token in {service.variable} may see it"
                raise UsageError(f"{spec}: {service.api} knows no such group or user; {hint}")
            projects = api.decode(reply, list[_ProjectHit])
            found = [_listed(service, spec, project) for project in projects if project.id not in given_ids]
            given_ids.update(project.id for project in projects)
            total = _total(reply)
            if state.total and total is not None and total < state.total:
                state.query = _moved_back(state.query, deleted=state.total - total)
            elif projects and reply.following:
                state.query = reply.following
            else:
                state.query = ""
            state.total = total
            if (state.query, total) in earlier_states:
                raise UsageError(f"{spec}: the pages of {service.api} go round in a circle")
            earlier_states.add((state.query, total))
            yield search_page(found, msgspec.json.encode(state).decode() if state.query else None)


def _total(reply: Reply) -> int | None:
    text = reply.headers.get("x-total", "")
    return int(text) if text.isdecimal() and len(text) < 10 else None


def _moved_back(query: str, deleted: int) -> str:
    """The query for the first page onto which a project of this one may have moved."""
    parameters = dict(parse_qsl(query))
    page = parameters.get("page", "")
    if page.isdecimal():
        parameters["page"] = str(max(1, int(page) - ceil(deleted / PER_PAGE)))
    return urlencode(parameters)


def _listed(service: Forge, spec: str, project: _ProjectHit) -> Source | Gap:
    statistics = project.statistics or _Statistics()
    entry = listed(service, spec, project.http_url_to_repo, statistics.repository_size)
    if isinstance(entry, Gap):
        return entry
    return msgspec.structs.replace(entry, commits=statistics.commit_count or None)

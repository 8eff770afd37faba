"""GitHub's repository search and code search, to the last result.

GitHub gives only the first 1,000 results of a query. So a query that counts more is cut in two, by the time
of creation or by the size of the file, until each slice is under that cap. A slice that timed out, or gave
fewer results than it counted, is asked for once more; one that times out again is cut too. What still cannot
be had becomes a `Gap`. The slices that are left are the cursor, as JSON, so a run resumes at the same page.
"""

from collections.abc import Iterator
from contextlib import closing
from hashlib import blake2b
from typing import Literal
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from repomine.sources.forges.api import Api
from repomine.sources.forges.hits import listed, read_cursor, search_page
from repomine.sources.forges.slices import CREATED, SIZE, Axis, Bounds
from repomine.sources.source import Gap, SearchPage, Wait
from repomine.sources.tokens import Forge

CAP = 1000
PER_PAGE = 100

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_SPLITS_AFTER_TIMEOUT = 3
"""How often a slice of one page is halved in hope. Without a bound, a sick server is asked for ever."""


class _RepositoryHit(Struct):
    id: int
    html_url: str
    clone_url: str | None = None
    size: int | None = None


class _FileHit(Struct):
    path: str
    repository: _RepositoryHit


class _RepositoryResults(Struct):
    total_count: int
    items: list[_RepositoryHit]
    incomplete_results: bool = False


class _CodeResults(Struct):
    total_count: int
    items: list[_FileHit]
    incomplete_results: bool = False


class _Slice(Struct, omit_defaults=True):
    within: Bounds
    timeouts: int = 0
    """How many halvings that led to it were for a time-out."""
    retried: bool = False
    following: str | None = None
    """The query string of its next page."""
    pages: int = 0
    timed_out: bool = False
    seen: set[str] = set()
    """Digests of its results so far. Results move between pages, so only their number shows a loss."""


class _SlicesLeft(Struct):
    format: Literal[1]
    slices: list[_Slice]
    """The current one is last."""


def crawl(
    service: Forge, spec: str, query: str, is_code: bool, cursor: str | None
) -> Iterator[SearchPage | Wait]:
    axis = SIZE if is_code else CREATED
    path = "/search/code" if is_code else "/search/repositories"
    words, within = axis.extract(query)
    left = (
        read_cursor(spec, cursor, _SlicesLeft) if cursor else _SlicesLeft(format=1, slices=[_Slice(within)])
    )
    given_ids: set[int] = set()
    with closing(Api(service, spec, _HEADERS)) as api:
        while left.slices:
            current = left.slices[-1]
            sliced_query = axis.limit(words, current.within)
            first_page = urlencode({"q": sliced_query, "per_page": PER_PAGE})
            reply = yield from api.get(path, current.following or first_page)
            results = api.decode(reply, _CodeResults) if is_code else api.decode(reply, _RepositoryResults)
            found = []
            for hit in results.items:
                current.seen.add(_digest(hit))
                repository = hit.repository if isinstance(hit, _FileHit) else hit
                if repository.id not in given_ids:
                    given_ids.add(repository.id)
                    url = repository.clone_url or repository.html_url
                    found.append(listed(service, spec, url, size=(repository.size or 0) * 1024))
            current.pages += 1
            may_go_on = results.items and current.pages < CAP // PER_PAGE
            current.following = reply.following if may_go_on else None
            loss = _advance(left.slices, axis, results.total_count, timed_out=results.incomplete_results)
            if loss:
                found.append(Gap(spec, f"{sliced_query}: {loss}"))
            cursor = msgspec.json.encode(left, order="deterministic").decode() if left.slices else None
            yield search_page(found, cursor)


def _digest(hit: _FileHit | _RepositoryHit) -> str:
    identity = f"{hit.repository.id}/{hit.path}" if isinstance(hit, _FileHit) else f"{hit.id}/"
    return blake2b(identity.encode(), digest_size=6).hexdigest()


def _advance(slices: list[_Slice], axis: Axis, total: int, timed_out: bool) -> str | None:
    """After a page, decides what to ask next. Returns what is lost, if a slice is given up."""
    current = slices.pop()
    current.timed_out |= timed_out
    halves = list(reversed(axis.halves(current.within)))  # The lower half is listed first.
    if total >= CAP and halves:
        slices += [_Slice(half, current.timeouts) for half in halves]
    elif timed_out and not current.retried:
        slices.append(_again(current))
    elif timed_out and halves and (total > PER_PAGE or current.timeouts < _SPLITS_AFTER_TIMEOUT):
        slices += [_Slice(half, current.timeouts + 1) for half in halves]
    elif current.following:
        slices.append(current)
    elif total > CAP:
        return f"{total:,} results share one {axis.qualifier}: value, and GitHub gives only {CAP:,}"
    elif current.timed_out:
        return f"GitHub timed out, so there may be more than {len(current.seen):,} results"
    elif len(current.seen) < total:
        if current.retried:
            return f"GitHub counts {total:,} results but gave {len(current.seen):,}"
        slices.append(_again(current))
    return None


def _again(current: _Slice) -> _Slice:
    return _Slice(current.within, current.timeouts, retried=True, seen=current.seen)

"""Brings a tracker's copy up to date, with as few requests as its changes allow.

The first scan lists everything, oldest first. A later one lists the last changed first, and stops where the
copy is current. That tells nothing of what was deleted or transferred, so if the service then counts another
number than the copy has, everything is listed again. Only what has changed is fetched.
"""

from collections.abc import Generator, Iterator
from typing import NamedTuple

from repomine.errors import UsageError
from repomine.sources.forges.trackers.copies import Copy, Scan
from repomine.sources.forges.trackers.interface import PAGE, Stub, StubPage, Tracker
from repomine.sources.forges.trackers.records import NOUNS
from repomine.sources.source import Wait

_LAG = 300
"""Seconds by which a change may be dated before the listings show it."""


class Advance(NamedTuple):
    """How many more have been stored."""

    stored: int
    total: int | None


def update(tracker: Tracker, copy: Copy, round: int) -> Iterator[Wait | Advance]:
    """Goes on where an earlier call was cut off. Raises `UsageError` when the service fails it."""
    place = copy.place
    denied_before = [problem.stub for problem in copy.problems() if problem.denied]
    scan = place.scan or Scan(since=place.as_of)
    last = yield from _scan(tracker, copy, scan)
    if scan.cursor is not None:  # It had several pages. What changed meanwhile may be on one behind us.
        scan = Scan(since=place.as_of)
        last = yield from _scan(tracker, copy, scan)
    shortfall = None
    if scan.has_blanks or not (yield from tracker.counts(copy.count(), last)):
        scan = Scan(since=None)
        last = yield from _scan(tracker, copy, scan)
        shortfall = _shortfall(copy, scan, last)
    yield from _fetch_again(tracker, copy, denied_before)
    with copy.changing():
        place.round = round
        place.shortfall = shortfall


def _scan(tracker: Tracker, copy: Copy, scan: Scan) -> Generator[Wait | Advance, None, StubPage]:
    """Returns its last page."""
    place = copy.place
    if place.scan is not scan:
        with copy.changing():
            place.begin(scan)
    cursors = {scan.cursor}
    while True:
        page = yield from tracker.listing(by_change=scan.since is not None, cursor=scan.cursor)
        scan.began = scan.began or page.time
        scan.has_blanks |= page.has_blanks
        recent = [stub for stub in page.stubs if scan.since is None or stub.updated >= scan.since - _LAG]
        copy.note_listed(recent)
        outdated = copy.outdated(recent)
        yield from _fetch(tracker, copy, outdated, total=page.total if place.as_of is None else None)
        has_caught_up = not outdated and any(stub.updated < (scan.since or 0) for stub in recent)
        if page.cursor is None or len(recent) < len(page.stubs) or has_caught_up:
            break
        if page.cursor in cursors:
            raise UsageError("the service's pages go round in a circle")
        cursors.add(page.cursor)
        with copy.changing():
            scan.cursor = page.cursor
    is_full = scan.since is None
    if is_full and scan.has_blanks:  # A blank may stand for one that we know, and can ask for by itself.
        yield from _fetch(tracker, copy, copy.unlisted())
    with copy.changing():
        if is_full:
            copy.drop_unlisted()
        if is_full or not scan.has_blanks:
            place.as_of = scan.began
        place.scan = None
    return page


def _shortfall(copy: Copy, scan: Scan, last: StubPage) -> str | None:
    """What the copy still lacks after a full scan."""
    nouns = NOUNS[copy.subject.kind]
    if last.total is None:
        return f"the service could not list all its {nouns}" if scan.has_blanks else None
    if last.total > copy.count():
        return f"the service counts {last.total:,} {nouns}, but lists {copy.count():,}"
    return None


def _fetch_again(tracker: Tracker, copy: Copy, denied_before: list[Stub]) -> Iterator[Wait | Advance]:
    """Tries once more for those with a problem. One page shows whether the token has gained a permission."""
    yield from _fetch(tracker, copy, [problem.stub for problem in copy.problems() if not problem.denied])
    trial = denied_before[:PAGE]
    yield from _fetch(tracker, copy, trial)
    still_denied = {problem.stub for problem in copy.problems() if problem.denied}
    if not still_denied.issuperset(trial):
        yield from _fetch(tracker, copy, denied_before[PAGE:])


def _fetch(
    tracker: Tracker, copy: Copy, stubs: list[Stub], total: int | None = None
) -> Iterator[Wait | Advance]:
    for start in range(0, len(stubs), PAGE):
        for news in tracker.fetch(stubs[start : start + PAGE]):
            if isinstance(news, Wait):
                yield news
            else:
                copy.put(news)
                yield Advance(len(news), total)

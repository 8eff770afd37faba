"""Hands a tracker's records to the steps after `Repos.issues` and `Repos.pulls`.

The run reads the tracker, never a job. A step's first job does all its records if they are few, and
otherwise makes a job for each share of them.
"""

from collections.abc import Callable, Iterator

import msgspec
from msgspec import Struct

from repomine.execution.context import JobContext
from repomine.execution.flow import Flow
from repomine.execution.gathering import Gathered
from repomine.execution.output import decompress
from repomine.execution.ranges import Range, Share
from repomine.execution.sinks import JobSinks
from repomine.sources.forges.trackers.records import PARTS, RECORDS, Issue
from repomine.workflow.columns import Origin
from repomine.workflow.tasks import Failure


class Handout(Struct):
    """The first piece that a job is given. Each further one has a kind, and then records of it, by line."""

    parts: frozenset[str]
    shares: int = 1
    problems: list[tuple[str | None, str]] = []
    """Why some records are missing or old, after the place of the one concerned."""


def place(kind: str, number: int) -> str:
    """Stands for a record in the `path` of a failure."""
    return f"{kind}s/{number}"


def hand_on(
    job: JobContext, sinks: JobSinks, part: Range, given: Gathered, emit: Callable[[Range], None]
) -> None:
    encoded_handout, *pieces = given.pieces
    handout = msgspec.json.decode(encoded_handout, type=Handout)
    repo = job.access.source.name
    for path, reason in handout.problems:
        sinks.fail(part.walk, Origin(repo, path=path), Failure(reason))
    if handout.shares > 1:
        for share in range(handout.shares):
            emit(Range(part.walk, [], Share(share, handout.shares)))
    flow = Flow(job, sinks, {})
    onward = flow.feed(part.walk)
    for piece in pieces:
        for record in _records(piece, handout.parts):
            onward(record, Origin(repo, path=place(record.kind, record.number)))
    flow.finish()


def _records(piece: bytes, parts: frozenset[str]) -> Iterator[Issue]:
    """Without the columns of other parts, so that none can pass for an empty one."""
    kind, *lines = decompress(piece).splitlines()
    record_type = RECORDS[kind.decode()]
    unread = [name for name in record_type.COLUMNS if name in PARTS and PARTS[name] not in parts]
    for line in lines:
        record = msgspec.json.decode(line, type=record_type)
        for name in unread:
            delattr(record, name)
        yield record

from contextlib import closing
from itertools import islice

import msgspec
import pytest

from repomine.sources.address import parse
from repomine.sources.forges.api import Api
from repomine.sources.forges.trackers.copies import Copy, TrackerStore
from repomine.sources.forges.trackers.interface import TrackerSubject
from repomine.sources.forges.trackers.locating import locate
from repomine.sources.forges.trackers.records import PARTS, RECORDS
from repomine.sources.forges.trackers.updating import update
from repomine.sources.source import Wait
from tests.sources.trackers.host import Tracker, TrackerHost

EVERY_PART = frozenset(PARTS.values())


class Scene:
    """A client and its store, without a run around them. Its attributes tell of the last `read`."""

    def __init__(self, host, folder, service):
        self.host = host
        self.tracker = host.trackers["team/app"]
        self.store_path = folder / "store"
        source, _ = parse(f"{service}/team/app")
        self._project = locate(source, host.environ)

    def read(self, kind="issue", parts=EVERY_PART, steps=None, confidential=False):
        """The records by number. With `steps`, the reading is cut off as by a kill."""
        self.host.requests.clear()
        self.waits = []
        subject = TrackerSubject(kind, confidential)
        with (
            closing(TrackerStore(self.store_path)) as store,
            closing(Api(self._project.service, "app")) as api,
        ):
            copy = Copy(store, "app", subject)
            copy.expect(self._project.address, frozenset(parts))
            tracker = self._project.tracker(api, subject, copy.place.parts)
            for news in islice(update(tracker, copy, round=1), steps):
                if isinstance(news, Wait):
                    self.waits.append(news)
                    self.host.sleep(news.seconds)
            self.place = copy.place
            self.left_out = copy.left_out()
            self.problems = {problem.stub.number: problem.reason for problem in copy.problems()}
            records = [msgspec.json.decode(copy.record(id), type=RECORDS[kind]) for id, _ in copy.sizes()]
        self.host.sleep(10)
        self.requests = len(self.host.requests)
        return {record.number: record for record in records}


@pytest.fixture
def host():
    with TrackerHost({"team/app": Tracker()}) as host:
        yield host


@pytest.fixture
def github(host, tmp_path):
    return Scene(host, tmp_path, "github.com")


@pytest.fixture
def gitlab(host, tmp_path):
    return Scene(host, tmp_path, "gitlab.com")


@pytest.fixture(params=["github", "gitlab"])
def scene(request):
    """On each service."""
    return request.getfixturevalue(request.param)

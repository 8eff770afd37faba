"""The clients and the store, without a run around them."""

import base64
import json
from contextlib import closing
from itertools import islice

import msgspec
import pytest

from repomine.errors import UsageError
from repomine.sources.address import parse
from repomine.sources.forges.api import Api
from repomine.sources.forges.trackers.locating import locate
from repomine.sources.forges.trackers.records import PARTS, RECORDS
from repomine.sources.forges.trackers.store import Copy, TrackerStore
from repomine.sources.forges.trackers.updating import update
from repomine.sources.model import Wait
from tests.repos import START
from tests.sources.trackers.host import Note, Ticket, Tracker, TrackerHost, Verdict

EVERY_PART = frozenset(PARTS.values())
SERVICES = ["github.com", "gitlab.com"]
A, B, C = (digit * 40 for digit in "abc")


class Scene:
    def __init__(self, host, folder, service):
        self.host, self.tracker, self._path = host, host.trackers["team/app"], folder / "store"
        self._project = locate(parse(f"{service}/team/app")[0], host.environ)

    def read(self, kind="issue", parts=EVERY_PART, steps=None):
        """The records by number. With `steps`, the reading is cut off as by a kill."""
        self.host.requests.clear()
        self.waits = []
        with closing(TrackerStore(self._path)) as store, closing(Api(self._project.service, "app")) as api:
            copy = Copy(store, "app", kind)
            copy.expect(self._project.address, frozenset(parts))
            for news in islice(update(self._project.tracker(api, kind, copy.place.parts), copy, 1), steps):
                if isinstance(news, Wait):
                    self.waits.append(news)
                    self.host.sleep(news.seconds)
            self.place, self.problems = copy.place, {stub.number: why for stub, why in copy.problems()}
            records = [msgspec.json.decode(copy.record(id), type=RECORDS[kind]) for id, _ in copy.sizes()]
        self.host.sleep(10)
        self.requests = len(self.host.requests)
        return {record.number: record for record in records}


@pytest.fixture
def scene(request, tmp_path):
    with TrackerHost({"team/app": Tracker()}) as host:
        yield Scene(host, tmp_path, getattr(request, "param", "github.com"))


both = pytest.mark.parametrize("scene", SERVICES, indirect=True)


@both
def test_both_services_give_the_same_records(scene):
    on_code = Note("Why?", "cy", START + 900, "a.py", 3)
    verdicts = [
        Verdict("pending", "di", START + 500, notes=[Note("A draft", "di", START + 500, "a.py", 1)]),
        Verdict("commented", "cy", START + 900, notes=[on_code]),
        Verdict("approved", "cy", START + 950),
    ]
    scene.tracker.add(
        Ticket(
            1, "=1+1", "'; --\0<b>é", None, closed=START + 999, labels=["ui", "bug"], closers=[None, C, 2]
        ),
        Ticket(2, is_pull=True, closed=START + 999, merge=B, commits=[C, A], verdicts=verdicts, closes=[1]),
    )
    scene.tracker.tickets[2].notes = [Note("Done", "ann", START + 990)]
    issue, pull = scene.read()[1], scene.read("pull")[2]
    assert (issue.title, issue.text, issue.author, issue.state) == ("=1+1", "'; --\0<b>é", None, "closed")
    assert (issue.labels, issue.closed_time.timestamp()) == (["bug", "ui"], START + 999)
    assert [(it.commit, it.evidence, it.pull) for it in issue.links] == [
        (C, "closed", None),
        (B, "closed", 2),
    ]
    assert (pull.state, pull.merge_commit, pull.merged_by, pull.commits) == ("merged", B, "mo", [C, A])
    assert pull.closed_time == pull.merged_time and pull.first_review_time.timestamp() == START + 900
    assert [(it.text, it.path, it.line) for it in pull.comments] == [
        ("Why?", "a.py", 3),
        ("Done", None, None),
    ]
    assert [(it.author, it.state) for it in pull.reviews] == [("cy", "commented"), ("cy", "approved")]
    assert [(it.kind, it.number, it.commit, it.evidence) for it in pull.links] == [
        ("pull", 2, B, "merge"),
        ("issue", 1, B, "linked"),
    ]


@both
def test_nested_pages_are_followed_to_their_end(scene):
    notes = [Note(str(at), time=START + at, path="a", line=1) for at in range(205)]
    verdicts = [Verdict("approved", time=START + at) for at in range(101)] + [
        Verdict("commented", notes=notes)
    ]
    commits, labels = [f"{at:040x}" for at in range(101)], [f"{at:03}" for at in range(101)]
    talk = [Note(str(at), time=START + 1000 + at) for at in range(205, 310)]
    scene.tracker.add(Ticket(1, is_pull=True, notes=talk, verdicts=verdicts, commits=commits, labels=labels))
    pull = scene.read("pull")[1]
    assert [it.text for it in pull.comments] == list(map(str, range(310)))
    assert (pull.commits, pull.labels) == (commits, labels)
    assert sum(it.state == "approved" for it in pull.reviews) == 101


def test_a_thousand_issues_take_few_requests_and_a_rerun_one(scene):
    notes = [Note("Me too")]
    scene.tracker.add(*(Ticket(n, notes=notes * (120 if n % 200 == 0 else n % 2)) for n in range(1, 1001)))
    first = scene.read()
    assert len(first) == 1000 and len(first[400].comments) == 120 and scene.requests <= 30
    version = scene.place.version
    assert scene.read() == first and scene.requests == 1 and scene.place.version == version


@both
def test_an_update_equals_a_fresh_reading(scene):
    scene.tracker.add(*map(Ticket, range(1, 121)))
    scene.read(parts=["text"])
    now = scene.host.now()
    scene.tracker.add(Ticket(5, text="edited", updated=now), Ticket(121, created=now))
    assert scene.read(parts=["text"])[5].text == "edited" and scene.requests <= 2
    del scene.tracker.tickets[7]
    scene.tracker.add(Ticket(122, created=scene.host.now()))  # The total stays as it was.
    assert {*scene.read(parts=["text"])} == {*range(1, 123)} - {7}
    scene.tracker.add(Ticket(123, created=START))  # It was transferred here, with its old dates.
    assert next(iter(scene.read(parts=["text"]))) == 123
    scene.read(parts=["text"])
    assert len(scene.read(parts=["text"])) == 122 and scene.requests == 1


@both
def test_a_change_in_the_second_of_reading_is_not_missed(scene):
    now = int(scene.host.now()) + 1
    scene.tracker.add(Ticket(1, "first", updated=now))
    scene.read()
    scene.tracker.add(Ticket(1, "second", updated=now))
    assert scene.read()[1].title == "second"


@both
def test_changes_during_a_reading_hide_nothing(scene):
    scene.tracker.add(*(Ticket(n, created=START + n // 150 + 0.0004) for n in range(1, 211)))

    def meddle(request, reply):
        if len(scene.host.requests) == 2:
            del scene.tracker.tickets[160]
            scene.tracker.add(Ticket(1, "edited", created=START, updated=scene.host.now()))
        return reply

    scene.host.edit = meddle
    records = scene.read(parts=[])
    assert {*records} == {*scene.tracker.tickets} and records[1].title == "edited"


@pytest.mark.parametrize(("scene", "steps"), [("github.com", 2), ("gitlab.com", 200)], indirect=["scene"])
def test_a_reading_that_was_cut_off_goes_on(scene, steps):
    scene.tracker.add(*map(Ticket, range(1, 251)))
    assert 199 <= len(scene.read(parts=[], steps=steps)) <= 200 and scene.place.as_of is None
    assert len(scene.read(parts=[])) == 250 and scene.requests <= 4


@both
def test_what_is_not_read_is_not_requested(scene):
    scene.tracker.add(Ticket(1, is_pull=True, notes=[Note("Hi")], commits=[A]))
    scene.read("pull", ["labels"])
    asked = json.dumps([(it.path, it.body) for it in scene.host.requests])
    assert not any(word in asked for word in ("comments", "notes", "reviews", "commits", "body", "closing"))
    assert scene.read("pull")[1].comments


def test_a_spent_quota_is_waited_for(scene):
    scene.tracker.add(*map(Ticket, range(1, 151)))
    scene.host.github.quota = 3
    assert len(scene.read()) == 150 and scene.host.refused
    assert all(3500 < wait.seconds < 3700 and "rate limit" in wait.reason for wait in scene.waits)


def test_a_query_that_times_out_is_halved(scene):
    scene.tracker.add(*(Ticket(n, notes=[Note("Hi")] * 60) for n in range(1, 4)))
    scene.host.github.patience = 160
    assert [len(it.comments) for it in scene.read().values()] == [60] * 3
    assert not scene.waits and not scene.problems


@pytest.mark.parametrize(("field", "kept"), [("labels", {1, 2, 3}), ("comments", {1, 3})])
def test_partial_data_is_named_and_asked_for_again(scene, field, kept):
    scene.tracker.add(*(Ticket(n, labels=["bug"]) for n in (1, 2, 3)))
    scene.host.github.broken = {2: field}
    assert {*scene.read()} == kept and [*scene.problems] == [2] and "unavailable" in scene.problems[2]
    scene.host.github.broken = {}
    assert scene.read()[2].labels == ["bug"] and not scene.problems


@both
def test_one_that_the_server_cannot_give_stops_no_other(scene):
    scene.tracker.add(*(Ticket(n, notes=[Note("Hi")]) for n in range(1, 5)))
    marks = ("/2/notes", base64.b64encode(b"team/app 2").decode())
    scene.host.edit = lambda it, reply: (
        (502, {}, b"") if any(m in f"{it.path} {it.body}" for m in marks) else reply
    )
    assert [*scene.read()] == [1, 3, 4] and "502" in scene.problems[2]
    scene.tracker.add(*(Ticket(n, created=scene.host.now()) for n in range(5, 106)))
    scene.host.edit = lambda request, reply: reply
    assert len(scene.read()) == 105 and not scene.problems


def test_issues_that_are_counted_but_not_listed_are_reported(scene):
    scene.tracker.add(Ticket(1))
    scene.tracker.hidden = 2
    assert [*scene.read()] == [1] and scene.place.shortfall == "the service counts 3 issues, but lists 1"


@pytest.mark.parametrize("scene", ["gitlab.com"], indirect=True)
def test_gitlab_without_totals_still_loses_what_was_deleted(scene):
    scene.host.totals_up_to = 2
    scene.tracker.add(*map(Ticket, range(1, 6)))
    assert len(scene.read()) == len(scene.read()) == 5 and scene.requests == 2
    del scene.tracker.tickets[2]
    assert [*scene.read()] == [1, 3, 4, 5]


@both
def test_refusals_name_their_cause(scene):
    scene.tracker.has_issues = False
    with pytest.raises(UsageError, match="issues are turned off"):
        scene.read()
    assert scene.read("pull") == {}
    scene.host.trackers.clear()
    with pytest.raises(UsageError, match=r"has no team/app|Project Not Found"):
        scene.read("pull")
    scene.host.token = "another"
    with pytest.raises(UsageError, match=r"401.*check the token in GIT(HUB|LAB)_TOKEN"):
        scene.read("pull")


@pytest.mark.parametrize(
    ("address", "environ", "api", "path", "token"),
    [
        ("a/b", {"GH_HOST": "ghe.test", "GH_TOKEN": "t"}, "https://api.github.com", "a/b", "t"),
        (
            "git@ghe.test:a/b",
            {"GH_HOST": "ghe.test", "GH_TOKEN": "t"},
            "https://ghe.test/api/v3",
            "a/b",
            None,
        ),
        (
            "gitlab.com/a/b/c",
            {"GITLAB_URL": "lab.test", "GITLAB_TOKEN": "t"},
            "https://gitlab.com/api/v4",
            "a/b/c",
            None,
        ),
        (
            "lab.test/git/a/b",
            {"GITLAB_URL": "lab.test/git", "GITLAB_TOKEN": "t"},
            "https://lab.test/git/api/v4",
            "a/b",
            "t",
        ),
    ],
)
def test_a_token_stays_with_its_server(address, environ, api, path, token):
    project = locate(parse(address)[0], environ)
    assert (project.service.api, project.path) == (api, path)
    assert (project.service.login and project.service.login.secret) == token


@pytest.mark.parametrize("address", ["codeberg.org/a/b", "http://lab.test/a/b", "a/b"])
def test_another_host_is_not_asked(address):
    with pytest.raises(UsageError, match=r"not known as a GitHub or GitLab|the token belongs to"):
        locate(parse(address)[0], {"GITLAB_URL": "lab.test", "GITHUB_API_URL": "https://ghe.test/api/v3"})

"""What holds on both services."""

import json

import pytest

from repomine.errors import UsageError
from repomine.sources.forges.api import ServiceError
from tests.repos import START
from tests.sources.hosts import cut_short
from tests.sources.trackers.github_server import node_id
from tests.sources.trackers.host import Note, Ticket, Verdict

A = "a" * 40
B = "b" * 40
C = "c" * 40


def fail_at(host, numbers, failure):
    """Each request for the details of one of these tickets gets `failure(usual_reply)`."""

    def edit(request, reply):
        nodes = request.body["variables"].values() if request.body else ()
        for number in numbers:
            if node_id("team/app", number) in nodes or f"/{number}/" in request.path:
                return failure(reply)
        return reply

    host.edit = edit


def test_an_issue_is_the_same_on_both_services(scene):
    end = START + 999
    scene.tracker.add(
        Ticket(1, "=1+1", "'; --\0<b>é", author=None, closed=end, labels=["ui", "bug"], closers=[None, C, 2]),
        Ticket(2, is_pull=True, closed=end, merge=B, closes=[1]),
        Ticket(3, type="incident"),
    )
    issues = scene.read()
    issue = issues[1]
    assert (issue.title, issue.text) == ("=1+1", "'; --\0<b>é")
    assert issue.author is None
    assert (issue.state, issue.closed_time.timestamp()) == ("closed", end)
    assert issue.labels == ["bug", "ui"]
    links = [(link.commit, link.evidence, link.pull) for link in issue.links]
    assert links == [(C, "closed", None), (B, "closed", 2)]
    assert (issue.type, issues[3].type) == (None, "incident")


def test_a_pull_request_is_the_same_on_both_services(scene):
    verdicts = [
        Verdict("pending", "di", START + 500, notes=[Note("A draft", "di", START + 500, "a.py", 1)]),
        Verdict("commented", "cy", START + 900, notes=[Note("Why?", "cy", START + 900, "a.py", 3)]),
        Verdict("approved", "cy", START + 950),
    ]
    ticket = Ticket(2, is_pull=True, closed=START + 999, merge=B, commits=[C, A], verdicts=verdicts)
    ticket.closes = [1]
    ticket.notes = [Note("Done", "ann", START + 990)]
    scene.tracker.add(Ticket(1), ticket)
    pull = scene.read("pull")[2]
    assert (pull.state, pull.merge_commit, pull.merged_by) == ("merged", B, "mo")
    assert pull.commits == [C, A]
    assert pull.closed_time == pull.merged_time
    assert pull.first_review_time.timestamp() == START + 900
    comments = [(comment.text, comment.path, comment.line) for comment in pull.comments]
    assert comments == [("Why?", "a.py", 3), ("Done", None, None)]
    reviews = [(review.author, review.state) for review in pull.reviews]
    assert reviews == [("cy", "commented"), ("cy", "approved")]
    links = [(link.kind, link.number, link.commit, link.evidence) for link in pull.links]
    assert links == [("pull", 2, B, "merge"), ("issue", 1, B, "linked")]


def test_comments_on_code_need_no_review(scene):
    old = Note("From 2015", "di", START + 100, "a.py", 1)
    reviewed = Verdict("commented", "cy", START + 900, notes=[Note("Why?", "cy", START + 900, "a.py", 3)])
    scene.tracker.add(Ticket(1, is_pull=True, commits=[A], on_code=[old], verdicts=[reviewed]))
    pull = scene.read("pull", ["reviews"])[1]
    assert [(review.author, review.commit) for review in pull.reviews] == [("di", A), ("cy", A)]
    assert pull.first_review_time.timestamp() == old.time
    pull = scene.read("pull", ["comments"])[1]
    assert [(comment.text, comment.line) for comment in pull.comments] == [("From 2015", 1), ("Why?", 3)]


def test_nested_pages_are_followed_to_their_end(scene):
    on_code = [Note(str(second), time=START + second, path="a", line=1) for second in range(310)]
    approvals = [Verdict("approved", time=START + second) for second in range(101)]
    ticket = Ticket(
        1,
        is_pull=True,
        notes=[Note(str(second), time=START + second) for second in range(310, 415)],
        verdicts=[*approvals, Verdict("commented", notes=on_code[:205])],
        on_code=on_code[205:],
        commits=[f"{number:040x}" for number in range(101)],
        labels=[f"{number:03}" for number in range(101)],
    )
    scene.tracker.add(ticket)
    pull = scene.read("pull")[1]
    assert [int(comment.text) for comment in pull.comments] == list(range(415))
    assert pull.commits == ticket.commits
    assert pull.labels == ticket.labels
    assert [review.state for review in pull.reviews].count("approved") == 101


def test_an_update_equals_a_fresh_reading(scene):
    def read():
        return scene.read(parts=["text"])

    scene.tracker.add(*map(Ticket, range(1, 121)))
    read()
    now = scene.host.now()
    scene.tracker.add(Ticket(5, text="edited", updated=now), Ticket(121, created=now))
    assert read()[5].text == "edited"
    assert scene.requests <= 2

    del scene.tracker.tickets[7]
    scene.tracker.add(Ticket(122, created=scene.host.now()))  # The total stays as it was.
    assert set(read()) == set(range(1, 123)) - {7}

    scene.tracker.add(Ticket(123, created=START))  # It was transferred here, with its old dates.
    assert next(iter(read())) == 123
    read()
    assert len(read()) == 122
    assert scene.requests == 1


def test_a_change_in_the_second_of_reading_is_not_missed(scene):
    now = int(scene.host.now()) + 1
    scene.tracker.add(Ticket(1, "first", updated=now))
    scene.read()
    scene.tracker.add(Ticket(1, "second", updated=now))
    assert scene.read()[1].title == "second"


def test_changes_during_a_reading_hide_nothing(scene):
    scene.tracker.add(*(Ticket(number, created=START + number // 150 + 0.0004) for number in range(1, 211)))

    def meddle(request, reply):
        if len(scene.host.requests) == 2:
            del scene.tracker.tickets[160]
            scene.tracker.add(Ticket(1, "edited", created=START, updated=scene.host.now()))
        return reply

    scene.host.edit = meddle
    records = scene.read(parts=[])
    assert set(records) == set(scene.tracker.tickets)
    assert records[1].title == "edited"


@pytest.mark.parametrize(("service", "steps"), [("github", 2), ("gitlab", 200)])
def test_a_reading_that_was_cut_off_goes_on(service, steps, request):
    scene = request.getfixturevalue(service)
    scene.tracker.add(*map(Ticket, range(1, 251)))
    assert 199 <= len(scene.read(parts=[], steps=steps)) <= 200
    assert scene.place.as_of is None
    assert len(scene.read(parts=[])) == 250
    assert scene.requests <= 4


def test_what_is_not_read_is_not_requested(scene):
    scene.tracker.add(Ticket(1, is_pull=True, notes=[Note("Hi")], commits=[A]))
    scene.read("pull", ["labels"])
    asked = json.dumps([(request.path, request.body) for request in scene.host.requests])
    for word in ("comments", "notes", "review", "commits", "body", "closing"):
        assert word not in asked
    assert scene.read("pull")[1].comments


@pytest.mark.parametrize("failure", [lambda reply: (502, {}, b""), cut_short, lambda reply: "drop"])
def test_neighbours_that_the_server_cannot_give_stop_no_other(scene, failure):
    scene.tracker.add(*(Ticket(number, is_pull=True, notes=[Note("Hi")]) for number in range(1, 7)))
    fail_at(scene.host, [2, 3, 4], failure)
    pulls = scene.read("pull", ["comments"])
    assert [number for number, pull in pulls.items() if pull.comments] == [1, 5, 6]
    assert list(scene.problems) == [2, 3, 4]

    fail_at(scene.host, [], failure)
    assert [len(pull.comments) for pull in scene.read("pull", ["comments"]).values()] == [1] * 6
    assert not scene.problems


def test_a_fault_keeps_what_was_read_before(scene):
    scene.tracker.add(Ticket(1, notes=[Note("Hi")]))
    scene.read()
    scene.tracker.tickets[1].updated = scene.host.now()
    fail_at(scene.host, [1], lambda reply: (500, {}, b""))
    assert scene.read()[1].comments
    assert "500" in scene.problems[1]


def test_an_outage_is_waited_out(scene):
    scene.tracker.add(*(Ticket(number, notes=[Note("Hi")]) for number in range(1, 9)))
    end = scene.host.now() + 40

    def outage(request, reply):
        is_down = len(scene.host.requests) > 1 and scene.host.now() < end
        return (502, {}, b"") if is_down else reply

    scene.host.edit = outage
    assert [len(issue.comments) for issue in scene.read().values()] == [1] * 8
    assert not scene.problems


def test_answers_that_always_break_off_do_not_condemn_the_service(scene):
    scene.tracker.add(Ticket(1))
    scene.host.edit = lambda request, reply: cut_short(reply)
    with pytest.raises(UsageError, match="out of reach") as raised:
        scene.read()
    assert not isinstance(raised.value, ServiceError)
    assert len(scene.host.requests) < 20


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

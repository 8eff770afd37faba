import pytest

from repomine.errors import UsageError
from tests.repos import START
from tests.sources.trackers.github_server import OLDER_SCHEMA, PASSING_ERROR, node_id
from tests.sources.trackers.host import Note, Ticket, Verdict

SECONDARY_LIMIT = "You have exceeded a secondary rate limit. Please wait a few minutes."


def merged_pull(number):
    return Ticket(
        number,
        is_pull=True,
        closed=START + 99_999,
        merge="b" * 40,
        commits=["a" * 40],
        verdicts=[Verdict("approved")],
    )


def test_a_thousand_issues_take_few_requests_and_a_rerun_one(github):
    for number in range(1, 1001):
        comments = 120 if number % 200 == 0 else number % 2
        github.tracker.add(Ticket(number, notes=[Note("Me too")] * comments))
    first = github.read()
    assert len(first) == 1000
    assert len(first[400].comments) == 120
    assert github.requests <= 30
    version = github.place.version
    assert github.read() == first
    assert github.requests == 1
    assert github.place.version == version


def test_a_spent_quota_is_waited_for(github):
    github.tracker.add(*map(Ticket, range(1, 151)))
    github.host.github.quota = 3
    assert len(github.read()) == 150
    assert github.host.refused
    assert all(3500 < wait.seconds < 3700 and "rate limit" in wait.reason for wait in github.waits)


@pytest.mark.parametrize("earlier_requests", [0, 1])
@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        ((200, {}, {"errors": [{"message": SECONDARY_LIMIT}]}), 60),
        ((200, {}, {"message": SECONDARY_LIMIT}), 60),
        ((403, {}, {"message": SECONDARY_LIMIT}), 60),
        ((200, {"retry-after": "30"}, {"errors": [{"message": "Slow down"}]}), 30),
        ((503, {}, b""), 1),
        (PASSING_ERROR, 1),
    ],
)
def test_a_limit_or_a_passing_error_gets_a_wait(github, earlier_requests, reply, seconds):
    github.tracker.add(Ticket(1, title=SECONDARY_LIMIT), Ticket(2))
    github.host.script = [None] * earlier_requests + [reply]
    assert list(github.read()) == [1, 2]
    assert [wait.seconds for wait in github.waits] == [seconds]
    assert not github.problems


def test_a_repositorys_name_is_no_rate_limit(github):
    error = {"type": "NOT_FOUND", "path": ["repository"], "message": "Could not resolve 'team/rate-limit'."}
    github.host.script = [(200, {}, {"data": {"repository": None}, "errors": [error]})]
    with pytest.raises(UsageError, match="GitHub has no"):
        github.read()


def test_a_long_passing_error_loses_nothing(github):
    github.tracker.add(*map(Ticket, range(1, 4)))
    end = github.host.now() + 45
    github.host.edit = lambda request, reply: PASSING_ERROR if github.host.now() < end else reply
    assert list(github.read()) == [1, 2, 3]
    assert github.requests < 30


@pytest.mark.parametrize("cuts_short", [False, True])
def test_a_query_that_times_out_is_halved(github, cuts_short):
    github.tracker.add(*(Ticket(number, notes=[Note("Hi")] * 60) for number in range(1, 4)))
    github.host.github.patience = 160
    github.host.github.cuts_short = cuts_short
    assert [len(issue.comments) for issue in github.read().values()] == [60] * 3
    assert not github.waits
    assert not github.problems


def test_a_body_that_a_proxy_ended_early_is_asked_for_again(github):
    github.tracker.add(Ticket(1), Ticket(2))
    github.host.script = [None, (200, {}, b'{"data": {"n0": {"title": "It bre')]
    assert list(github.read()) == [1, 2]


def test_the_size_that_worked_is_remembered(github):
    github.tracker.add(*(Ticket(number, is_pull=True) for number in range(1, 1001)))
    github.host.github.patience = 30 * 100  # Thirty pull requests, each with a page of labels.
    assert len(github.read("pull", ["labels"])) == 1000
    assert github.host.github.timeouts <= 3


def test_the_size_grows_again_after_a_broken_one(github):
    github.tracker.add(*map(Ticket, range(1, 501)))

    def fail_at_first(request, reply):
        return (502, {}, b"") if node_id("team/app", 1) in request.body["variables"].values() else reply

    github.host.edit = fail_at_first
    assert len(github.read(parts=[])) == 499
    assert github.requests < 45


def test_a_server_that_fails_at_all_nodes_is_left_alone(github):
    github.tracker.add(*map(Ticket, range(1, 301)))
    github.host.edit = lambda request, reply: (502, {}, b"") if "node(" in request.body["query"] else reply
    with pytest.raises(UsageError, match="failed at 100 in a row"):
        github.read(parts=[])


@pytest.mark.parametrize("field", ["labels", "comments"])
def test_partial_data_is_named_and_asked_for_again(github, field):
    github.tracker.add(*(Ticket(number, labels=["bug"], notes=[Note("Hi")]) for number in (1, 2, 3)))
    github.host.github.broken = {2: field}
    issues = github.read()
    assert list(issues) == [1, 2, 3]
    assert len(issues[2].labels) + len(issues[2].comments) == 1
    assert list(github.problems) == [2]
    assert "unavailable" in github.problems[2]

    github.host.github.broken = {}
    issue = github.read()[2]
    assert issue.labels and issue.comments
    assert not github.problems


def test_a_null_among_comments_costs_only_itself(github):
    github.tracker.add(Ticket(1, notes=[Note("Before"), None, Note("After")]), Ticket(2))
    assert [comment.text for comment in github.read()[1].comments] == ["Before", "After"]
    assert github.problems == {1: "GitHub gave only a part of it: there is a null in its comments"}


def test_a_null_node_without_an_error_is_no_deletion(github):
    github.tracker.add(Ticket(1), Ticket(2))

    def blank_once(request, reply):
        if len(github.host.requests) == 2:
            _, _, body = reply
            body["data"]["n0"] = None
        return reply

    github.host.edit = blank_once
    assert list(github.read()) == [1, 2]
    assert github.requests == 3


def test_a_null_in_a_listing_costs_only_itself(github):
    github.tracker.add(*map(Ticket, range(1, 4)))
    github.host.github.blank = {2}
    assert list(github.read()) == [1, 3]
    assert github.place.shortfall == "the service counts 3 issues, but lists 2"

    github.host.github.blank = {3}  # This one is known, so it can be asked for by its id.
    github.tracker.add(Ticket(3, "edited", updated=github.host.now()))
    assert [issue.title for issue in github.read().values()] == ["It breaks", "It breaks", "edited"]
    assert github.place.shortfall is None


def test_issues_that_are_counted_but_not_listed_are_reported(github):
    github.tracker.add(Ticket(1))
    github.tracker.hidden = 2
    assert list(github.read()) == [1]
    assert github.place.shortfall == "the service counts 3 issues, but lists 1"


def test_a_server_without_issue_types_gives_the_rest(github):
    github.tracker.add(Ticket(1, type="Bug", labels=["ui"]))
    github.host.github.schema = OLDER_SCHEMA
    issue = github.read()[1]
    assert (issue.type, issue.labels) == (None, ["ui"])
    assert not github.waits


def test_a_token_without_contents_costs_no_more_requests(github):
    github.tracker.add(*map(merged_pull, range(1, 251)))
    github.host.github.lacking = {"Contents"}
    pulls = github.read("pull")
    assert [len(pull.reviews) for pull in pulls.values()] == [1] * 250
    (problem,) = set(github.problems.values())
    assert "permission Contents" in problem
    assert github.requests == 7
    github.read("pull")
    assert github.requests == 2

    github.host.github.lacking = set()
    assert all(pull.merge_commit and pull.commits for pull in github.read("pull").values())
    assert not github.problems


def test_a_forbidden_list_of_commits_takes_no_pull_request_with_it(github):
    github.tracker.add(*map(merged_pull, range(1, 21)))
    github.host.github.forbidden = {"commits"}
    assert [len(pull.reviews) for pull in github.read("pull").values()] == [1] * 20
    assert len(github.problems) == 20
    assert all("permission Contents" in problem for problem in github.problems.values())
    assert github.requests <= 4


def test_a_refusal_of_the_whole_list_is_said_at_once(github):
    github.host.github.lacking = {"Issues"}
    with pytest.raises(UsageError, match="lacks the permission Issues"):
        github.read()
    github.tracker.is_taken_down = True
    with pytest.raises(UsageError, match="GitHub refuses team/app: Repository access blocked"):
        github.read()
    assert len(github.host.requests) == 1

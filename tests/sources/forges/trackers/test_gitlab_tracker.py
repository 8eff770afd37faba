import pytest

from repomine.sources.forges.trackers.gitlab_records import GitLabFields
from tests.repos import START
from tests.sources.hosts import cut_short
from tests.sources.trackers.host import Note, Ticket


def test_without_totals_what_was_deleted_still_goes(gitlab):
    gitlab.host.totals_up_to = 2
    gitlab.tracker.add(*map(Ticket, range(1, 6)))
    assert len(gitlab.read()) == 5
    assert len(gitlab.read()) == 5
    assert gitlab.requests == 2
    del gitlab.tracker.tickets[2]
    assert list(gitlab.read()) == [1, 3, 4, 5]


def test_a_page_that_breaks_off_is_halved_once(gitlab):
    gitlab.tracker.add(*(Ticket(number, created=START + number // 40) for number in range(1, 121)))
    gitlab.tracker.tickets[1].notes = [Note(str(second), time=START + second) for second in range(70)]
    cut = []

    def cut_large_pages(request, reply):
        if int(request.parameters["per_page"]) <= 50:
            return reply
        cut.append(request.path.rpartition("/")[2])
        return cut_short(reply)

    gitlab.host.edit = cut_large_pages
    issues = gitlab.read(parts=["comments"])
    assert list(issues) == list(range(1, 121))
    assert [int(comment.text) for comment in issues[1].comments] == list(range(70))
    assert cut == ["issues", "notes"]


def test_neighbours_that_break_every_listing_are_stepped_over(gitlab):
    gitlab.tracker.add(*(Ticket(number, is_pull=True) for number in range(1, 9)))

    def fail_with_them(request, reply):
        _, _, entities = reply
        return (500, {}, b"") if any(entity["iid"] in (3, 4) for entity in entities) else reply

    gitlab.host.edit = fail_with_them
    assert list(gitlab.read("pull", parts=[])) == [1, 2, 5, 6, 7, 8]
    assert gitlab.place.shortfall == "the service counts 8 pull requests, but lists 6"
    gitlab.host.edit = lambda request, reply: reply
    assert len(gitlab.read("pull", parts=[])) == 8


def test_a_part_that_the_token_may_not_read_costs_only_itself(gitlab):
    gitlab.tracker.add(Ticket(1, is_pull=True, notes=[Note("Hi")]))
    gitlab.host.edit = lambda request, reply: (403, {}, {}) if request.path.endswith("/commits") else reply
    assert gitlab.read("pull")[1].comments
    assert gitlab.problems == {1: "the token may not read the commits of some pull requests"}


def test_what_is_confidential_is_counted_and_not_kept(gitlab):
    internal = Note("Secret", is_internal=True, path="a.py", line=1)
    gitlab.tracker.add(
        Ticket(1, notes=[Note("Open"), internal]),
        Ticket(2, is_confidential=True),
        Ticket(3, is_pull=True, on_code=[internal], closes=[2]),
    )
    issues = gitlab.read()
    assert list(issues) == [1]
    assert [comment.text for comment in issues[1].comments] == ["Open"]
    assert gitlab.left_out == (1, 1)
    gitlab.read()
    assert gitlab.requests == 1
    pull = gitlab.read("pull")[3]
    assert pull.comments == pull.reviews == pull.links == []

    assert [len(issue.comments) for issue in gitlab.read(confidential=True).values()] == [2, 0]
    assert gitlab.left_out == (0, 0)


def test_an_issue_can_become_confidential_and_public_again(gitlab):
    gitlab.tracker.add(Ticket(1))
    gitlab.read()
    gitlab.tracker.add(Ticket(1, is_confidential=True, updated=gitlab.host.now()))
    assert gitlab.read() == {}
    gitlab.tracker.add(Ticket(1, updated=gitlab.host.now()))
    assert list(gitlab.read()) == [1]


@pytest.mark.parametrize(
    ("ghost", "login", "name", "author"),
    [
        ("ghost1", "ghost1", "Ghost", None),
        ("ghost", "ghost", "Geist", None),
        ("ghost", "ghost2", "Ghost User", None),
        ("ghost", "ghost1", "Ann Lee", "ghost1"),
        ("ghost1", "ghostly", "Ghost User", "ghostly"),
    ],
)
def test_only_the_servers_own_ghost_is_a_deleted_user(ghost, login, name, author):
    note = {"author": {"username": login, "name": name}, "body": "", "created_at": "", "updated_at": ""}
    assert GitLabFields(ghost).of_comment(note)["author"] == author

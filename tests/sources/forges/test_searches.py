import pickle
import random
from datetime import UTC, datetime
from itertools import islice

import pytest

from repomine.errors import UsageError
from repomine.sources.forges import api
from repomine.sources.forges.hits import listed
from repomine.sources.forges.searches import github, github_code, gitlab
from repomine.sources.forges.slices import CREATED
from repomine.sources.source import Gap, SearchPage, Wait
from repomine.sources.tokens import github_service
from tests.sources.hosts import Project, with_fields

SECONDARY_LIMIT = {"message": "You have exceeded a secondary rate limit."}


class Crawl:
    """Goes through a search, or its first `pages`, and keeps what it gave."""

    def __init__(self, host, search, cursor=None, pages=500):
        self.sources = []
        self.gaps = []
        self.waits = []
        self.cursor = cursor
        for event in islice(search.pages(cursor), pages):
            if isinstance(event, Wait):
                self.waits.append(event.seconds)
                host.sleep(event.seconds)
            else:
                self.sources += event.sources
                self.gaps += event.gaps
                self.cursor = event.cursor
        self.names = sorted(source.name.partition("/")[2] for source in self.sources)


def utc(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


def many(count, start="2008-01-01", end="2024-01-01"):
    """Projects that were created at random times."""
    rng = random.Random(count)
    return [Project(f"team/p{number}", created=rng.randint(utc(start), utc(end))) for number in range(count)]


def names(projects):
    return sorted(project.name for project in projects)


def test_a_small_search_takes_a_request_a_page_and_passes_sizes(serve):
    host = serve([*many(249), Project("team/big", kilobytes=7), Project("other/x")])
    found = Crawl(host, github("user:team"))
    assert found.names == names(host.projects[:-1])
    assert found.gaps == found.waits == []
    assert found.cursor is None
    assert len(host.requests) == 3
    assert {source.size for source in found.sources} == {None, 7168}
    assert host.requests[0].headers["x-github-api-version"]


def test_no_result_is_one_last_page(serve):
    serve([])
    assert list(github("nothing").pages()) == [SearchPage([], [], None)]


def test_the_cap_is_passed_without_ever_breaking_the_rate_limit(serve):
    host = serve(many(3500), rate_limits=True)
    found = Crawl(host, github("user:team"))
    assert found.names == names(host.projects)
    assert found.gaps == []
    assert host.refused == 0
    assert len(host.requests) < 50
    (wait,) = found.waits
    assert 30 < wait <= 61


def test_slices_stay_within_the_users_range(serve):
    edges = ["2019-12-31T23:59:59", "2020-01-01", "2020-12-31T23:59:59", "2021-01-01"]
    at_edges = [Project(f"team/e{utc(edge)}", created=utc(edge)) for edge in edges]
    host = serve(many(2400, "2019-10-01", "2021-03-01") + at_edges)
    wanted = [
        project for project in host.projects if utc("2020-01-01") <= project.created < utc("2021-01-01")
    ]
    assert len(wanted) > 1000
    assert Crawl(host, github("created:2020-01-01..2020-12-31 user:team")).names == names(wanted)


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("created:2020", "created:2020-01-01T00:00:00Z..2020-12-31T23:59:59Z"),
        ("created:2021-02", "created:2021-02-01T00:00:00Z..2021-02-28T23:59:59Z"),
        ("created:>2016-04-29", "created:>=2016-04-30T00:00:00Z"),
        ("Created:<2016-04-29 cats", "cats created:<=2016-04-28T23:59:59Z"),
        ('created:"*..2012-07-04"', "created:<=2012-07-04T23:59:59Z"),
        ("created:2017-01-01T01:00:00+07:00..*", "created:>=2016-12-31T18:00:00Z"),
        ("created:>=2020 created:<2021", "created:2020-01-01T00:00:00Z..2020-12-31T23:59:59Z"),
        ('"a  created:b" -created:2020', '"a  created:b" -created:2020'),
    ],
)
def test_typed_ranges(typed, sent):
    assert CREATED.limit(*CREATED.extract(typed)) == sent


@pytest.mark.parametrize("query", ["", "a\nb", "created:soon", "created:=>2020", "created:2021..2020"])
def test_a_query_that_cannot_work_is_refused_at_once(query):
    with pytest.raises(UsageError):
        github(query)


def test_a_code_search_needs_a_term_or_a_file_name():
    for query in ("extension:xtext", 'Language:"Objective C" -path:test size:>10'):
        with pytest.raises(UsageError, match="needs a term"):
            github_code(query)
    for query in ("filename:pom.xml", "std::vector language:cpp", '"user:a"'):
        assert github_code(query).spec == f"github-code:{query}"


def test_a_slice_that_cannot_be_split_is_a_gap(serve):
    of_one_second = [Project(f"team/p{number}") for number in range(1200)]
    host = serve([*of_one_second, Project("team/late", created=utc("2022-01-01"))])
    found = Crawl(host, github("user:team"))
    assert len(found.names) == 1001
    assert "team/late" in found.names
    (gap,) = found.gaps
    assert gap.search == "github:user:team"
    assert "1,200" in gap.reason
    assert "2017-07-14T02:40:00Z" in gap.reason


@pytest.mark.parametrize("search", [github("user:team"), gitlab("team")])
def test_a_search_stopped_after_every_page_repeats_no_request(serve, search):
    host = serve(many(1300))
    Crawl(host, search)
    requests_in_one_go = len(host.requests)
    host.requests.clear()
    found = set()
    cursor = None
    for _ in range(requests_in_one_go):
        step = Crawl(host, pickle.loads(pickle.dumps(search)), cursor, pages=1)
        found.update(step.names)
        cursor = step.cursor
        assert host.token not in str(cursor)
    assert sorted(found) == names(host.projects)
    assert cursor is None
    assert len(host.requests) == requests_in_one_go
    assert host.token.encode() not in pickle.dumps(search)
    with pytest.raises(UsageError, match="another version"):
        Crawl(host, search, '{"format":2}')


def timing_out(when):
    """An edit that cuts each reply short for whose body `when` is true."""

    def edit(request, reply):
        _, _, body = reply
        if when(body):
            return with_fields(reply, incomplete_results=True, items=body["items"][:1])
        return reply

    return edit


def test_a_time_out_is_retried_then_split_then_recorded(serve):
    host = serve(many(400))
    host.edit = timing_out(lambda body: len(host.requests) == 1)
    assert Crawl(host, github("team")).names == names(host.projects)
    assert len(host.requests) == 5

    host.edit = timing_out(lambda body: body["total_count"] > 150)
    found = Crawl(host, github("team"))
    assert found.names == names(host.projects)
    assert found.gaps == []
    host.edit = timing_out(lambda body: True)
    found = Crawl(host, github("team"))
    assert found.cursor is None
    assert found.gaps
    assert all("timed out" in gap.reason for gap in found.gaps)


def test_results_that_move_between_pages_are_not_lost(serve):
    host = serve(many(150))

    def shuffle(request, reply):
        if len(host.requests) == 1:
            host.projects.reverse()
        return reply

    host.edit = shuffle
    found = Crawl(host, github("team"))
    assert found.names == names(host.projects)
    assert found.gaps == []


def test_results_that_are_counted_but_never_given_are_a_gap(serve):
    host = serve(many(5))
    host.edit = lambda request, reply: with_fields(reply, total_count=8)
    assert Crawl(host, github("team")).gaps == [
        Gap("github:team", "team: GitHub counts 8 results but gave 5")
    ]


def test_a_renamed_repository_comes_once(serve):
    host = serve([Project("team/old", id=7), Project("team/new", id=7)])
    assert Crawl(host, github("team")).names == ["team/old"]


def test_code_search_splits_by_size_and_gives_each_repository_once(serve):
    projects = []
    for number in range(500):
        files = {f"{place}.xtext": "grammar" + " " * (number + place) for place in range(3)}
        projects.append(Project(f"team/p{number}", files=files))
    host = serve([*projects, Project("team/no", files={"a.txt": "grammar"})], rate_limits=True)
    found = Crawl(host, github_code("grammar extension:xtext"))
    assert found.names == names(projects)
    assert found.gaps == []
    assert host.refused == 0
    assert found.waits
    assert {source.size for source in found.sources} == {None}


@pytest.mark.parametrize("search", [github("team"), gitlab("team")])
@pytest.mark.parametrize(
    ("script", "waits"),
    [
        ([(403, {"retry-after": "7"}, SECONDARY_LIMIT)], [7]),
        ([(403, {"x-ratelimit-remaining": "3"}, SECONDARY_LIMIT)] * 3, [60, 120, 240]),
        ([(429, {}, b"Retry later")], [60]),
        ([(429, {"retry-after": "soon"}, b"")], [60]),
        ([(502, {}, b"<html>"), "drop", (200, {"Content-Length": "99"}, b"[")], [1, 2, 4]),
    ],
)
def test_limits_and_faults_become_waits(serve, search, script, waits):
    host = serve(many(3))
    host.script = list(script)
    found = Crawl(host, search)
    assert found.names == names(host.projects)
    assert found.waits == waits


def test_a_used_up_quota_is_waited_out_by_the_servers_clock(serve):
    host = serve(many(1), rate_limits=True)
    host.sleep(-86400)
    waits = [wait for _ in range(31) for wait in Crawl(host, github("team")).waits]
    assert host.refused == len(waits) == 1
    assert 30 < waits[0] <= 61


@pytest.mark.parametrize(
    ("reply", "cause", "requests"),
    [
        ((401, {}, {"message": "Bad credentials loopback-token"}), "Bad credentials.*GITHUB_TOKEN", 1),
        ((403, {}, {"message": "Repository access blocked", "block": {}}), "blocked", 1),
        (
            (422, {}, {"message": "Validation Failed", "errors": [{"message": "too\x1b long"}]}),
            "too  long",
            1,
        ),
        ((200, {}, b"<html>Sign in"), "does not answer like", 1),
        ((200, {}, b" " * 5000), "larger than the limit", 1),
        ((429, {"retry-after": "999999"}, b""), "does not lift", 1),
        ((429, {}, b""), "does not lift", 7),
        ((503, {}, b""), "out of reach", 7),
        ((302, {"Location": "/again"}, b""), "without end", 7),
    ],
)
def test_refusals_name_their_cause(serve, monkeypatch, reply, cause, requests):
    monkeypatch.setattr(api, "MAX_ANSWER", 4000)
    host = serve(many(3))
    host.script = [reply] * 20
    with pytest.raises(UsageError, match=f"^github:team: .*{cause}") as error:
        Crawl(host, github("team"))
    assert len(host.requests) == requests
    assert host.token not in str(error.value)


def test_without_a_token(serve, monkeypatch):
    host = serve([Project("team/open"), Project("team/closed", private=True)])
    monkeypatch.delenv("GITHUB_TOKEN")
    assert Crawl(host, github("team")).names == ["team/open"]
    with pytest.raises(UsageError, match="set GITHUB_TOKEN"):
        Crawl(host, github_code("x"))


@pytest.mark.parametrize("search", [github("team"), gitlab("team")])
def test_links_and_redirects_never_lead_to_another_origin(serve, search):
    other = serve()
    host = serve(many(150))

    def link_to_other(request, reply):
        status, headers, body = reply
        return status, {name: value.replace(host.url, other.url) for name, value in headers.items()}, body

    host.edit = link_to_other
    assert Crawl(host, search).names == names(host.projects)
    host.script = [(301, {"Location": f"{other.url}/api"}, b"")]
    with pytest.raises(UsageError, match="redirects to"):
        Crawl(host, search)
    assert other.requests == []


def test_a_redirect_within_the_origin_keeps_the_token(serve):
    host = serve([Project("new/secret", private=True)])
    host.script = [(301, {"Location": "/api/v4/groups/new/projects"}, b"")]
    assert Crawl(host, gitlab("old")).names == ["new/secret"]


def test_a_query_stays_one_parameter(serve):
    host = serve()
    Crawl(host, github("c++ a&per_page=1#é"))
    assert host.requests[0].parameters == {"q": "c++ a&per_page=1#é", "per_page": "100"}


def test_only_a_server_on_loopback_may_name_local_files(serve, tmp_path):
    host = serve([Project("team/a", url=tmp_path.as_uri()), Project("team/b", url="ext::sh")])
    found = Crawl(host, github("team"))
    assert [(source.location, source.local) for source in found.sources] == [(tmp_path.as_uri(), False)]
    assert len(found.gaps) == 1
    elsewhere = github_service({"GITHUB_API_URL": "https://git.example/api/v3"})
    for url in (tmp_path.as_uri(), str(tmp_path), "ssh://localhost/a/b", "git@localhost:a/b"):
        assert isinstance(listed(elsewhere, "", url, 0), Gap)
    behind_proxy = listed(elsewhere, "", "http://127.0.0.1:9/a/b.git", 0)
    assert behind_proxy.location == "https://git.example/a/b.git"


def test_gitlab_lists_subgroups_and_users(serve):
    own = [Project(f"ann/p{number}", kilobytes=2) for number in range(200)]
    host = serve(
        [Project("g/a"), Project("g/sub/b"), Project("g/sub/deep/c", private=True), *own], users=["ann"]
    )
    assert Crawl(host, gitlab("g")).names == ["g/a", "g/sub/b", "g/sub/deep/c"]
    assert Crawl(host, gitlab("g/sub/")).names == ["g/sub/b", "g/sub/deep/c"]
    found = Crawl(host, gitlab("ann"))
    assert found.names == names(own)
    assert found.cursor is None
    assert {source.size for source in found.sources} == {2048}
    with pytest.raises(UsageError, match="no such group or user"):
        Crawl(host, gitlab("nobody"))
    with pytest.raises(UsageError, match="not a GitLab group"):
        gitlab("../users")


def test_a_deletion_on_gitlab_hides_no_other_project(serve):
    host = serve(many(250))
    everything = names(host.projects)

    def delete(request, reply):
        if len(host.requests) == 1:
            del host.projects[:3]
        return reply

    host.edit = delete
    assert Crawl(host, gitlab("team")).names == everything


def test_pages_in_a_circle_end(serve):
    host = serve(many(1))

    def link_to_first_page(request, reply):
        status, _, body = reply
        return status, {"Link": '<x?page=1>; rel="next"'}, body

    host.edit = link_to_first_page
    with pytest.raises(UsageError, match="circle"):
        Crawl(host, gitlab("team"))

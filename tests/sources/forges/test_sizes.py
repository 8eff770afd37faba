import pytest

from repomine.sources.address import parse
from repomine.sources.forges import sizes
from repomine.sources.forges.sizes import ForgeSizes
from tests.sources.forges.size_server import SizeServer

PATHS = [f"team/app{number}" for number in range(120)]


@pytest.fixture
def server(tmp_path):
    with SizeServer(tmp_path, {path: 1024 * number for number, path in enumerate(PATHS, 1)}) as server:
        yield server


@pytest.fixture(params=["as_github", "as_gitlab"])
def environ(request, server):
    return getattr(server, request.param)


def ask(environ, addresses):
    """The sizes by the last part of the address."""
    sources = [source for source, _ in map(parse, addresses)]
    answers = ForgeSizes(environ).of(sources)
    return {key.rpartition("/")[2]: size for answer in answers for key, size in answer.items()}


def test_many_sizes_come_in_one_request(server, environ):
    found = ask(environ, map(server.url, PATHS))
    assert found == {f"app{number}": 1024 * (number + 1) for number in range(120)}
    assert len(server.questions) == (2 if "GITHUB_TOKEN" in environ else 3)


def test_a_missing_withheld_empty_or_absurd_size_costs_no_other(server, environ):
    server.sizes |= {"team/withheld": None, "team/empty": 0, "team/absurd": 2e12}
    paths = ["team/gone", "team/withheld", "team/empty", "team/absurd", "team/app0"]
    assert ask(environ, map(server.url, paths)) == {"app0": 1024}


def test_gitlab_has_subgroups_and_ignores_case(server):
    server.sizes["Team/Sub/App"] = 5
    assert ask(server.as_gitlab, [server.url("team/sub/app")]) == {"app": 5}


@pytest.mark.parametrize(
    "answer",
    [
        (401,),
        (403, [("retry-after", "60")]),
        (429,),
        (502,),
        (200, [], b'{"errors": [{"type": "RATE_LIMITED"}]}'),
        (200, [], b"<html>Sign in</html>"),
        (200, [], b'{"data": {"r0": {"diskUsage": "many"}}}'),
        (200, [], b'{"data": {"r0": {"diskUsage": -1}}}'),
        (200, [], b'{"data": {"r0": {"disk'),
        (200, [], b"\xff\xfe"),
        (200, [], b" " * (sizes.MAX_ANSWER + 1)),
        (200, [("Content-Encoding", "gzip")], b"not that"),
        (200, [("x-ratelimit-limit", "lots")], b"{}"),
    ],
    ids=range(13),
)
def test_a_service_that_fails_is_not_asked_again(server, environ, answer):
    server.instead = answer
    assert ask(environ, map(server.url, PATHS)) == {}
    assert len(server.questions) == 1


def test_a_service_that_hangs_is_given_up(server, environ, monkeypatch):
    monkeypatch.setattr(sizes, "MAX_SECONDS", 0.2)
    server.delay = 60
    assert ask(environ, map(server.url, PATHS)) == {}
    assert len(server.questions) == 1


def test_half_of_the_quota_is_left_to_the_trackers(server):
    server.headers = [("x-ratelimit-limit", "5000"), ("x-ratelimit-remaining", "2499")]
    assert len(ask(server.as_github, map(server.url, PATHS))) == 100
    assert len(server.questions) == 1


def test_no_other_server_is_asked_or_sees_the_token(server, environ, tmp_path):
    with SizeServer(tmp_path, server.sizes) as other:
        assert ask(environ, map(other.url, PATHS)) == {}
        assert not server.requests
        server.instead = (307, [("Location", other.url("api/graphql"))])
        assert ask(environ, map(server.url, PATHS)) == {}
        assert not other.requests


def test_without_a_token_nothing_is_asked(server, environ):
    anonymous = {name: value for name, value in environ.items() if "TOKEN" not in name}
    assert ask(anonymous, map(server.url, PATHS)) == {}
    assert not server.requests


def test_the_forge_does_not_hear_of_what_git_fetches_elsewhere(server, environ, tmp_path, monkeypatch):
    with_user = server.url("team/app1").replace("//", "//ann@")
    (tmp_path / "gitconfig").write_text(
        f'[url "{tmp_path.as_uri()}/"]\ninsteadOf = http://\n'
        f'[url "{with_user}"]\ninsteadOf = {server.url("team/app1")}\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    assert ask(environ, [server.url("team/app0")]) == {}
    assert not server.requests
    assert ask(environ, map(server.url, PATHS[:2])) == {"app1": 2048}

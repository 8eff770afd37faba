"""Whole runs against a host that refuses: what the user is told, and what is stored."""

import time

import repomine as rm
from repomine.cli import main
from tests.gitserver import GitServer
from tests.repos import Repository, git


def run(tmp_path, server, count):
    """Mine so many new repositories from the server, and return the exit status."""
    for number in range(count):
        Repository(tmp_path / f"r{number}").commit({"a": f"{number}"})
    urls = [server.url(f"r{number}") for number in range(count)]
    return main(["run", "commits", *urls, "--out", str(tmp_path / "out"), "--slots", "2", "--format", "csv"])


def test_all_processes_obey_one_refusal_and_a_refused_token_is_told_once(tmp_path, monkeypatch, capsys):
    closed_until = None

    def throttle(request):
        nonlocal closed_until
        if closed_until is None:
            closed_until = time.monotonic() + 2
        return (429, [("Retry-After", "2")]) if time.monotonic() < closed_until else None

    with GitServer(tmp_path) as server:
        server.answer = throttle
        server.login = ("x-access-token", "newer")
        server.public = True
        monkeypatch.setenv("GITHUB_API_URL", server.url("api/v3"))
        monkeypatch.setenv("GITHUB_TOKEN", "expired")
        assert run(tmp_path, server, 10) == 0
    said = capsys.readouterr().err
    assert said.count("refused the token") == 1
    assert "Waiting" in said
    # Each of the three lanes may meet the rate limit once, and the refusal of the token once.
    with_token = [request for request in server.requests if request.authorization]
    assert 2 <= len(with_token) <= 6


def test_a_token_in_gits_configuration_is_stored_nowhere(tmp_path, monkeypatch, capsys):
    with GitServer(tmp_path) as server:
        server.login = ("user", "other")
        rewritten = server.url().replace("//", "//hush-hush-hush@")
        (tmp_path / "config").write_text(f'[url "{rewritten}"]\ninsteadOf = {server.url()}\n')
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
        assert run(tmp_path, server, 1) == 1
    said = "".join(capsys.readouterr())
    assert "private or does not exist" in said
    assert "hush" not in said
    assert not [
        path for path in (tmp_path / "out").rglob("*") if path.is_file() and b"hush" in path.read_bytes()
    ]


def test_a_shallow_remote_gives_the_changes_that_it_can(tmp_path, mine):
    repo = Repository(tmp_path / "repo")
    for number in range(3):
        repo.commit({"a": f"{number}"})
    git("clone", "--bare", "--depth=2", repo.url, tmp_path / "cut")
    tables = mine({"changes": rm.repos((tmp_path / "cut").as_uri()).commits().changes()})
    assert [row["commit"] for row in tables["changes"]] == [repo.tip]
    assert tables["failures"]
    assert all("shallow" in row["reason"] for row in tables["failures"])

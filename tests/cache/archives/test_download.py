import base64
import os

import pytest

import repomine as rm
from repomine.cache.manager import CloneManager
from repomine.git.process import GitError
from repomine.git.refs import Need
from repomine.sources.address import parse
from tests.archives import ArchiveServer, tar, zipped

APP = tar({"app/a.py": "x = 1\n"}, "gz")
SECRET = "s3cret-0123456789"


def paths(address):
    with rm.open(address) as repo:
        return [file.path for file in repo.files()]


def test_an_archive_comes_again_only_when_it_has_changed(server):
    url = server.put("app.tar.gz", APP)
    assert paths(url) == paths(url) == ["a.py"]
    assert len(server.downloads) == 1
    server.put("app.tar.gz", zipped({"b.py": ""}))
    assert paths(url) == ["b.py"]


def test_a_server_that_tells_no_changes_sends_it_each_time(server):
    server.has_etags = False
    url = server.put("app.tar", tar({"a": ""}))
    assert paths(url) == ["a"]
    server.put("app.tar", tar({"b": ""}))
    assert paths(url) == ["b"]


def test_passing_errors_and_broken_transfers_are_retried(server):
    url = server.put("app.tgz", APP)
    server.cuts = 1
    server.errors = [503, 408]
    assert paths(url) == ["a.py"]
    server.errors = [500] * 4
    with pytest.raises(GitError, match="answers 500"):
        paths(server.put("other.tgz", APP))


def test_a_missing_archive_is_asked_for_once(server):
    with pytest.raises(GitError, match="answers 404 Not Found"):
        paths(server.url("absent.zip"))
    assert len(server.requests) == 1


def test_a_rate_limit_is_waited_for_or_stops_the_requests(server, capsys):
    server.errors = [(429, [("Retry-After", "1")])]
    assert paths(server.put("app.tgz", APP)) == ["a.py"]
    assert "Waiting 1 s" in capsys.readouterr().err
    server.errors = [(429, [("Retry-After", "99999")])]
    with pytest.raises(GitError, match=r"rate limit .* does not lift"):
        paths(server.put("other.tgz", APP))


def test_a_stalled_transfer_is_given_up(server, tmp_path):
    server.stall_after = 0
    source, _ = parse(server.put("app.tgz", APP))
    with pytest.raises(GitError, match="stalled"):
        CloneManager(tmp_path, stall=0.2).fetch(source, Need(), None, "run")


def test_the_scheduler_hears_the_size_as_it_comes_and_at_the_end(server, tmp_path):
    content = tar({"image": os.urandom(400_000)})
    source, _ = parse(server.put("images.tar", content))
    clones = CloneManager(tmp_path)
    sizes = []
    arrival = clones.fetch(source, Need(), None, "run", progress=lambda got, share: sizes.append(got / share))
    assert sizes[0] == pytest.approx(len(content))
    assert (arrival.transferred, arrival.miss) == (len(content), True)
    assert arrival.size == clones.held()[source.key] == pytest.approx(len(content), rel=0.1)
    again = clones.fetch(source, Need(), None, "later")
    assert (again.transferred, again.miss) == (0, False)


@pytest.mark.parametrize("is_typed", [True, False])
def test_credentials_stay_with_their_origin(server, monkeypatch, is_typed):
    url = server.url("old/app.tgz")
    if is_typed:
        url = url.replace("://", f"://ann:{SECRET}@")
        expected = "Basic " + base64.b64encode(f"ann:{SECRET}".encode()).decode()
    else:
        monkeypatch.setenv("GITLAB_URL", server.url())
        monkeypatch.setenv("GITLAB_TOKEN", SECRET)
        expected = f"Bearer {SECRET}"
    monkeypatch.setenv("GITHUB_TOKEN", "for-another-origin")
    server.moved = {"old": "new"}
    with ArchiveServer() as mirror:
        server.redirect = mirror
        mirror.put("new/app.tgz", APP)
        assert paths(url) == ["a.py"]
    assert [request.authorization for request in server.requests] == [expected, expected]
    assert [request.authorization for request in mirror.requests] == [None]


def test_a_public_archive_comes_without_a_refused_token(server, monkeypatch, capsys):
    monkeypatch.setenv("GITLAB_URL", server.url())
    monkeypatch.setenv("GITLAB_TOKEN", SECRET)
    server.login = ("ann", "other")
    server.public = True
    assert paths(server.put("app.tgz", APP)) == ["a.py"]
    assert "refused the token" in capsys.readouterr().err


@pytest.mark.parametrize(("target", "cause"), [("/app.zip", "do not end"), ("file:///app.zip", "not HTTP")])
def test_a_redirect_that_leads_nowhere_is_refused(server, target, cause):
    server.answer = lambda request: (302, [("Location", target)])
    with pytest.raises(GitError, match=cause):
        paths(server.url("app.zip"))

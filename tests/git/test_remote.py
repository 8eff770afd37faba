import base64
import random
import time

import psutil
import pytest

from repomine.git import remote, store
from repomine.git.remote import FetchError, Remote
from tests.gitserver import GitServer
from tests.repos import Repository, git

LOGIN = ("user", "s3cret $HOME `x` %s\\n")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(remote, "BACK_OFF", (0, 0, 0))


@pytest.fixture
def repo(tmp_path):
    repo = Repository(tmp_path / "repo")
    repo.commit({"data": random.Random(0).randbytes(300_000)})
    return repo


@pytest.fixture
def server(tmp_path):
    with GitServer(tmp_path) as server:
        yield server


@pytest.fixture
def clone(tmp_path):
    store.create(tmp_path / "clone", "sha1")
    return tmp_path / "clone"


@pytest.fixture
def user_config(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    return tmp_path / "config"


def fetch(remote, clone):
    tip = remote.list_refs()["HEAD"]
    remote.fetch(clone, [tip], history=True, blobs=True)
    return len(git("--git-dir", clone, "show", f"{tip}:data"))


def test_a_token_is_used_and_stored_nowhere(repo, server, clone, tmp_path, user_config):
    user_config.write_text(f"[credential]\nhelper = store --file {tmp_path / 'stored'}\n")
    server.login = LOGIN
    assert fetch(Remote(server.url("repo"), 60, LOGIN), clone) == 300_000
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]


def test_the_users_own_credentials_work(repo, server, clone, tmp_path, user_config):
    user_config.write_text(f"[credential]\nhelper = store --file {tmp_path / 'stored'}\n")
    (tmp_path / "stored").write_text(server.url().replace("//", "//ann:word@") + "\n")
    server.login = ("ann", "word")
    assert fetch(Remote(server.url("repo"), 60), clone) == 300_000


@pytest.mark.parametrize("login", [None, ("user", "wrong")])
def test_a_private_repository_never_prompts(repo, server, tmp_path, monkeypatch, user_config, login):
    ask = tmp_path / "ask"
    ask.write_text(f"#!/bin/sh\ntouch {tmp_path / 'asked'}\n")
    ask.chmod(0o755)
    user_config.write_text(f"[core]\naskPass = {ask}\n")
    for variable in ("GIT_ASKPASS", "SSH_ASKPASS"):
        monkeypatch.setenv(variable, str(ask))
    server.login = LOGIN
    with pytest.raises(FetchError, match="private or does not exist"):
        Remote(server.url("repo"), 60, login).list_refs()
    assert not (tmp_path / "asked").exists()


@pytest.mark.parametrize("asks_first", [False, True])
@pytest.mark.parametrize("other_asks", [False, True])
def test_a_redirect_to_another_origin_gets_no_token(repo, server, clone, tmp_path, asks_first, other_asks):
    with GitServer(tmp_path) as other:
        server.redirect = other
        server.login = LOGIN if asks_first else None
        other.login = LOGIN if other_asks else None
        try:
            size = fetch(Remote(server.url("repo"), 60, LOGIN), clone)
        except FetchError:
            size = None
    assert other.requests and not any(request.authorization for request in other.requests)
    assert asks_first or size == (None if other_asks else 300_000)
    token = base64.b64encode(":".join(LOGIN).encode()).decode()
    assert any(token in (request.authorization or "") for request in server.requests) == asks_first


def test_passing_errors_are_retried_a_few_times(repo, server, clone):
    server.errors = [503, 429, 500]
    assert fetch(Remote(server.url("repo"), 60), clone) == 300_000
    server.errors = [503] * 10
    with pytest.raises(FetchError, match="503"):
        Remote(server.url("repo"), 60).list_refs()
    assert len(server.errors) == 6


def test_a_missing_repository_is_not_retried(server):
    with pytest.raises(FetchError, match="not found"):
        Remote(server.url("absent"), 60).list_refs()
    assert len(server.requests) == 1


def test_a_stalled_transfer_is_given_up_with_all_its_processes(repo, server, clone):
    server.stall_after = 200_000
    with pytest.raises(FetchError, match="stalled"):
        Remote(server.url("repo"), 1).fetch(clone, [repo.tip], history=True, blobs=True)

    def survivors():
        processes = psutil.process_iter(["cmdline"])
        return [p for p in processes if server.url("repo") in (p.info["cmdline"] or ())]

    deadline = time.monotonic() + 20
    while survivors() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not survivors()


def test_a_slow_silent_transfer_is_no_stall(repo, server, clone):
    repo.git("repack", "-adq")
    server.dumb = True
    server.rates = dict.fromkeys(["git/" + git("--version").decode().split()[2]], 60_000)
    assert fetch(Remote(server.url("repo"), 3), clone) == 300_000
    assert set(server.sent) == set(server.rates)


def test_progress_tells_the_bytes(repo, server, clone, monkeypatch):
    monkeypatch.setenv("GIT_HTTP_USER_AGENT", "slow")
    server.rates = {"slow": 200_000}
    told = []
    fetch(Remote(server.url("repo"), 60, progress=told.append), clone)
    assert told == sorted(told) and 50_000 < told[-1] < 310_000


def test_no_command_is_run_for_an_address(tmp_path, user_config):
    user_config.write_text("[protocol]\nallow = always\n")
    with pytest.raises(FetchError, match="not allowed"):
        Remote(f"ext::touch {tmp_path / 'ran'}", 60).list_refs()
    assert not (tmp_path / "ran").exists()

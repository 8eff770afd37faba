import base64
import random
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from urllib.parse import quote

import psutil
import pytest

from repomine.git import remote, store, throttle
from repomine.git.remote import FetchError, Remote
from tests.gitserver import GitServer
from tests.repos import Repository, git

LOGIN = ("user", "s3cret $HOME `x` %s\\n")
SENT = "Basic " + base64.b64encode(":".join(LOGIN).encode()).decode()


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


@pytest.fixture
def notices():
    return {}


@pytest.fixture
def remote_at(tmp_path, notices):
    def make(url, *, stall=60, login=None, progress=None, run="one"):
        host = throttle.HostThrottle(tmp_path / "hosts", url, run, notices.setdefault)
        return Remote(url, host, stall, login, progress)

    return make


@pytest.fixture
def waits(monkeypatch):
    """Gives the host a clock that its waits move at once."""
    slept = []

    class Clock:
        sleep = slept.append

        @staticmethod
        def time():
            return 1e9 + sum(slept)

    monkeypatch.setattr(throttle, "time", Clock)
    return slept


def sent(server):
    """The credentials of each request so far."""
    return [request.authorization for request in server.requests]


def fetch(remote, clone):
    """Fetch the tip, and return the size of its file `data`."""
    tip = remote.list_refs()["HEAD"]
    remote.fetch(clone, [tip], history=True, blobs=True)
    return len(git("--git-dir", clone, "show", f"{tip}:data"))


def test_a_token_is_used_and_stored_nowhere(remote_at, repo, server, clone, tmp_path, user_config):
    user_config.write_text(f"[credential]\nhelper = store --file {tmp_path / 'stored'}\n")
    server.login = LOGIN
    assert fetch(remote_at(server.url("repo"), login=LOGIN), clone) == 300_000
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]


def test_the_users_own_credentials_work(remote_at, repo, server, clone, tmp_path, user_config):
    user_config.write_text(f"[credential]\nhelper = store --file {tmp_path / 'stored'}\n")
    (tmp_path / "stored").write_text(server.url().replace("//", "//ann:word@") + "\n")
    server.login = ("ann", "word")
    assert fetch(remote_at(server.url("repo")), clone) == 300_000


@pytest.mark.parametrize("login", [None, ("user", "wrong")])
def test_a_private_repository_never_prompts(
    remote_at, repo, server, tmp_path, monkeypatch, user_config, login
):
    ask = tmp_path / "ask"
    ask.write_text(f"#!/bin/sh\ntouch {tmp_path / 'asked'}\n")
    ask.chmod(0o755)
    user_config.write_text(f"[core]\naskPass = {ask}\n")
    for variable in ("GIT_ASKPASS", "SSH_ASKPASS"):
        monkeypatch.setenv(variable, str(ask))
    server.login = LOGIN
    with pytest.raises(FetchError, match="private or does not exist"):
        remote_at(server.url("repo"), login=login).list_refs()
    assert not (tmp_path / "asked").exists()


@pytest.mark.parametrize("asks_first", [False, True])
@pytest.mark.parametrize("other_asks", [False, True])
def test_a_redirect_to_another_origin_gets_no_token(
    remote_at, repo, server, clone, tmp_path, asks_first, other_asks
):
    with GitServer(tmp_path) as other:
        server.redirect = other
        server.login = LOGIN if asks_first else None
        other.login = LOGIN if other_asks else None
        try:
            size = fetch(remote_at(server.url("repo"), login=LOGIN), clone)
        except FetchError:
            size = None
    assert set(sent(other)) == {None}
    assert size == (None if other_asks else 300_000)
    assert sent(server) == [SENT]


def test_a_public_repository_gets_the_token_with_every_request(remote_at, repo, server, clone, notices):
    assert fetch(remote_at(server.url("repo"), login=LOGIN), clone) == 300_000
    assert set(sent(server)) == {SENT}
    assert notices == {}


def test_a_renamed_repository_keeps_the_token(remote_at, repo, server, clone, user_config):
    server.login = LOGIN
    server.moved = {"old": "repo", "a": "b", "b": "a"}
    assert fetch(remote_at(server.url("old"), login=LOGIN), clone) == 300_000
    assert set(sent(server)) == {SENT}
    with pytest.raises(FetchError, match="redirects"):
        remote_at(server.url("a"), login=LOGIN).list_refs()
    user_config.write_text("[http]\nfollowRedirects = false\n")
    with pytest.raises(FetchError, match="301"):
        remote_at(server.url("old"), login=LOGIN).list_refs()


@pytest.mark.parametrize(
    "config",
    ['[url "{other}"]\ninsteadOf = {own}\n', '[http "{own}repo"]\nfollowRedirects = true\n'],
)
def test_no_configuration_leads_the_token_away(remote_at, repo, server, clone, tmp_path, user_config, config):
    with GitServer(tmp_path) as other:
        server.redirect = other
        user_config.write_text(config.format(own=server.url(), other=other.url()))
        assert fetch(remote_at(server.url("repo"), login=LOGIN), clone) == 300_000
    assert set(sent(other)) == {None}


@pytest.mark.parametrize(
    "config",
    [
        '[url "http://ann:word@{host}/"]\ninsteadOf = http://{host}/\n',
        '[http "http://{host}"]\nextraHeader = AUTHORIZATION: Basic YW5uOndvcmQ=\nextraHeader = X-Team: a\n',
    ],
)
def test_credentials_in_the_configuration_come_first(remote_at, repo, server, user_config, config):
    user_config.write_text(config.format(host=f"127.0.0.1:{server.server_port}"))
    server.login = ("ann", "word")
    assert remote_at(server.url("repo"), login=LOGIN).list_refs()["HEAD"] == repo.tip
    assert not any(SENT in (value or "") for value in sent(server))


def test_a_refused_token_is_told_once_and_left_out(remote_at, repo, server, clone, notices):
    server.login = ("user", "newer")
    server.public = True
    for _ in range(2):
        assert fetch(remote_at(server.url("repo"), login=LOGIN), clone) == 300_000
    assert sent(server).count(SENT) == 1
    (notice,) = notices.values()
    assert "refused the token" in notice
    server.login = LOGIN
    server.public = False
    assert remote_at(server.url("repo"), login=LOGIN).list_refs()["HEAD"] == repo.tip
    server.requests.clear()
    remote_at(server.url("repo"), login=LOGIN, run="two").list_refs()
    assert set(sent(server)) == {SENT}


def test_a_refused_token_leaves_the_stored_password_to_work(remote_at, repo, server, tmp_path, user_config):
    user_config.write_text(f"[credential]\nhelper = store --file {tmp_path / 'stored'}\n")
    (tmp_path / "stored").write_text(server.url().replace("//", "//ann:word@") + "\n")
    server.login = ("ann", "word")
    assert remote_at(server.url("repo"), login=LOGIN).list_refs()["HEAD"] == repo.tip


SECRET = "hUsh/9+hush=hush"


@pytest.mark.parametrize(
    "config",
    [
        "",
        '[url "http://{encoded}@{host}/"]\ninsteadOf = http://{host}/\n',
        '[url "http://ann:{encoded}@{host}/"]\ninsteadOf = http://{host}/\n',
        '[url "http://ann:{secret}@{host}/"]\ninsteadOf = http://{host}/\n',
        "[http]\nextraHeader = X-Key: {secret}\n",
        "[http]\nextraHeader = Authorization: Bearer {secret}\n",
        "[http]\nproxy = ann:{encoded}@{host}\n",
        "[http]\nproxy = wrong://ann:{secret}@{host}\n",
        '[credential]\nhelper = "!echo username=ann; echo password={secret}; :"\n',
    ],
)
@pytest.mark.parametrize("status", [400, 401])
def test_no_complaint_holds_a_secret(remote_at, server, user_config, monkeypatch, config, status):
    encoded = quote(SECRET, safe="")
    user_config.write_text(
        config.format(host=f"127.0.0.1:{server.server_port}", secret=SECRET, encoded=encoded)
    )
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")

    def echo(request):
        """A server that repeats in its refusal whatever secret it was sent."""
        headers = [("WWW-Authenticate", 'Basic realm="git"'), ("Content-Type", "text/plain")]
        if not request.authorization and "[http]" not in config:
            return 401, headers, b""
        text = f"no {SECRET} nor {encoded.replace('%2F', '%2f')} nor {request.authorization}"
        return status, headers, text.encode()

    server.answer = echo
    with pytest.raises(FetchError) as error:
        remote_at(server.url("repo"), login=None if config else ("ann", SECRET)).list_refs()
    for authorization in filter(None, sent(server)):
        _scheme, credentials = authorization.split(maxsplit=1)
        assert credentials not in str(error.value)
    assert "hush" not in str(error.value).lower()


@pytest.mark.parametrize(
    "said", [b"Repository unavailable due to DMCA takedown.", b"Access to this repository has been disabled."]
)
def test_a_repository_that_was_taken_down_is_not_called_private(remote_at, server, said):
    server.answer = lambda request: (403, [("Content-Type", "text/plain")], said)
    with pytest.raises(FetchError, match="its host has taken it down"):
        remote_at(server.url("repo")).list_refs()


@pytest.mark.parametrize("status", [429, 403, 503])
def test_retry_after_is_obeyed_and_shown(remote_at, repo, server, waits, notices, status):
    server.errors = [(status, [("Retry-After", "30")]), (status, [("Retry-After", "7")]), 429]
    assert remote_at(server.url("repo"), login=LOGIN).list_refs()["HEAD"] == repo.tip
    assert waits == [30, 7, 8]
    assert set(sent(server)) == {SENT}
    assert [text.split()[:2] for text in notices.values()] == [["Waiting", f"{wait:.0f}"] for wait in waits]


def test_retry_after_may_be_a_date_and_come_in_mid_fetch(remote_at, repo, server, clone, waits):
    refusals = [(429, [("Retry-After", formatdate(time.time() + 1000, usegmt=True))])]

    def refuse_the_first_fetch(request):
        return refusals.pop() if refusals and b"command=fetch" in request.body else None

    server.answer = refuse_the_first_fetch
    assert fetch(remote_at(server.url("repo")), clone) == 300_000
    assert waits == [pytest.approx(1000, abs=100)]


@pytest.mark.parametrize(("seconds", "requests"), [(60, 6), (99_999, 1)])
def test_the_waiting_ends_for_the_whole_host(remote_at, repo, server, waits, seconds, requests):
    server.errors = [(429, [("Retry-After", str(seconds))])] * requests
    for name in ("repo", "other"):
        with pytest.raises(FetchError, match=r"rate limit .* does not lift"):
            remote_at(server.url(name)).list_refs()
    assert len(server.requests) == requests
    assert waits == [60] * (requests - 1)
    assert remote_at(server.url("repo"), run="two").list_refs()["HEAD"] == repo.tip
    assert waits == [60] * (requests if seconds == 60 else 0)


def test_a_tight_quota_slows_many_fetches_and_fails_none(remote_at, repo, server, waits):
    used = []

    def quota(request):
        now = sum(waits)
        used.append(now)
        return (429, [("Retry-After", "60")]) if used.count(now) > 3 else None

    server.answer = quota
    with ThreadPoolExecutor(4) as pool:
        tips = pool.map(lambda _: remote_at(server.url("repo")).list_refs()["HEAD"], range(12))
        assert list(tips) == [repo.tip] * 12
    assert len(waits) >= 7


def test_passing_errors_are_retried_a_few_times(remote_at, repo, server, clone):
    server.errors = [503, 408, 500]
    assert fetch(remote_at(server.url("repo")), clone) == 300_000
    server.errors = [503] * 10
    with pytest.raises(FetchError, match="503"):
        remote_at(server.url("repo")).list_refs()
    assert len(server.errors) == 6


def test_a_missing_repository_is_not_retried(remote_at, server):
    with pytest.raises(FetchError, match="not found"):
        remote_at(server.url("absent")).list_refs()
    assert len(server.requests) == 1


def test_a_stalled_transfer_is_given_up_with_all_its_processes(remote_at, repo, server, clone):
    server.stall_after = 200_000
    with pytest.raises(FetchError, match="stalled"):
        remote_at(server.url("repo"), stall=1).fetch(clone, [repo.tip], history=True, blobs=True)

    def survivors():
        processes = psutil.process_iter(["cmdline"])
        return [process for process in processes if server.url("repo") in (process.info["cmdline"] or ())]

    deadline = time.monotonic() + 20
    while survivors() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not survivors()


def test_a_slow_silent_transfer_is_no_stall(remote_at, repo, server, clone):
    repo.git("repack", "-adq")
    server.dumb = True
    _, _, version, *_ = git("--version").decode().split()
    server.rates = {f"git/{version}": 60_000}
    assert fetch(remote_at(server.url("repo"), stall=3), clone) == 300_000
    assert set(server.sent) == set(server.rates)


def test_progress_tells_the_bytes(remote_at, repo, server, clone, monkeypatch):
    monkeypatch.setenv("GIT_HTTP_USER_AGENT", "slow")
    server.rates = {"slow": 200_000}
    told = []
    fetch(remote_at(server.url("repo"), progress=lambda *news: told.append(news)), clone)
    assert told == sorted(told)
    received, share = told[-1]
    assert 50_000 < received < 310_000
    assert share == 1


def test_no_command_is_run_for_an_address(remote_at, tmp_path, user_config):
    user_config.write_text("[protocol]\nallow = always\n")
    with pytest.raises(FetchError, match="not allowed"):
        remote_at(f"ext::touch {tmp_path / 'ran'}").list_refs()
    assert not (tmp_path / "ran").exists()

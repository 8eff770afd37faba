import errno
import os
import random
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from repomine.cache.manager import CloneManager
from repomine.git import history, packs
from repomine.git.process import GitError
from repomine.git.refs import Need
from repomine.sources.source import Source
from tests.gitserver import GitServer
from tests.repos import Repository, git

TIP = Need()
FILES = Need(blobs=True)
LOG = Need(history=True)
WHOLE = Need(history=True, blobs=True)


class Seen(NamedTuple):
    commits: list[str]
    names: bytes
    """The content of the file `name` in each of the commits, joined."""


def source(url):
    return Source(url, url, url)


def noise(seed, size=30_000):
    return random.Random(seed).randbytes(size)


def three_commits(path, object_format="sha1"):
    repo = Repository(path, object_format)
    for index in range(3):
        repo.commit({"data": noise(index), "name": f"{index}"})
    return repo


@pytest.fixture
def repo(tmp_path):
    return three_commits(tmp_path / "repo")


@pytest.fixture
def clones(tmp_path):
    return CloneManager(tmp_path / "cache", stall=20)


@pytest.fixture
def server(tmp_path):
    with GitServer(tmp_path) as server:
        yield server


def seen(clones, url, need, pin=None, run="one"):
    """What a job with this need sees."""
    with clones.open(source(url), need, pin, run) as (store, refs):
        commits = [commit.id for commit in history.walk(store, [refs["HEAD"]])]
        if not need.history:
            commits = commits[-1:]
        ids = [store.run("rev-parse", f"{commit}:name").decode().strip() for commit in commits]
        store.require(ids)
        return Seen(commits=commits, names=b"".join(store.read_many(ids)))


def only_copy(clones):
    (copy,) = clones.cache.clones.glob("*/*.git")
    return copy


@pytest.mark.parametrize(("need", "files"), [(TIP, 0), (FILES, 1), (LOG, 0), (WHOLE, 3)])
def test_only_what_is_needed_is_fetched(clones, repo, need, files):
    arrival = clones.fetch(source(repo.url), need, None, "one")
    assert arrival.miss
    assert arrival.transferred // 30_000 == files
    assert clones.held() == {repo.url: arrival.size}
    assert seen(clones, repo.url, need) == ((repo.commits, b"012") if need.history else ([repo.tip], b"2"))


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
@pytest.mark.parametrize("needs", [(TIP, FILES, LOG, WHOLE), (TIP, WHOLE), (LOG, FILES)])
def test_a_clone_deepens_and_never_goes_back(clones, tmp_path, needs, object_format):
    repo = three_commits(tmp_path / "repo", object_format)
    for run, need in enumerate(needs):
        assert seen(clones, repo.url, need, run=str(run)).names == (b"012" if need.history else b"2")
    repo.commit({"name": "3"})
    assert not clones.fetch(source(repo.url), TIP, None, "later").miss
    assert not clones.fetch(source(repo.url), LOG, None, "later").miss
    assert seen(clones, repo.url, LOG, run="later") == (repo.commits, b"0123")
    assert only_copy(clones)


def test_a_reader_keeps_its_copy_while_another_run_deepens(clones, repo):
    with clones.open(source(repo.url), TIP, None, "one") as (store, refs):
        assert seen(clones, repo.url, WHOLE, run="two").names == b"012"
        id = store.run("rev-parse", f"{refs['HEAD']}:name").decode().strip()
        store.require([id])
        assert store.read(id) == b"2"
    assert only_copy(clones)


def test_a_remote_is_asked_once_a_run_and_never_for_a_pin_at_hand(clones, repo, server):
    url = server.url("repo")
    first = repo.tip
    clones.fetch(source(url), WHOLE, None, "one")
    repo.commit({"name": "3"})
    server.requests.clear()
    assert seen(clones, url, WHOLE).names == b"012"
    assert seen(clones, url, WHOLE, {"HEAD": first}, "two").names == b"012"
    assert not server.requests
    arrival = clones.fetch(source(url), WHOLE, None, "two")
    assert not arrival.miss
    assert 0 < arrival.transferred < 2000
    assert seen(clones, url, WHOLE, run="two").names == b"0123"


@pytest.mark.parametrize("need", [TIP, WHOLE])
def test_force_pushes_and_a_renamed_default_branch(clones, repo, need):
    seen(clones, repo.url, need)
    tip = repo.commit({"name": "new"}, parents=repo.commits[:1], branch="trunk")
    repo.git("symbolic-ref", "HEAD", "refs/heads/trunk")
    repo.git("update-ref", "-d", "refs/heads/main")
    assert seen(clones, repo.url, need, run="two").commits == (
        [repo.commits[0], tip] if need.history else [tip]
    )


@pytest.mark.parametrize("need", [TIP, FILES, LOG, WHOLE])
def test_refs_that_no_job_reads_cost_nothing(clones, repo, server, need):
    lines = (f"{repo.tip} refs/pull/{number}/head\n" for number in range(5000))
    (repo.path / "packed-refs").write_text("".join(lines))
    first = clones.fetch(source(server.url("repo")), need, None, "one")
    assert not clones.fetch(source(server.url("repo")), need, None, "two").miss
    assert server.sent.total() < first.transferred + 5000


def test_a_remote_without_a_default_branch_gives_its_only_one(clones, repo):
    (repo.path / "HEAD").write_text("ref: refs/heads/master\n")
    assert seen(clones, repo.url, LOG).commits == repo.commits


def test_tags_and_revisions_are_pinned_as_commits(clones, repo, server):
    repo.tag("v1", repo.commits[0], annotated=True)
    side = repo.commit({"name": "side"}, branch="side")
    need = Need(history=True, tags=True, revisions=("side", "main~1"))
    first, second, *_ = repo.commits
    pin = {
        "HEAD": repo.tip,
        "main~1": second,
        "refs/tags/v1": first,
        "side": side,
        f"tagged/{repo.times[first]}/v1": first,
    }
    with clones.open(source(server.url("repo")), need, None, "one") as (_, refs):
        assert refs == pin
    server.requests.clear()
    assert seen(clones, server.url("repo"), LOG, pin, "two").commits == repo.commits[:3]
    assert clones.fetch(source(server.url("repo")), need, pin, "two").transferred == 0


def strict(repo, server):
    """Make the server one that gives only what its refs name."""
    server.old_protocol = True
    repo.git("config", "uploadpack.allowAnySHA1InWant", "false")


@pytest.mark.parametrize("kind", ["modern", "no filters", "no ids", "neither", "dumb"])
@pytest.mark.parametrize("need", [TIP, LOG])
def test_a_pin_holds_on_every_kind_of_server_after_the_remote_moved(clones, repo, server, kind, need):
    if kind in ("no filters", "neither"):
        repo.git("config", "uploadpack.allowFilter", "false")
    if kind in ("no ids", "neither"):
        strict(repo, server)
    server.dumb = kind == "dumb"
    repo.git("update-server-info")
    url = server.url("repo")
    assert seen(clones, url, need, {"HEAD": repo.commits[1]}).names == (b"01" if need.history else b"1")
    for cache in (clones, CloneManager(clones.cache.root / "empty", stall=20)):
        assert seen(cache, url, need, run="two").names == (b"012" if need.history else b"2")


def test_the_tip_from_a_server_that_filters_but_gives_no_file_by_id(clones, repo, server):
    strict(repo, server)
    assert seen(clones, server.url("repo"), TIP).names == b"2"


@pytest.mark.parametrize("old", [False, True])
def test_a_pinned_commit_that_is_gone_is_named(clones, repo, server, old):
    if old:
        strict(repo, server)
    with pytest.raises(GitError, match=f"pinned commit {'a' * 40} is no longer"):
        clones.fetch(source(server.url("repo")), TIP, {"HEAD": "a" * 40}, "one")


@pytest.mark.parametrize("filters", ["true", "false"])
@pytest.mark.parametrize("need", [LOG, WHOLE])
def test_a_shallow_remote_gives_what_it_has_and_more_later(clones, repo, tmp_path, need, filters):
    cut = tmp_path / "cut"
    git("clone", "--bare", "--depth=2", repo.url, cut)
    git("-C", cut, "config", "uploadpack.allowFilter", filters)
    assert seen(clones, cut.as_uri(), TIP).names == b"2"
    assert seen(clones, cut.as_uri(), need).names == b"12"
    for name in "345":
        repo.commit({"name": name})
    git("-C", cut, "fetch", "--depth=2", repo.url, "+main:main")
    assert seen(clones, cut.as_uri(), need, run="two").names == b"45"
    git("-C", cut, "fetch", "--unshallow", repo.url, "main")
    assert seen(clones, cut.as_uri(), need, run="three").names == b"012345"


def test_an_empty_remote_that_later_gets_commits(clones, tmp_path):
    repo = Repository(tmp_path / "repo", "sha256")
    for pin in (None, {}):
        with clones.open(source(repo.url), WHOLE, pin, "one") as (_, refs):
            assert refs == {}
    repo.commit({"name": "0"})
    assert seen(clones, repo.url, WHOLE, run="two").names == b"0"


def test_a_missing_remote_leaves_nothing(clones, server):
    with pytest.raises(GitError, match="not found"):
        clones.fetch(source(server.url("absent")), TIP, None, "one")
    assert clones.cache.entries() == []


def test_a_local_repository_is_read_in_place(clones, repo):
    local = Source(str(repo), str(repo), str(repo), local=True)
    before = {path: path.stat().st_mtime_ns for path in repo.path.rglob("*")}
    for pin in (None, {"HEAD": repo.commits[0]}, {"HEAD": repo.commits[0]}):
        with clones.open(local, WHOLE, pin, "one") as (store, refs):
            assert refs == (pin or {"HEAD": repo.tip})
            assert store.read(f"{refs['HEAD']}:name") == (b"0" if pin else b"2")
    with pytest.raises(GitError, match="no longer"), clones.open(local, WHOLE, {"HEAD": "a" * 40}, "one"):
        pass
    assert before == {path: path.stat().st_mtime_ns for path in repo.path.rglob("*")}
    assert clones.held() == {}


@pytest.mark.parametrize("lost", ["objects/pack/*.pack", "objects", "HEAD", "config", "../state.json"])
def test_a_broken_clone_is_fetched_again(clones, repo, lost):
    seen(clones, repo.url, WHOLE)
    (path,) = only_copy(clones).glob(lost)
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
        path.write_bytes(b"[garbage")
    repo.commit({"name": "3"})
    assert seen(clones, repo.url, WHOLE, run="two").names == b"0123"


def test_damage_that_a_job_finds_is_healed(clones, repo):
    pin = {"HEAD": repo.tip}
    seen(clones, repo.url, WHOLE)
    (pack,) = only_copy(clones).glob("objects/pack/*.pack")
    content = pack.read_bytes()
    pack.unlink()
    pack.write_bytes(content.replace(noise(2)[5000:5020], bytes(20)))
    with (
        clones.open(source(repo.url), WHOLE, pin, "two") as (store, _),
        pytest.raises(GitError, match="corrupt"),
    ):
        store.read(f"{repo.tip}:data")
    assert clones.fetch(source(repo.url), WHOLE, pin, "two").miss
    with clones.open(source(repo.url), WHOLE, pin, "two") as (store, _):
        assert store.read(f"{repo.tip}:data") == noise(2)


FETCH = """
import sys, pathlib
from repomine.git.refs import Need
from repomine.cache.manager import CloneManager
from repomine.sources.source import Source
clones = CloneManager(pathlib.Path(sys.argv[1]))
url = sys.argv[2]
print(clones.fetch(Source(url, url, url), Need(blobs=True), None, "x").miss)
"""


def start_fetch(clones, url):
    command = [sys.executable, "-c", FETCH, clones.cache.root, url]
    return subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)


@pytest.mark.parametrize("first", [True, False])
def test_a_kill_in_mid_transfer_leaves_no_debris(clones, repo, server, first):
    url = server.url("repo")
    if not first:
        seen(clones, url, FILES)
    repo.commit({"name": "3", "large": noise(9, 400_000)})
    server.stall_after = 300_000
    with start_fetch(clones, url) as process:
        assert server.stalled.wait(60)
        os.killpg(process.pid, signal.SIGKILL)
    (only_copy(clones) / "shallow.lock").touch()
    server.stall_after = None
    assert seen(clones, url, FILES, run="two").names == b"3"
    assert not [*only_copy(clones).rglob("tmp_*"), *only_copy(clones).rglob("*.lock")]


def test_several_processes_fetch_once(clones, repo):
    processes = [start_fetch(clones, repo.url) for _ in range(3)]
    misses = [printed for printed, _ in (process.communicate() for process in processes)]
    assert sorted(misses) == [b"False\n", b"False\n", b"True\n"]


def test_eviction_and_reading_race_without_harm(clones, repo):
    def read():
        return [seen(CloneManager(clones.cache.root), repo.url, TIP).names for _ in range(4)]

    with ThreadPoolExecutor(2) as pool:
        reads = [pool.submit(read) for _ in range(2)]
        for _ in range(100_000):
            if all(future.done() for future in reads):
                break
            CloneManager(clones.cache.root, 0).evict(set())
    assert [future.result() for future in reads] == [[b"2"] * 4] * 2


def test_small_packs_are_merged_under_a_reader(clones, tmp_path, monkeypatch):
    monkeypatch.setattr(packs, "MOST_PACKS", 6)
    repo = Repository(tmp_path / "repo")
    repo.commit({f"{index}": f"file {index}" for index in range(12)} | {"name": "0"})
    ids = [repo.files[repo.tip][b"%d" % index].id for index in range(12)]
    with clones.open(source(repo.url), LOG, None, "one") as (store, _):
        for count in range(1, 13):
            store.require(ids[:count])
            assert list(store.read_many(ids[:count])) == [b"file %d" % index for index in range(count)]
    assert len(list(only_copy(clones).glob("objects/pack/*.pack"))) <= 6
    repo.commit({"name": "1"})
    assert seen(clones, repo.url, LOG, run="two").names == b"01"


def test_a_full_disk_is_told_apart_and_room_is_made(clones, repo):
    for key in ("oldest", "old"):
        clones.fetch(Source(key, key, repo.url), FILES, None, "one")
    seen(clones, repo.url, FILES)
    repo.commit({"name": "3"})
    if not os.path.exists("/dev/full"):
        pytest.skip("this system has no /dev/full")
    (clones.cache.entries()[-1].folder / "state.new").symlink_to("/dev/full")
    with pytest.raises(OSError) as caught:
        clones.fetch(source(repo.url), FILES, None, "two")
    assert caught.value.errno == errno.ENOSPC
    assert list(clones.held()) == [repo.url]


@pytest.mark.parametrize(("side", "error"), [("fatal", OSError), ("remote", GitError)])
def test_whose_disk_is_full(clones, tmp_path, monkeypatch, side, error):
    (tmp_path / "ssh").write_text(f"echo '{side}: write error: No space left on device' >&2; exit 1")
    monkeypatch.setenv("GIT_SSH_COMMAND", f"sh {tmp_path / 'ssh'}")
    with pytest.raises(error, match=r"is full|No space"):
        clones.fetch(source("ssh://127.0.0.1/repo"), TIP, None, "one")

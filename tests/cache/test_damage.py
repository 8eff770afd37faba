"""Whatever is damaged in a cached clone, and wherever that is first met, the clone is fetched again."""

import re
import shutil

import pytest

import repomine as rm
from repomine.cache.manager import CloneManager
from repomine.git.process import GitError
from repomine.git.refs import Need
from repomine.sources.source import Source
from tests.repos import git

EVERYTHING = Need(history=True, blobs=True, tags=True, revisions=("main~1",))


@pytest.fixture
def repo(repo):
    """Four commits. The first has a lightweight tag, and the second an annotated one."""
    for number in range(4):
        repo.commit({"name": f"{number}", ".mailmap": "Real <ann@example.org>\n"})
    repo.tag("light", repo.commits[0])
    repo.tag("annotated", repo.commits[1], annotated=True)
    return repo


@pytest.fixture
def clones(tmp_path):
    return CloneManager(tmp_path / "cache", stall=20)


def opening(clones, repo, need, run, pin=None):
    return clones.open(Source(repo.url, repo.url, repo.url), need, pin, run)


def pin_of(clones, repo, need, run):
    with opening(clones, repo, need, run) as (_, pin):
        return pin


def only_copy(clones):
    (copy,) = clones.cache.clones.glob("*/*.git")
    return copy


def id_of(repo, revision):
    return repo.git("rev-parse", revision).decode().strip()


def replace(file, content):
    file.unlink(missing_ok=True)  # Git makes its packs read-only.
    file.write_bytes(content)


def garble(copy, id):
    """Overwrite some of an object's compressed bytes in its pack."""
    (index,) = copy.glob("objects/pack/*.idx")
    listing = git("show-index", stdin=index.read_bytes()).decode()
    offset = int(re.search(rf"(\d+) {id}", listing)[1])
    pack = index.with_suffix(".pack")
    content = bytearray(pack.read_bytes())
    content[offset + 6 : offset + 12] = b"\xff" * 6
    replace(pack, content)


def unlist(copy, id):
    """Change an object's id in the pack's index, so that git finds it absent and has no complaint."""
    (index,) = copy.glob("objects/pack/*.idx")
    listed = bytes.fromhex(id)
    replace(index, index.read_bytes().replace(listed, listed[:-1] + bytes([listed[-1] ^ 1])))


@pytest.mark.parametrize("harm", [garble, unlist])
@pytest.mark.parametrize("revision", ["light", "annotated", "annotated^{commit}", "main~1"])
def test_damage_that_pinning_meets_is_healed_at_once(clones, repo, harm, revision):
    sound = pin_of(clones, repo, EVERYTHING, "one")
    id = id_of(repo, revision)
    harm(only_copy(clones), id)
    with opening(clones, repo, EVERYTHING, "two") as (store, pin):
        assert pin == sound
        assert store.read(id) == repo.contents[id]


@pytest.mark.parametrize("harm", [garble, unlist])
def test_damage_at_the_prompt_is_healed_by_the_next_open(clones, repo, harm):
    rm.open(repo.url, cache=clones.cache.root).close()
    harm(only_copy(clones), id_of(repo, "main:.mailmap"))
    with rm.open(repo.url, cache=clones.cache.root) as damaged:
        with pytest.raises(GitError, match="corrupt"):
            _ = damaged.commit("main").author_name
        with rm.open(repo.url, cache=clones.cache.root) as healed:
            assert healed.commit("main").author_name == "Real"


def test_an_unreadable_object_is_told_from_an_absent_one(repo, open_store):
    replace(repo.object_file(repo.commits[2]), b"garbage")
    store = open_store(repo)
    assert store.look_up(["a" * 40]) == [None]
    assert not store.damaged
    assert store.look_up([repo.commits[2]]) == [None]
    assert store.damaged


def test_damage_that_a_fetch_of_files_meets_is_healed_for_the_next_try(clones, repo):
    need = Need(history=True)
    pin = pin_of(clones, repo, need, "one")
    replace(only_copy(clones) / "config", b"[garbage")
    blob = id_of(repo, "main:name")
    with opening(clones, repo, need, "two", pin) as (store, _):
        with pytest.raises(GitError):
            store.require([blob])
        assert store.damaged
    with opening(clones, repo, need, "two", pin) as (store, _):
        store.require([blob])
        assert store.read(blob) == b"3"


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("shallow", b"garbage\n"),
        ("shallow", b""),
        ("config", b"[core]\nbare = tr"),
        ("config", b"[core]\nrepositoryformatversion = 9"),
    ],
)
def test_damage_that_an_update_meets_is_healed_at_once(clones, repo, file, content):
    pin_of(clones, repo, Need(), "one")
    replace(only_copy(clones) / file, content)
    repo.commit()
    assert pin_of(clones, repo, Need(), "two") == {"HEAD": repo.tip}


@pytest.mark.parametrize("lost", ["HEAD", "config", "refs"])
def test_the_empty_repository_through_which_git_reads_is_mended(clones, repo, lost):
    sound = pin_of(clones, repo, EVERYTHING, "one")
    path = clones.cache.root / "views" / "sha1" / lost
    if path.is_dir():
        shutil.rmtree(path)
    else:
        replace(path, b"[garbage")
    assert pin_of(clones, repo, EVERYTHING, "two") == sound


def test_a_run_heals_a_damaged_tagged_commit(clones, repo, mine):
    def releases(out):
        return mine(rm.study("releases", rm.repos(repo.url)), out, cache=clones.cache.root, debug=True)

    sound = releases("first")
    garble(only_copy(clones), repo.commits[1])
    assert releases("second") == sound


def test_a_tag_whose_commit_a_local_repository_has_lost_is_not_dropped_in_silence(repo):
    repo.object_file(repo.commits[1]).unlink()
    with pytest.raises(GitError, match=f"corrupt.*{repo.commits[1]}"):
        rm.open(repo)

import os
import time

import pytest

from repomine import cli
from repomine.cache.folder import Cache
from repomine.cache.manager import CloneManager, default_cache, parse_size, using
from repomine.errors import UsageError
from repomine.git.refs import Need
from repomine.sources.source import Source
from tests.repos import Repository


@pytest.fixture
def fill(tmp_path):
    """Caches one repository under each name, in order. All get the same size, which is returned."""
    repo = Repository(tmp_path / "repo")
    repo.commit({"a": "a"})

    def fill(*names):
        clones = CloneManager(tmp_path / "cache")
        return max(clones.fetch(Source(name, name, repo.url), Need(), None, "run").size for name in names)

    fill.open = lambda name: CloneManager(tmp_path / "cache").open(
        Source(name, name, repo.url), Need(), None, "run"
    )
    return fill


def results(tmp_path, size):
    folder = tmp_path / "cache" / "results" / "key"
    with using(folder):
        (folder / "name").write_text("count_lines")
        (folder / "rows").write_bytes(bytes(size))
    return folder


def test_the_least_recently_used_go_first_but_not_those_kept_or_in_use(tmp_path, fill):
    size = fill("a")
    with fill.open("a"):
        fill("b", "c", "d", "e", "c")
        assert CloneManager(tmp_path / "cache", 5 * size).evict(set()) == []
        assert CloneManager(tmp_path / "cache", 3 * size).evict({"b"}) == ["d", "e"]
    clones = CloneManager(tmp_path / "cache", 0)
    assert clones.evict(set()) == ["a", "b", "c"]
    assert clones.cache.entries() == []


def test_eviction_learns_of_others_fetches_without_looking_at_every_entry(tmp_path, fill, monkeypatch):
    size = fill("a", "b", "c")
    clones = CloneManager(tmp_path / "cache", 3 * size)
    assert clones.evict(set()) == []
    monkeypatch.setattr(time, "monotonic", lambda: 0)
    monkeypatch.delattr(Cache, "entries")
    assert clones.evict(set()) == []
    fill("a", "d")
    assert clones.evict(set()) == ["b"]


def test_results_count_toward_the_budget(tmp_path, fill):
    folder = results(tmp_path, 500_000)
    clones = CloneManager(tmp_path / "cache", fill("a") + 400_000)
    with using(folder):
        assert clones.evict({"a"}) == []
        assert folder.exists()
    assert clones.evict({"a"}) == []
    assert not folder.exists()
    assert list(clones.held()) == ["a"]


def test_list_and_prune(tmp_path, fill, capsys, monkeypatch):
    def said(*arguments):
        assert cli.main(["cache", *arguments]) == 0
        return capsys.readouterr().out

    monkeypatch.setenv("REPOMINE_CACHE", str(tmp_path / "cache"))
    assert default_cache() == tmp_path / "cache"
    assert said("list").startswith("0 entries")
    assert said("prune").startswith("Removed 0")
    os.utime(results(tmp_path, 10) / "lock", (1, 1))
    size = fill("host/ann/utils", "host/bo/utils", "host/bo/app", "host/cy/app")
    mine = [tmp_path / "cache" / folder / "mine" / "data" for folder in ("results", "clones")]
    for path in mine:
        path.parent.mkdir()
        path.touch()
    names = [line.split()[-1] for line in said("list").splitlines()[1:-1]]
    assert names == ["host/cy/app", "host/bo/app", "host/bo/utils", "host/ann/utils", "count_lines"]
    assert "2 entries" in said("list", "bo/*")
    assert "Removed 1 entry" in said("prune", "--older-than", "30")
    assert "Removed 1 entry" in said("prune", "https://host/Bo/utils.git")
    assert "Removed 1 entry" in said("prune", "--keep", str(2 * size))
    assert "ann" not in said("list")
    with fill.open("host/bo/app"):
        assert "left 1 entry" in said("prune")
    assert list(CloneManager(tmp_path / "cache").held()) == ["host/bo/app"]
    assert all(path.exists() for path in mine)


def test_a_cache_that_cannot_be_made_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="--cache"):
        CloneManager(tmp_path / "file")


def test_sizes():
    sizes = {"20GB": 20 * 10**9, "500 MiB": 500 * 2**20, " 1.5t": 15 * 10**11, "0": 0, "12b": 12}
    assert {text: parse_size(text) for text in sizes} == sizes
    for text in ("", "-1GB", "1,5GB", "GB", "inf", "9" * 400):
        with pytest.raises(UsageError, match="not a size"):
            parse_size(text)

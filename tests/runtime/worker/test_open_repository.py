"""Jobs in a row share one opening, and no clone stays locked for a job that does not come."""

from contextlib import closing, nullcontext

import pytest
from msgspec.structs import replace

from repomine.cache.manager import CloneManager
from repomine.git.refs import Need
from repomine.runtime.protocol import JobSpec
from repomine.runtime.worker import open_repository
from repomine.runtime.worker.open_repository import OpenRepository
from repomine.sources.source import Source


@pytest.fixture
def clones(tmp_path):
    return CloneManager(tmp_path / "cache", budget=0)


@pytest.fixture
def spec(repo, clones):
    repo.commit({"a": "a"})
    repo.commit({"a": "b"})
    source = Source(repo.url, repo.url, repo.url)
    need = Need(history=True)
    clones.fetch(source, need, None, "run")
    return JobSpec(source, need, stage=0, pin={"HEAD": repo.tip}, range=b"")


@pytest.fixture
def repository(clones, monkeypatch):
    monkeypatch.setattr(open_repository, "_LONGEST", 600)
    with closing(OpenRepository(clones, "run", nullcontext)) as repository:
        yield repository


def store_of(repository, spec, is_followed=True):
    with repository.of(spec, None, is_followed) as (store, pin):
        assert pin == spec.pin
        assert store.read(pin["HEAD"]).startswith(b"tree ")
        return store


def test_the_last_job_in_a_row_frees_the_clone(repository, spec, clones):
    first = store_of(repository, spec)
    assert clones.evict(set()) == []
    assert store_of(repository, spec, is_followed=False) is first
    assert clones.evict(set()) == [spec.source.key]


def test_a_job_at_another_pin_gets_its_own_opening(repository, spec, repo):
    first = store_of(repository, spec)
    assert store_of(repository, replace(spec, pin={"HEAD": repo.commits[0]})) is not first


def test_damage_and_errors_end_the_sharing(repository, spec, clones):
    with repository.of(spec, None, is_followed=True) as (damaged, _):
        damaged.damage("a test")
    assert not store_of(repository, spec).damaged
    with pytest.raises(MemoryError), repository.of(spec, None, is_followed=True):
        raise MemoryError
    assert clones.evict(set()) == [spec.source.key]


def test_what_a_job_fetches_is_reported_with_that_job(repository, spec, clones, repo):
    blob = repo.git("rev-parse", "HEAD:a").decode().strip()
    store_of(repository, spec)
    with repository.of(spec, None, is_followed=True) as (store, _):
        store.require([blob])
    _, transferred = clones.grown
    assert transferred > 0
    store_of(repository, spec)
    assert clones.grown is None

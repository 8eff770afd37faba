import pytest

from repomine.git import refs
from repomine.git.store import Store
from tests.repos import Repository


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "repo")


@pytest.fixture
def open_store(tmp_path_factory):
    """Opens a repository as a run opens a user's own."""
    stores = []

    def opened(path):
        local = refs.find(str(path), refs.Need())
        stores.append(Store(local.git_dir, local.object_format, tmp_path_factory.getbasetemp() / "views"))
        return stores[-1]

    yield opened
    for store in stores:
        store.close()

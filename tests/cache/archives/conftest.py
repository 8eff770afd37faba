import pytest

from repomine.cache.archives import download
from tests.archives import ArchiveServer


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "BACK_OFF", (0, 0, 0))
    with ArchiveServer() as serving:
        yield serving

import pytest

from repomine.git import remote
from tests.archives import ArchiveServer


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(remote, "BACK_OFF", (0, 0, 0))
    with ArchiveServer() as serving:
        yield serving

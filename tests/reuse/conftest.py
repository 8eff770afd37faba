import pytest

from tests.reuse.scene import Scene


@pytest.fixture
def scene(tmp_path, monkeypatch):
    return Scene(tmp_path, monkeypatch)

import pytest

from tests.gitserver import GitServer
from tests.runtime.cluster.scene import Scene
from tests.team import Team


@pytest.fixture
def team(tmp_path):
    with Team(tmp_path / "team") as team:
        yield team


@pytest.fixture
def scene(tmp_path):
    with GitServer(tmp_path / "served") as server:
        yield Scene(tmp_path, server)

import os

import pytest


@pytest.fixture(autouse=True)
def own_settings(tmp_path_factory, monkeypatch):
    """No test reads or fills the developer's cache, uses their git configuration or sees their tokens."""
    monkeypatch.setenv("REPOMINE_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for name in list(os.environ):
        if name.startswith(("GH_", "GITHUB_", "GITLAB_", "GL_", "CI_SERVER_")):
            monkeypatch.delenv(name)


@pytest.fixture
def mine(tmp_path):
    """Run a study's tables, and give each table as a list of dicts, `failures` too."""
    import repomine as rm

    def run(tables, out="out", **options):
        results = rm.run(tables, tmp_path / out, **{"slots": 1, "quiet": True, **options})
        return {name: list(table) for name, table in {**results, "failures": results.failures}.items()}

    return run

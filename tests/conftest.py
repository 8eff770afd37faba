import os
from collections import Counter
from contextlib import ExitStack, closing

import pytest

from tests.repos import Repository


def pytest_addoption(parser):
    parser.addoption("--sample", action="store_true", help="run only some cases of the tests marked sampled")


def pytest_collection_modifyitems(config, items):
    """With `--sample`, a test marked `sampled(every=3)` keeps its first case, its fourth, and so on."""
    if not config.getoption("sample"):
        return
    cases_seen = Counter()
    kept = []
    left_out = []
    for item in items:
        mark = item.get_closest_marker("sampled")
        step = mark.kwargs["every"] if mark else 1
        is_kept = cases_seen[item.function] % step == 0
        (kept if is_kept else left_out).append(item)
        cases_seen[item.function] += 1
    config.hook.pytest_deselected(items=left_out)
    items[:] = kept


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


@pytest.fixture
def hosted(tmp_path, monkeypatch):
    """Stands for `team/app` on github.com and gitlab.com: its git is a folder, its tracker on loopback."""
    from tests.sources.trackers.host import Tracker, TrackerHost

    with TrackerHost({"team/app": Tracker()}) as host:
        host.repo, host.tracker = Repository(tmp_path / "app"), host.trackers["team/app"]
        host.repo.commit({"README": "app\n"}, "Start")
        own = "".join(f"insteadOf = https://{name}.com/team/app.git\n" for name in ("github", "gitlab"))
        nowhere = f'[url "{(tmp_path / "nowhere").as_uri()}/"]\ninsteadOf = https://\n'
        (tmp_path / "gitconfig").write_text(f'[url "{host.repo.url}"]\n{own}{nowhere}')
        for name, value in (host.environ | {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")}).items():
            monkeypatch.setenv(name, value)
        yield host


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "repo")


@pytest.fixture
def opened(tmp_path_factory):
    """Opens a local repository, with an empty index."""
    import repomine as rm

    with ExitStack() as stack:
        yield lambda path: stack.enter_context(rm.open(path, cache=tmp_path_factory.mktemp("cache")))


@pytest.fixture
def open_store(tmp_path_factory):
    """Opens a repository's objects, as a run opens a user's own."""
    from repomine.git import refs
    from repomine.git.store import Store

    def opened(path):
        local = refs.find(str(path), refs.Need())
        store = Store(local.git_dir, local.object_format, tmp_path_factory.getbasetemp() / "views")
        return stack.enter_context(closing(store))

    with ExitStack() as stack:
        yield opened

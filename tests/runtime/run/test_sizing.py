import json
import time
from collections.abc import Iterator
from dataclasses import dataclass

import pytest

import repomine as rm
from repomine.results.trace import read_traces
from repomine.scheduling import events as ev
from tests.repos import Repository
from tests.sources.forges.size_server import SizeServer

PATHS = [f"team/app{number}" for number in range(12)]


@dataclass
class Row:
    files: int


def count_files(repo: rm.Repo) -> Iterator[Row]:
    yield Row(len(list(repo.files())))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The forge holds the last repository to be by far the largest."""
    first = Repository(tmp_path / "served" / PATHS[0])
    first.commit({"README": "app\n"})
    for path in PATHS[1:]:
        (tmp_path / "served" / path).symlink_to(first.path)
    with SizeServer(tmp_path / "served", dict.fromkeys(PATHS, 2048) | {PATHS[-1]: 1e6}) as server:
        for name, value in server.as_github.items():
            monkeypatch.setenv(name, value)
        yield server


def mined(mine, server, paths=PATHS, **options):
    tables = mine({"rows": rm.repos([server.url(path) for path in paths]).each(count_files)}, **options)
    assert [row["files"] for row in tables["rows"]] == [1] * len(paths)
    assert not tables["failures"]


def hold_fetches_until_asked(server):
    """On loopback, a run could otherwise be over before its question has come."""
    tell_sizes = server.answer

    def answer(request):
        deadline = time.monotonic() + 30
        while not server.questions and time.monotonic() < deadline:
            time.sleep(0.01)
        if request not in server.questions:
            time.sleep(0.05)
        return tell_sizes(request)

    server.answer = answer


def test_the_largest_repository_is_fetched_as_soon_as_the_forge_has_told(mine, server, tmp_path):
    hold_fetches_until_asked(server)
    mined(mine, server)
    (trace,) = read_traces(tmp_path / "out")
    fetched = [event.resource for _, event in trace if isinstance(event, ev.Fetching)]
    assert not fetched[-1].endswith(PATHS[-1])
    assert len(server.questions) == 1

    mined(mine, server, out="again")
    assert len(server.questions) == 1


def test_a_run_ends_while_the_forge_still_hangs(mine, server):
    server.delay = 600
    hold_fetches_until_asked(server)
    mined(mine, server)
    assert len(server.questions) == 1


def test_only_unknown_sizes_are_asked_for(mine, server):
    mined(mine, server, PATHS[:1])
    assert not server.questions
    hold_fetches_until_asked(server)
    mined(mine, server, out="more")
    (question,) = server.questions
    asked = set(json.loads(question.body)["variables"].values())
    assert asked == {"team", *(f"app{number}" for number in range(1, 12))}


def test_a_policy_that_has_no_use_for_sizes_asks_for_none(mine, server):
    mined(mine, server, policy="pull")
    assert not server.questions

import pytest

from repomine.history import changes
from repomine.model import batch


@pytest.fixture
def requests(monkeypatch):
    """How many commits were counted at each time."""
    sizes = []
    line_counts = changes.line_counts

    def noting(reader, wanted):
        sizes.append(len(wanted))
        return line_counts(reader, wanted)

    monkeypatch.setattr(changes, "line_counts", noting)
    return sizes


@pytest.fixture
def commits(repo, opened):
    for number in range(1, 121):
        repo.commit({"file": "line\n" * number})
    return list(opened(repo).commits())


def test_a_task_that_reads_every_count_makes_few_requests(commits, requests):
    assert [commit.changes()[0].added for commit in commits] == [1] * 120
    assert sum(requests) == 120
    assert len(requests) <= 6


def test_a_task_that_skips_most_commits_has_few_counted_in_vain(commits, requests):
    assert [commit.changes()[0].added for commit in commits[::5]] == [1] * 24
    assert sum(requests) < 2 * 24


def test_a_window_is_long_only_after_the_one_before_was_read(commits, monkeypatch):
    monkeypatch.setattr(batch, "WINDOW", 10)
    monkeypatch.setattr(batch, "_FILES_IN_A_LONG_WINDOW", 25)
    shared = batch.Batch(commits[0]._batch.access, [commit.ref for commit in commits])
    windows = [list(shared.window(place, renames=True).diffs) for place in (3, 15, 39, 75, 80, 110)]
    ends = [(0, 10), (10, 40), (10, 40), (70, 80), (80, 110), (110, 120)]
    assert windows == [list(range(start, end)) for start, end in ends]

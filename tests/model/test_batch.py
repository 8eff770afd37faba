import pytest

from repomine.history import changes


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

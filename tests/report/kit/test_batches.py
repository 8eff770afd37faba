"""Pages that are answered together say what they would say alone."""

import repomine as rm
from repomine.report.kit import batches
from tests.report.reading import Made, Report, results
from tests.repos import random_history


def test_pages_are_the_same_with_far_fewer_queries(tmp_path, monkeypatch):
    repos = [random_history(tmp_path / f"r{seed}", seed, commits=6, odd=False) for seed in range(4)]
    folder = rm.run(rm.study("overview", rm.repos(*repos)), tmp_path / "out", debug=True, quiet=True).path
    shared = []
    of_pages = batches.Batches._of_pages

    def noting(self, pages, query):
        shared.append(of_pages(self, pages, query))
        return shared[-1]

    monkeypatch.setattr(batches.Batches, "_of_pages", noting)
    monkeypatch.setattr(batches, "_ASKED_SINGLY", 0)
    together = rm.write_report(folder, tmp_path / "together.html").read_bytes()
    assert len(shared) > 50
    assert all(shared)
    monkeypatch.setattr(batches, "_MOST_PAGES", 1)
    assert rm.write_report(folder, tmp_path / "alone.html").read_bytes() == together


def test_one_repositorys_bad_value_spoils_only_its_own_page(tmp_path):
    commits = """SELECT 'r' || n AS repo, 'Ann' AS author_name, to_timestamp(1.6e9) AS time,
        time AS author_time, if(n = 5, 'east', '0') AS author_offset FROM range(6) numbers(n)"""
    names = [f"r{number}" for number in range(6)]
    report = Report(results(tmp_path, names, commits=Made("commits", commits)))
    assert [name for name in names if "could not be drawn" in report.of(name).text] == ["r5"]

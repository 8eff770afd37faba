import json

import repomine as rm
from tests.report.reading import Report
from tests.repos import Repository

NOTEBOOK = {
    "nbformat": 4,
    "metadata": {"kernelspec": {"language": "python"}},
    "cells": [{"cell_type": "code", "source": ["x = 1\n"] * 9}],
}


def test_code_that_moved_into_notebooks_has_not_shrunk(tmp_path):
    moved = Repository(tmp_path / "moved")
    mixed = Repository(tmp_path / "mixed")
    for repo, script in (moved, None), (mixed, "x = 1\n" * 10):
        repo.commit({"a.py": "x = 1\n" * 5}, time="2018-01-01")
        repo.commit({"a.py": script, "n.ipynb": json.dumps(NOTEBOOK)}, time="2020-01-01")
    tables = rm.study("overview", rm.repos(moved, mixed))
    report = Report(rm.run(tables, tmp_path / "out", debug=True, quiet=True).path)

    rows = report.rows("The repositories compared")
    assert [(row["lines of own code"], row["growth"]) for row in rows] == [("19", "+100%"), ("9", "")]
    assert "outside notebooks has risen from 5 to 10" in " ".join(report.of(str(mixed)).findings)
    assert "fallen" not in " ".join(report.of(str(moved)).findings)


def written_by(folder, *commits):
    """Each commit is a person's name and a day, and makes a file."""
    repo = Repository(folder)
    for number, (name, day) in enumerate(commits):
        repo.commit({f"{number}.py": f"x = {number}\n"}, author=f"{name} <{name}@example.org>", time=day)
    return repo


def compared(folder, *repos):
    report = Report(rm.run(rm.study("overview", rm.repos(*repos)), folder, debug=True, quiet=True).path)
    rows = report.rows("The repositories compared")
    return report, {row["repository"]: row["active truck factor"] for row in rows}


def test_the_active_truck_factor_is_of_the_common_period(tmp_path):
    living = written_by(tmp_path / "living", ("Ann", "2019-12-05"), ("Bo", "2020-06-10"))
    fading = written_by(tmp_path / "fading", ("Ann", "2019-01-05"), ("Bo", "2019-08-10"))
    dead = written_by(tmp_path / "dead", ("Ann", "2015-01-05"), ("Bo", "2015-03-10"))
    report, factors = compared(tmp_path / "out", living, fading, dead)

    assert factors == {str(living): "2", str(fading): "1", str(dead): "0"}
    assert "After June 2019, 1 of 3 repositories had no commit by a person." in report.findings
    assert "own page counts back from its own last commit" in report.text
    for repo in living, fading, dead:
        own_page = report.of(str(repo))
        assert own_page.figures["Active truck factor"] == "2"
        assert "takes one period for all" in " ".join(own_page.findings)
    assert "no commit since March 2015" in " ".join(report.of(str(dead)).findings)


def test_in_a_young_corpus_the_people_of_the_first_month_are_active(tmp_path):
    first = written_by(tmp_path / "first", ("Ann", "2020-01-05"), ("Bo", "2020-01-10"))
    second = written_by(tmp_path / "second", ("Ann", "2020-01-05"), ("Bo", "2020-04-10"))
    _, factors = compared(tmp_path / "out", first, second)
    assert factors == {str(first): "2", str(second): "2"}

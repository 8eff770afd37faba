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

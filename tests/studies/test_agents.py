import pytest

import repomine as rm
from tests.report.reading import Report

SIGNED = "Change\n\nCo-Authored-By: Claude <noreply@anthropic.com>"
COLUMNS = ("period", "agent", "commits", "added", "alive", "reworked", "provisional")


def lines(name, count):
    return "".join(f"{name} is the value number {number} of this file\n" for number in range(count))


def agents(mine, repo, out="out", **options):
    found = mine(rm.study("agents", rm.repos(repo), **options), out)
    assert not found["failures"]
    return [tuple(row[column] for column in COLUMNS) for row in found["agents"]]


def findings(tmp_path):
    rm.write_report(tmp_path / "out")
    return " ".join(Report(tmp_path / "out").findings)


def test_lines_are_alive_reworked_or_removed_later(repo, mine):
    repo.commit({"a": lines("a", 10)}, time="2025-01-05", author="Claude Monet <claude@example.org>")
    repo.commit({"b": lines("b", 10), "c.png": b"\0"}, SIGNED, time="2025-01-20")
    repo.commit({"b": lines("b", 8) + "new\n"}, time="2025-02-10")  # On the last of the 21 days.
    repo.commit({"b": lines("b", 5) + "new\n"}, time="2025-02-11")
    repo.commit({"a": lines("a", 10) + lines("b", 5), "b": "new\n"}, SIGNED, time="2025-03-04")  # A move.
    assert agents(mine, repo) == [
        ("2025-01", None, 1, 10, 10, 0, False),
        ("2025-01", "Claude Code", 1, 10, 5, 2, False),
        ("2025-02", None, 2, 1, 1, 0, True),
        ("2025-03", "Claude Code", 1, 0, 0, 0, True),
    ]
    assert agents(mine, repo, "signed", message="Claude")[0] == ("2025-01", "Claude Code", 1, 10, 5, 2, False)
    assert agents(mine, repo, "early", until="2025-02-10")[1] == ("2025-01", "Claude Code", 1, 10, 8, 2, True)


def test_a_merge_does_not_rework_a_line_again(repo, mine):
    repo.commit({"a": lines("a", 30)}, SIGNED, time="2025-01-01")
    repo.commit({"a": lines("a", 28)}, time="2025-01-02", branch="side")
    repo.commit({"a": "top\n" + lines("a", 30)}, time="2025-01-03")
    repo.merge("side", {"a": "top\n" + lines("a", 28)}, time="2025-01-04")
    repo.commit({"a": None}, time="2025-06-01")
    assert agents(mine, repo)[:2] == [
        ("2025-01", None, 3, 1, 0, 0, False),
        ("2025-01", "Claude Code", 1, 30, 0, 2, False),
    ]


def test_a_copy_is_a_new_line(repo, mine):
    repo.commit({"a": lines("a", 10)}, time="2025-01-01")
    repo.commit({"a": lines("a", 11), "b": lines("a", 10)}, SIGNED, time="2025-01-02")
    repo.commit({"b": lines("a", 6)}, time="2025-01-03")
    assert agents(mine, repo) == [
        ("2025-01", None, 2, 10, 10, 0, True),
        ("2025-01", "Claude Code", 1, 11, 7, 4, True),
    ]


def test_the_page_says_when_one_month_makes_the_difference(repo, mine, tmp_path):
    for month in ("2025-01", "2025-02"):
        repo.commit({f"{month}-a": lines(f"a {month}", 100)}, time=f"{month}-05")
        repo.commit({f"{month}-b": lines(f"b {month}", 100)}, SIGNED, time=f"{month}-06")
    repo.commit({"2025-02-a": None}, time="2025-02-07")
    repo.commit({"c": "1\n"}, time="2025-06-01")
    agents(mine, repo)
    said = findings(tmp_path)
    assert "same months, that is 50% and 50%" in said
    assert "Without 2025-02, it is 0% for signed commits and 0% for the others" in said


def test_the_page_compares_only_the_same_settled_months(repo, mine, tmp_path):
    repo.commit({"old": lines("old", 900)}, time="2015-01-01")
    repo.commit({"old": None}, time="2015-01-02")
    repo.commit({"a": lines("a", 100)}, time="2025-01-05")
    repo.commit({"b": lines("b", 100)}, SIGNED, time="2025-01-06")
    repo.commit({"a": lines("a", 90), "b": lines("b", 70)}, time="2025-01-07")
    repo.commit({"c": lines("c", 800)}, SIGNED, time="2025-04-02")
    agents(mine, repo)
    said = findings(tmp_path)
    assert "in 2025-01, agents wrote or helped with at least 2 of 4 commits (50%)" in said
    assert "lower bound" in said
    assert "Of 100 lines in signed commits, 30% were rewritten or deleted within 21 days" in said
    assert "same months, that is 10% and 90%" in said
    assert "too early to judge 800 lines" in said


def test_no_signature_is_not_called_no_agent(repo, mine, tmp_path):
    repo.commit({"a": "1\n"})
    agents(mine, repo)
    assert "lower bound" in findings(tmp_path)


@pytest.mark.parametrize("options", [{"first_parent": True}, {"branch": "*"}])
def test_options_that_would_mislead_are_refused(repo, options):
    with pytest.raises(rm.UsageError, match="agents"):
        rm.study("agents", rm.repos(repo), **options)

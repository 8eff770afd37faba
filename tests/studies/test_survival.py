from collections import Counter

import repomine as rm
from repomine.studies import survival
from tests.git import oracles
from tests.report.reading import Report
from tests.repos import Repository, git, random_history


def cells(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def test_counts_equal_git_blame(tmp_path, mine):
    repo = random_history(tmp_path / "r", 6, 70)
    found = mine(survival.study(rm.repos(repo), every="5", plain=True))
    samples = list(dict.fromkeys(row["commit"] for row in found["by_year"]))
    assert len(samples) == 5 and not found["failures"]
    log = repo.git("log", "--format=%H %ad %an", "--date=format:%Y").decode().splitlines()
    facts = {id: {"year": int(year), "author": name} for id, year, name in map(str.split, log)}
    for sample in samples:
        alive = oracles.alive(repo, sample)
        for column in ("year", "author"):
            counted = {row[column]: row["lines"] for row in found[f"by_{column}"] if row["commit"] == sample}
            assert counted == (Counter(facts[id][column] for id in alive.elements()) or {None: 0})


def test_periods_paths_bots_and_the_mailmap(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.commit({".mailmap": "Real <ann@example.org>\n"}, time="2018-05-01")
    repo.commit({"a.py": "1\n2\n", "vendor/b.py": "1\n"}, time="2019-05-01", author_time="2014-01-01")
    repo.commit({"a.py": "1\n3\n"}, time="2021-05-01", author="renovate[bot] <r@example.org>")
    options = rm.SnapshotOptions(path=("*.py",), skip_vendored=True)
    found = mine(survival.study(rm.repos(repo.url), every="year", skip_bots=True, options=options))
    expected = [("2018", None, 0), ("2019", 2014, 2), ("2020", 2014, 2), ("2021", 2014, 1)]
    assert cells(found["by_year"], "period", "year", "lines") == expected
    assert cells(found["by_author"], "author") == [(None,), ("Real",), ("Real",), ("Real",)]


def test_tags_may_be_on_any_branch(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.tag("parent", repo.commit({"a": "1\n"}, time="2020-01-01"))
    repo.tag("side", repo.commit({"a": "1\n2\n3\n"}, time="2021-01-01", branch="side"))
    repo.tag("child", repo.commit({"a": "1\n2\n"}, time="2022-01-01"))
    rows = mine(survival.study(rm.repos(repo), every="tag", clock="committer"))["by_year"]
    expected = [
        ("parent", 2020, 1),
        ("side", 2020, 1),
        ("side", 2021, 2),
        ("child", 2020, 1),
        ("child", 2022, 1),
    ]
    assert cells(rows, "period", "year", "lines") == expected


def test_what_cannot_be_traced_is_marked(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    broken = Repository(tmp_path / "broken")
    for number in range(3):
        repo.commit({str(number): "line\n"})
    git("clone", "-q", "--bare", "--depth=2", repo.url, tmp_path / "shallow")
    broken.commit({"a": "1\n"})
    broken.commit(tree=broken.bomb())
    Repository(tmp_path / "empty")
    found = mine(survival.study(rm.repos(broken, tmp_path / "empty", tmp_path / "shallow"), every="commit"))
    of_broken = [(2020, 1, False), (None, 0, True)]
    of_shallow = [(None, 2, True), (None, 2, True), (2020, 1, True)]
    assert cells(found["by_year"], "year", "lines", "incomplete") == of_broken + of_shallow
    reasons = {(row["repo"].rpartition("/")[2], row["reason"][:35]) for row in found["failures"]}
    assert reasons == {
        ("broken", "the tree expands to more than 1,000"),
        ("shallow", "the repository is shallow: its hist"),
    }


def test_another_branch_is_not_said_to_be_the_one_that_is_checked_out(repo, tmp_path):
    repo.commit({"a": "1\n"})
    repo.commit({"a": "1\n2\n"}, branch="side")
    git("clone", "-q", repo.url, tmp_path / "work")
    for branch, lines, checked_out in [(None, 1, "main"), ("side", 2, None)]:
        tables = rm.study("survival", tmp_path / "work", every="tip", branch=branch)
        results = rm.run(tables, tmp_path / f"out-{branch}", quiet=True, debug=True)
        assert cells(results["by_year"], "lines") == [(lines,)]
        assert [mined.branch for mined in results.manifest.repositories] == [checked_out]


def test_the_page_counts_no_bot_among_the_authors(repo, tmp_path, mine):
    repo.commit({"a.py": "one = 1\n"}, author="Ann Lee <ann@example.org>")
    repo.commit({"b.py": "two = 2\nthree = 3\n"}, author="renovate[bot] <bot@renovateapp.com>")
    rows = mine(rm.study("survival", repo, every="tip"), debug=True)["by_author"]
    assert {row["author"]: row["is_bot"] for row in rows} == {"Ann Lee": False, "renovate[bot]": True}
    assert "Of today's lines by people, Ann Lee wrote 100%." in Report(tmp_path / "out").findings

import pytest

import repomine as rm
from repomine.studies.szz.definition import tells_of_fix
from tests.report.reading import Report

TEXT = "".join(f"v{number} = {number}\n" for number in range(20))


@pytest.mark.parametrize(
    "message",
    [
        "Fix the total",
        "Add a hotfix for the total",
        "fix(cart)!: the total",
        "parser: fixed a crash",
        "tests/cart: fix a race",
        'Add a lock\n\nFixes: 0123456789ab ("Share the cart")',
        "Handle an empty cart\n\nThis fixes #12.",
        "Address the review\n\nFixes https://github.com/a/b/issues/12",
        "Handle an empty cart\n\nFixes SHOP-12",
        "Handle an empty cart\n\nCloses-Bug: #12",
        "Merge pull request #3 from ann/patch-1\n\nFix the total",
    ],
)
def test_what_is_a_fix(message):
    assert tells_of_fix(message)


@pytest.mark.parametrize(
    "message",
    [
        "",
        "Use a prefix in the fixture",
        "Speed up the cart (#7)\n\n* cache it\n* fix things\n* fix: a typo",
        "Release 2.0\n\nFixes:\n- the total",
        "Added a cart\n\nFixes #12",
        "Speed up the cart\n\nCloses #12, but does not fix #13",
        "Speed up the cart\n\nRelated-Bug: #12, with a fix",
        "docs: fix a typo",
        "Chore(deps)!: fix the versions",
        "feat: a cart\n\nFixes: #12",
        'Revert "Fix the total"',
        "Merge pull request #3 from ann/fix-1\n\ndocs: fix a typo",
    ],
)
def test_what_is_no_fix(message):
    assert not tells_of_fix(message)


def test_every_study_and_page_has_the_same_fixes(repo, mine, tmp_path):
    repo.commit({"old.py": TEXT + "x = 0\n"})
    fixes = [repo.commit({"old.py": TEXT + "x = 1\n"}, "Fix x", branch="side")]
    repo.merge("side", message="Merge branch 'fix-x'")
    repo.commit({"old.py": None, "new.py": TEXT + "x = 1\n"}, "Rename it\n\n* fix things")
    fixes.append(repo.commit({"new.py": TEXT + "x = 2\n"}, "Mend x\n\nFixes #3"))
    repo.commit({"old.py": "other = 1\n"})
    fixes.append(repo.commit({"old.py": "other = 2\n"}, "Fix the other"))
    repos = rm.repos(repo)
    chosen = {"chosen": repos.commits().where(rm.is_fix)}
    found = mine(rm.study("szz", repos) | rm.study("jit", repos) | chosen, debug=True)
    assert [row["commit"] for row in found["szz"]] == fixes
    assert [row["commit"] for row in found["jit"] if row["fix"]] == fixes
    assert [row["commit"] for row in found["chosen"]] == fixes
    assert [row["last_path"] for row in found["szz"]] == ["new.py", "new.py", "old.py"]
    page = " ".join(Report(tmp_path / "out").findings)
    assert "The lines of 3 of 3 fixes" in page
    assert "The file fixed most often is new.py, with 2 fixes." in page


def test_a_sample_is_one_of_the_fixes(repo, mine):
    messages = ["Start", "Fix", "Fix", "Fix", "Go on"]
    ids = [repo.commit({"a.py": f"x = {number}\n"}, message) for number, message in enumerate(messages)]
    rows = mine(rm.study("szz", repo, sample=2), debug=True)["szz"]
    assert [(row["commit"], row["introduced_by"]) for row in rows] == [(ids[1], ids[0]), (ids[3], ids[2])]


def test_a_sweeping_fix_has_suspects_only_if_it_was_chosen(repo, mine):
    paths = [f"f{number}.py" for number in range(51)]
    repo.commit(dict.fromkeys(paths, "x = 0\n"))
    sweeping = repo.commit(dict.fromkeys(paths, "x = 1\n"), "Fix the style")
    repo.commit(dict.fromkeys([*paths[1:], "README.md"], "x = 2\n"), "Fix the total")
    first, *others = mine(rm.study("szz", repo), debug=True)["szz"]
    assert "more than 50 source files" in first["reason"]
    assert [row["introduced_by"] for row in others] == [sweeping] * 50
    assert len(mine(rm.study("szz", repo, fixes=sweeping), "listed", debug=True)["szz"]) == 51
    assert len(mine(rm.study("szz", repo, message="style"), "matched", debug=True)["szz"]) == 51


def test_a_fix_of_nothing_but_tests_has_suspects_only_if_it_is_listed(repo, mine):
    bug = repo.commit({"tests/test_a.py": "x = 0\n", "a.py": "x = 0\n"})
    fix = repo.commit({"tests/test_a.py": "x = 1\n"}, "Fix a test")
    with_code = repo.commit({"tests/test_a.py": "x = 2\n", "a.py": "x = 0\ny = 0\n"})
    (guessed,) = mine(rm.study("szz", repo), debug=True)["szz"]
    assert "only in tests" in guessed["reason"]
    listed = mine(rm.study("szz", repo, fixes=f"{fix},{with_code}"), "listed", debug=True)["szz"]
    assert [row["introduced_by"] for row in listed] == [bug, None]

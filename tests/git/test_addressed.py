"""Addresses that were copied from a browser, as the source of a run."""

import pytest

import repomine as rm
from tests.report.reading import Report

APP = "https://github.com/team/app"


@pytest.fixture
def app(hosted):
    repo = hosted.repo
    repo.tag("v1.0", repo.commit({"a.py": "a = 1\n"}), annotated=True)
    repo.commit({"src/b.py": "b = 1\n"}, branch="fix/login")
    repo.commit({"c.py": "c = 1\n"}, branch="both")
    repo.tag("v2.0", repo.commit({"a.py": "a = 2\n"}))
    repo.tag("both")
    return repo


def history(repo, revision):
    return repo.git("rev-list", "--reverse", revision).decode().split()


def commits(*sources, **options):
    return {"commits": rm.repos(*sources).commits(**options)}


def ids(found):
    assert not found["failures"]
    return [row["commit"] for row in found["commits"]]


def test_each_address_gives_the_history_that_its_page_shows(app, mine):
    fix = app.branches["fix/login"]
    revisions = {
        f"{APP}/tree/fix/login/src": "fix/login",
        f"{APP}/tree/v1.0": "v1.0",
        f"{APP}/blob/{fix}/src/b.py": fix,
        f"{APP}/tree/master": "main",
        f"{APP}/tree/{fix[:8]}": fix,
        f"{APP}/tree/refs/heads/both": "heads/both",
        APP: "main",
    }
    for address, revision in revisions.items():  # Each run updates the folder of the one before.
        assert ids(mine(commits(address), debug=True)) == history(app, revision), address


def test_addresses_and_options_that_agree_are_one(app, mine):
    assert ids(mine(commits(APP, f"{APP}/tree/main/src"), debug=True)) == history(app, "main")
    same = commits(f"{APP}/tree/fix/login/src", branch="fix/login")
    assert ids(mine(same, "same", debug=True)) == history(app, "fix/login")


@pytest.mark.parametrize(
    ("endings", "cause"),
    [
        (["/tree/both"], "write 'refs/heads/both' or 'refs/tags/both'"),
        (["/tree/gone/src"], "points to 'gone/src', but it has no such"),
        (["/tree/1234567"], "points to '1234567', but it has no such"),
        (["", "/tree/v1.0"], "point to the default branch and 'refs/tags/v1.0'"),
    ],
)
def test_an_address_that_settles_nothing_is_a_failure(app, mine, endings, cause):
    found = mine(commits(*(APP + ending for ending in endings)))
    assert not found["commits"]
    assert cause in found["failures"][0]["reason"]


def test_a_clash_is_refused_before_the_run(app, mine):
    address = f"{APP}/tree/fix/login"
    for options in {"branch": "main"}, {"branch": "*"}, {"range": "v1.0..v2.0"}:
        with pytest.raises(rm.UsageError, match="points to 'fix/login', but --branch or --range chooses"):
            mine(commits(address, **options))
    with pytest.raises(rm.UsageError, match="differ in their branch"):
        mine({**commits(address), "others": rm.repos(APP).commits()})


def test_the_choice_is_told_and_later_runs_keep_to_it(app, mine, tmp_path, capsys):
    found = mine(rm.study("releases", f"{APP}/tree/v1.0"), debug=True, quiet=False)
    assert [row["tag"] for row in found["releases"]] == ["v1.0"]
    assert "github.com/team/app at refs/tags/v1.0" in capsys.readouterr().err
    assert "Chosen: the tag v1.0" in Report(tmp_path / "out").text

    from_its_table = commits(tmp_path / "out/releases.parquet")
    assert ids(mine(from_its_table, "table", debug=True)) == history(app, "v1.0")
    expected = history(app, "v1.0")
    app.git("tag", "--delete", "v1.0")
    assert ids(mine(commits(tmp_path / "out"), "pinned", debug=True)) == expected
    assert "Chosen: the tag v1.0" in Report(tmp_path / "pinned").text

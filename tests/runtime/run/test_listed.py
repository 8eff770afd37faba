"""Runs that start from a list of commits, samples, and stages."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

import repomine as rm
from repomine.cache.folder import HISTORY, Cache, read_state
from repomine.cli import main
from tests.gitserver import GitServer
from tests.repos import Repository, git

ABSENT = "0123456789abcdef0123456789abcdef01234567"


@pytest.fixture
def project(tmp_path):
    """A history with a merge, a commit on a branch, and one that only a pull request holds."""
    repo = Repository(tmp_path / "served" / "app")
    root = repo.commit({"a.py": "x = 1\ny = 1\n"})
    old = repo.commit({"old.py": "o = 1\n"})
    fix = repo.commit({"a.py": "x = 2\ny = 1\n"}, "Change x")
    repo.commit({"side.py": "s = 1\n"}, branch="merged")
    repo.commit({"b.py": "b = 1\n"})
    merge = repo.merge("merged")
    on_branch = repo.commit({"c.py": "c = 1\n"}, branch="other")
    in_pull = repo.commit({"a.py": "x = 2\ny = 2\n"}, "Change y", parents=[merge], branch=None)
    repo.git("update-ref", "refs/pull/7/head", repo.commit({"p.py": ""}, parents=[in_pull], branch=None))
    repo.commit({"d.py": "d = 1\n"})
    repo.commit({"e.py": "e = 1\n"})
    return SimpleNamespace(
        repo=repo, root=root, old=old, fix=fix, merge=merge, on_branch=on_branch, in_pull=in_pull
    )


def changed(tables):
    return {(row["commit"], row["path"]) for row in tables["changes"]}


def by_git(repo, ids):
    """Each commit's paths, against its first parent."""
    show = ("show", "--format=", "--name-only", "--diff-merges=first-parent")
    return {(id, path) for id in ids for path in repo.git(*show, id).decode().split()}


def has_history(cache, repo):
    return bool(read_state(Cache(cache).clone_of(str(repo.path))).level & HISTORY)


def test_listed_commits_are_fetched_without_history(project, mine, tmp_path):
    ids = [project.in_pull, project.merge, project.root, project.on_branch, project.fix]
    rows = [
        {"repo": project.repo.url, "commit": id, "cve": f"CVE-{n}"} for n, id in enumerate([*ids, ABSENT])
    ]
    listed = rm.commits([*rows, rows[0]])
    count = listed.aggregate("repo", commits=rm.Count())
    tables = mine({"changes": listed.changes(), "count": count}, cache=tmp_path / "cache")

    assert changed(tables) == by_git(project.repo, ids)
    assert tables["listed"] == [
        {**row, "repo": str(project.repo), "found": row["commit"] != ABSENT} for row in [*rows, rows[0]]
    ]
    assert [(row["commit"], row["step"]) for row in tables["failures"]] == [(ABSENT, "listed")]
    assert [(row["commits"], row["incomplete"]) for row in tables["count"]] == [(5, True)]
    assert not has_history(tmp_path / "cache", project.repo)


@pytest.mark.parametrize(
    ("server", "digits"),
    [("by id", 40), ("by id", 8), ("old protocol", 40), ("only tips", 40), ("dumb", 40), ("local", 8)],
)
@pytest.mark.sampled(every=2)
def test_every_kind_of_server_gives_the_same(project, mine, server, digits):
    repo = project.repo
    ids = [project.fix, project.on_branch, project.in_pull]
    repo.git("update-server-info")
    if server != "by id":
        repo.git("config", "uploadpack.allowAnySHA1InWant", "false")
    if server == "only tips":
        repo.git("config", "uploadpack.allowTipSHA1InWant", "true")
    with GitServer(repo.path.parent) as http:
        http.old_protocol = server in ("old protocol", "only tips")
        http.dumb = server == "dumb"
        address = str(repo) if server == "local" else http.url("app")
        tables = mine({"changes": rm.commits([(address, id[:digits]) for id in (*ids, ABSENT)]).changes()})
    assert changed(tables) == by_git(repo, ids)
    assert [row["commit"] for row in tables["listed"] if row["found"]] == ids
    assert [row["commit"] for row in tables["failures"]] == [ABSENT[:digits]]


def test_the_id_of_a_file_or_a_folder_fails_alone(project, mine):
    others = project.repo.git("rev-parse", "HEAD:a.py", "HEAD^{tree}").decode().split()
    tables = mine({"commits": rm.commits([*others, project.fix], project.repo.url)})
    assert [row["found"] for row in tables["listed"]] == [False, False, True]


def test_each_commit_of_a_repository_that_is_gone_is_a_failure(project, mine, tmp_path):
    rows = [((tmp_path / "gone").as_uri(), ABSENT), (project.repo.url, project.fix)]
    tables = mine({"commits": rm.commits(rows)})
    assert [row["found"] for row in tables["listed"]] == [False, True]
    assert {(row["step"], row["commit"]) for row in tables["failures"]} == {
        ("repository", None),
        ("listed", ABSENT),
    }


@dataclass
class Writer:
    writer: str


def writers(change: rm.Change) -> Iterator[Writer]:
    for line in change.blame():
        yield Writer(line.commit.id)


def test_history_comes_when_a_task_reads_it(project, mine):
    tables = mine({"writers": rm.commits([(project.repo.url, project.in_pull)]).changes().each(writers)})
    assert [row["writer"] for row in tables["writers"]] == [project.fix, project.root]
    assert not tables["failures"]


@dataclass
class Past:
    commits: int
    earlier_paths: list[str]


def past(commit: rm.Commit) -> Iterator[Past]:
    paths = [change.path for change in commit.parent.parent.changes()]
    with commit.checkout() as folder:
        yield Past(commits=int(git("-C", folder, "rev-list", "--count", "HEAD")), earlier_paths=paths)


def test_a_listed_commit_leads_to_its_ancestors_and_its_work_tree(project, mine):
    (row,) = mine({"past": rm.commits([(project.repo.url, project.in_pull)]).each(past)})["past"]
    assert row["commits"] == int(project.repo.git("rev-list", "--count", project.in_pull))
    assert row["earlier_paths"] == ["b.py"]


def test_an_updated_or_replayed_run_equals_a_fresh_one(project, mine, tmp_path):
    def run(ids, out):
        rows = [{"repo": project.repo.url, "commit": id, "note": id[:3]} for id in ids]
        return mine({"changes": rm.commits(rows).changes()}, out)

    run([project.fix, project.old], "out")
    assert len(run([project.fix, project.old, ABSENT], "out")["failures"]) == 1
    ids = [project.merge, project.in_pull[:9], project.fix]
    updated = run(ids, "out")
    assert updated == run(ids, "fresh")

    project.repo.commit({"later.py": ""})
    replayed = rm.repos(tmp_path / "out").commits().changes()
    assert mine({"changes": replayed}, "again", cache=tmp_path / "empty") == updated
    assert not has_history(tmp_path / "empty", project.repo)

    shutil.rmtree(project.repo.path / "refs/pull")
    project.repo.object_file(project.in_pull).unlink()
    after_loss = mine({"changes": replayed}, "lost", cache=tmp_path / "emptier")
    assert [row["found"] for row in after_loss["listed"]] == [True, False, True]


def test_two_lists_may_share_a_repository(project, mine):
    lists = {name: rm.commits([(project.repo.url, getattr(project, name))]) for name in ("fix", "old")}
    tables = mine(lists)
    assert [row["commit"] for row in tables["fix"]] == [project.fix]
    assert [row["commit"] for row in tables["old"]] == [project.old]
    assert [row["found"] for row in tables["listed"]] == [True, True]


@pytest.mark.parametrize("name", ["id", "short id", "pull/7/head"])
def test_a_branch_may_lie_in_a_pull_request(project, mine, name):
    branch = {"id": project.in_pull, "short id": project.in_pull[:8]}.get(name, name)
    tables = mine({"commits": rm.repos(project.repo.url).commits(branch=branch)})
    assert project.in_pull in [row["commit"] for row in tables["commits"]]


def run_study(study, project, tmp_path, ids, *options):
    Path(tmp_path, "ids.txt").write_text("\n".join(ids))
    arguments = [study, project.repo.url, "--commits", str(tmp_path / "ids.txt"), *options]
    return main(["run", *arguments, "--out", str(tmp_path / "out"), "--slots", "1", "--quiet"])


@pytest.mark.parametrize("study", ["lines", "jit", "szz"])
def test_studies_give_rows_for_the_listed_commits_alone(project, tmp_path, study):
    ids = [project.fix, project.in_pull]
    assert run_study(study, project, tmp_path, ids) == 0
    rows = list(rm.load(tmp_path / "out")[study])
    assert [row["commit"] for row in rows] == ids
    if study == "szz":
        assert [row["introduced_by"] for row in rows] == [project.root, project.root]
    if study == "jit":
        assert [row["nuc"] for row in rows] == [1, 2]


@pytest.mark.parametrize("study", ["functions", "refactorings"])
def test_a_listed_merge_changes_the_functions_that_it_brought(project, tmp_path, study):
    project.repo.commit({"f.py": "def f(a):\n    return a\n"})
    side = project.repo.commit({"f.py": "def f(a, b):\n    return a\n"}, branch="side")
    project.repo.commit({"g.py": "g = 1\n"})
    merge = project.repo.merge("side")
    assert run_study(study, project, tmp_path, [side, merge]) == 0
    rows = rm.load(tmp_path / "out")[study]
    assert [(row["commit"], row["function"]) for row in rows] == [(side, "f"), (merge, "f")]


def test_jit_seeks_fixes_beyond_the_list(project, tmp_path):
    project.repo.commit({"a.py": "x = 3\ny = 1\n"}, "Fix a crash")
    assert run_study("jit", project, tmp_path, [project.fix, project.old]) == 0
    assert [row["buggy"] for row in rm.load(tmp_path / "out")["jit"]] == [False, True]


def test_files_are_followed_through_renames_that_are_not_listed(project, tmp_path):
    project.repo.commit({"a.py": None, "z.py": "x = 2\ny = 1\n"})
    assert run_study("files", project, tmp_path, [project.fix]) == 0
    files = rm.load(tmp_path / "out")["files"]
    assert {row["path"]: row["commits"] for row in files if row["commits"]} == {"z.py": 1}


def test_a_study_that_reads_no_commits_refuses_a_list(project, tmp_path, capsys):
    assert run_study("lines", project, tmp_path, [project.fix], "--every", "tip") == 2
    assert "cannot keep to a list" in capsys.readouterr().err


def test_a_seeded_sample_is_stable(repo, opened):
    for number in range(200):
        repo.commit({"a": str(number)})

    def sample(size, seed):
        return [commit.id for commit in opened(repo.path).commits(sample=size, seed=seed)]

    before = sample(24, seed=0)
    assert before == [id for id in repo.commits if id in before]
    assert set(sample(10, seed=0)) < set(before)
    assert len(set(sample(24, seed=1)) & set(before)) < 12
    new = {repo.commit({"b": str(number)}) for number in range(50)}
    after = set(sample(24, seed=0))
    assert len(after) == 24
    assert after - set(before) <= new
    assert after & new


def has_marker(repo: rm.Repo) -> bool:
    return bool(repo.files("e.py"))


def is_long(repo: rm.Repo) -> bool:
    return len(list(repo.commits())) > 3


def test_a_screen_fetches_history_only_for_those_that_pass(project, repo, mine, tmp_path):
    for number in range(3):
        repo.commit({"a": str(number)})
    repos = rm.repos(project.repo.url, repo.url)
    screened = mine({"changes": repos.where(has_marker).changes()}, cache=tmp_path / "cache")
    assert screened == mine({"changes": rm.repos(project.repo.url).changes()}, "plain")
    assert not has_history(tmp_path / "cache", repo)
    assert screened == mine({"changes": repos.where(is_long).changes()}, "long", cache=tmp_path / "cache")


@pytest.mark.parametrize("format", ["parquet", "csv"])
@pytest.mark.sampled(every=2)
def test_a_table_is_the_source_of_the_next_stage(project, mine, tmp_path, format):
    with GitServer(project.repo.path.parent) as http:
        chosen = rm.repos(http.url("app")).commits(message="Change [xy]")
        first = rm.run({"keep": chosen}, tmp_path / "first", format=format, slots=1, quiet=True)["keep"]
        for number, table in enumerate([first, first.path]):
            tables = mine({"repos": rm.repos(table), "changes": rm.commits(table).changes()}, f"{number}")
            assert [row["url"] for row in tables["repos"]] == [http.url("app")]
            assert changed(tables) == {(project.fix, "a.py")}
            assert [row["message"] for row in tables["listed"]] == ["Change x"]


def test_no_listed_commit_is_passed_over_in_silence(project, mine):
    listed = rm.commits([{"repo": project.repo.url, "commit": id} for id in (project.merge, project.fix)])
    tables = mine(rm.study("jit", listed), debug=True)
    assert [row["commit"] for row in tables["jit"]] == [project.fix]
    assert [row["commit"] for row in tables["failures"]] == [project.merge]
    with pytest.raises(rm.UsageError, match="whole repositories"):
        rm.study("overview", listed)

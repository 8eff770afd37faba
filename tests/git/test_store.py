"""No setting changes a result, and no repository of the user's is written."""

import os

import pytest

from repomine.git import blame_command
from repomine.git.process import GitError
from tests.repos import git, random_history

HOSTILE = """
[core]
    abbrev = 5
    bigFileThreshold = 1
    attributesFile = {folder}/attributes
    fsmonitor = touch {folder}/ran
    pager = touch {folder}/ran
[diff]
    algorithm = histogram
    renames = false
    renameLimit = 1
    indentHeuristic = false
    external = touch {folder}/ran
    ignoreSubmodules = all
    orderFile = {folder}/absent
    noprefix = true
    suppressBlankEmpty = true
[diff "hostile"]
    textconv = touch {folder}/ran
    binary = true
[blame]
    ignoreRevsFile = {folder}/absent
[i18n]
    logOutputEncoding = UTF-16
[log]
    showRoot = false
    showSignature = true
[mailmap]
    file = {folder}/.mailmap
[attr]
    tree = HEAD
[color]
    ui = always
"""


def everything(repo):
    commits = list(repo.commits())
    changes = [change for commit in commits for change in commit.changes()]
    return {
        "commits": [(commit.id, commit.parents, commit.time, commit.raw, commit.patch) for commit in commits],
        "changes": [
            (change.path, change.old_path, change.added, change.deleted, change.diff) for change in changes
        ],
        "files": [[(file.path, file.id) for file in commit.snapshot.files()] for commit in commits],
        "blame": [repo.tip.blame(file.path_bytes) for file in repo.files()[:3]],
        "alive": [alive.lines for alive in repo.alive([repo.tip], lambda commit: commit.id)],
    }


def on_disk(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.rglob("*")}


@pytest.fixture
def repo(tmp_path):
    repo = random_history(tmp_path / "repo", 7, 20)
    repo.commit({".gitattributes": "* diff=hostile\n"})
    return repo


def test_no_setting_changes_a_result_or_runs(repo, tmp_path, opened, monkeypatch):
    expected = everything(opened(repo))
    work = tmp_path / "work"
    home = tmp_path / "home"
    git("clone", "-q", repo, work)
    git("-C", work, "replace", repo.commits[3], repo.commits[1])
    (home / "git").mkdir(parents=True)
    (work / ".git/info").mkdir(exist_ok=True)
    for attributes in (home / "attributes", home / "git/attributes", work / ".git/info/attributes"):
        attributes.write_text("* diff=hostile\n")
    for folder in (home, work):
        (folder / ".mailmap").write_text("Wrong <ann@example.org>\n")
    for config in (home / ".gitconfig", home / "git/config", work / ".git/config"):
        with config.open("a") as file:
            file.write(HOSTILE.format(folder=home))
    (work / ".git/info/grafts").write_text(f"{repo.tip}\n")
    monkeypatch.chdir(work)
    for name, value in {
        "HOME": home,
        "XDG_CONFIG_HOME": home,
        "GIT_CONFIG_GLOBAL": home / ".gitconfig",
        "GIT_CONFIG_PARAMETERS": "'core.bigFileThreshold=1'",
        "GIT_DIFF_OPTS": "--unified=9",
        "GIT_DIR": home,
        "GIT_GRAFT_FILE": work / ".git/info/grafts",
        "GIT_ATTR_SOURCE": repo.tip,
        "TZ": "Asia/Tokyo",
    }.items():
        monkeypatch.setenv(name, str(value))
    before = on_disk(work)
    assert everything(opened(work)) == expected
    assert on_disk(work) == before
    assert not (home / "ran").exists()


def test_worktrees_alternates_and_odd_folder_names(repo, tmp_path, opened, monkeypatch):
    expected = everything(opened(repo))
    borrower = tmp_path / 'a:b "c" é'
    linked = tmp_path / "linked"
    git("clone", "-q", "--shared", "--no-checkout", repo, borrower)
    git("-C", borrower, "worktree", "add", "-q", "--no-checkout", "--detach", linked)
    monkeypatch.chdir(tmp_path)
    repos = [opened(f"./{borrower.name}"), opened("./linked")]
    monkeypatch.chdir(os.sep)
    assert list(map(everything, repos)) == [expected, expected]


def test_a_partial_clone_is_never_completed_behind_the_users_back(repo, tmp_path, open_store, opened):
    partial = tmp_path / "partial"
    git("clone", "-q", "--bare", "--filter=blob:none", repo.url, partial)
    before = on_disk(partial)
    store = open_store(partial)
    commits = list(opened(partial).commits())
    assert all(commit.author_name for commit in commits)
    (change,) = commits[-1].changes(renames=False)
    assert change.path == ".gitattributes"
    with pytest.raises(GitError):
        _ = change.added
    with pytest.raises(GitError, match="absent"):
        store.read(change.after.id)
    with pytest.raises(GitError):
        blame_command.blame(store, repo.tip, b".gitattributes")
    assert on_disk(partial) == before


def test_reads_may_nest_and_be_abandoned(repo, open_store):
    store = open_store(repo)
    ids = list(repo.contents) * 5
    abandoned = store.read_many(ids)
    next(abandoned)
    del abandoned
    for id, content in zip(ids, store.read_many(ids), strict=True):
        assert content == repo.contents[id] == store.read(id)

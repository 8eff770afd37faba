import pytest

from repomine.git import refs
from repomine.git.process import GitError
from repomine.git.refs import Need
from tests.repos import git


def test_revisions_resolve_as_in_git(repo, open_store):
    first = repo.commit()
    repo.commit(branch="side")
    repo.commit({"a": "a"})
    repo.merge("side")
    repo.tag("v1", first, annotated=True)
    repo.tag("side", first)
    store = open_store(repo)
    known = refs.find(str(repo), Need(tags=True)).refs
    for revision in (
        "HEAD",
        "main~1",
        "HEAD^2",
        "v1",
        "refs/tags/v1",
        "side",
        "heads/side",
        first[:9],
        first,
    ):
        expected = repo.git("rev-parse", f"{revision}^{{commit}}").decode().strip()
        assert refs.resolve(store, known, revision) == expected
    for revision in ("absent", "main~9", "--all", "main\nmain", "", "abcdef12", "main:a"):
        assert refs.resolve(store, known, revision) is None


def test_a_pin_peels_tags_and_drops_those_of_other_things(repo, open_store):
    repo.commit({"a": "a"})
    repo.tag("v1", annotated=True)
    repo.tag("key", repo.write("blob", b"key"))
    need = Need(tags=True)
    assert need.pin(open_store(repo), refs.find(str(repo), need).refs) == {
        "HEAD": repo.tip,
        "refs/tags/v1": repo.tip,
        f"tagged/{repo.times[repo.tip]}/v1": repo.tip,
    }


def test_a_working_copy_has_its_origins_branches(repo, tmp_path):
    repo.commit({"a": "a"})
    side = repo.commit(branch="side")
    git("clone", "-q", repo, tmp_path / "work")
    assert refs.find(str(tmp_path / "work"), Need(branches=True)).refs["refs/heads/side"] == side


def test_the_default_branch(repo):
    assert refs.find(str(repo), Need()).refs == {}
    only = repo.commit(branch="trunk")
    assert refs.find(str(repo), Need()).refs["HEAD"] == only
    repo.commit(branch="other")
    with pytest.raises(GitError, match="default branch is unknown"):
        refs.find(str(repo), Need())


def test_the_checked_out_branch_is_named(repo, tmp_path):
    assert refs.find(str(repo), Need()).branch is None
    repo.commit(branch="topic/é")
    assert refs.find(str(repo), Need()).branch == "topic/é"
    repo.commit()
    repo.tag("main")
    work = tmp_path / "line\nbreak"
    git("clone", "-q", repo, tmp_path / "clone")
    git("-C", tmp_path / "clone", "worktree", "add", "-q", work, "topic/é")
    assert [refs.find(str(path), Need()).branch for path in (repo, work)] == ["main", "topic/é"]
    git("-C", work, "checkout", "-q", "--detach")
    detached = refs.find(str(work), Need())
    assert detached.refs == {"HEAD": repo.branches["topic/é"]}
    assert detached.branch is None


def test_a_pin_tells_a_branch_from_the_tag_of_its_name(repo, open_store):
    tagged = repo.commit()
    middle = repo.commit(branch="v1")
    tip = repo.commit(branch="v1")
    repo.tag("v1", tagged, annotated=True)
    repo.tag("v0", tagged)
    need = Need(revisions=("v0", "v1", "v1~1"))
    store = open_store(repo)
    listed = refs.find(str(repo), need).refs
    assert "refs/heads/v1" in need.select(listed)
    pin = need.pin(store, listed)
    assert [refs.resolve_branch(store, pin, name) for name in need.revisions] == [tagged, tip, middle]
    assert refs.resolve(store, pin, "v1") == tagged
    assert refs.resolve_branch(store, {"HEAD": tagged, "v1": middle}, "v1") == middle  # As 0.1 pinned it.


def test_a_folder_inside_a_repository_is_not_that_repository(repo, tmp_path):
    repo.commit({"inside/a": "a"})
    git("clone", "-q", repo, tmp_path / "work")
    with pytest.raises(GitError, match=r"a folder in one: give .*/work,"):
        refs.find(str(tmp_path / "work/inside"), Need())


def test_a_broken_branch_is_not_an_empty_repository(repo):
    repo.commit()
    (repo.path / "refs/heads/main").write_text("nonsense\n")
    with pytest.raises(GitError, match="corrupt"):
        refs.find(str(repo), Need())

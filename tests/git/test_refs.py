import os

import pytest

from repomine.git import heads, refs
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


def _pack(work):
    git("-C", work, "branch", "a/main")
    git("-C", work, "pack-refs", "--all")


def _pack_and_go_back(work):
    _pack(work)
    git("-C", work, "reset", "-q", "--hard", "HEAD~1")


def _alias(work):
    git("-C", work, "symbolic-ref", "refs/heads/alias", "refs/heads/main")
    git("-C", work, "symbolic-ref", "HEAD", "refs/heads/alias")


def _extend(work):
    git("-C", work, "config", "extensions.worktreeConfig", "true")


@pytest.mark.parametrize(
    ("change", "is_ordinary"),
    [
        (lambda work: None, True),
        (_pack, True),
        (_pack_and_go_back, True),
        (lambda work: git("-C", work, "checkout", "-q", "-b", "topic/new", "HEAD~1"), True),
        (lambda work: git("-C", work, "checkout", "-q", "--detach", "HEAD~1"), False),
        (_alias, False),
        (_extend, False),
    ],
)
def test_head_is_read_as_git_reads_it(repo, tmp_path, change, is_ordinary):
    repo.commit()
    repo.commit()
    work = tmp_path / "work"
    git("clone", "-q", repo, work)
    change(work)
    commit, name = git("-C", work, "rev-parse", "HEAD", "--abbrev-ref", "HEAD").decode().split()
    for path in (work, work / ".git"):
        assert (heads.of_ordinary(str(path)) is not None) == is_ordinary
        found = refs.find(str(path), Need())
        assert found.git_dir.samefile(work / ".git")
        assert found.refs == {"HEAD": commit}
        assert found.branch == (None if name == "HEAD" else name)


def test_git_judges_a_repository_of_another_user_or_of_an_unknown_format(repo, tmp_path, monkeypatch):
    repo.commit()
    bare = tmp_path / "bare"
    git("clone", "-q", "--bare", repo, bare)
    assert heads.of_ordinary(str(bare))
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: bare.stat().st_uid + 1)
        assert heads.of_ordinary(str(bare)) is None
    git("-C", bare, "config", "core.repositoryFormatVersion", "7")
    with pytest.raises(GitError, match="version"):
        refs.find(str(bare), Need())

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
    store, known = open_store(repo), refs.find(str(repo), Need(tags=True)).refs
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

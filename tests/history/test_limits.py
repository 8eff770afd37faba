"""What is too large or broken fails by itself, and the commits around it are still read."""

import pytest

from repomine.git import blame_command, diff_tree, history, line_diffs, store
from repomine.git.process import GitError, LimitError
from repomine.history import changes


def nested(repo, depth):
    id = repo.tree([("100644", "d", repo.write("blob", b"x\n"))])
    for _ in range(depth - 1):
        id = repo.tree([("40000", "d", id)])
    return id


def empty_bomb(repo):
    id = repo.tree([])
    for _ in range(12):
        id = repo.tree([("40000", str(index), id) for index in range(10)])
    return id


def repeated_names(repo):
    id = repo.tree([("100644", "same", repo.write("blob", b"x\n"))] * 10)
    for _ in range(11):
        id = repo.tree([("40000", "same", id)] * 10)
    return id


def changed(repo):
    found = []
    for commit in repo.commits():
        try:
            found.append([change.added for change in commit.changes()])
        except GitError as error:
            found.append(error)
    return found


def kinds(answers):
    return [type(answer) if isinstance(answer, GitError) else None for answer in answers]


@pytest.mark.parametrize(
    "tree, limit",
    [
        (lambda repo: repo.bomb(), "1,000,000 paths"),
        (empty_bomb, "1,000,000 paths"),
        (repeated_names, "1,000,000 paths"),
        (lambda repo: nested(repo, 300), "256 folders"),
        (lambda repo: nested(repo, 5000), "256 folders"),
    ],
)
def test_a_monstrous_tree_is_refused(repo, opened, tree, limit):
    repo.commit({"a": "1\n"})
    repo.commit(tree=tree(repo))
    repo.commit({"a": "2\n"})
    repo.commit({"a": "3\n"})
    mined = opened(repo)
    history = mined._access.history
    commits = list(mined.commits())
    found = changed(mined)
    assert kinds(found) == [None, LimitError, LimitError, None]
    assert limit in str(found[1])
    assert kinds(changes.deltas(history, repo.commits)) == [None, LimitError, None, None]
    assert kinds(changes.deltas(history, repo.commits[1:])) == [LimitError, None, None]
    with pytest.raises(LimitError, match=limit):
        _ = commits[1].patch
    # The later commits are counted again. What was written in the gap has no label.
    with pytest.warns(UserWarning, match=limit):
        alive = list(mined.alive(mined.snapshots(), lambda commit: commit.id))
    assert [counted.lines for counted in alive] == [{repo.commits[0]: 1}, {}, {None: 1}, {repo.tip: 1}]
    assert [limit in counted.failed.get("", "") for counted in alive] == [False, True, False, False]


def test_a_bomb_in_a_merge_is_refused(repo, opened):
    root = repo.commit({"a": "1\n"})
    repo.commit(parents=[root, repo.commit({"b": "1\n"})], tree=repo.bomb())
    assert kinds(changed(opened(repo))) == [None, None, LimitError]


def test_blame_gives_up_on_a_bomb_in_its_way(repo, open_store, monkeypatch):
    monkeypatch.setattr(blame_command, "MAX_BLAME", 50 * 2**20)
    repo.commit(tree=repo.bomb())
    repo.commit({"a": "1\n"})
    with pytest.raises(LimitError, match="50 MiB"):
        blame_command.blame(open_store(repo), repo.tip, b"a")


def test_a_file_beyond_the_limit_is_named_not_called_binary(repo, opened):
    huge = repo.write("blob", b"\n" * (store.MAX_BLOB + 1))
    repo.commit({"huge": ("100644", huge), "image": b"\0", "small": "1\n"})
    mined = opened(repo)
    objects = mined._access.store
    small = repo.files[repo.tip][b"small"][1]
    assert kinds(objects.read_many([small, huge, small])) == [None, LimitError, None]
    pairs = [(None, small), (small, huge), (small, None)]
    assert kinds(line_diffs.edits(objects, pairs)) == [None, LimitError, None]
    large, *others = mined.commit("main").changes()
    assert [change.added for change in others] == [None, 1]
    for attribute in ("added", "diff"):
        with pytest.raises(LimitError, match="128 MiB"):
            getattr(large, attribute)
    (alive,) = mined.alive([mined.tip], lambda commit: "all")
    assert (alive.lines, list(alive.failed)) == ({"all": 1}, ["huge"])
    assert not objects.damaged


def test_a_patch_beyond_the_limit_is_refused(repo, opened, monkeypatch):
    monkeypatch.setattr(diff_tree, "MAX_DIFF", 100_000)
    repo.commit({str(name): "line\n" * 1000 for name in range(100)})
    with pytest.raises(LimitError, match="100,000 bytes"):
        _ = opened(repo).commit("main").patch


DAMAGES = {
    "absent": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "garbage": lambda path: path.write_bytes(b"garbage" * 9),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_corrupt_blob_fails_alone(repo, opened, damage):
    for name in "abc":
        repo.commit({name: "".join(f"{name}{number}\n" for number in range(99))})
    ids = [id for _, id in repo.files[repo.tip].values()]
    DAMAGES[damage](repo.object_file(ids[1]))
    mined = opened(repo)
    objects = mined._access.store
    assert kinds(objects.read_many(ids)) == [None, GitError, None]
    pairs = [(ids[0], ids[2]), (ids[0], ids[1]), (ids[2], ids[0])]
    assert kinds(line_diffs.count(objects, pairs)) == [None, GitError, None]
    assert kinds(changed(mined)) == [None, GitError, None]
    assert objects.damaged


def test_a_file_is_counted_again_after_an_unreadable_version(repo, opened):
    for count in range(1, 5):
        repo.commit({"a": "".join(f"{number}\n" for number in range(count)), "b": "b\n"})
    repo.object_file(repo.files[repo.commits[1]][b"a"][1]).unlink()
    mined = opened(repo)
    with pytest.warns(UserWarning, match="corrupt"):
        (alive,) = mined.alive([mined.tip], lambda commit: commit.id)
    assert alive.lines == {repo.commits[0]: 1, None: 3, repo.tip: 1}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("which", [0, 1])
def test_a_corrupt_tree_is_never_read_as_empty(repo, opened, damage, which):
    for name in "abcd":
        repo.commit({name: name})
    tree = repo.git("rev-parse", f"{repo.commits[which]}^{{tree}}").decode().strip()
    DAMAGES[damage](repo.object_file(tree))
    mined = opened(repo)
    assert kinds(changed(mined)) == [GitError if place in (which, which + 1) else None for place in range(4)]
    deltas = changes.deltas(mined._access.history, repo.commits)
    assert kinds(deltas) == [GitError if place == which else None for place in range(4)]


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_corrupt_commit_does_not_shorten_the_history(repo, open_store, damage):
    for name in "abc":
        repo.commit({name: name})
    DAMAGES[damage](repo.object_file(repo.commits[1]))
    with pytest.raises(GitError, match="corrupt"):
        history.walk(open_store(repo), [repo.tip])

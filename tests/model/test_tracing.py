import repomine as rm
from tests.history.test_moves import code
from tests.repos import random_history


def test_lines_that_only_moved_are_told_from_those_that_were_written(repo, opened):
    start = repo.commit({"a": code("keep", 3) + code("wander", 2) + "x = 1\n"})
    second = repo.commit({"a": code("keep", 3) + code("wander", 2) + "x = 1\ndoomed\n"})
    repo.commit(
        {"a": code("keep", 3) + "  x = 1\n", "b": "new\n" + code("wander", 2) + "new\n" + code("keep", 2)}
    )
    for traced in opened(repo).trace(range=f"{second}..main"):
        a, b = traced.commit.changes()
        assert (traced.moved_in(a), traced.written(a), traced.moved_out(a)) == ({4}, set(), {4, 5, 6})
        assert (traced.moved_in(b), traced.written(b), traced.moved_out(b)) == ({2, 3}, {1, 4}, set())
        origins = {line: commit.id for line, commit in traced.origins(a).items()}
    assert origins == {4: start, 5: start, 6: start, 7: second}


def test_commits_come_as_they_do_untraced(tmp_path, opened):
    mined = opened(random_history(tmp_path / "r", 3, 50))
    for options in [{}, {"first_parent": True}, {"merges": False}, {"sample": 7}, {"path": "*.js"}]:
        traced = [traced.commit.id for traced in mined.trace(**options)]
        assert traced == [commit.id for commit in mined.commits(**options)]


def test_a_file_is_split_off_when_half_of_it_was_taken_out_of_others(repo, opened):
    repo.commit({"a": code("a", 20) + code("part", 4) + code("bit", 2), "old": code("x", 9) + code("y", 9)})
    parts = {"part": code("part", 4) + "new\n", "bit": code("bit", 2) + code("new", 3), "copy": code("a", 9)}
    split = repo.commit({"a": code("a", 20), **parts})
    halved = repo.commit({"old": None, "x": code("x", 9) + code("y", 2), "y": code("x", 2) + code("y", 9)})
    repo.commit({"x": None, "renamed": code("x", 9)})
    mined = opened(repo)
    expected = [rm.Split(split, "part", "a"), rm.Split(halved, "x", "old"), rm.Split(halved, "y", "old")]
    assert mined.splits(mined.tip) == expected
    assert mined.splits(mined.tip, start={halved, repo.tip}) == expected[1:]
    assert mined.splits(mined.tip, start=set()) == []

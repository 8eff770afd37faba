import repomine as rm
from repomine.studies import shared
from tests.repos import Repository


def corpus(folder):
    origin, fork, copier, stranger = (Repository(folder / name) for name in ("a", "b", "c", "d"))
    for repo in (origin, fork):
        repo.commit({"LICENSE": "MIT\n", "util.py": "useful\n", "__init__.py": ""}, time="2019-01-01")
        repo.commit({"util.py": "better\n"})
    fork.commit({"own.py": "own\n"})
    copier.commit({"LICENSE": "MIT\n", "lib/copy.py": "useful\n"})
    copier.commit({"lib/copy.py": None, "again.py": "useful\n"})
    stranger.commit({"COPYING": "MIT\n", "__init__.py": ""})
    return origin, fork, copier, stranger


def cells(rows, *columns):
    """A repository stands there by its folder's one letter."""

    def cell(row, name):
        return row[name][-1] if name in ("repo", "other") else row[name]

    return [tuple(cell(row, name) for name in columns) for row in rows]


def test_forks_and_copies_are_found_without_reading_a_file(tmp_path, mine):
    repos = corpus(tmp_path)
    origin = repos[0]
    _, useful = origin.files[origin.commits[0]][b"util.py"]
    for repo in repos:
        for _, blob in {entry for files in repo.files.values() for entry in files.values()}:
            repo.object_file(blob).unlink()
    found = mine(shared.study(rm.repos(*repos), common=3))
    assert not found["failures"]
    pairs = [("a", "b", 2, 2), ("a", "c", 0, 1), ("b", "c", 0, 1)]
    assert cells(found["pairs"], "repo", "other", "commits", "blobs") == pairs
    assert cells(found["commits"], "commit", "repo") == [
        (commit, name) for commit in origin.commits for name in "ab"
    ]
    copies = cells([row for row in found["blobs"] if row["blob"] == useful], "repo", "path", "repos")
    assert copies == [("a", "util.py", 3), ("b", "util.py", 3), ("c", "lib/copy.py", 3)]
    assert sorted({row["repos"] for row in found["blobs"]}) == [2, 3, 4]

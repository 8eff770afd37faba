import random

import pytest

from repomine.git import history
from tests.repos import git, random_history


def test_a_walk_equals_git_log_and_puts_parents_first(tmp_path, open_store):
    repo = random_history(tmp_path / "r", 1, 60)
    commits = history.walk(open_store(repo), [repo.tip])
    rows = [line.split() for line in repo.git("log", "--format=%H %ct %P").decode().splitlines()]
    assert sorted(commits) == sorted((id, int(time), tuple(parents)) for id, time, *parents in rows)
    place = {commit.id: index for index, commit in enumerate(commits)}
    assert all(place[parent] < place[commit.id] for commit in commits for parent in commit.parents)


def test_first_parent_lines_of_several_tips_put_parents_first_whatever_the_clocks(repo, open_store):
    ids = [repo.commit(time=time) for time in (300, 900, 100)]
    assert [commit.id for commit in history.walk(open_store(repo), ids, first_parent=True)] == ids


def test_details_keep_bytes_and_follow_the_tips_mailmap(repo, opened):
    repo.commit({}, b"caf\xe9\n\nbody", author=b"Ren\xe9 <old@example.org>", zone="-0330", time=7200)
    repo.commit({".mailmap": "Real <real@example.org> <old@example.org>\n"}, author=" <>", zone="+51800")
    first, tip = (commit.raw for commit in opened(repo).commits())
    assert first.author == (b"Real", b"real@example.org", b"Ren\xe9", b"old@example.org", 7200, -210)
    assert first.message == b"caf\xe9\n\nbody\n"
    assert tip.author.name == tip.author.recorded_name == b""
    assert tip.author.email == tip.author.recorded_email == b""
    assert tip.author.time == 10800


@pytest.mark.parametrize("seed", range(8))
def test_a_mailmap_applies_as_in_git(repo, opened, seed):
    chance = random.Random(seed)
    names = ["", "Ann", "ANN", " Bo Bo ", "É", "#"]
    emails = ["a@x", "A@X", "b@x", "c", ""]

    def person():
        return f"{chance.choice(names)} <{chance.choice(emails)}>"

    def mailmap_line():
        line = chance.choice(["", "", "#"]) + person()
        if chance.random() < 0.6:
            line += person()
        return line + chance.choice(["", "\r", " # note", " <"])

    for _ in range(30):
        repo.commit(author=person())
    repo.commit({".mailmap": "\n".join(mailmap_line() for _ in range(8))})
    expected = repo.git("log", "--reverse", "--format=%aN <%aE>").decode().splitlines()
    assert [f"{commit.author_name} <{commit.author_email}>" for commit in opened(repo).commits()] == expected


def test_a_declared_encoding_is_converted(repo, open_store):
    person = "A <a@example.org> 1 +0000"
    header = f"tree {repo.tree([])}\nauthor {person}\ncommitter {person}\nencoding ISO-8859-1\n\n"
    repo.branch("main", repo.write("commit", header.encode() + b"caf\xe9\n"))
    assert history.read(open_store(repo), [repo.tip])[0].message == "café\n".encode()


def test_malformed_people_and_dates_do_not_lose_the_commit(repo, open_store):
    parent = ""
    for person in (
        "nobody",
        "A <a@x>",
        "A <a@x> -5 +0000",
        "A <a@x> 1e9 +0",
        f"A <a@x> {10**30} +0000",
        "<> 5",
    ):
        content = f"tree {repo.tree([])}\n{parent}author {person}\ncommitter {person}\n\nzero\0inside\n"
        repo.branch("main", repo.write("commit", content.encode()))
        parent = f"parent {repo.tip}\n"
    store = open_store(repo)
    ids = [commit.id for commit in history.walk(store, [repo.tip])]
    assert len(ids) == 6
    found = history.read(store, ids)
    assert len(found) == 6
    assert found[0] == history.Recorded(
        author_name=b"",
        author_email=b"",
        author_time=None,
        author_offset=None,
        committer_name=b"",
        committer_email=b"",
        committer_time=None,
        committer_offset=None,
        message=b"zero",
    )


def test_a_shallow_boundary_is_told_from_a_root(repo, tmp_path, opened):
    commits = [repo.commit({"a": str(number)}) for number in range(3)]
    for depth, cut in ((2, [commits[1]]), (3, [])):
        git("clone", "-q", "--bare", f"--depth={depth}", repo.url, tmp_path / str(depth))
        reader = opened(tmp_path / str(depth))._access.history
        assert list(filter(reader.cut_parents, commits)) == cut

from repomine.git import history
from tests.repos import git, random_history


def test_a_walk_equals_git_log_and_puts_parents_first(tmp_path, open_store):
    repo = random_history(tmp_path / "r", 1, 60)
    links = history.walk(open_store(repo), [repo.tip])
    rows = [line.split() for line in repo.git("log", "--format=%H %ct %P").decode().splitlines()]
    assert sorted(links) == sorted((row[0], int(row[1]), tuple(row[2:])) for row in rows)
    place = {link.id: index for index, link in enumerate(links)}
    assert all(place[parent] < place[link.id] for link in links for parent in link.parents)


def test_details_keep_bytes_and_follow_the_tips_mailmap(repo, open_store):
    first = repo.commit({}, b"caf\xe9\n\nbody", author=b"Ren\xe9 <old@example.org>", zone="-0330", time=7200)
    repo.commit({".mailmap": "Real <real@example.org> <old@example.org>\n"}, author=" <>", zone="+51800")
    store = open_store(repo)
    found = history.details(store, repo.commits, repo.tip)
    assert found[first].author == (b"Real", b"real@example.org", b"Ren\xe9", b"old@example.org", 7200, -210)
    assert found[first].message == b"caf\xe9\n\nbody\n"
    assert found[repo.tip].author[:5] == (b"", b"", b"", b"", 10800)
    assert history.details(store, [], repo.tip) == {}


def test_a_declared_encoding_is_converted(repo, open_store):
    person = "A <a@example.org> 1 +0000"
    header = f"tree {repo.tree([])}\nauthor {person}\ncommitter {person}\nencoding ISO-8859-1\n\n"
    repo.branch("main", repo.write("commit", header.encode() + b"caf\xe9\n"))
    assert history.details(open_store(repo), [repo.tip], repo.tip)[repo.tip].message == "café\n".encode()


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
    ids = [link.id for link in history.walk(store, [repo.tip])]
    assert len(ids) == 6
    details = history.details(store, ids, repo.tip)
    assert list(details) == ids
    assert details[ids[0]][:2] == (history.Person(b"", b"", b"", b"", None, None),) * 2


def test_a_shallow_boundary_is_told_from_a_root(repo, tmp_path, open_store):
    commits = [repo.commit({"a": str(number)}) for number in range(3)]
    for depth, cut in ((2, [commits[1]]), (3, [])):
        git("clone", "-q", "--bare", f"--depth={depth}", repo.url, tmp_path / str(depth))
        store = open_store(tmp_path / str(depth))
        assert history.cut_points(store, history.walk(store, [repo.tip])) == cut

from collections import Counter

import repomine as rm
from tests.repos import git, random_history

OLD = "Old Hand <old@x.org>"
ANN = "Ann Lee <ann@x.org>"
BO = "Bo Chan <bo@x.org>"
BOT = "renovate[bot] <r@x.org>"


def code(name, count):
    return "".join(f"{name}_{n} = compute_the_value_of({name!r}, position={n})\n" for n in range(count))


def append(repo, path, author, times, time="2020-01-01", others=()):
    """Each commit adds one line."""
    for _ in range(times):
        content = repo.contents[repo.files[repo.tip][path.encode()].id].decode()
        line = f"added_{len(repo.commits)} = 1\n"
        repo.commit({path: content + line} | dict.fromkeys(others, line), author=author, time=time)


def owners(mine, repo, *columns, **options):
    rows = mine(rm.study("owners", repo, **options), f"out-{'-'.join(options)}", debug=True)["owners"]
    return {row["path"]: tuple(row[column] for column in columns) for row in rows}


def test_the_owner_may_have_left_but_the_maintainer_has_not(repo, mine):
    repo.commit({"src/a.py": code("a", 15), "src/calm.py": code("c", 4)}, author=OLD, time="2012-01-01")
    append(repo, "src/a.py", OLD, 5, "2018-06-01")
    append(repo, "src/a.py", ANN, 3)
    append(repo, "src/a.py", BO, 2)
    append(repo, "src/calm.py", BO, 1)
    columns = "is_folder", "lines", "owner", "owner_share", "maintainer", "recent_commits", "inactive_share"
    folder = (True, 30, "Old Hand", 0.8, "Ann Lee", 11, 0.8)
    assert owners(mine, repo, *columns) == {
        "": folder,
        "src": folder,
        "src/a.py": (False, 25, "Old Hand", 0.8, "Ann Lee", 10, 0.8),
        "src/calm.py": (False, 5, "Old Hand", 0.8, "Ann Lee", 1, 0.8),
    }
    found = owners(mine, repo, "owner_person", "maintainer_person", "maintainer_share", "stands_in")
    assert found["src/a.py"] == ("old@x.org", "ann@x.org", 0.3, False)
    assert found["src/calm.py"] == ("old@x.org", "ann@x.org", 0, True)
    last_time, is_active = owners(mine, repo, "owner_last_time", "owner_active")[""]
    assert (last_time.year, is_active) == (2018, False)
    assert owners(mine, repo, "maintainer", "inactive_share", until=2018)[""] == ("Old Hand", 0)


def test_sweeping_commits_and_bots_make_no_maintainer_and_lines_break_a_tie(repo, mine):
    repo.commit({"a.py": "", "package.json": code("p", 3)}, author=BOT, time="2020-01-01")
    append(repo, "package.json", BOT, 4)
    append(repo, "a.py", BO, 4, others=[f"many/{n}" for n in range(30)])
    found = owners(mine, repo, "owner", "maintainer")
    assert found["package.json"] == (None, None)
    assert found["a.py"] == found[""] == ("Bo Chan", None)
    append(repo, "a.py", ANN, 3)
    append(repo, "a.py", BO, 3, others=[f"many/{n}" for n in range(29)])
    assert owners(mine, repo, "maintainer")["a.py"] == ("Bo Chan",)
    assert owners(mine, repo, "owner", "maintainer", bot="bo@")["a.py"] == ("Ann Lee", "Ann Lee")


def test_whoever_brings_in_a_library_does_not_own_the_project(repo, mine):
    repo.commit({"a.py": code("a", 2), "logo.png": b"\0"}, author=ANN)
    repo.commit({"vendor/v.py": code("v", 9), "uv.lock": code("u", 9), "logo.svg": "<g/>\n" * 9}, author=BO)
    repo.commit({"locale/de.po": code("d", 9)}, author=BO)
    found = owners(mine, repo, "lines", "owner")
    assert found[""] == (2, "Ann Lee")
    assert found["vendor"] == found["locale"] == found["uv.lock"] == (9, "Bo Chan")
    assert found["logo.png"] == (0, None)


def test_plain_lines_are_those_of_git_blame(tmp_path, mine):
    repo = random_history(tmp_path / "r", 2, odd=False)
    found = owners(mine, repo, "is_folder", "lines", "owner_share", plain=True)
    files = {path: row[1:] for path, row in found.items() if row[1] and not row[0]}
    assert files
    for path, row in files.items():
        blamed = git("-C", repo.path, "blame", "--line-porcelain", "main", "--", path).splitlines()
        lines = Counter(line for line in blamed if line.startswith(b"author-mail "))
        assert row == (lines.total(), max(lines.values()) / lines.total()), path


def test_a_file_that_is_split_off_takes_its_people_along(repo, mine):
    kept, moved = code("kept", 30), code("moved", 12)
    repo.commit({"big.py": moved + kept, "lib/other.py": ""}, author=OLD, time="2015-01-01")
    append(repo, "big.py", ANN, 3)
    append(repo, "lib/other.py", BO, 5)
    rest = repo.contents[repo.files[repo.tip][b"big.py"].id].decode().removeprefix(moved)
    repo.commit({"big.py": rest, "lib/part.py": moved}, author=BO, time="2020-02-01")
    repo.commit({"lib/part.py": None, "lib/piece.py": moved}, author=BO, time="2020-02-02")
    append(repo, "big.py", BO, 3, "2020-03-01")
    columns = "owner", "maintainer", "recent_commits", "stands_in"
    expected = ("Old Hand", "Ann Lee", 5, False)
    assert owners(mine, repo, *columns)["lib/piece.py"] == expected
    assert owners(mine, repo, *columns, path="piece.py")["lib/piece.py"] == expected
    assert owners(mine, repo, *columns, plain=True)["lib/piece.py"] == ("Bo Chan", "Bo Chan", 2, True)


def test_a_split_takes_nobody_along_from_a_file_that_later_gets_its_sources_name(repo, mine):
    kept, moved, other = code("kept", 30), code("moved", 12), code("other", 30)
    repo.commit({"other.py": other}, author=OLD, time="2015-01-01")
    repo.commit({"big.py": moved + kept}, author=OLD, time="2015-01-02")
    repo.commit({"big.py": kept, "part.py": moved}, author=BO, time="2020-01-01")
    repo.commit({"big.py": None}, author=BO, time="2020-01-02")
    repo.commit({"other.py": None, "big.py": other}, author=ANN, time="2020-01-03")
    append(repo, "big.py", ANN, 3, "2020-01-04")
    assert owners(mine, repo, "recent_commits")["part.py"] == (1,)

from collections import Counter

import pytest

import repomine as rm
from repomine.cli import main
from repomine.studies.owners import study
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


@pytest.mark.parametrize("options", [{}, {"since": "2020-12", "path": ["*.py"]}])
def test_its_tables_agree_with_files_survival_and_the_truck_factor(tmp_path, mine, options):
    repo = random_history(tmp_path / "r", 5, 60, odd=False)
    pair = "one.py", "two.py"
    for number in range(3):
        repo.commit(dict.fromkeys(pair, f"x = {number}\n"), time=max(repo.times.values()) + 1)
    repos = rm.repos(repo)
    tables = rm.study("survival", repos, every="tip", **options)
    for name in ("owners", "files", "people"):
        tables |= rm.study(name, repos, **options)
    found = mine(tables, debug=True)
    files = {row["path"]: row for row in found["owners"] if not row["is_folder"]}

    couplings = [row for row in found["coupling"] if row["path"] in files and row["other"] in files]
    couplings.sort(key=lambda row: (-row["together"], row["other"]))
    assert couplings
    for path in files:
        closest = [row for row in couplings if row["path"] == path][:5]
        assert [row for row in found["partners"] if row["path"] == path] == closest
    for row in found["files"]:
        if row["alive"]:
            assert files[row["path"]]["last_time"] == row["last_time"]

    lines = Counter()
    for row in found["contributions"]:
        if row["path"] in files:
            lines[row["person"]] += row["lines"]
    assert +lines == {row["person"]: row["lines"] for row in found["by_author"]}
    for row in found["owners"]:
        parts = [part for part in found["contributions"] if part["path"] == row["path"]]
        for column in ("lines", "recent_commits"):
            assert sum(part[column] for part in parts) == row[column]

    (factor,) = found["truck_factor"]
    orphans = [row for row in found["main_authors"] if not row["active_people"]]
    assert len(found["main_authors"]) == factor["files"]
    assert len(orphans) / factor["files"] == factor["orphaned_share"]


def test_a_folder_has_an_age_and_partners_outside_it(repo, mine):
    repo.commit({"src/a.py": code("a", 5), "vendor/v.py": code("v", 50)}, author=OLD, time="2012-01-01")
    repo.commit({"src/b.py": code("b", 1), "NEWS": ""}, author=ANN, time="2015-01-01")
    append(repo, "src/b.py", ANN, 2, "2020-01-01", others=["NEWS"])
    append(repo, "src/a.py", ANN, 2, "2021-01-01", others=["NEWS"])
    found = mine(rm.study("owners", repo), debug=True)
    ages = {row["path"]: (row["median_year"], row["is_written_here"]) for row in found["owners"]}
    assert ages["src/a.py"] == (2012, True)
    assert ages["src/b.py"] == (2020, True)
    assert ages["src"] == (2015, True)
    assert ages["vendor"] == (2012, False)
    partners = [(row["path"], row["other"], row["together"], row["confidence"]) for row in found["partners"]]
    assert [row for row in partners if row[0] == "src"] == [("src", "NEWS", 5, 5 / 6)]


def test_a_pseudonymised_package_keeps_no_name_of_one_word(repo, mine, tmp_path):
    repo.commit({"a.py": code("a", 2)}, author="solitaire <s@x.org>")
    found = mine(rm.study("owners", repo), debug=True)
    assert main(["export", str(tmp_path / "out"), str(tmp_path / "package"), "--pseudonymise"]) == 0
    package = rm.load(tmp_path / "package")
    for name in ("owners", "contributions", "main_authors"):
        assert "solitaire" in str(list(found[name]))
        assert "solitaire" not in str(list(package[name]))


def test_options_may_hold_lists(repo, mine):
    repo.commit({"a.py": code("a", 3), "b.txt": "b\n"}, author=ANN)
    tables = mine(study(rm.repos(repo), options=rm.CommitOptions(path=["*.py"])), debug=True)
    assert [row["path"] for row in tables["owners"]] == ["", "a.py"]

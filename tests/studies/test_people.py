import pytest

import repomine as rm
from repomine.cli import main

ANN = "Ann Lee <Ann@x.org>"
AT_HOME = "ann lee <a@home.org>"
BO = "Bo Chan <bo@x.org>"
CY = "Cy Diaz <cy@x.org>"


def cells(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def test_every_study_counts_the_same_persons(repo, tmp_path, mine):
    for lines, author in enumerate([ANN, AT_HOME, ANN, BO, "dependabot[bot] <d@x.org>"], 1):
        repo.commit({"a.py": "def f():" + "".join(f"\n    x{n}" for n in range(lines)) + "\n"}, author=author)

    repo.tag("v1")

    def counted(out, **flags):
        repos = rm.repos(repo)
        tables = {}
        for name in ("people", "files", "survival", "jit", "releases", "functions"):
            tables |= rm.study(name, repos, **flags)
        return mine(tables, out, debug=True)

    found = counted("guessed")
    expected = [("ann@x.org", "Ann Lee", 3), ("bo@x.org", "Bo Chan", 1), ("d@x.org", "dependabot[bot]", 1)]
    assert cells(found["people"], "person", "name", "commits") == expected
    assert cells(found["by_author"], "person", "author") == [(person, name) for person, name, _ in expected]
    assert cells(found["by_author"], "lines") == [(4,), (1,), (1,)]
    assert found["alive"][0]["authors"] == 3
    assert found["releases"][0]["authors"] == 2  # It counts no bots.
    assert cells(found["files"], "authors", "main_owner", "main_owner_name") == [(3, "ann@x.org", "Ann Lee")]
    assert cells(found["jit"], "exp", "ndev") == [(0, 0), (1, 1), (2, 1), (0, 1), (0, 2)]
    assert [row["is_bot"] for row in found["people"]] == [False, False, True]
    assert cells(found["aliases"], "email", "reason")[:2] == [
        ("Ann@x.org", "main identity"),
        ("a@home.org", "same full name"),
    ]

    file = tmp_path / "map"
    assert main(["mailmap", str(tmp_path / "guessed"), str(file)]) == 0
    assert repo.git("-c", f"mailmap.file={file}", "check-mailmap", AT_HOME).decode().strip() == ANN
    edited = "\ufeff" + file.read_text().replace(ANN, AT_HOME)
    file.write_text(edited)
    assert main(["mailmap", str(tmp_path / "guessed"), str(file)]) == 2
    assert file.read_text() == edited
    found = counted("corrected", mailmap=file)
    assert len(found["people"]) == len(found["by_author"]) == found["files"][0]["authors"] == 4
    assert found["alive"][0]["authors"] == 4
    assert found["releases"][0]["authors"] == 3
    file.write_text(f"# Mine\n\n{ANN}\nBo,bo@x.org\n")
    with pytest.raises(rm.UsageError, match="line 4"):
        counted("wrong", mailmap=file)


@pytest.mark.parametrize(("typed", "recorded"), [("\xa0", " "), (" ", "\xa0"), ("\xa0", "\xa0")])
def test_a_no_break_space_in_a_correction_is_a_space(repo, opened, typed, recorded):
    commit = repo.commit(author=BO.replace(" ", recorded, 1))
    assert opened(repo).people(f"{ANN} {BO}".replace(" ", typed))[commit].name == "Ann Lee"


def test_a_later_commit_can_join_the_authors_of_earlier_ones(repo, mine):
    for author in (ANN, "al <a@home.org>"):
        repo.commit({"a.py": author}, author=author, time="2020-01-01")
    assert mine(rm.study("files", repo, until=2020), debug=True)["files"][0]["authors"] == 2
    repo.commit(author=AT_HOME, time="2021-01-01")
    assert mine(rm.study("files", repo, until=2020), debug=True)["files"][0]["authors"] == 1


def test_the_truck_factor(repo, mine):
    def truck():
        return cells(
            mine(rm.study("people", repo), debug=True)["truck_factor"], "truck_factor", "people", "files"
        )

    for author, count in ((ANN, 3), (BO, 2), (CY, 1)):
        repo.commit({f"{author[0]}{n}.py": f"{author} {n}\n" for n in range(count)}, author=author)
    vendored = {f"vendor/{number}.py": "" for number in range(9)}
    prose = {f"{number}.md": "" for number in range(9)}
    repo.commit(vendored | prose, author=CY)
    repo.commit({"A0.py": None, "moved.py": f"{ANN} 0\n"}, author="tidy[bot] <t@x.org>")
    assert truck() == [(2, ["ann@x.org", "bo@x.org"], 6)]  # Without Ann, exactly half is still known.
    # After 9 changes the creator has 3.65 and the other 4.77: a ratio of 0.77. After 10, it is 0.73.
    for edit in range(9):
        repo.commit({"B0.py": f"{edit}\n", "B1.py": f"{edit}\n"}, author=ANN)
    assert truck() == [(2, ["ann@x.org", "bo@x.org"], 6)]
    repo.commit({"B0.py": "last\n"}, author=ANN)
    assert truck() == [(1, ["ann@x.org"], 6)]


def test_the_truck_factor_knows_who_has_left_and_who_created_a_file(repo, mine):
    def truck(out, **options):
        rows = mine(rm.study("people", repo, **options), out, debug=True)["truck_factor"]
        return cells(rows, "names", "active_truck_factor", "active_people", "active_names", "orphaned_share")

    files = {ANN: ["a.py", "b.py"], BO: ["c.py", "d.py"]}
    for author, year in ((ANN, 2015), (BO, 2020)):
        for day in (1, 2):
            repo.commit(
                {path: f"{path} {day}" for path in files[author]}, author=author, time=f"{year}-01-0{day}"
            )
    repo.tag("v1")
    repo.commit(dict.fromkeys(files[ANN] + files[BO], "swept"), author=CY, time="2020-06-01")
    expected = [(["Ann Lee", "Bo Chan"], 1, ["bo@x.org"], ["Bo Chan"], 0.5)]
    assert truck("all") == truck("since", since="2020-05") == truck("range", range="v1..") == expected
    repo.commit(author=CY, time="2021-03-01")
    assert truck("later") == [(["Ann Lee", "Bo Chan"], 0, [], [], 1)]
    assert truck("until", until=2020) == expected


def test_co_authors_are_people_and_agents_are_not(repo, mine):
    def helped_by(*identities):
        return "Pair\n\n" + "".join(f"Co-authored-by: {identity}\n" for identity in identities)

    repo.commit(author=BO, time="2015-01-01")
    repo.commit(author="Di Eng <di@x.org>", time="2015-02-01")
    repo.commit(author="Wrong Clock <w@x.org>", time="2099-01-01")
    repo.commit(author="Di Eng <di@x.org>", time="2015-03-01")
    repo.commit(author="Claude <noreply@anthropic.com>", time="2020-01-01")
    message = helped_by(AT_HOME, BO, "Bo Chan <b@y.org>", CY, "Claude Opus 4 <noreply@anthropic.com>")
    repo.commit(message=message, author=ANN, time="2020-02-01")
    people = mine(rm.study("people", repo), debug=True)["people"]
    assert cells(people, "name", "commits", "co_authored", "active", "is_bot") == [
        ("Di Eng", 2, 0, False, False),
        ("Claude", 1, 1, False, True),
        ("Ann Lee", 1, 0, True, False),
        ("Bo Chan", 1, 1, True, False),
        ("Wrong Clock", 1, 0, False, False),
        ("Cy Diaz", 0, 1, True, False),
    ]


def test_co_authors_bots_and_agents_are_columns_of_commits(repo, mine):
    repo.commit(message=f"Pair\n\nCo-Authored-By: {BO}\nco-authored-by: Zoë <z@x.org>\n")
    repo.commit(author="renovate <r@x.org>")
    repo.commit(message="Change\n\nMade-with: Cursor\n")
    repo.commit(author="Cursor Agent <cursoragent@cursor.com>")
    repo.commit(author=CY)
    commits = rm.repos(repo).commits(bot_patterns="^cy ")
    found = mine({"bulk": commits, "each": commits.where(lambda commit: True)}, debug=True)
    pair = [{"name": "Bo Chan", "email": "bo@x.org"}, {"name": "Zoë", "email": "z@x.org"}]
    assert cells(found["bulk"], "co_authors", "is_bot", "agent", "agent_evidence") == [
        (pair, False, None, None),
        ([], True, None, None),
        ([], False, "Cursor", "trailer"),
        ([], True, "Cursor", "author"),
        ([], True, None, None),
    ]
    assert found["each"] == found["bulk"]


def test_one_flag_names_a_further_bot_for_commits_and_for_persons(repo, tmp_path):
    def people(out, *flags):
        assert (
            main(["run", "people", str(repo), f"--out={tmp_path / out}", "--slots=1", "--quiet", *flags]) == 0
        )
        return cells(rm.load(tmp_path / out)["people"], "name", "is_bot")

    repo.commit(author=ANN)
    repo.commit(author="Nightly [ops] <n@x.org>")
    assert people("marked", "--bot=nightly [ops]") == [("Ann Lee", False), ("Nightly [ops]", True)]
    assert people("skipped", "--bot=<n@", "--skip-bots") == [("Ann Lee", False)]
    for wrong in ("(", ""):
        with pytest.raises(rm.UsageError, match=r"regular expression|no pattern"):
            rm.study("people", repo, bot=wrong)

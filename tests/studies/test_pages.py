"""What the pages of the built-in studies say, against histories whose answers are known."""

from operator import itemgetter

import pytest

import repomine as rm
from repomine.report.pages import any_table
from repomine.studies import BUILT_IN
from tests.report.reading import Made, Report, results
from tests.repos import Repository

# A chart, and a sentence of one repository's page.
SHOWN = {
    "overview": (
        "Change against complexity",
        "The top hot spot is a.py, with 3 commits in the last two years and 1 decision in its functions.",
    ),
    "owners": (
        "Who owns the most files",
        "9 living lines of code, prose and data, Ann wrote the most (100%).",
    ),
    "commits": ("When commits are written", "From January 2020 to March 2020 there were 3 commits."),
    "changes": ("Lines added and deleted per day, without merges", "added 13 lines and deleted 4"),
    "diffs": ("Lines in the table per day, without merges", "13 added and 4 deleted lines, from 3 commits"),
    "agents": ("Commits per month, by agent", "No coding agent's signature is in the 3 commits."),
    "lines": ("Lines by language", "The latest snapshot has 9 lines: 78% Python and 22% "),
    "sloc": ("Comments by language", "the number of lines of code is unchanged."),
    "files": ("Files that change together", "The strongest coupling is that of a.py with b.py."),
    "survival": ("Lines alive, by their author", "Of the 9 lines alive today, 100% date from 2020."),
    "szz": ("Age of a line when it was fixed", "The lines of 2 of 3 fixes lead back to 2 commits."),
    "people": (
        "Newcomers per day",
        "The truck factor is 1: without Ann, more than half of the 2 source files",
    ),
    "jit": ("Buggy commits by their size", "Later fixes lead back to 2 of 3 commits, or 67%."),
    "shared": ("Commits in common", "have the most in common: 3 commits and 7 file contents."),
    "complexity": ("Mean complexity of a function", "The most complex function is f in a.py:2"),
    "functions": ("Changes to functions per day", "added 2 functions, deleted 0, and made 4 changes"),
    "warnings": ("Warnings by rule", "The latest snapshot has 2 warnings: 100% F401."),
    "syntax": ("Matches by capture", "The file with the most matches is b.py, which has 4."),
    "dependencies": (
        "Packages that occur together",
        "1 file declares 2 packages for run time, and no others.",
    ),
    "releases": ("Time from a commit to its release", "The only release is v1, of 2020-03-15."),
    "technologies": ("Technologies that occur together", "found OS in 2 files and X in 1 file."),
}
OPTIONS = {
    "complexity": {"touched": True},
    "dependencies": {"history": True},
    "warnings": {"findings": True},
    "syntax": {"language": "python", "query": "(identifier) @name", "matches": True},
    "technologies": {"table": "signs.csv"},
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(any_table, "describe")  # No built-in table may be left to a guess.


def drawn(study, *repos, **options):
    rm.run(rm.study(study, rm.repos(*repos), **options), study, debug=True, quiet=True)
    return Report(study)


@pytest.mark.parametrize("study", SHOWN)  # The tests of `issues` try its page, since it needs a tracker.
def test_each_built_in_study_has_findings_and_a_picture(study, tmp_path):
    forks = [Repository(tmp_path / name) for name in ("one", "two")]
    for repo in forks:
        for month in (1, 2, 3):
            code = f"import os\ndef f():\n    return f or {month}\n"
            files = {"a.py": code, "b.py": code + "x = 1\n", "requirements.txt": "flask\nrich\n"}
            repo.commit(files, "Fix it", time=f"2020-0{month}-15", author="Ann <ann@example.org>")
        repo.tag("v1")
    (tmp_path / "signs.csv").write_text("technology,keyword,extension\nOS,import os,py\nX,x =,py\n")
    report = drawn(study, *forks, **OPTIONS.get(study, {}))
    chart, sentence = SHOWN[study]
    own = report.of(str(forks[1]))
    assert chart in report.charts and report.findings
    assert sentence in " ".join(own.findings)
    assert "could not be drawn" not in report.text + own.text


def test_prose_and_data_are_not_counted_as_code(repo):
    repo.commit({"a.py": "x = 1\n" * 2, "guide.md": "Words.\n" * 9, "data.json": "1\n"})
    assert drawn("sloc", repo).findings[:2] == [
        "The latest snapshot has 2 lines of code: 100% Python.",
        "Prose, data and files of no known language have 10 lines: 90% Markdown and 10% JSON.",
    ]


@pytest.mark.parametrize("study", [name for name in BUILT_IN if name not in ("issues", *OPTIONS)])
def test_a_repository_with_next_to_nothing_has_a_page(study, tmp_path):
    Repository(tmp_path / "bot").commit({"a.png": b"\0"}, author="x[bot] <x@example.org>", time=0)
    report = drawn(study, Repository(tmp_path / "empty"), tmp_path / "bot")
    for shown in report, *map(report.of, report.choices):
        assert "could not be drawn" not in shown.text
        assert "None" not in " ".join([*shown.findings, *shown.figures.values()])


def test_deleted_and_renamed_files_are_told_apart(tmp_path):
    repo = Repository(tmp_path / "r")
    text = "".join(f"{line}\n" for line in range(20))
    for turn in range(5):
        repo.commit(
            {"gone.py": f"x = {turn}\n", "old.py": f"{text}{turn}\n", "back.py": f"y = {turn // 4}\n"}
        )
    repo.commit({"gone.py": None, "back.py": None, "old.py": None, "new.py": f"{text}4\n"})
    repo.commit({"new.py": text, "back.py": "z\n"}, author="Bo <bo@example.org>")
    paths = drawn("changes", repo).rows("Paths changed most often")
    fates = {"gone.py": "deleted", "old.py": "renamed to new.py", "new.py": "", "back.py": ""}
    assert {row["path"]: row["since then"] for row in paths} == fates
    report = drawn("files", repo)
    ranked = [(row["file"], row["commits"]) for row in report.rows("Files changed most often")]
    followed = repo.git("log", "--follow", "--oneline", "--", "new.py").splitlines()
    assert ranked[0] == ("new.py", str(len(followed)))
    assert "gone.py" not in str(
        [ranked, report.findings, report.tables["The strongest couplings"], report.charts]
    )


def test_hot_spots_name_their_owners_and_leave_tests_out(tmp_path):
    repo = Repository(tmp_path / "r")
    branches = "def f(x):\n" + "    if x: x += 1\n" * 9
    for turn in range(4):
        files = {"tests/test_a.py": 3 * branches + f"# {turn}\n", "easy.py": f"def g(): return g or {turn}\n"}
        repo.commit(files, author="Ann Lee <ann@example.org>")
    repo.commit({"src/hard.py": branches}, author="Bo Yu <bo@example.org>")
    rows = drawn("overview", repo).rows("Files that are both complex and often changed")
    assert [(row["file"], row["score"], row["owner"], row["their share"]) for row in rows] == [
        ("src/hard.py", "9", "Bo Yu", "100%"),
        ("easy.py", "4", "Ann Lee", "100%"),
    ]


def test_a_maintainer_who_only_stands_in_is_called_so(repo):
    for name in "abc":
        repo.commit({f"{name}.txt": name}, author="Ann Lee <ann@example.org>")
    for turn in range(3):
        repo.commit({"docs/notes.md": f"{turn}\n"}, author="Cy Diaz <cy@example.org>")
    repo.commit({"d.txt": "d"}, author="Ann Lee <ann@example.org>")
    repo.commit({"it's.py": "def f(x): return x or 1\n"}, author="Bo Yu <bo@example.org>")
    findings = drawn("overview", repo).findings
    assert (
        "No active person has changed it regularly, so its folder's maintainer, Ann Lee, stands in. "
        "Its owner is Bo Yu, who wrote 100% of its lines."
    ) in findings
    assert (
        "The files have 2 maintainers, led by Ann Lee (5 files) and Cy Diaz (1 file). "
        "For 5 of their 6 files, that is only through the folder."
    ) in findings


def test_a_file_without_decisions_is_no_hot_spot(repo):
    repo.commit({"a.py": "def f(x): return x or 1\n"}, time="2015-01-01")
    repo.commit({"ci.yml": "on: push\n"}, time="2020-01-01")
    findings = drawn("overview", repo).findings
    assert "The file changed most often in that time is ci.yml, in 1 commit." in findings
    assert "top hot spot" not in " ".join(findings)


@pytest.mark.parametrize(
    ("every", "sentence"),
    [
        ("commit", "Since 2020-06-20, the number of lines has risen from 25 to 45, by 80%."),
        ("tip", None),
        ("month", "Since June 2020, the number of lines has risen from 35 to 45, by 29%."),
        ("year", "Since the end of 2020, the number of lines has fallen from 55 to 45, by 18%."),
    ],
)
def test_growth_is_over_the_last_year_and_counts_quiet_repositories(tmp_path, every, sentence):
    busy = Repository(tmp_path / "busy")
    quiet = Repository(tmp_path / "quiet")
    days = {"2019-01-01": 10, "2020-06-19": 20, "2020-06-21": 30, "2020-12-01": 50, "2021-06-20": 40}
    for day, lines in days.items():
        busy.commit({"a.py": "x\n" * lines}, time=day)
    quiet.commit({"b.c": "x\n" * 5}, time="2018-01-01")
    report = drawn("lines", busy, quiet, every=every)
    assert report.findings == [
        "The latest snapshots have 45 lines: 89% Python and 11% C.",
        *filter(None, [sentence]),
    ]


def test_a_tie_for_the_lead_is_said(tmp_path):
    query = """SELECT 'r' AS repo, 'a.py' AS path, unnest(['f', 'g']) AS function, 1 AS line,
        3 AS commits, 1 AS authors"""
    assert (
        Report(results(tmp_path / "out", alive=Made("functions", query)))
        .findings[0]
        .endswith("That is a tie with 1 other.")
    )


def test_an_empty_table_is_no_finding_where_something_failed(tmp_path):
    issues = """SELECT 'r' AS repo, 1 AS number, '' AS title, '' AS author,
        now() AS created_time, now() AS closed_time LIMIT 0"""
    failure = "SELECT 'r' AS repo, '' AS commit, '' AS path, 'issues' AS step, 'no token' AS reason"
    assert Report(results(tmp_path / "a", issues=Made("issues", issues))).findings == ["There are no issues."]
    assert Report(results(tmp_path / "b", issues=Made("issues", issues), failures=failure)).findings == []


def test_recent_activity_is_held_against_the_year_before(tmp_path):
    months = "unnest(['2019-05', '2019-06', '2020-05', '2020-06', '2021-05']) AS period"
    query = f"SELECT 'r' AS repo, {months}, unnest([1, 2, 4, 8, 16]) AS commits, 1 AS authors"
    assert Report(results(tmp_path / "out", activity=Made("overview", query))).findings == [
        "From May 2019 to May 2021 there were 31 commits. "
        "The last twelve of those months had 24, and the twelve before had 6."
    ]


def test_findings_count_people_and_say_who_has_left(repo):
    branches = "def f(x):\n" + "    if x: x += 1\n" * 9
    repo.commit({"a.py": branches, "b.py": "b = 1\n"}, author="Old <old@x.org>", time="2012-01-01")
    for month in (1, 2, 3):
        message = "Edit\n\nCo-authored-by: Claude <noreply@anthropic.com>"
        repo.commit({"c.py": f"c = {month}\n"}, message, time=f"2020-0{month}-01")
    repo.commit({"a.py": f"{branches}x = 1\n"}, author="renovate[bot] <r@x.org>", time="2020-04-01")
    findings = " ".join(drawn("overview", repo).findings)
    for sentence in (
        "so its folder's maintainer, Ann, stands in.",
        "Its owner is Old, who wrote 91% of its lines and last committed in 2012.",
        "there were 4 commits by people.",
        "The commits come from 2 people",
        "1 person is active",
        "Bots made 1 further commit: renovate[bot].",
        "Of the bots, Claude is a co-author of 3 commits.",
        "the truck factor is 0: already 67% of the 3 source files have no active main author.",
        "Counting those who have left, it is 1: Old.",
    ):
        assert sentence in findings
    assert drawn("commits", repo).findings[-3:] == [
        "Ann made the most commits: 3, or 75% of those.",
        "Bots made 1 further commit: renovate[bot].",
        "Coding agents wrote or helped with at least 3 commits: Claude Code (3).",
    ]


def test_the_table_of_people_has_everyone_with_their_role(repo, tmp_path):
    repo.commit({"a.py": "a = 1\n"}, "Start\n\nCo-authored-by: Bo Berg <bo@example.org>")
    for version in range(2):
        repo.commit({"lock": str(version)}, author="renovate[bot] <renovate[bot]@example.org>")
    report = Report(rm.run(rm.study("people", repo), tmp_path / "out", debug=True, quiet=True).path)
    columns = itemgetter("person", "role", "commits", "share", "co-authored")
    assert list(map(columns, report.rows("Authors, co-authors and bots"))) == [
        ("renovate[bot]", "bot", "2", "", "0"),
        ("Ann", "author", "1", "100%", "0"),
        ("Bo Berg", "co-author only", "0", "", "1"),
    ]
    assert "The commits come from 1 person, led by Ann (100%)." in report.findings


def test_the_chart_of_hot_spots_tells_alike_names_apart_and_says_that_it_is_cut(repo, tmp_path):
    branches = {f"part{size}/index.py": "    if x:\n        x += 1\n" * size for size in range(1, 152)}
    repo.commit({path: f"def f(x):\n{body}" for path, body in branches.items()})
    report = Report(rm.run(rm.study("overview", repo), tmp_path / "out", debug=True, quiet=True).path)
    assert report.charts["Change against complexity"]["traces"][0]["text"] == ["1", "2", "3"]
    assert "No. 1 is part151/index.py. No. 2 is part150/index.py." in report.text
    assert "Only the first 150 of 151 files are drawn." in report.text

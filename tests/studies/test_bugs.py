from contextlib import nullcontext

import pytest

import repomine as rm
from repomine.sources.lists.exports import is_export, read_export
from tests.repos import START
from tests.sources.trackers.host import Ticket

DAY = 86400
JIRA = """Summary,Issue key,Issue id,Issue Type,Status,Resolution,Created,Fix Version/s,Labels,Labels
"It breaks,
badly",LANG-1,13000001,Bug,Closed,Fixed,15/Sep/20 3:45 PM,3.1,,
Speed,LANG-2,13000002,Improvement,Closed,Fixed,15/Sep/20 15:45,3.1,,slow
Twin,LANG-3,13000003,Bug,Closed,Duplicate,15/Sep/20 3:45 PM,,,
"""


def commit(repo, day, files, message="Change"):
    return repo.commit(files, message, time=START + day * DAY)


def test_szz_and_jit_take_the_fixes_of_bugs_and_nothing_after_the_report(hosted, mine):
    repo = hosted.repo
    early = commit(repo, 1, {"a.py": "a = 1\nb = 1\nc = 1\nd = 1\ne = 1\n"})
    commit(repo, 5, {"a.py": "a = 1\nb = 2\nc = 1\nd = 1\ne = 1\n"})
    closer = commit(repo, 6, {"a.py": "a = 3\nb = 3\nc = 1\nd = 1\ne = 1\n"}, "Mend it")
    keyword = commit(repo, 7, {"a.py": "a = 3\nb = 3\nc = 3\nd = 1\ne = 1\n"}, "Closes #2")
    merged = commit(repo, 8, {"a.py": "a = 3\nb = 3\nc = 3\nd = 3\ne = 1\n"}, "Mend more (#9)")
    other = commit(repo, 9, {"a.py": "a = 3\nb = 3\nc = 3\nd = 3\ne = 3\n"}, "Fixes #4, #5, #6; see #7")
    times = {"created": START + 3 * DAY, "closed": START + 10 * DAY}
    hosted.tracker.add(
        Ticket(1, labels=["bug"], closers=[closer], **times),
        Ticket(2, labels=["Type: Bug"], **times),
        Ticket(3, labels=["kind/regression"], **times),
        Ticket(4, labels=["not a bug", "debug", "crash"], **times),
        Ticket(5, labels=["bug"], reason="NOT_PLANNED", **times),
        Ticket(6, labels=["bug"]),
        Ticket(7, labels=["bug"], **times),
        Ticket(9, is_pull=True, squash=merged, closes=[3], **times),
    )
    found = mine(rm.study("szz", "team/app", fixes="issues"), debug=True)
    blamed = [(row["commit"], row["line"], row["introduced_by"]) for row in found["szz"]]
    assert blamed == [(closer, 1, early), (keyword, 3, early), (merged, 4, early)] and not found["failures"]
    jit = mine(rm.study("jit", "team/app", fixes="issues"), "jit", debug=True)["jit"]
    assert [row["commit"] for row in jit if row["buggy"]] == [early]
    assert [row["commit"] for row in jit if row["fix"]] == [closer, keyword, merged]
    repos = rm.repos("team/app")
    of_crashes = rm.choose_fixes(repos, ["issues"], ["Crash"]).collect(debug=True)
    assert [fix["id"] for fix in of_crashes] == [other]
    (failure,) = rm.choose_fixes(repos, ["issues"], ["fault"]).collect(debug=True).failures
    assert "choose among 'bug'" in failure["reason"]


def test_the_type_bug_needs_no_label(hosted):
    fix = commit(hosted.repo, 1, {"a.py": "a = 1\n"})
    feature = commit(hosted.repo, 2, {"a.py": "a = 2\n"})
    hosted.tracker.add(
        Ticket(1, type="Bug", closed=START + DAY, closers=[fix]),
        Ticket(2, type="Feature", closed=START + 2 * DAY, closers=[feature]),
    )
    fixes = rm.choose_fixes(rm.repos("team/app"), ["issues"]).collect(debug=True)
    assert [row["id"] for row in fixes] == [fix]


def test_an_export_serves_in_place_of_the_service(repo, mine, tmp_path):
    early = commit(repo, 1, {"a.py": "a = 1\nb = 1\nc = 1\n"})
    commit(repo, 5, {"a.py": "a = 1\nb = 2\nc = 1\n"})
    fix = commit(repo, 6, {"a.py": "a = 3\nb = 3\nc = 1\n"}, "[LANG-1] Mend it")
    last = commit(repo, 7, {"a.py": "a = 3\nb = 3\nc = 3\n"}, "LANG-2 LANG-3 IO-1, fixes #1 and #2, see #3")
    jira = tmp_path / "jira.csv"
    jira.write_text(JIRA)
    found = mine(rm.study("szz", repo, fixes=str(jira)), debug=True)
    assert [(row["commit"], row["line"], row["introduced_by"]) for row in found["szz"]] == [(fix, 1, early)]

    rows = [(1, "repo", "ui,bug"), (2, "other", "bug"), (3, "repo", "bug")]
    lines = (
        f"{number},https://gitlab.com/a/{project}/-/issues/{number},Closed,"
        f'2020-09-1{number} 10:00:00,"{labels}"\n'
        for number, project, labels in rows
    )
    gitlab = tmp_path / "gitlab.csv"
    gitlab.write_text("Issue ID,URL,State,Created At (UTC),Labels\n" + "".join(lines))
    fixes = rm.choose_fixes(rm.repos(repo), [str(gitlab)]).collect(debug=True)
    assert [(row["id"], row["reported"].day) for row in fixes] == [(last, 11)]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy filter\r\n\r\nISSUE KEY;issue type;created\r\nlang-1;Bug;2020-09-15 15:45\r\n;;\r\n",
        "Key\tType\tResolution\tCreated\nLANG-1\tBug\tDone\t15-Sep-20 15:45\n",
        JIRA,
    ],
)
def test_an_export_is_read_as_people_save_it(text, tmp_path):
    path = tmp_path / "export.csv"
    path.write_text(text)
    first = read_export(str(path))[0]
    assert is_export(str(path)) and (first.project, first.number, first.labels) == ("LANG", 1, ("Bug",))
    assert first.is_fixed and f"{first.created:%F %R}" == "2020-09-15 15:45"


def test_a_list_of_commits_with_their_issues_is_no_export(tmp_path):
    path = tmp_path / "fixes.csv"
    path.write_text("issue key,type,commit\nLANG-1,Bug,abcdef12\n")
    assert rm.choose_fixes(rm.repos("."), [str(path)]) == (rm.Fix("abcdef12"),)


@pytest.mark.parametrize(
    ("text", "others", "cause"),
    [
        ("Bug ID,Resolution,Opened\n1,FIXED,2020-01-01\n", [], "no column Issue Type"),
        ("Issue key,Issue Type\nA-1,Bug\n", [], "no column Created"),
        ("Issue key,Issue Type,Created\nA-1,Bug,03/04/2020\n", [], "line 2.*day first or month first"),
        ("Issue key,Issue Type,Created\nA-1,Fehler,2020-01-01\n", [], "choose among 'Fehler'"),
        (JIRA, ["issues"], "takes one of these"),
    ],
)
def test_an_export_that_cannot_serve_is_refused(text, others, cause, tmp_path):
    path = tmp_path / "export.csv"
    path.write_text(text)
    with pytest.raises(rm.UsageError, match=cause):
        rm.choose_fixes(rm.repos("."), [str(path), *others])


@pytest.mark.parametrize(
    ("text", "is_refused"),
    [
        ("Number,Labels,Created\n1,bug,2020-01-01\n", True),
        ("Number,Labels,Created,URL\n1,bug,2020-01-01,https://github.com/a/b/issues/1\n", False),
        ("bug_id,bug_type,opendate,resolution\n12,defect,2020-01-01,FIXED\n", False),
        (JIRA, False),
    ],
)
def test_numbers_without_a_project_serve_only_one_repository(text, is_refused, tmp_path):
    path = tmp_path / "export.csv"
    path.write_text(text)
    rm.choose_fixes(rm.repos("a/b"), [str(path)])
    with pytest.raises(rm.UsageError, match="column URL") if is_refused else nullcontext():
        rm.choose_fixes(rm.repos("a/b", "c/d"), [str(path)])


def exported(repo, tmp_path, text, messages, forms=()):
    """Those of the messages whose commits fix a bug of the export."""
    ids = {repo.commit({}, message): message for message in messages}
    path = tmp_path / "bugs.csv"
    path.write_text(text)
    fixes = rm.choose_fixes(rm.repos(repo), [str(path)], forms=forms).collect(debug=True)
    return [ids[fix["id"]] for fix in fixes]


def test_a_jira_key_after_an_underscore(repo, tmp_path):
    fixes = ["Merged in cart_LANG-1", "Merged in CART_LANG-1_b"]
    assert exported(repo, tmp_path, JIRA, [*fixes, "SLANG-1"]) == fixes


def test_bugzilla_gerrit_and_a_projects_own_form(repo, tmp_path):
    text = "bug_id,bug_type,opendate,resolution,URL\n12,defect,2020-01-01,FIXED,https://shop.test/cart\n"
    fixes = ["Bug 12 - Mend it", "Mend it\n\nCloses-Bug: #12", "Mend it for ticket 12"]
    others = ["Back out bug 12", "Try\n\nPartial-Bug: #12", "Fixes other/app#12"]
    assert exported(repo, tmp_path, text, fixes + others, [r"ticket (\d+)"]) == fixes


def test_a_local_clone_knows_its_issues_by_its_origin(repo, tmp_path):
    repo.git("config", "remote.origin.url", "git@github.com:acme/shop.git")
    text = (
        "Number,Labels,Created,URL\n"
        "1,bug,2020-01-01,https://github.com/acme/shop/issues/1\n"
        "2,bug,2020-01-01,https://github.com/other/repo/issues/2\n"
    )
    fixes = ["Fixes https://github.com/acme/shop/issues/1", "Fixes acme/shop#1"]
    others = ["Fixes #2", "Fixes [#1](https://github.com/other/repo/issues/1)", "Fixes rhbz#1"]
    assert exported(repo, tmp_path, text, fixes + others) == fixes

import shutil
from functools import partial
from pathlib import Path

import pytest

import repomine as rm
from repomine.studies import issues
from tests.report.reading import Report
from tests.repos import START
from tests.sources.trackers.host import Note, Ticket, Verdict

MARKUP = "=cmd|'</script><img src=x>\"\n; DROP TABLE issues"


@pytest.fixture
def story(hosted):
    repo = hosted.repo
    hosted.direct = repo.commit({"a.py": "a = 1\n"}, "Fixes #1, as #1 asks. See other/app#3 and LANG-12")
    hosted.squash = repo.commit({"a.py": "a = 2\n"}, "Speed up (#4)\n\nCloses team/app#2, not !1 or #99")
    end = START + 90_000
    verdicts = [Verdict("approved", time=START + 7200)]
    hosted.tracker.add(
        Ticket(1, MARKUP, MARKUP, closed=end, closers=[hosted.direct], notes=[Note(MARKUP, "ci[bot]")]),
        Ticket(2, closed=end, closers=[4]),
        Ticket(3),
        Ticket(
            4,
            is_pull=True,
            closed=end,
            squash=hosted.squash,
            commits=["f" * 40],
            closes=[2],
            verdicts=verdicts,
        ),
    )
    return hosted


def links(rows):
    return [(row["key"] or row["number"], row["kind"], row["commit"], row["evidence"]) for row in rows]


def test_tables_links_and_pictures(story, mine, tmp_path):
    found = mine(rm.study("issues", "team/app"), format="csv", debug=True)
    assert [row["number"] for row in found["issues"]] == [1, 2, 3]
    assert not found["failures"]
    assert found["issues"][0]["title"] == found["issues"][0]["text"] == found["comments"][0]["text"] == MARKUP
    assert found["comments"][0]["author"] == "ci[bot]"
    assert found["reviews"][0]["state"] == "approved"
    assert found["pulls"][0]["first_review_time"] == found["reviews"][0]["time"]
    assert links(found["links"]) == [
        (1, "issue", story.direct, "closed"),
        (1, "issue", story.direct, "keyword"),
        (2, "issue", story.squash, "closed"),
        (2, "issue", story.squash, "linked"),
        (2, "issue", story.squash, "keyword"),
        (4, "pull", story.squash, "merge"),
        (4, "pull", "f" * 40, "contains"),
        (4, "pull", story.squash, "mention"),
        (99, None, story.squash, "mention"),
        ("LANG-12", "jira", story.direct, "mention"),
    ]
    assert {
        "Issues opened and closed per day",
        "Pull requests opened and closed per day",
        "Time to close issues",
        "Time to first review",
    } <= Report(tmp_path / "out").charts.keys()


def test_the_waits_on_the_page_are_those_of_people(hosted, mine, tmp_path):
    hour = 3600
    at_once = Verdict("commented", "helper[bot]", time=START + 60)
    later = Verdict("approved", time=START + 5 * hour)
    pull = partial(Ticket, is_pull=True, created=START)
    hosted.tracker.add(
        pull(1, closed=START + 72 * hour, squash=hosted.repo.tip, verdicts=[at_once, later]),
        pull(2, closed=START + 72 * hour, verdicts=[at_once]),
        pull(3, author=None),
        *(pull(number, author="renovate[bot]", closed=START + 60) for number in (4, 5, 6)),
    )
    mine(rm.study("issues", "team/app"), debug=True)
    report = Report(tmp_path / "out")
    assert report.findings == [
        "There are no issues.",
        "Of 6 pull requests, 1 is open, 1 was merged and 4 closed without a merge. Bots opened 3 of the 6.",
        "The merged and closed ones that people opened were open for a median of 3 days.",
        "Another person reviewed 1 of the 3 that people opened. "
        "The median wait for the first review was 5 hours.",
    ]
    chart = report.charts["Time to first review"]
    bars = zip(chart["layout"]["xaxis"]["ticktext"], chart["traces"][0]["y"], strict=True)
    assert [name for name, pulls in bars if pulls] == ["1 to 24 hours", "still waiting", "never reviewed"]
    assert report.rows("The oldest open pull requests")[0]["author"] == "(deleted user)"


def test_a_copy_gives_the_same_tables(story, mine, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    copy = shutil.copytree(Path(issues.__file__).parent, tmp_path / "my_issues")
    expected = mine(rm.study("issues", "team/app"), "built-in", debug=True)
    assert expected["reviews"]
    assert mine(rm.study(copy, "team/app"), "copy") == expected


def test_on_gitlab_a_sign_tells_the_kind(story):
    found = links(rm.links(rm.repos("gitlab.com/team/app")).collect(debug=True))
    assert {(1, "pull", story.squash, "mention"), (4, "issue", story.squash, "mention")} <= {*found}
    assert (4, "pull", story.squash, "squash") in found


def test_what_is_confidential_takes_an_option(story, mine, capsys):
    story.tracker.tickets[2].is_confidential = True
    story.tracker.tickets[4].notes = [Note("Secret", is_internal=True)] * 2
    found = mine(rm.study("issues", "gitlab.com/team/app"), debug=True, quiet=False)
    assert [row["number"] for row in found["issues"]] == [1, 3]
    assert [row["text"] for row in found["comments"]] == [MARKUP]
    assert not found["failures"]
    assert capsys.readouterr().err.count("left out 1 confidential issue and 2 internal notes") == 1

    found = mine(rm.study("issues", "gitlab.com/team/app", confidential=True), "all", debug=True)
    assert len(found["issues"]) == len(found["comments"]) == 3
    assert (2, "issue", story.squash, "linked") in links(found["links"])


def test_a_missing_permission_fails_only_the_tables_that_it_touches(story, mine):
    story.tracker.add(Ticket(1), Ticket(5, is_pull=True, commits=["e" * 40]))
    story.github.lacking = {"Contents"}
    repos = rm.repos("team/app")
    found = mine({"titles": repos.pulls(["title"]), "merges": repos.pulls(["merge_commit"])}, debug=True)
    assert len(found["titles"]) == len(found["merges"]) == 2
    (failure,) = found["failures"]
    assert "lacks the permission Contents" in failure["reason"]


def test_links_from_messages_need_no_token(story, mine, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "")
    found = mine(rm.study("issues", "team/app"), debug=True)
    assert links(found["links"])[:2] == [
        (1, None, story.direct, "keyword"),
        (2, None, story.squash, "keyword"),
    ]
    assert all("GITHUB_TOKEN" in row["reason"] for row in found["failures"])
    assert found["failures"]


def test_the_manuals_candidates_apply_to_their_base(hosted, mine, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "how-to" / "issues.md").read_text()
    study = tmp_path / "candidates.py"
    study.write_text(page.split("```python\n")[1].partition("```")[0])
    repo = hosted.repo
    files = {"a.py": "a = 2\n", "tests/test_a.py": "assert a == 2\n"}
    base = repo.commit({"a.py": "a = 1\n"})
    topic = repo.commit(files, parents=[base], branch="topic")
    merge = repo.commit(files, "Merge", parents=[base, topic])
    hosted.tracker.add(
        Ticket(1, text="a is 1", closed=START + 999, closers=[2]),
        Ticket(2, is_pull=True, closed=START + 999, merge=merge),
    )
    (row,) = mine(rm.study(study, "team/app"), debug=True)["candidates"]
    assert row["statement"] == "It breaks\n\na is 1"
    assert row["base_commit"] == base
    assert "tests/" not in row["patch"]
    repo.git("read-tree", base)
    for patch in (row["patch"], row["test_patch"]):
        repo.git("apply", "--cached", stdin=patch.encode())
    assert repo.git("write-tree") == repo.git("rev-parse", f"{merge}^{{tree}}")
    assert not any("comments" in request.body["query"] for request in hosted.requests)

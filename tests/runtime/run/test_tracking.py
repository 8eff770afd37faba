import os
import signal
import sqlite3
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import pytest

import repomine as rm
from repomine.runtime.run import tracking
from tests.sources.trackers.host import Note, Ticket

HERE = {"debug": True, "quiet": True}


@dataclass
class Talk:
    number: int
    comments: int


def talk(issue: rm.Issue) -> Iterator[Talk]:
    yield Talk(issue.number, len(issue.comments))


def total(repo: rm.Repo, talks: rm.Ordered[Talk]) -> Iterator[Talk]:
    yield Talk(number=len(talks.gaps), comments=sum(row.comments for row in talks.rows()))


def numbers(rows):
    return [row["number"] for row in rows]


def queries(host):
    return " ".join(request.body["query"] for request in host.requests)


def test_streams_take_every_step_and_are_split_into_jobs(hosted, mine, monkeypatch):
    monkeypatch.setattr(tracking, "_SHARE_RECORDS", 4)
    hosted.tracker.add(*(Ticket(n, notes=[Note("Hi")] * n, is_pull=n == 9) for n in range(1, 11)))
    repos = rm.repos("team/app")
    issues = repos.issues()
    tables = {
        "issues": issues,
        "odd": issues.where(lambda issue: issue.number % 2).each(talk),
        "states": issues.aggregate("repo", "state", n=rm.Count()),
        "latest": rm.sql("SELECT max(number) AS number FROM pulls", pulls=repos.pulls()),
        "total": repos.in_order(total, talks=repos.issues(pulls=True).each(talk)),
    }
    found = mine(tables, slots=2)
    assert numbers(found["issues"]) == [*range(1, 9), 10]
    assert found["issues"][0]["comments"][0]["text"] == "Hi"
    assert [(row["number"], row["comments"]) for row in found["odd"]] == [(n, n) for n in (1, 3, 5, 7)]
    assert found["states"] == [{"repo": "github.com/team/app", "state": "open", "n": 9, "incomplete": False}]
    assert numbers(found["latest"]) == [9]
    assert found["total"][0]["comments"] == 55
    assert not found["failures"]


def test_a_rerun_does_only_what_has_changed(hosted, tmp_path):
    hosted.tracker.add(Ticket(1, notes=[Note("Hi")]), Ticket(2), Ticket(3, is_pull=True))
    repos = rm.repos("team/app")
    talks = repos.issues(pulls=True).each(talk)

    def run(**options):
        hosted.requests.clear()
        tables = {"talks": talks, "total": repos.in_order(total, talks=talks), "commits": repos.commits()}
        return rm.run(tables, tmp_path / "out", **HERE, **options)

    before = run().manifest.trackers
    assert [(tracker.kind, tracker.project, tracker.count) for tracker in before] == [
        ("issue", "team/app", 2),
        ("pull", "team/app", 1),
    ]
    hosted.sleep(60)
    again = run().manifest
    assert len(hosted.requests) == 2
    assert again.work.jobs_run == 0
    assert (again.trackers[0].as_of - before[0].as_of).total_seconds() >= 60
    del hosted.tracker.tickets[1]
    hosted.tracker.add(Ticket(2, notes=[Note("Hi")] * 5, updated=hosted.now()))
    results = run()
    assert numbers(results["talks"]) == [2, 3]
    assert next(iter(results["total"]))["comments"] == 5
    assert results.manifest.work.commits_mined == 0

    token = hosted.token
    hosted.token = "another"
    results = run()
    assert numbers(results["talks"]) == [2, 3]
    assert numbers(results["total"]) != [0]
    assert len(hosted.requests) == 1
    assert all("401" in row["reason"] and "are kept" in row["reason"] for row in results.failures)
    hosted.token = token
    assert not len(run().failures)
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(token.encode() in file.read_bytes() for file in files)
    hosted.tracker.tickets[2].notes = []  # Its date of change stays, so only a fresh run can know.
    assert next(iter(run(fresh=True)["total"]))["comments"] == 0


def test_only_what_is_read_is_requested(hosted, mine):
    hosted.tracker.add(Ticket(1, notes=[Note("Hi")]))
    repos = rm.repos("team/app")
    mine({"commits": repos.commits(), "none": repos.where(lambda repo: False).issues()}, "git", **HERE)
    assert not hosted.requests
    mine({"bugs": repos.issues().where(lambda issue: "bug" in issue.labels).aggregate(n=rm.Count())}, **HERE)
    assert "labels" in queries(hosted)
    assert not any(word in queries(hosted) for word in ("comments", "body", "timeline", "pullRequests"))
    (failure,) = mine({"talks": repos.issues(["number"]).each(talk)}, "named")["failures"]
    assert failure["path"] == "issues/1"
    assert "`comments` was not requested" in failure["reason"]
    with pytest.raises(rm.UsageError, match="no column 'reviews'"):
        repos.issues(["reviews"])


def test_head_reads_no_more_than_it_needs(hosted):
    hosted.tracker.add(*(Ticket(n, notes=[Note("Hi")]) for n in range(1, 100)))
    issues = rm.repos("gitlab.com/team/app").issues(["number", "comments"])
    assert numbers(issues.head(3)) == [1, 2, 3]
    assert len(hosted.requests) == 4
    hosted.requests.clear()
    assert numbers(issues.where(lambda issue: issue.number % 5 == 0).head(2)) == [5, 10]
    assert len(hosted.requests) < 40
    assert numbers(issues.where(lambda issue: issue.number == 99).head(2)) == [99]


def test_a_tracker_that_cannot_be_read_leaves_the_git_tables(hosted, repo, mine, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "")
    repo.commit({"a": "1"})
    repos = rm.repos("team/app", repo)
    found = mine({"commits": repos.commits(), "n": repos.issues().aggregate("repo", n=rm.Count())}, **HERE)
    assert len(found["commits"]) == 2
    assert all(row["incomplete"] for row in found["n"])
    assert not hosted.requests
    local, remote = (row["reason"] for row in found["failures"])
    assert "no remote `origin`" in local
    assert "set GITHUB_TOKEN" in remote


def test_a_local_clone_has_the_tracker_of_its_origin(hosted, capsys):
    hosted.tracker.add(Ticket(1))
    hosted.repo.git("config", "remote.origin.url", "git@github.com:team/app.git")
    hosted.script = [(429, {"retry-after": "1"}, {})]
    assert numbers(rm.repos(hosted.repo).issues().collect(debug=True)) == [1]
    said = capsys.readouterr().err
    assert "remote `origin`, github.com/team/app" in said
    assert "Waiting 1 s to go on with the issues" in said


def test_an_answer_of_another_shape_is_a_failure(hosted, mine):
    hosted.script = [(200, {}, {"data": {"repository": {"id": 1}}})]
    (failure,) = mine({"issues": rm.repos("team/app").issues()}, **HERE)["failures"]
    assert "not as the API describes it" in failure["reason"]


def as_format_1(folder):
    """Makes a run's store what release 0.2.0 wrote, which marked nothing as confidential."""
    with closing(sqlite3.connect(folder / ".repomine" / tracking.FILE)) as store, store:
        for column in ("denied", "confidential", "internal_notes"):
            store.execute(f"ALTER TABLE items DROP COLUMN {column}")
        store.execute("DELETE FROM trackers WHERE id NOT IN (SELECT tracker FROM items)")
        store.execute("UPDATE trackers SET place = CAST(json_remove(CAST(place AS TEXT), '$.round') AS BLOB)")
        store.execute("PRAGMA user_version = 1")


def test_an_older_store_gains_what_it_missed(hosted, mine, tmp_path):
    hosted.tracker.add(Ticket(1, is_pull=True))
    tables = {"talks": rm.repos("team/app").pulls().each(talk)}
    mine(tables, **HERE)
    as_format_1(tmp_path / "out")
    hosted.tracker.tickets[1].on_code = [Note("It was always there", path="a.py")]
    token = hosted.token
    hosted.token = "another"
    assert numbers(mine(tables, **HERE)["talks"]) == [1]
    hosted.token = token
    assert mine(tables, **HERE)["talks"][0]["comments"] == 1


def test_an_older_store_gives_nothing_that_may_be_confidential(hosted, mine, tmp_path):
    hosted.tracker.add(Ticket(1), Ticket(2))
    tables = {"issues": rm.repos("gitlab.com/team/app").issues()}
    mine(tables, **HERE)
    as_format_1(tmp_path / "out")
    hosted.tracker.tickets[2].is_confidential = True
    token = hosted.token
    hosted.token = "another"
    found = mine(tables, **HERE)
    assert found["issues"] == []
    assert "2 issues that were read before may be confidential" in found["failures"][0]["reason"]
    hosted.token = token
    assert numbers(mine(tables, **HERE)["issues"]) == [1]
    with closing(sqlite3.connect(tmp_path / "out" / ".repomine" / tracking.FILE)) as store:
        assert store.execute("SELECT count(*) FROM records").fetchall() == [(1,)]


def test_only_the_stream_that_asks_gets_what_is_confidential(hosted, mine):
    hosted.tracker.add(Ticket(1), Ticket(2, is_confidential=True))
    repos = rm.repos("gitlab.com/team/app")
    found = mine({"public": repos.issues(), "all": repos.issues(confidential=True)}, **HERE)
    assert numbers(found["public"]) == [1]
    assert numbers(found["all"]) == [1, 2]


def test_a_killed_run_loses_at_most_a_page(hosted, tmp_path):
    hosted.tracker.add(*map(Ticket, range(1, 251)))
    command = [sys.executable, "-m", "repomine", "run", "issues", "team/app"]
    command += ["--out", tmp_path / "out", "--debug"]
    reached = threading.Event()
    killed = threading.Event()

    def stall(request, reply):
        if len(hosted.requests) == 6 and not killed.is_set():
            reached.set()
            killed.wait(60)
            return "drop"
        return reply

    hosted.edit = stall
    with subprocess.Popen(command) as process:
        assert reached.wait(120)
        os.kill(process.pid, signal.SIGKILL)
    killed.set()
    hosted.requests.clear()
    subprocess.run(command, check=True)
    assert numbers(rm.load(tmp_path / "out")["issues"]) == list(range(1, 251))
    bodies = [request.body for request in hosted.requests]
    assert sum(len(body["variables"]) for body in bodies if "node(" in body["query"]) == 50

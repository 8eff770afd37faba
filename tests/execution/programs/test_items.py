"""A program is told of each kind of item what that stream's table has."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import repomine as rm
from repomine.reuse.code.tracker_parts import parts_read
from repomine.workflow import plan
from tests.repos import Repository, random_history
from tests.sources.trackers.host import Note, Ticket

ECHO = "return [{'told': json.dumps(item)}]"


@dataclass
class Echo:
    told: str


@dataclass
class Earlier:
    when: datetime
    words: list[str]


def earlier(item) -> Iterator[Earlier]:
    yield Earlier(datetime(2020, 1, 2, tzinfo=UTC), ["a", "b"])


def told(rows):
    return [json.loads(row["told"]) for row in rows]


def comparable(row):
    """A table's row as a program gets it."""

    def as_text(time):
        return time.astimezone(UTC).isoformat(timespec="microseconds")

    return json.loads(json.dumps(row, default=as_text))


def test_each_stream_gives_the_columns_of_its_table(tmp_path, mine, program):
    repos = rm.repos(random_history(tmp_path / "history", seed=3, commits=12))
    streams = {
        "repos": repos,
        "commits": repos.commits(),
        "changes": repos.changes(),
        "snapshots": repos.snapshots("month"),
        "rows": repos.changes().each(earlier),
        "files": repos.snapshots().files(),
        "file_rows": repos.snapshots().files().each(earlier),
    }
    echo = program(ECHO).command(Echo)
    tables = mine(streams | {f"{name}_told": stream.each(echo) for name, stream in streams.items()})
    assert not tables["failures"]
    for name in streams:
        rows = list(map(comparable, tables[name]))
        assert rows
        if name.startswith("file"):
            assert [row["commit"] for row in tables[f"{name}_told"]] == [row["commit"] for row in rows]
            rows = [{key: row[key] for key in row.keys() - {"commit", "time"}} for row in rows]
        assert told(tables[f"{name}_told"]) == rows, name


def test_issues_give_their_columns(hosted, mine, program):
    hosted.tracker.add(Ticket(1, text="Ouch", notes=[Note("Hi")]), Ticket(2))
    issues = rm.repos("team/app").issues()
    echo = program(ECHO)
    tables = mine(
        {
            "issues": issues,
            "all": issues.each(echo.command(Echo)),
            "some": issues.each(echo.command(Echo, columns="number", text=True)),
        }
    )
    assert told(tables["all"]) == list(map(comparable, tables["issues"]))
    assert told(tables["some"]) == [{"number": 1, "text": "Ouch"}, {"number": 2, "text": ""}]


def test_a_part_of_an_issue_that_is_not_told_is_not_requested(program):
    issues = rm.repos("team/app").issues()
    made, _ = plan.make({"some": issues.each(program(ECHO).command(Echo, columns=["title", "labels"]))})
    assert parts_read(made, 1) == {"labels"}


def test_texts_come_on_request(repo, mine, program):
    odd = b"caf\xe9 \xe2\x80\xa8 \0\r\n"
    repo.commit({"a.txt": "one\n", "odd": odd})
    repo.commit({"a.txt": "two\n"})
    repo.commit({"a.txt": None})
    repos = rm.repos(repo)
    echo = program(ECHO)
    tables = mine(
        {
            "files": repos.files().each(echo.command(Echo, columns=["data"], text=True)),
            "changes": repos.changes("a.txt").each(echo.command(Echo, columns=["diff"], text=True)),
            "commits": repos.commits().each(echo.command(Echo, columns=[], text=True)),
        }
    )
    assert told(tables["files"]) == [
        {"data": base64.b64encode(odd).decode(), "text": "caf\\xe9 \u2028 \0\r\n"}
    ]
    changes = told(tables["changes"])
    texts = [(change["old_text"], change["text"]) for change in changes]
    assert texts == [(None, "one\n"), ("one\n", "two\n"), ("two\n", None)]
    assert changes[1]["diff"] == "@@ -1 +1 @@\n-one\n+two\n"
    assert told(tables["commits"])[1]["patch"].endswith("-one\n+two\n")


def test_large_lines_pass_a_program_that_writes_as_it_reads(repo, mine, tmp_path):
    """`tee` fills both of its outputs long before it has all of its input."""
    text = "é" * 60_000
    repo.commit({"a": text, "b": "short"})
    script = tmp_path / "copy.sh"
    script.write_text(r"""tee /dev/stderr | while IFS= read -r line; do printf '[%s]\n' "$line"; done""")

    @dataclass
    class Copy:
        text: str

    copy = rm.command(["bash", script], rows=Copy, columns=[], text=True)
    tables = mine({"copies": rm.repos(repo).files().each(copy)})
    assert [row["text"] for row in tables["copies"]] == [text, "short"]


def test_a_tree_is_checked_out_at_the_items_commit(repo, tmp_path, mine, program):
    repo.commit({"a": "one"})
    repo.commit({"a": "two"})
    repos = rm.repos(repo)
    reader = program("return [{'told': item['tree'] and open(item['tree'] + '/a').read()}]")
    read = reader.command(Echo, columns=[], tree=True)
    streams = {
        "commits": repos.commits(),
        "changes": repos.changes(),
        "snapshots": repos.snapshots(),
        "rows": repos.commits().each(earlier),
        "repos": rm.repos(repo, Repository(tmp_path / "zero")),
    }
    tables = mine({name: stream.each(read) for name, stream in streams.items()})
    assert not tables.pop("failures")
    assert [row["told"] for row in tables.pop("repos")] == ["two", None]
    for rows in tables.values():
        assert [row["told"] for row in rows] == ["one", "two"]


def test_one_commands_rows_go_to_another(repo, mine, program):
    repo.commit(message="Hello")

    @dataclass
    class Length:
        length: int

    shout = program("return [{'told': item['message'].upper()}]", name="shout")
    measure = program("return [{'length': len(item['told'])}]", name="measure")
    shouted = rm.repos(repo).commits().each(shout.command(Echo))
    tables = mine({"lengths": shouted.each(measure.command(Length)).aggregate(total=rm.Sum("length"))})
    assert tables["lengths"] == [{"total": 5, "incomplete": False}]
    assert measure.items[0]["told"] == "HELLO"

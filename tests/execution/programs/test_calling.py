"""A program's life, and what its faults cost."""

import os
import subprocess
import sys
from dataclasses import dataclass

import pytest

import repomine as rm
from repomine.execution.programs.traces import last_words
from tests.repos import Repository
from tests.team import has_ended, until

TOKEN = "s3cr3t-t0k3n-value"
ANSWER = "return [{'said': item['message']}]"
FAULTY = f"""
message = item["message"]
print("working on", message, os.environ.get("MY_TOKEN"), file=sys.stderr, flush=True)
if message == "crash":
    os.abort()
if message == "exit":
    sys.exit(3)
if message == "hang":
    time.sleep(60)
if message == "greed":
    hoard = b"x" * 2**28
    time.sleep(60)
if message == "twice":
    print(json.dumps([{{"said": "first"}}]), flush=True)
    time.sleep(0.1)
if message == "log":
    print("DEBUG")
if message == "long":
    return "x" * 165 + os.environ["MY_TOKEN"] * 1000
if message == "endless":
    while True:
        sys.stdout.write("[" * 2**20)
if message == "type":
    return [{{"said": 1}}]
if message == "declined":
    return {{"failure": "not for me", "lasting": True, "rows": [{{"said": "a part"}}]}}
{ANSWER}
"""


@dataclass
class Said:
    said: str


def commits_saying(repo, *messages):
    for message in messages:
        repo.commit(message=message)
    return rm.repos(repo).commits()


def test_it_starts_once_for_each_slot_and_ends_with_the_run(tmp_path, mine, program):
    repos = [Repository(tmp_path / f"repo{number}") for number in range(6)]
    for repo in repos:
        repo.commit()
    tool = program(ANSWER)
    tables = mine({"said": rm.repos(repos).commits().each(tool.command(Said))}, slots=2)
    assert len(tables["said"]) == 6
    assert 1 <= len(tool.starts) <= 2
    assert all(map(has_ended, tool.starts))


@pytest.mark.parametrize("debug", [False, True])
def test_it_ends_with_its_children_when_the_run_is_killed(repo, tmp_path, program, debug):
    repo.commit()
    tool = program("os.fork() or note('start', os.getpid()); time.sleep(60)")
    study = (
        "import sys, typing, repomine as rm\n"
        f"tool = rm.command([sys.executable, 'tool.py'], rows=typing.NamedTuple('Row', [('n', int)]))\n"
        f"rm.run({{'rows': rm.repos({str(repo)!r}).each(tool)}}, debug={debug})"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", study], cwd=tmp_path, env=environment) as run:
        try:
            until(lambda: len(tool.starts) == 2, "the program and its child")
        finally:
            run.kill()
    until(lambda: all(map(has_ended, tool.starts)), "their end", patience=20)


def test_each_fault_costs_its_own_item_alone(repo, mine, program, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", TOKEN)
    reasons = {
        "crash": "the program was ended by signal 6 (Abort",
        "exit": "the program ended with status 3 without an answer",
        "twice": 'has more than one line: `[{"said": "first"}]\\n[{"said": "twice"}]`',
        "log": "has more than one line: `DEBUG\\n[",
        "long": f"is not one line of JSON: `{'x' * 165}***",
        "endless": "is longer than 64 MiB: `[[[",
        "type": 'got `int` - at `$[0].said`): `[{"said": 1}]`',
    }
    messages = [message for fault in reasons for message in (fault, f"after {fault}")]
    tool = program(FAULTY)
    tables = mine({"said": commits_saying(repo, *messages).each(tool.command(Said))})
    ids = dict(zip(messages, repo.git("rev-list", "--reverse", "main").decode().split(), strict=True))
    assert [(row["said"], row["commit"]) for row in tables["said"]] == list(ids.items())[1::2]
    failures = {failure["commit"]: failure for failure in tables["failures"]}
    assert len(tables["failures"]) == len(reasons)
    for fault, reason in reasons.items():
        failure = failures[ids[fault]]
        assert (failure["step"], failure["lasting"]) == ("tool", False)
        assert reason in failure["reason"]
        assert failure["reason"].endswith(f"; its stderr ends: working on {fault} ***")
        assert len(failure["reason"]) < 400 and TOKEN[:4] not in failure["reason"]
    assert len(tool.starts) == 1 + len(reasons)


@pytest.mark.parametrize(
    ("fault", "limit", "reason"),
    [
        ("hang", {"timeout": 1}, "time limit of 1 s"),
        ("greed", {"memory": "200MiB"}, "memory limit of 200 MiB"),
    ],
)
def test_a_limit_costs_one_item(repo, mine, program, monkeypatch, fault, limit, reason):
    monkeypatch.setenv("MY_TOKEN", TOKEN)
    tool = program(FAULTY)
    tables = mine({"said": commits_saying(repo, "before", fault, "after").each(tool.command(Said))}, **limit)
    assert [row["said"] for row in tables["said"]] == ["before", "after"]
    (failure,) = tables["failures"]
    assert reason in failure["reason"]
    assert failure["reason"].endswith(f"; its stderr ends: working on {fault} ***")
    until(lambda: all(map(has_ended, tool.starts)), "the programs' end", patience=20)


def test_a_long_stack_does_not_push_out_its_message():
    stack = b"java.lang.Error: no luck\n" + b"\tat Tool.step(Tool.java:7)\n" * 500
    assert last_words(stack) == "; its stderr ends: java.lang.Error: no luck at Tool.step(Tool.java:7)"


def test_a_reported_failure_keeps_the_program_and_may_last(repo, mine, program):
    tool = program(FAULTY)
    said = {"said": commits_saying(repo, "declined", "after").each(tool.command(Said))}
    tables = mine(said)
    assert [row["said"] for row in tables["said"]] == ["a part", "after"]
    assert [(row["reason"], row["lasting"]) for row in tables["failures"]] == [("not for me", True)]
    assert mine(said) == tables
    assert len(tool.starts) == 1


def test_a_banner_is_mentioned_and_is_no_answer(repo, mine, program, capfd):
    tool = program(ANSWER, start="print('Tool 1.0', flush=True); time.sleep(0.1); print('[]')")
    tables = mine({"said": commits_saying(repo, "one", "two").each(tool.command(Said))}, quiet=False)
    assert [row["said"] for row in tables["said"]] == ["one", "two"]
    assert not tables["failures"]
    assert capfd.readouterr().err.count("printed `Tool 1.0\\n[]` as it started") == 1


def test_a_line_that_comes_before_the_item_is_read_is_no_answer(repo, mine, tmp_path):
    script = tmp_path / "early.py"
    script.write_text(
        "import os, select, time\n"
        "os.read(0, 1)\n"
        "select.select([0], [], [])\n"
        "print('[]')\n"
        "time.sleep(0.1)\n"
        "os.read(0, 2**16)\n"
        "time.sleep(0.1)\n"
        "print('[]')\n"
        "os.read(0, 1)\n"
    )
    tables = mine({"said": commits_saying(repo, "one").each(rm.command([sys.executable, script], rows=Said))})
    assert "more than one line" in tables["failures"][0]["reason"]


def test_a_serial_number_exposes_a_line_that_comes_late(repo, mine, program):
    """The program repeats an answer only when it has the next item."""
    body = """
    answers.append({"serial": item["serial"], "rows": [{"said": item["message"]}]})
    return answers[-2 if item["message"] == "two" else -1]
    """
    numbered = program(body, start="answers = []").command(Said, numbered=True)
    tables = mine({"said": commits_saying(repo, "one", "two", "three").each(numbered)})
    assert [row["said"] for row in tables["said"]] == ["one", "three"]
    assert "this item's serial, which is 2" in tables["failures"][0]["reason"]


def test_a_program_that_leaks_is_started_anew_and_loses_no_row(repo, mine, program):
    tool = program(f"hoard.append(b'x' * 2**25); time.sleep(0.1); {ANSWER}", start="hoard = []")
    tables = mine({"said": commits_saying(repo, *"abcdefghi").each(tool.command(Said))}, memory="200MiB")
    assert [row["said"] for row in tables["said"]] == list("abcdefghi")
    assert len(tool.starts) > 1


def test_a_program_may_take_one_item_and_leave(repo, mine, tmp_path):
    once = rm.command(["sh", "-c", """read item; printf '[{"said": "hi"}]'"""], rows=Said)
    tables = mine({"said": commits_saying(repo, "one", "two").each(once)})
    assert [row["said"] for row in tables["said"]] == ["hi", "hi"]


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (["no-such-tool"], "cannot find the program no-such-tool"),
        (["sh -e"], "first word holds arguments"),
        (["sh", "missing.sh"], "there is no file missing.sh in"),
        (["./plain"], "plain is not executable"),
        (["./shapeless"], "shapeless: Exec format error"),
        (["sh", "-c", "echo no licence >&2; exit 2"], "status 2 before it read an item.*no licence"),
        (["yes", "[]"], "only writes"),
    ],
)
def test_a_program_that_cannot_start_gives_one_error(repo, mine, tmp_path, monkeypatch, words, error):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plain").write_text("true")
    (tmp_path / "shapeless").write_text("true")
    (tmp_path / "shapeless").chmod(0o755)
    with pytest.raises(rm.UsageError, match=f"^the command .* cannot be started: .*{error}"):
        mine({"said": commits_saying(repo, "one", "two").each(rm.command(words, rows=Said))})


def test_head_shows_stderr_and_leaves_no_program(repo, program, capfd):
    tool = program(FAULTY)
    first = commits_saying(repo, "one", "two", "crash").each(tool.command(Said)).head(1)
    assert [row["said"] for row in first] == ["one"]
    assert "working on one" in capfd.readouterr().err
    assert len(tool.items) < 3 and has_ended(tool.starts[0])


def test_debug_stops_at_the_first_fault(repo, mine, program):
    tool = program(FAULTY)
    with pytest.raises(Exception, match="ended with status 3") as raised:
        mine({"said": commits_saying(repo, "one", "exit", "two").each(tool.command(Said))}, debug=True)
    assert "The task tool raised this" in raised.value.__notes__[0]
    assert len(tool.items) == 2


def test_a_run_without_a_command_imports_nothing_for_them(repo, tmp_path):
    repo.commit()
    script = (
        "import sys, repomine as rm\n"
        f"rm.run({{'commits': rm.repos({str(repo)!r}).commits().where(lambda commit: True)}}, debug=True)\n"
        "print([name for name in sys.modules if '.programs' in name or 'workflow.command' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"[]\n"

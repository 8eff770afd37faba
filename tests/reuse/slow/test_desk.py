"""The server's count of requests is the oracle: no answer is lost, and none is paid for twice."""

import hashlib
import shutil
import subprocess

import msgspec
import pytest

from repomine import cli
from repomine.errors import UsageError
from repomine.reuse.slow.deposit import take_answers, write_answers
from repomine.runtime.worker.local import LocalWorker
from repomine.runtime.worker.station_driver import Duty
from tests.team import Team, until

LABELS = ["fix", "other"] * 3


def test_kept_answers_outlast_all_that_changes_no_answer(lab, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MODEL_API_KEY", "old-secret")
    assert lab.pays("--cache-budget=1B") == 6
    assert cli.main(["cache", "prune"]) == 0
    assert "Left 1 entry" in capsys.readouterr().out
    monkeypatch.setenv("MODEL_API_KEY", "new-secret")
    lab.write(declared="keep=True, concurrency=2, needs=[], reads='history'")
    lab.edit("label(commit", "classify(commit")
    lab.edit("partial(label", "partial(classify")
    lab.folder = lab.folder.rename(tmp_path / "moved")
    assert lab.pays("--api-key=second-key", out="other") == 0
    assert lab.labels("other") == LABELS
    assert cli.main(["cache", "prune", "--kept"]) == 0
    assert not list(lab.cache.glob("kept/*"))
    assert lab.pays("--fresh", out="other") == 0  # The folder has a copy.


def test_an_equal_commit_is_asked_once_unless_the_task_read_the_repository(lab, tmp_path):
    lab.repos.append(lab.history(tmp_path / "fork", 8))
    lab.model.seconds = 0.2
    assert lab.pays("--slots=2") == 8
    assert len(lab.labels()) == 14
    lab.model.seconds = 0
    lab.write("commit.repo + commit.message")
    assert lab.pays("--slots=1", "--recompute=label") == 14
    assert lab.pays("--fresh") == 0


def test_after_an_edit_the_user_chooses(lab):
    assert lab.pays() == 6
    lab.write("'Label: ' + commit.message")
    assert "6 kept calls of label, which only --recompute label makes again" in lab.stops()
    said = lab.stops("--fresh")
    assert "6 kept calls of label would be made again: its code or what it is given has changed" in said
    assert lab.labels() == LABELS
    assert "6 kept calls" in lab.stops()
    assert lab.pays("--keep-rows") == 0
    assert lab.labels() == LABELS
    assert "its code" in (lab.folder / "out/manifest.json").read_text()
    assert lab.pays("--recompute=label") == 6
    lab.write()
    assert lab.pays(out="back") == 0  # The first answers are still there.
    lab.write("'Classify: ' + commit.message")
    lab.edit("label(commit", "classify(commit")
    lab.edit("partial(label", "partial(classify")
    assert "6 kept calls of classify" in lab.stops("--fresh")
    assert "no task lable to recompute: its tasks are classify" in lab.stops("--recompute=lable")


def test_keep_rows_is_needed_only_once(lab):
    assert lab.pays() == 6
    lab.write("'Label: ' + commit.message")
    assert lab.pays("--keep-rows") == 0
    lab.repos[0].commit({"a": "new"}, "Fix it")
    assert lab.pays() == 1


def test_a_changed_input_stops_it_and_other_columns_cannot_be_kept(lab):
    lab.write("pathlib.Path('prompt').read_text() + commit.message")
    (lab.folder / "prompt").write_text("one")
    assert lab.pays() == 6
    (lab.folder / "prompt").write_text("two")
    assert "the file prompt has changed" in lab.stops(out="other")
    lab.edit("word: str", "word: str\n    sure: bool = True")
    said = lab.stops("--keep-rows", out="third")
    assert "the type of its rows" in said
    assert "--keep-rows" not in said


def test_another_build_asks_nothing(lab, monkeypatch):
    assert lab.pays() == 6
    monkeypatch.chdir(lab.folder)
    for module in ("reuse.shelves", "runtime.run.running", "runtime.run.inbox"):
        monkeypatch.setattr(f"repomine.{module}.this_build", lambda: "9.9.9+abc")
    assert cli.main(["run", "study.py", str(lab.repos[0]), "--out", "out", "--debug"]) == 0
    assert lab.model.asked() == []
    assert lab.labels() == LABELS


@pytest.mark.parametrize(
    ("declared", "options"),
    [("concurrency=2", []), ("keep=True, concurrency=2", ["--recompute=label"])],
)
def test_a_kill_costs_only_the_calls_under_way(lab, declared, options):
    lab.write(declared=declared)
    lab.model.stalls_after = 3
    with subprocess.Popen(lab.command(*options), cwd=lab.folder) as run:
        try:
            until(lambda: len(lab.model.prompts) == 5, "two stalled calls")
        finally:
            run.kill()
    lab.model.go_on.set()
    lab.model.asked()
    assert lab.pays(*options) == 3
    assert lab.labels() == LABELS


def test_two_runs_on_one_cache_share_their_calls(lab):
    lab.model.seconds = 0.5
    with subprocess.Popen(lab.command(out="other"), cwd=lab.folder) as other:
        assert lab.run().returncode == 0
    assert other.returncode == 0
    assert len(lab.model.asked()) == 6


def test_damage_is_mended_from_the_folder_or_stops_the_run(lab):
    assert lab.pays() == 6
    (store,) = lab.cache.glob("kept/*/results-*.sqlite")
    store.write_bytes(store.read_bytes().replace(b"other", b"OTHER"))
    assert "3 calls of label may have been made before" in lab.stops(out="other")
    assert lab.pays("--keep-rows", out="other") == 3
    store.write_bytes(b"rubbish" * 1000)
    assert lab.pays("--fresh") == 0
    assert lab.labels() == LABELS


def test_the_limit_and_the_answers_hold_for_a_whole_cluster(lab, tmp_path):
    lab.repos = [lab.history(tmp_path / name, length) for name, length in (("a", 40), ("b", 44))]
    lab.write(declared="keep=True, concurrency=10")
    lab.model.crowd = 10
    lab.model.seconds = 0.2
    with Team(tmp_path / "team") as team:
        team.join("one", "two")
        assert lab.pays("--cluster", team.file) == 44
    assert lab.model.most == 10
    assert lab.pays(out="alone") == 0
    assert lab.labels("alone") == lab.labels()


def test_a_cancelled_job_brings_in_the_answers_that_are_under_way(lab, monkeypatch):
    """A scheduler cancels one copy of a job, and another goes on."""
    wait = LocalWorker._wait
    cancelled = []

    def cancelling(worker, seconds):
        if len(lab.model.prompts) == 4 and not cancelled:
            (duty,) = worker._duties.values()
            cancelled.append(duty.job.id)
            worker._stop(duty.job.id)
            worker._begin(Duty(duty.job))
            lab.model.go_on.set()
        return wait(worker, seconds)

    monkeypatch.setattr(LocalWorker, "_wait", cancelling)
    monkeypatch.chdir(lab.folder)
    lab.model.stalls_after = 0
    assert cli.main(["run", "study.py", str(lab.repos[0]), "--out", "out", "--slots=1"]) == 0
    assert cancelled
    assert len(lab.model.asked()) == 6
    assert lab.labels() == LABELS


def test_a_deposit_answers_in_another_folder_with_an_empty_cache(lab, tmp_path):
    lab.write("commit.author_name + commit.message")
    assert lab.pays() == 6
    deposit = tmp_path / "deposit"
    assert write_answers(lab.folder / "out", deposit) == 6
    (file,) = deposit.iterdir()
    assert "person" not in file.read_text()
    # Users' answers are found by these keys, so no release may compute them otherwise.
    assert file.stem == hashlib.sha256(b"('label', 0)").hexdigest()[:32]
    identity = msgspec.msgpack.encode(("commit", lab.repos[0].tip, False, False, False))
    assert msgspec.json.encode(hashlib.blake2b(identity, digest_size=16).digest()) in file.read_bytes()
    shutil.rmtree(lab.folder / "out")
    lab.folder = lab.folder.rename(tmp_path / "elsewhere")
    assert take_answers(deposit, lab.folder / "out") == 6
    assert lab.pays("--cache", tmp_path / "empty") == 0
    assert lab.labels() == LABELS
    assert not (tmp_path / "empty/kept").exists()
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(UsageError, match="cannot read the kept answers"):
        take_answers(deposit, lab.folder / "out")

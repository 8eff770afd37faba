"""What follows when code, options or inputs change between two runs: which calls are made again."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

import repomine as rm
from repomine.reuse.basis import Premise
from repomine.reuse.inputs.states import state_of
from repomine.reuse.places import Places


def test_the_user_decides_what_follows_a_change(scene):
    scene.write("word = str(len(os.environ['WORD']))")
    scene.say("hunter2")
    scene.succeeds()
    scene.say("swordfish")
    scene.repos[0].commit({"a": "2"})
    scene.is_refused()
    assert "Rows were kept across a change of the environment variable WORD" in scene.succeeds("--keep-rows")
    scene.succeeds()
    assert scene.words() == ["9", "7"]
    assert rm.load("out").manifest.mixed == ["the environment variable WORD"]
    assert b"hunter2" not in scene.stored()
    assert b"swordfish" not in scene.stored()

    scene.write("word = str(len(os.environ['WORD']) + 0)")
    assert "the definition of work has changed" in scene.is_refused()
    scene.succeeds("--keep-rows")
    scene.succeeds()
    scene.succeeds("--fresh")
    assert scene.words() == ["9", "9"]
    assert not rm.load("out").manifest.mixed


@pytest.mark.parametrize("declared", ["", "version=1"])
@pytest.mark.sampled(every=2)
def test_keeping_rows_keeps_single_calls(scene, declared):
    repo = scene.repos[0]
    repo.commit({f"file {number}": str(number) for number in range(20)})
    scene.write("word = cached()", declared)
    scene.say("first")
    scene.succeeds()
    scene.say("second")
    for step, options in enumerate([["--keep-rows"], [], ["--keep-rows"], []]):
        if step == 2:
            scene.write("word = cached() + ''[:0]", declared)
        repo.commit({"a": f"step {step}"})
        assert "Calls of tasks: 1 made, 21 reused." in scene.succeeds(*options)
        assert len(scene.calls) == 1
    scene.succeeds("--fresh")
    assert set(scene.words()) == {"second"}


@pytest.mark.parametrize(
    ("old", "new", "options", "named"),
    [
        ('open("word").read()', 'open("word").read(9)', [], "the definition of cached has"),
        (".parent\n", ".parent.parent\n", [], "the definition of HERE has"),
        ("@rm.task()", "@rm.task(cheap=True)", [], "what the task work is given or declared with has"),
        ("commits(since=since)", "commits(merges=False)", [], "the choice of steps has"),
        ("", "", ["--since=2001"], "another workflow: the option since has"),
    ],
)
def test_a_refusal_names_what_differs_in_the_workflow(scene, old, new, options, named):
    scene.write("word = cached() + HERE.name", stream="commits(since=since)")
    scene.say("first")
    scene.succeeds()
    study = scene.folder / "study.py"
    study.write_text(study.read_text().replace(old, new))
    assert named in scene.is_refused(*options)


def test_a_project_can_move_and_its_inputs_still_count(scene, tmp_path):
    scene.write("word = (HERE / 'word').read_text(); list(HERE.glob('words/*'))", "version=1")
    scene.say("first")
    scene.succeeds()
    scene.move(tmp_path / "archive" / "paper")
    scene.repos[0].commit({"new": ""})
    scene.succeeds()
    assert len(scene.calls) == 1
    (scene.folder / "word").write_text("second")
    assert f"the file {scene.folder}/word has changed" in scene.is_refused()


def test_an_environment_can_move(tmp_path, monkeypatch):
    states = set()
    for name in ("old", "new"):
        script = tmp_path / name / "bin" / "tool"
        script.parent.mkdir(parents=True)
        script.write_text(f"#!{script.parent}/python\nmain()\n")
        script.chmod(0o755)
        monkeypatch.setattr(sys, "prefix", str(tmp_path / name))
        monkeypatch.setenv("PATH", str(script.parent))
        states.add(state_of(Premise.of("program", "tool"), Places()))
    assert len(states) == 1
    script.write_text("#!/bin/sh\n")
    assert state_of(Premise.of("program", "tool"), Places()) not in states


@dataclass
class Size:
    letters: int


SEEN = {}
MODEL = None


def measure(commit: rm.Commit) -> Iterator[Size]:
    global MODEL
    MODEL = MODEL or sys.stdin  # It cannot be pickled.
    SEEN[commit.id] = True
    yield Size(len(commit.message) + SEEN.get("extra", 0))


def test_what_head_leaves_in_a_global_is_no_edit(repo, mine):
    repo.commit()
    sizes = rm.repos(repo).commits().each(measure)
    mine({"sizes": sizes})
    sizes.head(1)
    repo.commit()
    sizes.head(2)
    assert len(mine({"sizes": sizes})["sizes"]) == 2
    assert len(SEEN) == 2
    assert MODEL is sys.stdin
    SEEN["extra"] = 1
    with pytest.raises(rm.UsageError, match="the definition of SEEN has changed"):
        mine({"sizes": sizes})


def test_an_edit_to_a_built_in_analysis_is_noticed(repo, tmp_path):
    def lines_of_code():
        command = [sys.executable, "-m", "repomine", "run", "sloc", repo.path, "--out", tmp_path / "out"]
        subprocess.run([*command, "--slots=1"], env={**os.environ, "PYTHONPATH": tmp_path}, check=True)
        return [row["code"] for row in rm.load(tmp_path / "out")["sloc"]]

    repo.commit({"a.py": "x = 1\n"})
    shutil.copytree(Path(rm.__file__).parent, tmp_path / "repomine")
    assert lines_of_code() == [1]
    with (tmp_path / "repomine/model/blob.py").open("a") as model:
        model.write('Blob.line_counts = {"code": 7, "comment": 0, "docstring": 0, "blank": 0}\n')
    assert lines_of_code() == [7]

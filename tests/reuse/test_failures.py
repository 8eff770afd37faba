"""Which failures are tried again, and what damage to the cache or the ledger costs."""

import random
import shutil
from pathlib import Path

import pytest

import repomine as rm
from repomine.cli import main


@pytest.mark.parametrize("stream", ["files()", "commits()"])
def test_a_lasting_failure_stays_and_is_not_tried_again(scene, stream):
    scene.write("word = ''; yield rm.Failure('odd', lasting=True)", stream=stream)
    assert "2 failures, which another run would not mend" in scene.succeeds()
    scene.repos[0].commit({"new": ""})
    scene.succeeds()
    assert len(scene.calls) == 1
    assert [row["lasting"] for row in rm.load("out").failures] == [True] * 3


def test_only_the_other_failures_are_retried(scene):
    scene.repos[0].commit({"passing": ""})
    scene.write("word = ''; yield rm.Failure('odd', lasting=item.name != 'passing')")
    for calls in (3, 1):
        done = scene.run()
        assert done.returncode == 1
        assert "Run it again to retry 1 of them" in done.stderr
        assert len(scene.calls) == calls


@pytest.mark.parametrize("study", ["sloc", "complexity", "functions", "szz", "dependencies"])
def test_what_a_files_content_causes_is_lasting_in_the_built_in_studies(repo, tmp_path, study):
    for number in (1, 2):
        files = {"wide.py": f"x = {number}\n".encode("utf-16"), "package.json": "{"}
        repo.commit(files, "Fix it")
    assert main(["run", study, str(repo.path), f"--out={tmp_path / 'out'}", "--debug"]) == 0
    results = rm.load(tmp_path / "out")
    assert {row["lasting"] for row in results.failures} == {True}
    if study == "sloc":
        assert {row["incomplete"] for row in results["sloc"]} == {True}


def test_a_shallow_history_is_not_lasting(repo, tmp_path):
    repo.commit({"a.py": "1\n"})
    repo.commit({"a.py": "2\n"})
    repo.git("clone", "--depth=1", repo.url, str(tmp_path / "shallow"))
    assert main(["run", "survival", str(tmp_path / "shallow"), f"--out={tmp_path / 'out'}", "--debug"]) == 1
    assert {row["lasting"] for row in rm.load(tmp_path / "out").failures} == {False}


def test_a_damaged_ledger_never_gives_wrong_rows_and_fresh_mends_it(repo, tmp_path, capsys):
    for number in range(30):
        repo.commit({f"{number}.py": "x\n"}, f"Commit {number}")
    out = tmp_path / "out"
    command = ["run", "commits", str(repo.path), f"--out={out}", "--debug", "--format=csv"]
    main([*command, "--format=jsonl"])
    sound = Path(shutil.copytree(out, tmp_path / "sound"))
    main(command)
    expected = (out / "commits.csv").read_bytes()
    original = (sound / ".repomine/ledger.sqlite").read_bytes()
    flipped = bytearray(original)
    flipped[original.index(b"\x1f\x8b\x08") + 40] ^= 1  # Within the first compressed piece.
    pages = random.Random(0).sample(range(4096, len(original), 4096), 6)
    zeroed = [original[:start] + bytes(4096) + original[start + 4096 :] for start in [0, *pages]]
    refusals = 0
    for damaged in [flipped, original[:9000], *zeroed]:
        shutil.rmtree(out)
        shutil.copytree(sound, out)
        (out / ".repomine/ledger.sqlite").write_bytes(damaged)
        capsys.readouterr()
        if main(command) != 0:
            refusals += 1
            assert "is damaged" in capsys.readouterr().err
            assert main([*command, "--fresh"]) == 0
        assert (out / "commits.csv").read_bytes() == expected
    assert refusals >= 3

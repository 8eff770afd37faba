"""Run folders that earlier releases wrote. Those releases are taken from this project's own history."""

import compileall
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import repomine as rm
from repomine.cli import main
from tests.earlier_releases import RELEASES, extract
from tests.repos import random_history

STOPPED = """
import sys
from repomine.cli import main
try:
    from repomine.runtime import running
except ImportError:
    from repomine.runtime.run import running

def stop(*arguments):
    raise KeyboardInterrupt

running._publish = running.publish = stop
sys.exit(main())
"""
OWN_STUDY = """
import repomine as rm

def study(repos):
    changes = repos.commits().changes()
    total = rm.sql("SELECT count(*) AS n FROM c", c=changes)
    return {"each": changes.aggregate("repo", n=rm.Count()), "total": total}
"""


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """Runs `repomine run` of a release."""
    folders = {}
    for release in RELEASES:
        folders[release] = tmp_path_factory.mktemp("release")
        if not extract(release, folders[release]):
            pytest.skip("this checkout lacks the earlier releases")
        compileall.compile_dir(folders[release] / "src", quiet=1)  # As pip would have.

    def run(release, *arguments, stopped=False):
        start = ["-c", STOPPED] if stopped else ["-m", "repomine"]
        environment = {**os.environ, "PYTHONPATH": str(folders[release] / "src")}
        done = subprocess.run(
            [sys.executable, *start, "run", *arguments], env=environment, capture_output=True
        )
        assert done.returncode == (130 if stopped else 0), done.stderr

    return run


def tables(folder):
    return {name: list(table) for name, table in rm.load(folder).items()}


@pytest.mark.parametrize(
    ("release", "study", "stopped"),
    [
        *(("0.1.0", study, False) for study in ("commits", "files", "szz", "dependencies", "own.py")),
        *(("0.1.0", study, True) for study in ("changes", "lines", "survival")),
        *(("0.2.0", study, False) for study in ("files", "own.py")),
        ("0.2.0", "changes", True),
    ],
)
@pytest.mark.sampled(every=2)
def test_a_folder_of_an_earlier_release_is_completed(earlier, tmp_path, monkeypatch, release, study, stopped):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(OWN_STUDY)
    gone, kept = (random_history(tmp_path / name, seed, 20, odd=False) for seed, name in enumerate("ab"))
    gone.commit({"requirements.txt": "flask\n"})
    call = [study, gone.url, kept.url, "--slots=2"]
    if study == "szz":
        call.append("--message=.")
    earlier(release, *call, "--out=old")
    if stopped:
        earlier(release, *call, "--out=out", stopped=True)
    else:
        shutil.copytree("old", "out")
        assert main(["query", "out", f"FROM {next(iter(rm.load('out')))}"]) == 0
        assert main(["report", "out"]) == 0
    assert main(["run", *call, "--out=new"]) == 0
    shutil.rmtree(gone)

    assert main(["run", *call, "--out=out"]) == 1
    record = rm.load("out").manifest
    assert [repo.repomine for repo in record.repositories] == [release, rm.__version__]
    assert record.work.jobs_run
    old = tables("old")
    new = tables("new")
    for name, rows in tables("out").items():
        blank = dict.fromkeys(rm.load("out")[name].columns)
        of_gone = [blank | row for row in old[name] if row.get("repo", "").endswith("/a")]
        assert rows == of_gone + [row for row in new[name] if not row.get("repo", "").endswith("/a")]
    assert main(["report", "out"]) == 0
    assert main(["simulate", "out"]) == 0


@pytest.mark.parametrize("stopped", [False, True])
def test_another_study_is_still_refused(earlier, tmp_path, capsys, stopped):
    call = [str(random_history(tmp_path / "r", 1, 10)), f"--out={tmp_path / 'out'}"]
    earlier("0.1.0", "lines", *call, stopped=stopped)
    assert main(["run", "commits", *call]) == 2
    assert "another workflow" in capsys.readouterr().err

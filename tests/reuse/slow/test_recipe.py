"""The manual's recipe, with its commands, against a model on loopback."""

import os
import subprocess
import sys

import repomine as rm
from tests.test_docs import BLOCK, ROOT, Block


def test_the_pilot_and_the_corpus_ask_about_each_commit_once(lab, tmp_path):
    page = (ROOT / "docs/how-to/paid-calls.md").read_text()
    study, commands, *_ = map(Block._make, BLOCK.findall(page))
    (lab.folder / "labels.py").write_text(study.text)
    (lab.folder / "repos.txt").write_text(str(lab.history(tmp_path / "long", 60)))
    settings = {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
        "MODEL_URL": lab.model.url,
        "MODEL_API_KEY": "a-key-for-this-test",
    }
    *pilot, whole = commands.text.splitlines()
    subprocess.run(["bash", "-ec", "\n".join(pilot)], cwd=lab.folder, env=os.environ | settings, check=True)
    assert len(lab.model.asked()) == 5
    lab.model.crowd = 50
    subprocess.run(["bash", "-ec", whole], cwd=lab.folder, env=os.environ | settings, check=True)
    assert len(lab.model.asked()) == 55
    assert lab.model.most == 50
    assert [row["is_fix"] for row in rm.load(lab.folder / "labels")["labels"]] == [True, False] * 30

import repomine as rm

STUDY = """
from dataclasses import dataclass
import repomine as rm

@dataclass
class Row:
    worker: str

def study(repos):
    return {"rows": repos.commits().each(rm.command(["sh", "tool.sh"], rows=Row))}
"""
TOOL = """while read item; do echo "[{\\"worker\\": \\"$WORKER\\"}]"; done"""


def test_only_a_worker_whose_program_starts_takes_part(team, repo, tmp_path):
    repo.commit()
    (tmp_path / "study.py").write_text(STUDY)
    scripts = {"lacking": None, "broken": "echo no licence >&2; exit 2", "sound": TOOL}
    flags = ["--cluster", team.file, "--out", tmp_path / "out"]
    run = team.start("run", tmp_path / "study.py", repo.url, *flags)
    complaints = {"lacking": "there is no file tool.sh", "broken": "its stderr ends: no licence"}
    for name, script in scripts.items():
        folder = tmp_path / name
        folder.mkdir()
        if script:
            (folder / "tool.sh").write_text(script)
        team.join(name, prelude=f"import os; os.chdir({str(folder)!r})")
        if name in complaints:
            run.says(complaints[name])
    assert run.wait(90) == 0, run.said
    assert [row["worker"] for row in rm.load(tmp_path / "out")["rows"]] == ["sound"]

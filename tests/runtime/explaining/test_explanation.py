"""`--explain`. What it says is held against what the run then does."""

import re
from pathlib import Path

import pytest

import repomine as rm
from repomine.cache.folder import Cache
from repomine.cli import main
from repomine.results.unfinished import marked
from repomine.runtime.run.inbox import Inbox
from repomine.studies import BUILT_IN
from tests.repos import Repository

STUDY = """
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
import repomine as rm

@dataclass
class Row:
    letters: int

@rm.task({declared})
def measure(commit: rm.Commit) -> Iterator[Row]:
    yield Row(len(commit.message + Path("word").read_text()))

def study(repos):
    rows = repos.commits(merges=False).each(measure)
    total = rows.aggregate("repo", letters=rm.Sum("letters"))
    return {{"rows": rows, "total": total, "top": rm.sql("FROM total LIMIT 1", total=total)}}
"""


@pytest.fixture(autouse=True)
def repos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("word").write_text("one")
    Path("study.py").write_text(STUDY.format(declared="version=1"))
    made = [Repository(tmp_path / name) for name in "abc"]
    for repo in made:
        for number in range(2):
            repo.commit({"file.py": f"x = {number}\n"}, f"Commit {number} of {repo.path.name}")
    return made


class Explained:
    def __init__(self, text):
        self.text = text
        self.prose = " ".join(text.split())

    def under(self, heading):
        """The last parts of the names in a group."""
        group = re.search(rf"^  {heading}.*: \d+ repositor\w+\n((?:    .*\n)+)", self.text, re.MULTILINE)
        return [Path(name).name for name in group[1].split()] if group else []


def files():
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in Path().rglob("*")
    }


def command(study, *words):
    return ["run", study, *map(str, words), "--out", "out", "--cache", "cache", "--slots", "1", "--quiet"]


@pytest.fixture
def explain(capsys):
    def explain(*words):
        before = files()
        capsys.readouterr()
        assert main([*command(*words), "--explain"]) == 0
        assert {path: state for path, state in files().items() if "__pycache__" not in path.parts} == {
            path: state for path, state in before.items() if "__pycache__" not in path.parts
        }
        return Explained(capsys.readouterr().out)

    return explain


def run(*words):
    assert main(command(*words)) == 0
    return rm.load("out").manifest


def test_the_tree_shows_each_step_once_and_nothing_is_created(explain, repos):
    explained = explain("study.py", repos[0])
    assert explained.text.partition("\n\n")[0].splitlines() == [
        "Steps",
        "  1. repositories",
        "  └─ 2. commits (without merges)",
        "     └─ 3. task measure, giving Row rows",
        "        ├─ table rows",
        "        └─ 4. aggregate by repo (gives letters)",
        "           └─ table total",
        "  SQL (when the mining has ended)",
        "  └─ table top (from table total)",
    ]
    assert explained.under("Read in place") == explained.under("Mined from the start") == ["a"]
    assert not Path("out").exists() and not Path("cache").exists()


@pytest.mark.parametrize("study", sorted(set(BUILT_IN) - {"syntax", "technologies", "warnings"}))
def test_every_built_in_study_is_explained(explain, repos, study):
    assert "─ table " in explain(study, repos[0].url).text


def test_what_is_fetched_is_what_it_said(explain, repos):
    a, b, c = (repo.url for repo in repos)
    explained = explain("sloc", a, "--every", "tip")
    assert "the last commit with its tree, without history" in explained.prose
    run("sloc", a, "--every", "tip")
    assert Cache(Path("cache")).cloned()[0].holds.startswith("tip")
    run("commits", b, "--fresh")

    explained = explain("commits", a, b, c, "--fresh")
    assert explained.under("Fetched again") == ["a"]
    assert explained.under("In the cache, so") == ["b"]
    assert explained.under("Not in the cache") == ["c"]
    assert "the whole history with its trees; only the contents that are read" in explained.prose
    assert "drops the rows of 1 repository" in explained.prose
    assert run("commits", a, b, c, "--fresh").metrics["cache_misses"] == 2

    Path("pins.json").write_bytes(Path("out/manifest.json").read_bytes())
    explained = explain("commits", "pins.json")
    assert (
        explained.under("In the cache at the pinned")
        == explained.under("Reused whole, since they")
        == list("abc")
    )
    record = run("commits", "pins.json")
    assert (record.metrics["bytes_fetched"], record.work.repositories_reused) == (0, 3)


def test_an_update_reuses_what_it_said(explain, repos):
    run("study.py", *repos[:2])
    repos[1].commit({"file.py": "x = 3\n"}, "New")
    explained = explain("study.py", *repos)
    assert explained.under("Reused whole, since they have not changed") == ["a"]
    assert explained.under("Changed since") == ["b"]
    assert explained.under("Mined from the start") == ["c"]
    assert "measure has 4 results to reuse" in explained.prose
    work = run("study.py", *repos).work
    assert (work.repositories_reused, work.repositories_mined) == (1, 2)
    assert (work.calls_reused, work.calls_made) == (4, 3)
    assert "as they are not listed: 2 repositories" in explain("study.py", repos[0]).prose


@pytest.mark.parametrize("edited", ["word", "study.py"])
def test_a_refusal_is_foretold_in_its_own_words(explain, repos, capsys, edited):
    run("study.py", repos[0])
    Path(edited).write_text(Path(edited).read_text().replace("one", "two").replace("len(", "1 + len("))
    explained = explain("study.py", repos[0])
    assert main(command("study.py", repos[0])) == 2
    refusal = capsys.readouterr().err.removeprefix("repomine: ").strip()
    assert f"The run would be refused: {refusal}" in explained.prose
    assert "refused" not in explain("study.py", repos[0], "--keep-rows").prose


def test_stale_results_are_named_with_their_cause(explain, repos):
    run("study.py", repos[0])
    Path("word").write_text("two")
    prose = explain("study.py", repos[0], "--fresh").prose
    assert "has 0 results to reuse" in prose and "Stale: 2, since the file word has changed" in prose
    assert run("study.py", repos[0], "--fresh").work.calls_made == 2


def test_paid_answers_are_counted_even_after_the_cache_is_lost(explain, repos, capsys):
    Path("study.py").write_text(STUDY.format(declared="keep=True"))
    run("study.py", repos[0])
    Path("cache").rename("lost")
    assert "has 2 kept answers to reuse" in explain("study.py", repos[0], "--fresh").prose
    assert "has no results of measure" in explain("study.py", repos[0], "--recompute", "measure").prose
    Path("word").write_text("two")
    prose = explain("study.py", repos[0], "--fresh").prose
    assert "Stale: 2, since the file word has changed. The run stops" in prose
    assert main(command("study.py", repos[0], "--fresh")) == 2
    assert "2 kept calls of measure would be made again" in capsys.readouterr().err


def test_a_run_that_has_not_ended_is_taken_up_where_it_is(explain, repos, monkeypatch):
    accept = Inbox.accept

    def stop_at_the_second(inbox, *arguments):
        if inbox.attempts:
            raise KeyboardInterrupt
        accept(inbox, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Inbox, "accept", stop_at_the_second)
        assert main([*command("study.py", *repos), "--debug"]) == 130
    with marked(Path("out")):
        explained = explain("study.py", *repos)
    assert "A run is going there" in explained.prose
    assert (
        len(explained.under("Reused whole, since the run")) == len(explained.under("Finished already")) == 1
    )
    assert len(explained.under("Mined from the start")) == 2
    work = run("study.py", *repos).work
    assert (work.jobs_reused, work.jobs_run) == (1, 2)


def test_a_long_list_is_summed_up(explain, tmp_path):
    Path("list.txt").write_text("".join(f"{tmp_path.as_uri()}/nowhere/r{number}\n" for number in range(1200)))
    explained = explain("commits", "list.txt")
    assert "fetched: 1,200 repositories" in explained.text and "and 1,192 more" in explained.text
    assert len(explained.text.splitlines()) < 40

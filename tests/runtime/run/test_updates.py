"""An update calls tasks only for what is new, and its tables equal a fresh run's byte for byte."""

import random
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pytest

import repomine as rm
from repomine.history import checkpoints
from tests.repos import random_history

STUDIES = ("commits", "changes", "lines", "files", "survival", "szz", "people", "jit")


@dataclass
class Seen:
    what: str


def see(log, item) -> Iterator[Seen]:
    kind = type(item).__name__
    name = {
        "Commit": lambda: f"{item.id} {item.author_name}",
        "Change": lambda: f"{item.commit.id} {item.path} {item.added}",
        "Snapshot": lambda: f"{item.commit} {item.period}",
        "Blob": lambda: f"{item.id} {item.name}",
    }[kind]()
    with open(log, "a") as calls:
        calls.write(f"{kind} {name}\n")
    yield Seen(name)


def calls(log):
    lines = log.read_text().splitlines()
    log.write_text("")
    return lines


def tables(repo, log):
    repos = rm.repos(repo)
    task = partial(see, log)
    return {
        "of_commits": repos.commits().each(task),
        "of_changes": repos.changes().each(task),
        "of_tags": repos.snapshots("tag").each(task),
        "of_files": repos.snapshots().files().each(task).aggregate("repo", "commit", n=rm.Count()),
        **{name: table for study in STUDIES for name, table in rm.study(study, repos).items()},
    }


def written(folder):
    return {file.name: file.read_bytes() for file in folder.glob("*.parquet")}


def edit(repo, chance, **options):
    return repo.commit({f"f{chance.randrange(4)}.py": f"x = {chance.random()}\n"}, "Fix it", **options)


def grow(repo, chance):
    edit(repo, chance)
    edit(repo, chance)


def merge_old_commits(repo, chance):
    edit(repo, chance, parents=[chance.choice(repo.commits[:9])], branch="old")
    repo.merge("old")


def force_push(repo, chance):
    edit(repo, chance, parents=[repo.git("rev-parse", "main~3").decode().strip()])


def edit_mailmap(repo, chance):
    author = repo.git("log", "-1", "--format=%ae", repo.commits[3]).decode().strip()
    repo.commit({".mailmap": f"Person {chance.random()} <{author}>\n"})


def move_tag(repo, chance):
    repo.tag("moving", chance.choice(repo.commits[:20]))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.sampled(every=2)
def test_a_history_that_grows_and_is_rewritten(tmp_path, seed):
    chance = random.Random(seed)
    repo = random_history(tmp_path / "r", seed, 40, odd=False)
    log = tmp_path / "log"
    fresh = tmp_path / "fresh"
    events = [grow, merge_old_commits, force_push, edit_mailmap, move_tag]
    known = set()
    for event in [move_tag, *chance.sample(events, len(events))]:
        event(repo, chance)
        rm.run(tables(repo, log), tmp_path / "out", slots=chance.choice([1, 2, 3]), quiet=True)
        updated = calls(log)
        shutil.rmtree(fresh, ignore_errors=True)
        results = rm.run(tables(repo, log), fresh, cache=fresh / "cache", debug=True, quiet=True)
        everything = set(calls(log))
        assert not len(results.failures)
        assert written(fresh) == written(tmp_path / "out")
        assert everything - known <= set(updated) <= everything
        assert known & set(updated) == set(), event.__name__
        known = everything


def revert_an_old_commit(repo, chance):
    """And then fix the line that has come back."""
    old = repo.commit({"kept.py": f"kept = {chance.random()}\n"})
    content = repo.contents[repo.files[old][b"kept.py"].id]
    undone = repo.commit({"kept.py": "kept = None\n"})
    repo.commit({"kept.py": content}, f"Revert\n\nThis reverts commit {undone}.")
    repo.commit({"kept.py": "kept = 0\n"}, "Fix it")


def test_ordered_work_goes_on_in_a_long_history(tmp_path):
    chance = random.Random(3)
    repo = random_history(tmp_path / "r", 3, 60, odd=False)
    for _ in range(checkpoints.LONG):
        edit(repo, chance, time=repo.times[repo.tip] + 86400)
    repos = rm.repos(repo)
    study = {
        f"{name}_{table}": rows
        for name in ("survival", "owners", "szz", "files", "people", "jit")
        for table, rows in rm.study(name, repos).items()
    }
    cache = tmp_path / "cache"
    rm.run(study, tmp_path / "out", cache=cache, slots=2, quiet=True)
    assert list(cache.glob("index/*/checkpoint-*"))
    for number, events in enumerate(
        [(grow, revert_an_old_commit), (merge_old_commits, force_push, edit_mailmap)]
    ):
        for event in events:
            event(repo, chance)
        rm.run(study, tmp_path / "out", cache=cache, slots=2, quiet=True)
        fresh = tmp_path / f"fresh-{number}"
        assert not len(rm.run(study, fresh, cache=fresh / "cache", debug=True, quiet=True).failures)
        assert written(fresh) == written(tmp_path / "out")


def test_ranges_are_kept_even_without_the_cache(repo, tmp_path, mine):
    for _ in range(40):
        repo.commit()
    study = {"t": rm.repos(repo).commits().each(partial(see, tmp_path / "log"))}
    mine(study, slots=2)
    calls(tmp_path / "log")
    new = repo.commit()
    assert len(mine(study, cache=tmp_path / "empty")["t"]) == 41
    assert calls(tmp_path / "log") == [f"Commit {new} Ann"]
    work = rm.load(tmp_path / "out").manifest.work
    assert (work.commits_mined, work.commits_reused) == (1, 40)


@pytest.mark.parametrize("stream", ["commits", "changes"])
def test_a_version_keeps_results_for_other_folders(repo, tmp_path, mine, stream):
    repo.commit({"a": "1"})
    for out, version, count in (("a", 1, 1), ("b", 1, 0), ("c", 2, 1)):
        task = rm.task(version=version)(partial(see, tmp_path / "log"))
        assert len(mine({"t": getattr(rm.repos(repo), stream)().each(task)}, out)["t"]) == 1
        assert len(calls(tmp_path / "log")) == count

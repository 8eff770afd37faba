"""`Ordered.fold` goes on from where it stood, and gives what a fresh run gives."""

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pytest

import repomine as rm
from repomine.execution import ordered_rows

COMMITS = 96


@dataclass
class Authored:
    author: str
    padding: str


@dataclass
class Total:
    author: str
    commits: int


def authored(commit: rm.Commit) -> Iterator[Authored]:
    yield Authored(commit.author_name, padding="x" * (ordered_rows.LONG // 64))


def note(log, position):
    with open(log, "a") as file:
        file.write(f"{position.commit}\n")


def stepped(log):
    commits = log.read_text().split()
    log.write_text("")
    return commits


def plain(log, repo, rows: rm.Ordered[Authored]) -> Iterator[Total]:
    def step(counts, position, row):
        note(log, position)
        counts[row.author] += 1

    yield from (Total(*pair) for pair in rows.fold(step, Counter).items())


def with_a_value_from_the_repository(log, repo, rows: rm.Ordered[Authored]) -> Iterator[Total]:
    weight = len(repo.files())

    def step(counts, position, row):
        note(log, position)
        counts[row.author] += weight

    yield from (Total(*pair) for pair in rows.fold(step, Counter).items())


def with_the_repository(log, repo, rows: rm.Ordered[Authored]) -> Iterator[Total]:
    people = repo.people()

    def step(counts, position, row):
        note(log, position)
        counts[people[position.commit].name] += 1

    yield from (Total(*pair) for pair in rows.fold(step, Counter).items())


def with_a_generator(log, repo, rows: rm.Ordered[Authored]) -> Iterator[Total]:
    numbers = (number for number in range(10**6))

    def step(counts, position, row):
        note(log, position)
        counts[row.author] += next(numbers)

    yield from (Total(*pair) for pair in rows.fold(step, Counter).items())


def with_a_state_outside(log, repo, rows: rm.Ordered[Authored]) -> Iterator[Total]:
    counts = Counter()

    def step(state, position, row):
        note(log, position)
        counts[row.author] += 1

    rows.fold(step, list)
    yield from (Total(*pair) for pair in counts.items())


def with_a_state_that_cannot_be_stored(log, repo, rows: rm.Ordered[Authored]) -> Iterator[Total]:
    def step(state, position, row):
        note(log, position)
        state[row.author] = next(state.setdefault(None, (number for number in range(10**6))))

    yield from (Total(*pair) for pair in rows.fold(step, dict).items() if pair[0])


def with_a_secret(log, repo, rows: rm.Ordered[Authored]) -> Iterator[Total]:
    def step(counts, position, row):
        note(log, position)
        counts[row.author, os.environ["SOME_TOKEN"]] += 1

    yield from (Total(author, count) for (author, _), count in rows.fold(step, Counter).items())


@pytest.fixture
def update(repo, tmp_path, mine):
    """Runs a task, and gives a function that updates it and returns the commits of its steps."""
    log = tmp_path / "log"
    for number in range(COMMITS):
        repo.commit(author=f"Person {number % 3} <{number % 3}@example.com>")

    def begin(task):
        repos = rm.repos(repo)
        study = {"totals": repos.in_order(partial(task, log), rows=repos.commits().each(authored))}
        mine(study)
        assert stepped(log) == repo.commits

        def again(**options):
            updated = mine(study, **options)
            commits = stepped(log)
            assert updated == mine(study, "fresh", fresh=True, debug=True)
            assert len(stepped(log)) == int(repo.git("rev-list", "--count", "main"))
            assert updated["totals"] and not updated["failures"]
            return commits

        return again

    return begin


def test_it_goes_on_while_history_grows_and_starts_again_when_it_is_rewritten(repo, update):
    again = update(plain)
    new = repo.commit()
    assert new in again()[: COMMITS // 16]
    for _ in range(20):
        repo.commit()
    assert 20 < len(again()) < 30
    repo.commit()
    assert len(again()) < 8, "the kept state has moved on"
    repo.commit(parents=[repo.commits[-2]])
    assert len(again()) < 8, "a last commit that is replaced lies after the kept state"
    repo.commit({".mailmap": "Renamed <1@example.com>\n"})
    assert len(again()) > COMMITS
    repo.commit(parents=[repo.commits[80]])
    assert len(again()) == 82


def test_it_starts_again_when_a_value_that_it_uses_has_changed(repo, update):
    again = update(with_a_value_from_the_repository)
    repo.commit({})
    assert len(again()) < 8
    repo.commit({"another": "file"})
    assert len(again()) > COMMITS


@pytest.mark.parametrize(
    ("task", "obstacle"),
    [
        (with_the_repository, "the repository"),
        (with_a_generator, "a generator"),
        (with_a_state_outside, "a value outside its state"),
        (with_a_state_that_cannot_be_stored, "cannot be pickled"),
        (with_a_secret, "a secret"),
    ],
)
def test_what_it_cannot_keep_is_done_again_and_explained(repo, update, capfd, monkeypatch, task, obstacle):
    monkeypatch.setenv("SOME_TOKEN", "a-long-and-secret-value")
    again = update(task)
    repo.commit()
    assert len(again(quiet=False)) == COMMITS + 1
    assert obstacle in " ".join(capfd.readouterr().err.split())


STUDY = """
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import repomine as rm

NOBODY = object()

@dataclass(frozen=True)
class Key:
    author: str

@dataclass
class Row:
    author: str
    padding: str

@dataclass
class Total:
    author: str
    commits: int
    is_first: bool

def row_of(commit: rm.Commit) -> Iterator[Row]:
    yield Row(commit.author_name, "x" * 1024)

def start():
    return defaultdict(list, first=[NOBODY])

def step(state, position, row):
    print("stepped", flush=True)
    state["all"] = state[Key("Ann")]
    state[Key(row.author)].append(position.commit)

def totals(repo: rm.Repo, rows: rm.Ordered[Row]) -> Iterator[Total]:
    state = rows.fold(step, start)
    yield Total("Ann", len(state[Key("Ann")]), is_first=state["first"][0] is NOBODY)

def study(repos: rm.Repos) -> rm.Tables:
    return {"totals": repos.in_order(totals, rows=repos.commits().each(row_of))}
"""


def test_a_restored_state_has_the_studys_own_classes_and_constants(repo, tmp_path):
    (tmp_path / "own.py").write_text(STUDY)
    command = [sys.executable, "-m", "repomine", "run", "own.py", repo, "--out=out", "--slots=1"]
    steps = []
    for count in (COMMITS, 1):
        for _ in range(count):
            repo.commit()
        said = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
        steps.append((said.stdout + said.stderr).count("stepped"))
    (total,) = rm.load(tmp_path / "out")["totals"]
    assert (total["commits"], total["is_first"]) == (COMMITS + 1, True)
    assert steps[0] == COMMITS and steps[1] < 8

import random

import pytest

from repomine.git import blame_command
from repomine.model import blame as blaming
from tests.git import oracles
from tests.repos import Symlink, random_history

TEXT = "".join(f"line {number}\n" for number in range(20))


def per_line(spans):
    return {
        span.line + step: (span.commit, span.first + step) for span in spans for step in range(span.length)
    }


def census(repo, commits):
    snapshots = [repo.commit(id).snapshot for id in commits]
    return {alive.snapshot.commit: alive.lines for alive in repo.alive(snapshots, lambda commit: commit.id)}


def test_commits_are_labelled_once_each_and_in_history_order(tmp_path, opened):
    mined = opened(random_history(tmp_path / "r", 5, 40))
    asked = []
    list(mined.alive([mined.tip], lambda commit: asked.append(commit.id)))
    assert asked == [commit.id for commit in mined.commits()]


def test_chosen_lines_are_blamed_as_in_the_whole_file(tmp_path, open_store):
    repo = random_history(tmp_path / "r", 3, 60)
    store = open_store(repo)
    chance = random.Random(0)
    for path in oracles.text_files(repo, repo.tip):
        expected = dict(enumerate(oracles.origins(repo, repo.tip, path), 1))
        spans = blame_command.blame(store, repo.tip, path)
        assert per_line(spans) == expected
        assert all(span.path in repo.files[span.commit] for span in spans)
        lines = chance.sample(sorted(expected), len(expected) // 2)
        assert per_line(blame_command.blame(store, repo.tip, path, lines=lines)) == {
            n: expected[n] for n in lines
        }


def test_formatting_is_looked_through(repo, open_store):
    bug = repo.commit({"a.py": "x = 'bad'\n"})
    quotes = repo.commit({"a.py": 'x = "bad"\n'})
    repo.commit({"a.py": 'x  =  "bad"\n'})
    repo.commit(
        {blame_command.IGNORE_FILE: f"\ufeff{quotes.upper()} # quotes\r\n\r\n# {bug}\n{'f' * 40}\nnonsense\n"}
    )
    store = open_store(repo)
    assert blame_command.ignored(store, store.read(f"{repo.tip}:{blame_command.IGNORE_FILE}")) == [quotes]
    assert blame_command.blame(store, repo.tip, b"a.py", whitespace=False)[0].commit == quotes
    assert blame_command.blame(store, repo.tip, b"a.py", whitespace=False, ignore=[quotes])[0].commit == bug


@pytest.mark.parametrize("seed, object_format", [(0, "sha1"), (1, "sha1"), (2, "sha1"), (3, "sha256")])
def test_a_census_equals_blaming_every_file(tmp_path, opened, seed, object_format):
    repo = random_history(tmp_path / "r", seed, 70, object_format=object_format)
    commits = [*repo.commits[::17], repo.tip]
    assert census(opened(repo), commits) == {commit: oracles.alive(repo, commit) for commit in commits}


def test_a_census_follows_renames_as_blame_does(repo, opened):
    repo.commit({"split": TEXT, "one/same": TEXT.upper(), "moved": TEXT.title()})
    repo.commit({"two/twin": TEXT.upper()})
    # One file becomes two, either of two equal files could be the source, and a link takes a file's place.
    repo.commit({"split": None, "left": TEXT + "left\n", "right": TEXT + "right\n"})
    repo.commit({"one/same": None, "two/twin": None, "three/twin": TEXT.upper()})
    repo.commit({"moved": Symlink("there"), "there": TEXT.title()})
    repo.commit({"left": None, "renamed": TEXT + "side\n"}, branch="side")
    repo.commit({"left": "main\n" + TEXT})
    repo.merge("side", {"renamed": "main\n" + TEXT + "side\nmerge\n"})
    repo.commit({"right": b"\0" + TEXT.encode()})
    repo.commit({"right": TEXT})
    assert census(opened(repo), repo.commits) == {id: oracles.alive(repo, id) for id in repo.commits}


@pytest.mark.parametrize("seed", range(4))
def test_many_similar_files_are_renamed_as_blame_sees_it(repo, opened, seed):
    chance = random.Random(seed)
    lines = [f"some line {number}\n" for number in range(30)]

    def files(folder):
        names = chance.sample([f"{folder}/{sub}/{name}" for sub in "ab" for name in "uvwxyz"], 6)
        return {name: "".join(line for line in lines if chance.random() < 0.8) for name in names}

    olds = files("old")
    for path, content in olds.items():
        repo.commit({path: content})
    repo.commit(dict.fromkeys(olds) | files("new") | {"copy": content})
    assert census(opened(repo), [repo.tip]) == {repo.tip: oracles.alive(repo, repo.tip)}


def test_an_octopus_takes_each_file_from_its_own_parent(repo, opened):
    root = repo.commit({"a": TEXT})
    sides = [repo.commit({name: name * 9, "a": TEXT + name}, parents=[root], branch=None) for name in "xyz"]
    repo.commit({"y": "y" * 9, "z": "z" * 9, "a": TEXT + "y"}, parents=sides)
    assert census(opened(repo), [repo.tip]) == {repo.tip: oracles.alive(repo, repo.tip)}


@pytest.mark.parametrize("seed, whitespace", [(4, True), (5, False)])
def test_answers_equal_blame_that_ignores_commits(tmp_path, opened, monkeypatch, seed, whitespace):
    monkeypatch.setattr(blaming, "FEW", 0)
    repo = random_history(tmp_path / "r", seed, 70)
    paths = oracles.text_files(repo, repo.tip)
    repo.commit({path: repo.contents[repo.files[repo.tip][path][1]].replace(b" = ", b"=") for path in paths})
    ignore = repo.commits[1:-1:3]
    commits = [repo.commits[40], repo.tip]
    repo.commit({blame_command.IGNORE_FILE: "\n".join(ignore)})
    options = [f"--ignore-rev={id}" for id in ignore]
    if not whitespace:
        options.append("-w")
    asked = [(id, path, None) for id in commits for path in oracles.text_files(repo, id)]
    answers = opened(repo).blame(asked, ignore_revs=True, ignore_whitespace=not whitespace)
    for (commit, path, _), lines in zip(asked, answers, strict=True):
        found = [(line.commit.id, line.original_line) for line in lines]
        assert found == oracles.origins(repo, commit, path, *options)


def test_a_task_that_blames_every_change_gets_gits_answers(tmp_path, opened, monkeypatch):
    monkeypatch.setattr(blaming, "FEW", 3)
    repo = random_history(tmp_path / "r", 7, 40, odd=False)
    changes = (change for commit in opened(repo).commits() for change in commit.changes() if change.before)
    for change in changes:
        found = [(line.commit.id, line.original_line) for line in change.blame()]
        assert found == oracles.origins(repo, change.commit.parents[0], change.before.path_bytes)

"""The index spares git a second question, and nothing that happens to it changes an answer."""

import random
import subprocess
import sys

import pytest

import repomine as rm
from repomine.git import diff_tree, history, line_diffs
from repomine.git.process import GitError
from repomine.history import index, walks
from repomine.history.reader import sure
from tests.repos import random_history


def answers(path, cache):
    with rm.open(path, cache=cache) as repo:
        found = []
        for commit in repo.commits():
            found.append((commit.id, commit.parents, commit.time, commit.raw))
            found += [
                (change.path, change.old_path, change.added, change.hunks) for change in commit.changes()
            ]
        return found


@pytest.fixture
def built(tmp_path, monkeypatch):
    monkeypatch.setattr(walks, "_LONG", 1)
    monkeypatch.setattr(index, "_BULKY_SHARE", 1)
    return random_history(tmp_path / "r", 2, 40, odd=False)


def test_git_is_asked_once(built, tmp_path, monkeypatch):
    expected = answers(built, tmp_path / "cache")
    for module, name in ((diff_tree, "_ask"), (history, "read"), (history, "walk"), (line_diffs, "count")):
        monkeypatch.delattr(module, name)
    assert answers(built, tmp_path / "cache") == expected


def test_damage_changes_no_answer(built, tmp_path):
    expected = answers(built, tmp_path / "cache")
    chance = random.Random(0)
    for _ in range(12):
        for file in tmp_path.glob("cache/index/*/*-*"):
            data = bytearray(file.read_bytes())
            start = chance.randrange(len(data))
            length = chance.choice([1, 1, 50, len(data)])
            data[start : start + length] = chance.choice([b"", b"\0" * 50, b"x"])
            file.write_bytes(data)
        assert answers(built, tmp_path / "cache") == expected


def test_runs_that_share_an_index_while_it_is_pruned_agree(built, tmp_path):
    command = [sys.executable, "-m", "repomine"]
    cache = f"--cache={tmp_path / 'cache'}"
    runs = [
        subprocess.Popen([*command, "run", "survival", built, cache, "--quiet", f"--out={tmp_path / out}"])
        for out in "ab"
    ]
    for _ in range(20):
        if any(run.poll() is None for run in runs):
            subprocess.run([*command, "cache", "prune", cache], check=True, capture_output=True)
    assert [run.wait() for run in runs] == [0, 0]
    expected = list(rm.study("survival", rm.repos(built))["by_author"].collect(debug=True))
    assert [list(rm.load(tmp_path / out)["by_author"]) for out in "ab"] == [expected] * 2


def test_a_stored_walk_is_served_only_for_its_own_question(built, opened):
    reader = opened(built)._access.history
    older = built.git("rev-parse", "main~5").decode().strip()
    questions = [[built.tip], [older], [older, built.tip], [built.tip, f"^{older}"], [built.tip]]
    questions += [[built.tip, f"^{older}"], built.commits[::3], [*built.commits[::3], built.tip]]
    for revisions in questions:
        for first_parent in (False, True):
            expected = history.walk(reader.store, revisions, first_parent=first_parent)
            assert list(walks.walk(reader, revisions, first_parent)) == expected


def test_the_walk_from_a_tip_serves_its_ancestors_and_outlasts_other_walks(built, opened, monkeypatch):
    reader = opened(built)._access.history
    older = built.git("rev-parse", "main~5").decode().strip()
    whole = list(walks.walk(reader, [built.tip]))
    part = list(walks.walk(reader, [built.tip, f"^{older}"]))
    monkeypatch.delattr(history, "walk")
    assert list(walks.walk(reader, [older, built.tip])) == whole
    assert list(walks.walk(reader, [built.tip, f"^{older}"])) == part


def test_a_short_walk_is_served_only_for_its_own_question(built, opened, monkeypatch):
    monkeypatch.setattr(walks, "_LONG", 1000)
    test_a_stored_walk_is_served_only_for_its_own_question(built, opened)


@pytest.mark.filterwarnings("ignore:.*the repository is shallow")
def test_the_walk_of_a_shallow_history_is_not_served_once_it_is_deeper(built, tmp_path):
    def commits():
        with rm.open(built, cache=tmp_path / "cache") as repo:
            return len(list(repo.commits()))

    (built.path / "shallow").write_text(f"{built.tip}\n")
    assert commits() == 1
    (built.path / "shallow").unlink()
    assert commits() == int(built.git("rev-list", "--count", "main"))


def added_lines(repo):
    return [change.added for change in repo.commit("main").changes()]


def blamed_commits(repo):
    """Blames so many files that the ancestries in the index are used."""
    questions = [(repo.tip.commit, "a.py", None)] * 100
    return [line.commit.id for line in sure(next(repo.blame(questions)))]


@pytest.mark.parametrize("read", [added_lines, blamed_commits])
@pytest.mark.parametrize("kind", ["blob", "tree"])
def test_nothing_is_kept_from_a_damaged_object(repo, tmp_path, opened, kind, read):
    repo.commit({"a.py": "one\n"})
    repo.commit({"a.py": "one\ntwo\n"})
    revision = "main~1:a.py" if kind == "blob" else "main~1^{tree}"
    file = repo.object_file(repo.git("rev-parse", revision).decode().strip())
    sound = file.read_bytes()

    file.write_bytes(sound[:-8])
    with rm.open(repo, cache=tmp_path / "cache") as damaged, pytest.raises(GitError):
        read(damaged)
    file.write_bytes(sound)
    with rm.open(repo, cache=tmp_path / "cache") as mended:
        assert read(mended) == read(opened(repo))

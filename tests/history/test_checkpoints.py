"""A pass that goes on from what the index keeps gives what a first pass gives, and reads far less."""

import random

import pytest

import repomine as rm
from repomine.history import checkpoints, lineage
from tests.git import oracles
from tests.repos import random_history

TEXT = "".join(f"this is the line with the number {number}\n" for number in range(20))


@pytest.fixture(autouse=True)
def passed(monkeypatch):
    """Makes short histories count as long, and lists the commits that passes go through."""
    commits_passed = []
    provenances = lineage.provenances

    def listing(reader, commits, options):
        commits_passed.extend(commit.id for commit in commits)
        return provenances(reader, commits, options)

    monkeypatch.setattr(checkpoints, "LONG", 32)
    monkeypatch.setattr(lineage, "provenances", listing)
    return commits_passed


def alive(repo, commits, glob=None, **options):
    snapshots = [repo.commit(id).snapshot for id in commits]
    found = repo.alive(snapshots, lambda commit: commit.id, glob, **options)
    return [(list(counted.lines.items()), counted.files, counted.failed) for counted in found]


def blamed(repo, questions, **flags):
    return [
        [(line.line, line.commit.id, line.path, line.original_line) for line in answer]
        for answer in repo.blame(questions, **flags)
    ]


def first_parents(repo):
    return repo.git("rev-list", "--first-parent", "--reverse", "main").decode().split()


def lengthen(repo, commits):
    for number in range(commits):
        repo.commit({"counter": f"{TEXT}{len(repo.commits)}\n"}, f"Count to {number}")


@pytest.mark.parametrize("seed, moves", [(0, True), (1, False), (2, True)])
def test_any_sequence_of_tips_gives_what_a_first_pass_gives(tmp_path, opened, passed, seed, moves):
    repo = random_history(tmp_path / "r", seed, 130)
    line = first_parents(repo)
    kept = opened(repo)
    middle = len(line) // 2
    # The history grows in steps, loses its end, and grows again.
    ends = [middle, middle + 1, middle + 9, len(line) - 4, len(line) - 3, middle + 5, len(line) - 1]
    shorter_passes = 0
    for end in ends:
        series = [*line[:end:7], line[end]]
        passed.clear()
        updated = alive(kept, series, moves=moves), alive(kept, series[-1:], moves=moves, by_file=True)
        shorter_passes += len(passed) < end
        fresh = opened(repo)
        by_file = alive(fresh, series[-1:], moves=moves, by_file=True)
        assert updated == (alive(opened(repo), series, moves=moves), by_file)
    assert shorter_passes >= 4
    if not moves:
        assert dict(updated[0][-1][0]) == oracles.alive(repo, repo.tip)


def test_a_branch_from_before_the_cut_is_followed_from_its_own_past(repo, opened, passed):
    early = repo.commit({"a.txt": TEXT})
    repo.commit({"a.txt": TEXT + "on the main branch\n"})
    lengthen(repo, 60)
    before = repo.tip
    repo.commit({"b.txt": TEXT, "a.txt": None}, parents=[early], branch="old")
    repo.merge("old")
    kept = opened(repo)
    alive(kept, [before])
    passed.clear()
    ((lines, _, _),) = alive(kept, [repo.tip])
    assert dict(lines) == oracles.alive(repo, repo.tip)
    assert early in passed
    assert len(passed) < 10


def test_a_binary_that_becomes_text_has_its_past(repo, opened, passed):
    repo.commit({"a": TEXT})
    repo.commit({"a": TEXT + "\0\n"})
    repo.commit({"a": TEXT + "\0\nmore\n"})
    lengthen(repo, 40)
    before = repo.tip
    repo.commit({"a": TEXT + "more\n"})
    kept = opened(repo)
    alive(kept, [before])
    passed.clear()
    ((lines, _, _),) = alive(kept, [repo.tip])
    assert dict(lines) == oracles.alive(repo, repo.tip)
    assert len(passed) == 2


def test_lines_move_in_from_a_file_that_was_never_counted(repo, opened):
    written = repo.commit({"notes.md": TEXT.upper(), "a.py": "a = 1\n"})
    lengthen(repo, 40)
    before = repo.tip
    repo.commit({"notes.md": "gone\n", "a.py": "a = 1\n" + TEXT.upper()})
    kept = opened(repo)
    alive(kept, [written, before], "*.py", moves=True)
    assert alive(kept, [written, before, repo.tip], "*.py", moves=True)[-1][0] == [(written, 21)]


def test_other_paths_are_counted_anew(repo, opened):
    first = repo.commit({"a.py": "a = 1\n", "b.md": TEXT})
    lengthen(repo, 40)
    kept = opened(repo)
    alive(kept, [first, repo.tip], "*.py")
    assert [lines for lines, _, _ in alive(kept, [first, repo.tip], "*.md")] == [[(first, 20)]] * 2


def test_a_newly_ignored_commit_is_looked_through(repo, tmp_path):
    written = repo.commit({"a.py": "name = 'value'\n"})
    formatted = repo.commit({"a.py": 'name = "value"\n'})
    lengthen(repo, 60)
    questions = [(commit, "a.py", [1]) for commit in repo.commits[2:]]
    for writer in formatted, written:
        with rm.open(repo, cache=tmp_path / "cache") as mined:
            series = alive(mined, [formatted, repo.tip], "a.py", moves=True)
            assert [lines for lines, _, _ in series] == [[(writer, 1)]] * 2
            assert {answer[0][1] for answer in blamed(mined, questions, moves=True)} == {writer}
        repo.commit({".git-blame-ignore-revs": formatted})


@pytest.mark.filterwarnings("ignore:.*corrupt or incomplete")
def test_a_loss_is_reported_again(repo, opened):
    lost = repo.commit({"a.txt": TEXT + "lost\n"})
    blob = repo.files[lost][b"a.txt"].id
    repo.commit({"a.txt": TEXT.upper()})
    lengthen(repo, 40)
    repo.object_file(blob).unlink()
    kept = opened(repo)
    problems = []
    for _ in range(2):
        kept.access.problems.clear()
        alive(kept, [repo.commits[3], repo.tip])
        problems.append(list(kept.access.problems))
    assert problems[0]
    assert problems[0] == problems[1]


def test_damaged_documents_are_made_again(repo, opened):
    lengthen(repo, 40)
    series = repo.commits[::13]
    kept = opened(repo)
    expected = alive(kept, series)
    documents = [*kept.access.history.index.folder.glob("[ct]*")]
    assert len(documents) == 2
    for document in documents:
        document.write_bytes(document.read_bytes()[:-9])
    assert alive(kept, series) == expected


@pytest.mark.parametrize("flags", [{}, {"moves": True}, {"first_parent": True}])
def test_only_new_questions_are_blamed(tmp_path, opened, passed, monkeypatch, flags):
    monkeypatch.setattr("repomine.history.index._BULKY_SHARE", 1000)
    repo = random_history(tmp_path / "r", 4, 100, odd=False)
    chance = random.Random(0)
    questions = []
    for commit in first_parents(repo):
        for path, entry in chance.sample(sorted(repo.files[commit].items()), 1) * 2:
            questions.append((commit, path, [chance.randint(1, repo.contents[entry.id].count(b"\n"))]))
    kept = opened(repo)
    blamed(kept, questions[:-4], **flags)
    passed.clear()
    updated = blamed(kept, questions, **flags)
    assert 0 < len(passed) < 20
    assert updated == blamed(opened(repo), questions, **flags)

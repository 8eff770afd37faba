"""A line keeps its origin through moves, white space and listed formatting."""

import random
from collections import Counter

import pytest

from repomine.git import blame_command
from repomine.history import bare_texts, blocks
from tests.git import oracles
from tests.repos import random_history


def code(name, count):
    return "".join(f"{name}_{number} = look_up(table, '{name}', {number})\n" for number in range(count))


def writers(mined, path):
    return [line.commit.id for line in mined.tip.blame(path, moves=True)]


def shuffled_history(repo, seed):
    """Blocks of distinct lines wander between files and branches. Returns the writer of each line's text."""
    chance = random.Random(seed)
    files = {name: [] for name in "abcd"}
    writer_of = {}
    for number in range(30):
        for _ in range(2):
            giver, taker = chance.choices(list(files.values()), k=2)
            start = chance.randint(0, len(giver))
            block = giver[start : start + 4]
            del giver[start : start + 4]
            place = chance.randint(0, len(taker))
            taker[place:place] = block
        new = [f"written_in_commit_number_{number}_as_line_number_{line}_of_three" for line in range(3)]
        chance.choice(list(files.values())).extend(new)
        indent = " " * chance.randrange(3)
        commit = repo.commit({name: "".join(f"{indent}{line}\n" for line in files[name]) for name in files})
        writer_of |= dict.fromkeys(new, commit)
    return {name: [writer_of[line] for line in lines] for name, lines in files.items()}


@pytest.mark.parametrize("seed", range(3))
def test_wandering_lines_keep_their_writers(repo, opened, monkeypatch, seed):
    monkeypatch.setattr(bare_texts, "_MOST_LINES_KEPT", 40 * seed)
    expected = shuffled_history(repo, seed)
    mined = opened(repo)
    assert {path: writers(mined, path) for path in expected} == expected
    (alive,) = mined.alive([mined.tip], lambda commit: commit.id, moves=True, by_file=True)
    assert alive.files == {path: Counter(commits) for path, commits in expected.items()}


def test_a_split_is_blamed_as_git_blames_it(repo, opened):
    start = repo.commit({"a.py": code("pick", 9) + code("sort", 4)})
    repo.commit({"a.py": code("pick", 9), "b.py": "import table\n" + code("sort", 4) + code("pick", 2)})
    blamed = opened(repo).tip.blame("b.py", moves=True)
    found = [(line.commit.id, line.original_line) for line in blamed]
    assert found == oracles.origins(repo, repo.tip, b"b.py", "-w", "-M", "-C")
    assert (blamed[1].commit.id, blamed[1].path, blamed[1].original_line) == (start, "a.py", 10)


@pytest.mark.parametrize(
    "path, letter, count, moved",
    [
        ("a", "x", 19, False),
        ("a", "x", 20, True),
        ("b", "x", 39, False),
        ("b", "x", 40, True),
        ("b", "語", 40, True),
    ],
)
def test_a_block_needs_enough_letters(repo, opened, path, letter, count, moved):
    line = f"({letter * count});\n"
    start = repo.commit({"a": line + code("a", 5), "b": code("b", 5)})
    move = repo.commit({"a": code("a", 5)} | {path: code(path, 5) + line})
    assert writers(opened(repo), path)[-1] == (start if moved else move)


def test_a_merge_moves_only_what_no_parent_explains(repo, opened):
    start = repo.commit({"a": code("top", 5) + code("end", 3), "b": code("b", 5)})
    side = repo.commit({"b": code("b", 5) + code("side", 2)}, branch="side")
    repo.commit({"c": "main\n"})
    merge = repo.merge(
        "side", {"a": code("top", 5), "b": code("end", 3) + code("b", 5) + code("side", 2) + "x\n"}
    )
    mined = opened(repo)
    assert writers(mined, "b") == [start] * 8 + [side] * 2 + [merge]
    along_main = mined.tip.blame("b", moves=True, first_parent=True)
    assert [line.commit.id for line in along_main] == [start] * 8 + [merge] * 3


def test_a_listed_formatter_writes_only_what_is_new(repo, opened):
    first = repo.commit({"a.py": "import sys\ncall('one', 'two')\n"})
    second = repo.commit({"a.py": "import sys\nimport os\ncall('one', 'two')\nx = [\n  'a',\n  'b']\nkept\n"})
    formatted = 'import os\nimport sys\ncall(\n  "one",\n  "two",\n)\nx = ["a", "b"]\nkept\n\nbrand new\n'
    formatter = repo.commit({"a.py": formatted})
    assert writers(opened(repo), "a.py").count(formatter) == 8
    repo.commit({blame_command.IGNORE_FILE: formatter})
    assert writers(opened(repo), "a.py") == [second, *[first] * 5, second, second, second, formatter]


@pytest.mark.parametrize("seed", range(2))
def test_every_way_of_asking_agrees(tmp_path, opened, seed):
    repo = random_history(tmp_path / "r", seed, 50)
    repo.commit({blame_command.IGNORE_FILE: "\n".join(repo.commits[1::4])})
    mined = opened(repo)
    paths = oracles.text_files(repo, repo.tip)
    together = list(mined.blame([(repo.tip, path, None) for path in paths], moves=True))
    (alive,) = mined.alive([mined.tip], lambda commit: commit.id, moves=True)
    assert alive.lines == Counter(line.commit.id for lines in together for line in lines)
    assert alive.lines.total() == oracles.alive(repo, repo.tip).total()
    for traced in mined.trace():
        for change in traced.commit.changes():
            assert traced.written(change) | traced.moved_in(change) <= change.lines_added.keys()
            assert traced.moved_out(change) <= change.lines_deleted.keys()
            if change.kind == "text" and change.status in ("modified", "renamed", "deleted"):
                origins = {line: commit.id for line, commit in traced.origins(change).items()}
                for _ in range(2):
                    blamed = change.blame(change.lines_deleted, moves=True)
                    assert origins == {line.line: line.commit.id for line in blamed}


class CountedLine(bytes):
    comparisons = 0
    __hash__ = bytes.__hash__

    def __eq__(self, other):
        CountedLine.comparisons += 1
        return bytes.__eq__(self, other)


@pytest.mark.parametrize("period", [1, 2, 50])
def test_repeated_lines_are_compared_only_a_few_times_each(monkeypatch, period):
    monkeypatch.setattr(CountedLine, "comparisons", 0)
    size = 3000
    line = b"a_line_that_is_long_enough_to_be_a_block_all_by_itself"
    old = [CountedLine(line) for _ in range(size)]
    new = [CountedLine(b"other" if number % (period + 1) == period else line) for number in range(size)]
    found = blocks.find([blocks.NewText(b"b", new, [range(size)], None)], [blocks.OldText(b"a", old, [])])
    assert sum(block.length for block in found[b"b"]) == size - size // (period + 1)
    assert CountedLine.comparisons < 30 * size

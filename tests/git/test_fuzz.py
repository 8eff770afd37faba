"""Each parser of git's output, fed real output with seeded damage, answers or raises `GitError`."""

import random

import pytest

from repomine.git import blame_command, diffs, history, refs
from repomine.git.process import GitError
from tests.git import oracles
from tests.repos import random_history

PIECES = (b"\0", b"\n", b"\t", b" ", b":", b"-", b'"', b"\\", b"\xff", b"R", b"9" * 5000, b"filename ", b"")


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    repo = random_history(tmp_path_factory.mktemp("fuzz") / "r", 11, 40)
    fields = "--format=" + "%x00".join(history._FIELDS)
    paths = oracles.text_files(repo, repo.tip)
    blames = b"".join(repo.git("blame", "--incremental", "main", "--", path) for path in paths)
    # Some whole spans, of which the last has a quoted path.
    spans, _, _ = blames[:6000].rpartition(b"\nfilename ")
    return {
        diffs.parse: repo.git("diff-tree", "-r", "--raw", "-z", "main~9", "main"),
        history.parse: repo.git("log", "-3", "-z", "--date=raw", fields),
        blame_command.parse: spans + b'\nfilename "a\\351"\n',
        refs.parse: repo.git("ls-remote", repo),
    }


def damaged(output, chance):
    """The output with a few stretches replaced by pieces that mean something to a parser."""
    result = bytearray(output)
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(result) + 1)
        piece = chance.choice(PIECES)
        result[start : start + chance.choice((0, 1, 1, 9, 999))] = piece
    return bytes(result)


@pytest.mark.filterwarnings("ignore:.*invalid .*escape sequence")
@pytest.mark.parametrize("parse", [diffs.parse, history.parse, blame_command.parse, refs.parse])
def test_damaged_output(outputs, parse):
    sound = parse(outputs[parse])
    assert len(getattr(sound, "paths", sound)) > 2
    chance = random.Random(0)
    noticed = 0
    for _ in range(1500):
        try:
            if parse(damaged(outputs[parse], chance)) != sound:
                noticed += 1
        except GitError:
            noticed += 1
    assert noticed > 750


def test_cut_output_is_never_taken_for_a_change(outputs):
    answer = outputs[diffs.parse]
    for end in range(answer.rindex(b"\0:") + 2, len(answer)):
        with pytest.raises(GitError):
            diffs.parse(answer[:end])

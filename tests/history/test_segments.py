"""What a killed writer leaves at the end of the file is cut off by the next writer."""

import random
from contextlib import closing

import pytest

from repomine.history.segments import KEY, Segments

TIER = 1
FIRST = (b"a" * KEY, b"first")
TORN = (b"b" * KEY, random.Random(0).randbytes(1000))
LAST = (b"c" * KEY, b"last")


def append(path, *records):
    with closing(Segments(path)) as segments:
        for key, data in records:
            segments.append(TIER, [key], data)


@pytest.mark.parametrize("written", [3, 15, 500], ids=["in the head", "in the keys", "in the data"])
def test_a_torn_tail_is_cut_off(tmp_path, written):
    file = tmp_path / "facts"
    append(file, FIRST)
    sound_bytes = file.stat().st_size
    append(file, TORN)
    file.write_bytes(file.read_bytes()[: sound_bytes + written])

    append(file, LAST)

    append(tmp_path / "never torn", FIRST, LAST)
    assert file.read_bytes() == (tmp_path / "never torn").read_bytes()
    with closing(Segments(file)) as segments:
        first, torn, last = segments.places(TIER, [FIRST[0], TORN[0], LAST[0]])
        assert torn is None
        assert segments.read(first) == ([FIRST[0]], FIRST[1])
        assert segments.read(last) == ([LAST[0]], LAST[1])

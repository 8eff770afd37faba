from random import Random

from repomine.model.line_sets import LineSet


def test_it_equals_a_plain_set():
    random = Random(1)

    def both():
        starts = [random.randrange(20) for _ in range(random.randrange(5))]
        runs = [range(start, start + random.randrange(5)) for start in starts]
        return LineSet(runs), {line + 1 for run in runs for line in run}

    for _ in range(500):
        one, plain_one = both()
        other, plain_other = both()
        for operation in ("union", "intersection", "difference"):
            found = getattr(one, operation)(other)
            expected = getattr(plain_one, operation)(plain_other)
            assert list(found) == sorted(expected) == [line for line in range(30) if line in found]
            assert len(found) == len(expected)

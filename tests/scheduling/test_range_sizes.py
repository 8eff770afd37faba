from random import Random

import pytest

from repomine.scheduling.range_sizes import cut


def lengths(ranges):
    return [part.stop - part.start for part in ranges]


@pytest.mark.parametrize("seed", range(40))
def test_ranges_cover_the_history_between_floor_and_ceiling(seed):
    random = Random(seed)
    commits = random.randrange(900)
    # A third of the commits weigh nothing.
    weights = [random.choice([0, 1, 1]) * random.lognormvariate(0, 2) for _ in range(commits)]
    slots = random.choice([1, 2, 16])
    others = random.choice([0, 1e3, 1e6])
    ranges = cut(weights, slots, others, floor=20, ceiling=400)
    assert [weight for part in ranges for weight in weights[part]] == weights
    for place, part in enumerate(ranges):
        assert sum(weights[part]) <= 400 or part.stop - part.start == 1
        if sum(weights[part]) < 20 and len(ranges) > 1:
            neighbours = ranges[max(0, place - 1) : place + 2]
            assert sum(weights[neighbours[0].start : neighbours[-1].stop]) > 400


def test_ranges_shrink_toward_the_end():
    found = lengths(cut([1] * 1280, 2, floor=4, ceiling=2000))
    assert found[0] == 80
    assert found[-1] < 40
    assert found[:-1] == sorted(found[:-1], reverse=True)


def test_ranges_are_cut_by_weight():
    weights = [9] * 100 + [1] * 900
    assert lengths(cut(weights, 2, floor=4, ceiling=2000))[:4] == [13] * 4


def test_a_short_history_is_one_job():
    assert cut([0.01] * 30, 64) == [slice(0, 30)]
    assert cut([1] * 8, 3, others=1200, floor=1, ceiling=2000) == [slice(0, 8)]
    assert cut([], 4) == []


def test_one_slot_cuts_only_at_the_ceiling():
    assert lengths(cut([1] * 4500, 1, floor=4, ceiling=2000)) == [2000, 2000, 500]

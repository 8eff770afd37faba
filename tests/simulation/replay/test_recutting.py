import pytest

from repomine.scheduling.range_sizes import cut
from repomine.simulation.replay.recutting import recut
from repomine.simulation.scenarios.schema import JobRow


def history(*seconds):
    ranges = [JobRow(seconds=time, parent="first", features={"commits": 100}) for time in seconds]
    return [JobRow(seconds=1, name="first"), *ranges]


def test_ranges_are_cut_as_a_run_cuts_them_and_keep_their_time():
    seconds = [1 / 8] * 100 + [1 / 32] * 100
    first, *ranges = recut(history(12.5, 3.125), slots_before=2, slots_now=4)
    parts = cut(seconds, 4, others=first.seconds)
    assert [row.seconds for row in ranges] == pytest.approx([sum(seconds[part]) for part in parts])
    lengths = [part.stop - part.start for part in parts]
    assert [row.features["commits"] for row in ranges] == pytest.approx(lengths)


def test_on_one_slot_the_first_job_walks_the_history():
    [whole] = recut(history(8, 2), slots_before=2, slots_now=1)
    assert whole.seconds == pytest.approx(11)


@pytest.mark.parametrize("slots", [1, 16])
def test_an_ordered_job_stays_whole_and_waits_for_all_new_ranges(slots):
    ranges = [JobRow(seconds=8, name=name, parent="first", features={"commits": 100}) for name in "ab"]
    ordered = JobRow(seconds=4, name="ordered", parent="first", after=("a", "b"))
    rows = recut([JobRow(seconds=1, name="first"), *ranges, ordered], slots_before=2, slots_now=slots)
    _first, whole, *new_ranges = rows
    assert whole.seconds == 4
    assert list(whole.after) == [row.name for row in new_ranges]
    assert sum(row.seconds for row in rows) == pytest.approx(21)


def test_a_job_that_several_slots_left_whole_stays_whole():
    assert recut(history(), slots_before=2, slots_now=4) == history()

from repomine.scheduling import events as ev
from repomine.scheduling.commands import Abandon, Assign, Cancel
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.station import Fetch, Station, Stop, StopFetch, Work

A = Job(0, resource="a", size=10)
B = Job(1, resource="b", size=10)
C = Job(2, resource="c", size=10)


def given(station, *jobs):
    actions = [action for job in jobs for action in station.handle(Assign("w", job), now=0)]
    return for_driver(actions)


def for_driver(actions):
    """What the driver is to do itself, without the events for the controller."""
    return [action for action in actions if isinstance(action, Fetch | Work | Stop)]


def fetched(station, job):
    return for_driver(
        station.handle(ev.Fetched("w", job.resource, size=10, transferred=10, seconds=1), now=1)
    )


def test_without_a_lane_the_slot_fetches_and_then_works():
    station = Station(Worker("w"))
    assert given(station, A, B) == [Fetch(A)]
    assert fetched(station, A) == [Work(A)]
    assert for_driver(station.handle(ev.Finished("w", A.id, 1), now=2)) == [Fetch(B)]


def test_a_lane_fetches_ahead_as_far_as_the_disk_allows():
    station = Station(Worker("w", lanes=1, disk=25))
    given(station, A, B, C)
    assert fetched(station, A) == [Work(A), Fetch(B)]
    assert fetched(station, B) == []
    assert station.in_use() == {"a", "b"}
    assert for_driver(station.handle(ev.Finished("w", A.id, 1), now=2)) == [Work(B), Fetch(C)]


def test_a_job_with_its_clone_overtakes_one_that_waits_for_a_lane():
    assert given(Station(Worker("w", lanes=1, cached={"b": 10})), A, B) == [Fetch(A), Work(B)]


def test_a_stale_clone_is_refreshed_once():
    station = Station(Worker("w", slots=2, cached={"a": 10}), stale=True)
    again = Job(9, resource="a")
    assert given(station, A, again) == [Fetch(A)]
    assert fetched(station, A) == [Work(A), Work(again)]


def test_a_failed_fetch_fails_the_jobs_that_need_it_and_no_other():
    station = Station(Worker("w"))
    given(station, A, B, Job(9, resource="a"))
    actions = station.fetch_failed("a", "no route", retry=True, now=1)
    assert [action.job for action in actions if isinstance(action, ev.Failed)] == [A.id, 9]
    assert for_driver(actions) == [Fetch(B)]


def test_cancelling_stops_a_running_job_and_drops_a_queued_one():
    station = Station(Worker("w"))
    given(station, Job(0), Job(1))
    assert station.handle(Cancel("w", 1), now=2) == [ev.Cancelled("w", 1, 0)]
    assert station.handle(Cancel("w", 0), now=3) == [Stop(0), ev.Cancelled("w", 0, 3)]
    assert station.handle(Cancel("w", 0), now=4) == []


def test_a_job_that_comes_while_its_fetch_is_being_stopped_fetches_again():
    station = Station(Worker("w", lanes=1))
    given(station, A)
    station.handle(Cancel("w", A.id), now=1)
    assert station.handle(Abandon("w", "a"), now=1) == [StopFetch("a")]
    assert station.handle(Abandon("w", "b"), now=1) == []
    again = Job(9, resource="a")
    assert given(station, again) == []
    assert for_driver(station.handle(ev.FetchFailed("w", "a", transferred=5, seconds=1), now=1)) == [
        Fetch(again)
    ]

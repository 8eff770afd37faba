import json
from math import nan
from statistics import fmean

import pytest

from repomine.scheduling import catalog
from repomine.scheduling import events as ev
from repomine.scheduling.commands import Assign, Tell, Wake
from repomine.scheduling.controller import Controller
from repomine.scheduling.estimators import Estimator
from repomine.scheduling.estimators.sizes import SIZE
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policies.bidding import Bid, Bidding, Call
from repomine.simulation import load, simulate
from tests.scheduling.policies.scenes import homes, job, placed, play, repositories, said, worker

JOB = Job(0)
CALLS = [Tell(name, Call(JOB, None, SIZE, SIZE)) for name in "abc"]


def published(seed=0, **options):
    """A master that has just published one job to a, b and c, and the alarm that it set."""
    controller = Controller(Bidding(calibrate=False, **options), seed)
    joins = [ev.Joined(Worker(name)) for name in "abc"]
    *calls, alarm = controller.handle([*joins, ev.Submitted([JOB])], now=0)
    assert calls == CALLS
    return controller, alarm


def bid(name, seconds):
    return ev.Heard(name, Bid(0, seconds))


def bids(run, job):
    return {name: note.seconds for name, note in said(run) if note.job == job}


def test_the_lowest_bid_wins_as_soon_as_all_have_bid():
    controller, alarm = published()
    assert controller.handle([bid("a", 5), bid("b", 3)], now=0.1) == []
    assert controller.handle([bid("c", 4)], now=0.2) == [Assign("b", JOB)]
    assert controller.handle([ev.Woke(alarm.token)], now=1) == []


def test_at_the_alarm_the_lowest_bid_so_far_wins():
    controller, alarm = published()
    assert controller.handle([bid("a", 5)], now=0.1) == []
    assert controller.handle([ev.Woke(alarm.token)], alarm.at) == [Assign("a", JOB)]
    assert controller.handle([bid("b", 1), bid("c", 1)], now=1.1) == []


@pytest.mark.parametrize(
    ("options", "alarms"), [({}, [1, 2, 3, 4]), ({"timeout": 0.5, "retries": 1}, [0.5, 1])]
)
def test_listing_3_retries_and_then_picks_a_random_worker(options, alarms):
    winners = set()
    for seed in range(20):
        controller, alarm = published(seed, **options)
        for now in alarms[:-1]:
            assert alarm.at == now
            *calls, alarm = controller.handle([ev.Woke(alarm.token)], now)
            assert calls == CALLS
        assert alarm == Wake(alarms[-1], alarm.token)
        [assign] = controller.handle([ev.Woke(alarm.token)], alarm.at)
        winners.add(assign.worker)
    assert winners == {"a", "b", "c"}


def test_a_bid_during_a_retry_counts():
    controller, alarm = published()
    alarm = controller.handle([ev.Woke(alarm.token)], now=1)[-1]
    assert controller.handle([bid("c", 9), ev.Woke(alarm.token)], now=2) == [Assign("c", JOB)]


def test_the_dead_neither_win_nor_are_waited_for():
    controller, _ = published()
    events = [bid("a", 1), bid("b", 2), ev.Left("a"), ev.Left("c")]
    assert controller.handle(events, now=0.1) == [Assign("b", JOB)]


def test_an_auction_that_loses_all_its_bidders_is_held_again():
    controller, alarm = published()
    assert controller.handle([*map(ev.Left, "abc"), ev.Woke(alarm.token)], now=1) == []
    assert controller.handle([ev.Joined(Worker("a"))], now=2)[0] == CALLS[0]


def test_listing_4_a_bid_is_backlog_plus_transfer_plus_processing():
    workers = [worker("a", fetch_rate=2, work_rate=5), worker("b", work_rate=0.5, cached=["r"])]
    run = play("bidding(threshold=5)", workers, [job("r"), job("r"), job("s", 20), job("r", at=1)])
    assert bids(run, 0) == {"a": 5 + 2, "b": 20}
    assert bids(run, 1) == {"a": 7 + 2, "b": 20}
    assert bids(run, 2) == {"a": 9 + 10 + 4, "b": 20 + 40}
    assert bids(run, 3) == {"a": 23 - 1 + 2, "b": 20}


def test_with_several_slots_the_backlog_lasts_until_one_is_free():
    jobs = [{"bytes": size} for size in (10, 4, 3)]
    run = play("bidding(threshold=2)", [worker("a", slots=2)], jobs)
    assert [bids(run, number)["a"] for number in range(3)] == [10, 4, 4 + 3]


def test_a_second_clone_is_made_only_when_waiting_costs_more():
    workers = [worker("holder", cached=["r"]), worker("other", fetch_rate=0.4)]
    assert homes(play("bidding", workers, [job("r")] * 4)) == ["holder"] * 3 + ["other"]


def test_publishing_pauses_while_every_queue_is_at_the_threshold():
    run = play("bidding(threshold=3)", [worker("a"), worker("b")], [{"bytes": 10}] * 8)
    assert [assignment.time for assignment in placed(run)] == [0] * 6 + [10] * 2


def test_one_worker_below_the_threshold_keeps_it_open_for_all():
    run = play("bidding", [worker("fast"), worker("slow", work_rate=0.001)], [{"bytes": 10}] * 8)
    assert placed(run) == [(0, number, "fast") for number in range(8)]


def test_a_users_formula_makes_the_bids_and_may_abstain():
    def cost(worker, job, cached):
        return nan if worker.name == "c" else worker.price * job.size

    run = play(Bidding(cost=cost), [worker("a", price=3), worker("b", price=2), worker("c")], [{"bytes": 10}])
    assert bids(run, 0) == {"a": 30, "b": 20}
    assert placed(run) == [(1, 0, "b")]


UNEQUAL = [worker("a", work_rate=1e6), worker("b", work_rate=4e6)]
SPACED = [{"bytes": 4e6, "at": 10 * number} for number in range(3)]


def test_section_7_2_each_worker_corrects_its_own_formula():
    policy = Bidding(estimator=Estimator("linear", rates={"bytes": 8e6}, share=False), calibrate=False)
    run = play(policy, UNEQUAL, SPACED, speeds_known=False)
    assert [bids(run, number) for number in range(3)] == [
        {"a": 0.5, "b": 0.5},
        {"a": 4, "b": 0.5},
        {"a": 4, "b": 1},
    ]


def test_a_worker_without_a_history_bids_from_the_others():
    workers = [*UNEQUAL, worker("late", joins=8)]
    run = play("bidding(calibrate=false)", workers, SPACED, speeds_known=False)
    assert bids(run, 1) == pytest.approx({"a": 4, "b": 4, "late": 4})


def test_section_6_4_2_a_worker_is_timed_on_a_small_job_before_it_bids():
    jobs = [{"bytes": size} for size in (40e6, 4e6, 40e6, 8e6)]
    run = play("bidding", UNEQUAL, jobs, speeds_known=False)
    assert placed(run) == [(0, 1, "a"), (0, 3, "b"), (2, 0, "b"), (4, 2, "b")]
    assert bids(run, 0)["b"] == pytest.approx(10)
    assert bids(run, 2) == pytest.approx({"a": 40, "b": 18})


def test_the_first_workers_to_be_timed_do_not_share_out_the_queue():
    workers = [
        worker("crawler", work_rate=1e5),
        worker("early", work_rate=1e6),
        worker("late", work_rate=1e6),
    ]
    jobs = [{"bytes": 1e4, "only_on": ["crawler"]}, {"bytes": 1e5, "only_on": ["early"]}]
    jobs += [{"bytes": 4e6}] * 10
    run = play("bidding", workers, jobs, speeds_known=False)
    assert homes(run)[2:].count("late") >= 4
    assert run.metrics.makespan < 25


def test_a_worker_that_is_never_timed_holds_up_no_other_job():
    workers = [worker("stuck", work_rate=1e-3), worker("good", work_rate=1e6)]
    run = play("bidding", workers, [{"bytes": 1e6}] * 10, speeds_known=False)
    assert homes(run).count("good") == 9
    assert placed(run)[-1].time < 10


def test_a_slow_idle_worker_does_not_have_unknown_sizes_placed_early():
    workers = [
        worker("fast", count=2, fetch_rate=1e7, work_rate=1e7),
        worker("slow", work_rate=1e5, fetch_rate=1e5),
    ]
    jobs = repositories(40, size=1e7)
    guessing = play("bidding", workers, jobs, sizes_known=False)
    knowing = play("bidding", workers, jobs)
    assert placed(guessing)[-1].time > 30
    assert placed(knowing)[-1].time == 0


def test_an_unknown_size_is_bid_for_as_a_large_one():
    jobs = [job("small", 2), job("large", 10, at=100), job("unknown", 1, at=200)]
    run = play("bidding", [worker("a")], jobs, sizes_known=False)
    assert bids(run, 2) == {"a": 10 + 10}


@pytest.mark.parametrize("prefetch", [True, False])
def test_calibration_pays_when_nothing_is_known(prefetch):
    scenario = load("mining", {"sizes_known": False, "prefetch": prefetch})

    def seconds(policy):
        return fmean(simulate(scenario, policy, seed).metrics.makespan for seed in range(5))

    assert seconds("bidding") < seconds("bidding(calibrate=false)")


def test_section_7_3_correcting_a_wrong_formula_saves_time():
    scenario = load("self-correction")
    uncorrected, corrected = (simulate(scenario, policy) for policy in scenario.policies)
    assert sum(row.features["lines"] for row in scenario.jobs) == pytest.approx(379e6, rel=0.01)
    assert corrected.metrics.makespan < 0.95 * uncorrected.metrics.makespan


@pytest.mark.parametrize("options", ["rates=3", "rates={'lines': 0}", "rates={'lines': 'many'}"])
def test_a_first_guess_must_be_rates(options):
    with pytest.raises(catalog.PolicyError, match="rate"):
        catalog.policy(f"bidding({options})")


def test_a_size_that_one_worker_measured_is_known_to_all():
    run = play("bidding", [worker("a"), worker("b")], [job("r", 7), job("r", 7, at=99)], sizes_known=False)
    assert bids(run, 1) == {"a": 7, "b": 14}


def test_the_next_run_starts_from_what_this_one_learned():
    first = Bidding()
    play(first, UNEQUAL, [{"bytes": 4e6}] * 2, speeds_known=False)
    second = Bidding()
    second.recall(json.loads(json.dumps(first.memory())))
    run = play(second, UNEQUAL, SPACED, speeds_known=False)
    assert bids(run, 0) == pytest.approx({"a": 4, "b": 1})

import pytest

from repomine.scheduling import catalog
from repomine.scheduling import events as ev
from repomine.scheduling.commands import Assign
from repomine.scheduling.controller import Controller
from repomine.scheduling.estimators.sizes import Sizes
from repomine.scheduling.model import Job, Worker

NEXT = Job(0, resource="next")


def hinted(**hints):
    sizes = Sizes()
    for resource, size in hints.items():
        sizes.hint_from_forge(resource, size)
    return sizes


def test_the_factor_between_the_forge_and_our_clones_is_learned():
    sizes = hinted(first=800, next=4000)
    assert sizes.of(NEXT) == 4000
    sizes.measure("first", 200)
    assert sizes.of(NEXT) == 1000


def test_a_hint_that_comes_after_its_clone_teaches_the_factor_too():
    sizes = hinted(next=4000)
    sizes.measure("first", 200)
    sizes.hint_from_forge("first", 800)
    assert sizes.of(NEXT) == 1000
    assert sizes.of(Job(1, resource="first")) == 200


@pytest.mark.parametrize(("hint", "measured"), [(1e11, 500), (1, 1e9), (1, 30)])
def test_one_wrong_hint_does_not_spoil_the_others(hint, measured):
    sizes = hinted(one=800, two=1200, odd=hint, next=4000)
    for resource, size in {"one": 400, "two": 600, "odd": measured}.items():
        sizes.measure(resource, size)
    assert sizes.of(NEXT) == 2000


def test_a_fetch_that_outgrows_its_hint_is_believed():
    sizes = hinted(next=100)
    sizes.glimpse("next", received=50, size=900)
    assert sizes.of(NEXT) == 100
    sizes.glimpse("next", received=200, size=900)
    assert sizes.of(NEXT) == 900


def test_lookahead_takes_the_largest_next_once_it_is_told():
    controller = Controller(catalog.policy("lookahead"))
    jobs = [Job(number, resource=f"r{number}") for number in range(5)]
    (first,) = controller.handle([ev.Joined(Worker("w")), ev.Submitted(jobs)], now=0)
    assert first == Assign("w", jobs[0])
    assert controller.policy.wants_size(jobs[3])
    assert controller.handle([ev.Hinted({"r1": 1e6, "r2": 2e6, "r3": 9e6, "r4": 3e6})], now=1) == []
    assert not controller.policy.wants_size(jobs[3])
    assert controller.handle([ev.Finished("w", 0, 1)], now=2)[-1] == Assign("w", jobs[3])

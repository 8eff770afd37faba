from math import log
from random import Random
from statistics import linear_regression

import pytest

from repomine.scheduling.estimators import Adaptive, Calibration, HistoricMean, Linear, WindowedMean


def taught(method, samples):
    for sample in samples:
        method.learn(*sample)
    return method


def noisy(curve, count, seed, noise=0.05):
    random = Random(seed)
    amounts = [random.uniform(1, 100) for _ in range(count)]
    return [(x, curve(x) * random.gauss(1, noise)) for x in amounts]


@pytest.mark.parametrize(
    ("method", "speed"), [(Calibration(), 10), (HistoricMean(), 30), (WindowedMean(2), 40)]
)
def test_the_speed_is_the_first_or_a_mean(method, speed):
    assert taught(method, [(10, 1), (60, 2), (200, 4)]).predict(120) == pytest.approx(120 / speed)


def test_linear_is_least_squares():
    samples = noisy(lambda x: 40 + 2 * x, 50, seed=0)
    slope, intercept = linear_regression(*zip(*samples, strict=True))
    assert taught(Linear(), samples).predict(500) == pytest.approx(intercept + slope * 500)


@pytest.mark.parametrize("kind", [Linear, Adaptive])
def test_a_line_neither_falls_nor_starts_below_zero(kind):
    assert 1 <= taught(kind(), [(10, 9), (20, 5), (30, 1)]).predict(1e6) <= 9
    assert taught(kind(), [(10, 1), (11, 5), (12, 9)]).predict(1) > 0


@pytest.mark.parametrize(
    ("curve", "degree"),
    [
        (lambda x: 3 * x, 1),
        (lambda x: 40 + x, 1),
        (lambda x: 50 + x * x / 10, 2),
        (lambda x: 200 + (x - 50) ** 3 / 1000 + x, 3),
    ],
)
def test_adaptive_finds_the_degree_and_no_higher(curve, degree):
    fits = [taught(Adaptive(), noisy(curve, 40, seed)) for seed in range(40)]
    assert [fit.degree for fit in fits].count(degree) >= 36
    assert all(fit.predict(60) == pytest.approx(curve(60), rel=0.15) for fit in fits)


def test_a_polynomial_is_not_followed_beyond_its_data():
    fit = taught(Adaptive(), noisy(lambda x: 200 + 9 * x - x * x / 15, 40, seed=0, noise=0.01))
    assert fit.degree == 2
    assert fit.predict(100) * 0.9 <= fit.predict(1000) <= fit.predict(100) * 11


def test_adaptive_forgets_what_has_left_its_window():
    earlier = noisy(lambda x: 50 + x, 200, seed=0)
    latest = noisy(lambda x: 58 + x, 32, seed=1, noise=0)
    fit = taught(Adaptive(), earlier + latest)
    assert fit.predict(10) == pytest.approx(68)


def test_adaptive_holds_for_very_noisy_jobs_of_milliseconds_to_hours():
    random = Random(0)
    fit = Adaptive()
    misses = []
    for number in range(1000):
        amount = 10 ** random.uniform(0, 7)
        seconds = 0.002 + amount / 2000
        if number >= 20:
            misses.append(abs(log(fit.predict(amount) / seconds)))
        fit.learn(amount, seconds * random.lognormvariate(0, 0.7))
    assert sum(misses) / len(misses) < 0.4
    assert max(misses) < log(30)

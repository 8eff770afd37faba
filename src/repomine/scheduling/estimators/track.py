"""One worker's measurements of one activity, and what the workers' tracks say together.

A `Track` stands between the measurements and a `Method`. It clips what goes in, so that one odd job does no
harm, and bounds what comes out. An `Activity` has a track for each worker. Its longest track gives the shape
of the curve from amounts to seconds, and the median track gives its level. That is the typical worker, from
which a worker with few measurements is predicted.
"""

from collections import deque
from collections.abc import Callable
from math import exp, inf, log
from statistics import median

from repomine.scheduling.estimators.methods import Measurement, Method

INSTANT = 1e-4
"""No job is measured or predicted as shorter than this many seconds."""
KEPT = 16
"""How many of its latest measurements a track keeps."""
MAJORITY = 3
"""It takes so many measurements to tell which one is odd."""
SLACK = 4.0
"""How far one measurement may lie outside what its neighbours allow."""
REACH = 1000.0
"""No prediction is further than this factor beyond the measurements."""


class Track:
    """Shields a method from outliers, and its callers from the method."""

    __slots__ = ("_make", "_method", "count", "longest", "needs", "recent", "variance")

    def __init__(self, make: Callable[[], Method]) -> None:
        self._make = make
        self._method = make()
        self.needs = self._method.needs
        self.count = 0
        self.recent: deque[Measurement] = deque(maxlen=KEPT)
        self.longest = 0.0
        self.variance = 0.25
        """Of the logarithm of measured over predicted seconds."""

    def learn(self, amount: float, seconds: float) -> float | None:
        """Give the squared error with which the measurement would have been predicted."""
        error = None
        believed = seconds
        if self.count:
            miss = log(seconds / self.predict(amount))
            error = min(miss * miss, 4.0)
            self.variance += (error - self.variance) / min(self.count, 8)
            if self.count >= MAJORITY and abs(miss) > log(SLACK):
                believed = _tame(amount, seconds, others=list(self.recent)[-5:])
        self.recent.append((amount, seconds))
        self.count += 1
        if self.count == MAJORITY:
            self._start_over()
        else:
            self.longest = max(self.longest, believed)
            self._method.learn(amount, believed)
        return error

    def _start_over(self) -> None:
        """The first measurements went in unchecked. Now the others can tell whether one of them was odd."""
        self._method = self._make()
        self.longest = 0.0
        for amount, seconds in self.tamed():
            self.longest = max(self.longest, seconds)
            self._method.learn(amount, seconds)

    def tamed(self) -> list[Measurement]:
        """The recent measurements, each held to what the others allow."""
        samples = list(self.recent)
        if len(samples) < MAJORITY:
            return samples
        return [
            (amount, _tame(amount, seconds, others=samples[:place] + samples[place + 1 :]))
            for place, (amount, seconds) in enumerate(samples)
        ]

    def predict(self, amount: float) -> float:
        seconds = self._method.predict(amount)
        # Written so that NaN fails the test.
        return min(seconds, REACH * self.longest) if seconds > INSTANT else INSTANT


def _tame(amount: float, seconds: float, others: list[Measurement]) -> float:
    """Clip the seconds to what most others allow: between the same time and the same speed as theirs."""
    lows = sorted(its_seconds * min(1.0, amount / its_amount) for its_amount, its_seconds in others)
    highs = sorted(its_seconds * max(1.0, amount / its_amount) for its_amount, its_seconds in others)
    low = lows[(len(others) - 1) // 2]
    high = highs[len(others) // 2]
    if low / SLACK <= seconds <= high * SLACK:
        return seconds
    return min(max(seconds, low / 2), high * 2)


class Activity:
    """Fetching, or one task: a track for each worker that has done it."""

    def __init__(self) -> None:
        self.tracks: dict[str, Track] = {}
        self.count = 0
        self.checked = 0
        self.error = 0.0
        """Like a track's variance, over the predictions that were checked on all workers."""
        self.elder: Track | None = None
        """The longest track. It gives the curve's shape to workers that have too few points of their own."""
        self._level = 1.0
        """The median worker's seconds for one of the elder's."""
        self._levelled_at = -inf
        """The count at which the level was worked out."""

    def learn(self, worker: str, amount: float, seconds: float, make: Callable[[], Method]) -> None:
        # Taken out and put back, so that the tracks stay in the order of their last use.
        track = self.tracks.pop(worker) if worker in self.tracks else Track(make)
        self.tracks[worker] = track
        error = track.learn(amount, seconds)
        if error is not None:
            self.checked += 1
            self.error += (error - self.error) / min(self.checked, 2 * KEPT)
        self.count += 1
        if self.elder is None or track.count > self.elder.count:
            self.elder = track
            self._levelled_at = -inf

    def typical(self, amount: float) -> float:
        """The seconds on the median worker."""
        elder = self.elder
        assert elder
        # The median costs a look at every track, so the more there are, the longer it is kept.
        if self.count > self._levelled_at + len(self.tracks) // 4:
            gaps = [_gap(track, elder.predict) for track in self.tracks.values()]
            self._level = exp(median(gaps))
            self._levelled_at = self.count
        return elder.predict(amount) * self._level

    def lag(self, worker: str) -> float:
        """The logarithm of how many times longer than the median worker this one takes."""
        return _gap(self.tracks[worker], self.typical)

    def scale(self, track: Track, expected: float) -> float:
        """The factor on `typical` for a short track: the noisier the task, the more `expected` lag counts."""
        assert self.elder
        trust = track.count / (track.count + self.elder.variance)
        lags = [log(seconds / self.typical(amount)) for amount, seconds in track.tamed()]
        measured = sum(lags) / len(lags)
        return exp(trust * measured + (1 - trust) * expected)


def _gap(track: Track, curve: Callable[[float], float]) -> float:
    """The logarithm of how many times longer than the curve the track takes, for its latest amount."""
    amount, _ = track.recent[-1]
    return log(track.predict(amount) / curve(amount))

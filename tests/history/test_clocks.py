"""A wrong clock affects only the periods in which its commit could really lie."""

import random
from datetime import UTC, datetime
from itertools import combinations

import pytest

import repomine as rm
from repomine.dates import PERIODS, periods
from repomine.history import clocks
from tests.repos import START, Repository

DAY = 86400
NOW = START + 1500 * DAY
MONTHS = [f"2020-0{month}-15" for month in range(1, 7)]


def corrected(dates):
    return clocks.corrected(dates, lambda date: date > NOW)


def stops(rows, repo):
    return [
        (row.get("period"), repo.commits.index(row["commit"])) for row in rows if row["repo"] == str(repo)
    ]


def test_the_trusted_dates_are_a_longest_run_and_the_narrowest():
    chance = random.Random(1)
    for _ in range(500):
        dates = [START + 2 * DAY * chance.randrange(12) for _ in range(chance.randint(1, 8))]
        runs = (run for size in range(len(dates)) for run in combinations(dates, size + 1))
        length, span = max((len(run), run[0] - run[-1]) for run in runs if list(run) == sorted(run))
        found = corrected(dates)
        assert found == sorted(found)
        unchanged = [old for old, new in zip(dates, found, strict=True) if old == new]
        assert len(unchanged) == length
        assert found[0] - found[-1] == span


def test_a_clock_that_is_hours_slow_keeps_its_commit_in_its_day():
    assert corrected([START, START + 60, START - 3600, NOW]) == [START, START + 60, START + 60, NOW]


def test_a_long_line_in_the_worst_order():
    dates = [START + (place if place % 2 else -place) for place in range(100_000)]
    assert corrected(dates)[1::2] == dates[1::2]


def commit_with_wrong_clocks(repo, true_dates, wrong_places, chance):
    for place, date in enumerate(true_dates):
        # At an end of the line, only an impossible date or one out of order can be told from a true one.
        wrong_dates = [place, 4_000_000_000 + place]
        if place >= 9:
            wrong_dates.append(START - 3000 * DAY + place)
        repo.commit(time=chance.choice(wrong_dates) if place in wrong_places else date)


@pytest.mark.parametrize("every", PERIODS)
def test_periods_equal_those_of_the_true_dates_wherever_no_wrong_commit_could_lie(tmp_path, mine, every):
    chance = random.Random(every)
    step = {"day": 1, "week": 7, "month": 30, "year": 60}[every] * DAY
    truth = {}
    for number in range(12):
        repo = Repository(tmp_path / str(number))
        dates = sorted(START + chance.randrange(14 * step) for _ in range(16))
        wrong = set()
        for start in chance.sample(range(16), 2):
            wrong.update(range(start, start + chance.randint(1, 3)))
        if number % 4 == 0:
            wrong.add(0)
        elif number % 4 == 1:
            wrong.add(15)
        commit_with_wrong_clocks(repo, dates, wrong, chance)
        truth[repo] = {place: date for place, date in enumerate(dates) if place not in wrong}

    since = START + 3 * step
    until = START + 9 * step
    limits = {"since": datetime.fromtimestamp(since, UTC), "until": datetime.fromtimestamp(until, UTC)}
    repos = rm.repos(*truth)
    tables = mine({"all": repos.snapshots(every), "part": repos.snapshots(every, **limits)})

    for repo, right_dates in truth.items():
        for table, first, last in ("all", 0, NOW), ("part", since, until):
            start = max(min(right_dates.values()), first)
            ends = dict(periods(every, start, min(max(right_dates.values()), last)))
            found = stops(tables[table], repo)
            assert [period for period, _ in found] == list(ends)
            for period, shown in found:
                end = min(ends[period], last)
                assert shown >= max(place for place, date in right_dates.items() if date <= end)
                assert shown < min((place for place, date in right_dates.items() if date > end), default=16)
            places = [place for _, place in found]
            assert places == sorted(places)
        _, last_shown = stops(tables["all"], repo)[-1]
        assert last_shown == 15


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        ([1, 2, 3, 4, *MONTHS[4:]], {"2020-05": 4, "2020-06": 5}),
        ([*MONTHS[:2], *["2099-01-01"] * 4], {"2020-01": 0, "2020-02": 5}),
        ([MONTHS[0], "2024-01-01", MONTHS[2]], {"2020-01": 0, "2020-02": 0, "2020-03": 2}),
        ([MONTHS[0], "2001-01-01", MONTHS[2]], {"2020-01": 0, "2020-02": 0, "2020-03": 2}),
        ([1, "2099-01-01"], {"2099-01": 1}),
    ],
)
def test_wrong_clocks_never_stretch_the_span(tmp_path, mine, dates, expected):
    repo = Repository(tmp_path / "r")
    for date in dates:
        repo.commit(time=date)
    assert dict(stops(mine({"t": rm.repos(repo).snapshots("month")})["t"], repo)) == expected


def test_the_end_of_a_span_and_the_order_of_tags(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    for name, date in zip("fedcba", [MONTHS[0], "2099-01-01", *MONTHS[2:4], 1, MONTHS[5]], strict=True):
        repo.tag(name, repo.commit(time=date))
    repo.tag("patch", repo.commit(time="2001-01-01", branch="old", parents=[repo.commits[2]]))
    repos = rm.repos(repo)
    tables = mine(
        {
            "tip": repos.snapshots("tip", until="2020-03"),
            "two": repos.snapshots(2, until="2020-03"),
            "tags": repos.snapshots("tag"),
            "early": repos.snapshots("tag", until="2020-02"),
        }
    )
    assert stops(tables["tip"], repo) == [(None, 2)]
    assert stops(tables["two"], repo) == [(None, 0), (None, 2)]
    assert [row["period"] for row in tables["tags"]] == ["f", "e", "d", "patch", "c", "b", "a"]
    assert stops(tables["early"], repo) == [("f", 0)]

from datetime import UTC, date, datetime

import pytest

from repomine.dates import instant, moment, span, stamp, time_of

DAY_SECONDS = 86400
MIDNIGHT = int(datetime(2020, 9, 13, tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    "typed",
    ["2020-09-13", "2020/9/13", "13.09.2020", "9/13/2020", "13 sep 2020", "September 13, 2020", "20200913"],
)
def test_spellings_of_a_day(typed):
    assert span(typed) == span(date(2020, 9, 13)) == (MIDNIGHT, MIDNIGHT + DAY_SECONDS - 1)


def test_a_commits_time_is_stored_as_any_other():
    for seconds in (0, MIDNIGHT - 1, *range(MIDNIGHT, MIDNIGHT + 10**6, 7919)):
        assert time_of(seconds) == stamp(moment(seconds))


def test_longer_and_shorter_spans():
    assert (
        span("Sep 2020") == span("2020-09") == (MIDNIGHT - 12 * DAY_SECONDS, MIDNIGHT + 18 * DAY_SECONDS - 1)
    )
    assert span(2020).last - span("2020").first == 366 * DAY_SECONDS - 1
    assert span("2020-09-13T02:00+02:00") == span("2020-09-13 00:00:00") == (MIDNIGHT, MIDNIGHT)


@pytest.mark.parametrize(
    "typed", ["2020-09-13T14:05:06Z", "13.09.2020 16:05:06+02:00", "9/13/2020 2:05:06 PM", "20200913T140506"]
)
def test_spellings_of_an_instant(typed):
    assert span(typed) == (instant(typed), MIDNIGHT + 14 * 3600 + 5 * 60 + 6)


def test_an_instant_keeps_its_fraction():
    assert instant("13 Sep 2020, 00:00:01.25") == MIDNIGHT + 1.25

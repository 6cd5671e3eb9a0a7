"""The detector alone: a series' past and its next reading, and the verdict that is due."""

from datetime import date, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecheck.detection import (
    Entry,
    History,
    Question,
    Sample,
    Series,
    bands_of,
    cycles,
    models,
    outlook,
)
from sidecheck.periods import Calendar, Period

KEY = Series("check", "column", "signal")
MONDAY = datetime(2024, 1, 1)
RNG = np.random.default_rng(0)
COUNT, NULLS = models.count("rows"), models.share("nulls")
MIX, NEW = models.share("label", "both", of_mix=True), models.share("new label")
LEVEL, RATIO = models.level("median", noise=13, unit=13), models.ratio("segment", noise=1)


def nth(n, every="day"):
    if every == "month":
        return Period(datetime(2020 + n // 12, n % 12 + 1, 1), every)
    return Period(MONDAY + timedelta(**{f"{every}s": n}), every)


def history_of(past, size=1, every="day", **marks):
    entries = [
        Entry(nth(n, every), **{mark: frozenset([KEY.rule]) for mark in marks if n in marks[mark]})
        for n in range(len(past))
    ]
    values = np.array(past, dtype=float)[:, None]
    return History(entries, [KEY], values, np.full_like(values, size))


def expect(history, questions, period, calendar):
    return bands_of(outlook(Sample(history, questions, calendar), period))


def verdict(past, value, model, size=1, every="day", calendar=None, **marks):
    history, period = history_of(past, size, every, **marks), nth(len(past), every)
    (band,) = expect(history, [Question(KEY, size, model, value)], period, calendar or Calendar())
    if not band.low <= value <= band.high:
        return "fails"
    return "passes" if band.usual_low <= value <= band.usual_high else "notice"


def noisy(values, share=0.02):
    return list(np.array(values) * RNG.normal(1, share, len(values)))


def weeks(count, weekday=1000, weekend=300):
    return noisy(([weekday] * 5 + [weekend] * 2) * count)


STEADY_NULLS = list(RNG.binomial(10_000, 0.05, 28) / 10_000)
GROWING = noisy([1000 * 1.05**n for n in range(28)], 0.01)
FIRSTS = noisy([3000 if nth(n).start.day == 1 else 1000 for n in range(121)])
HOURS = noisy(
    [60 if n // 24 % 7 > 4 else 900 if 8 <= n % 24 < 18 else 200 for n in range(14 * 24 + 10)]
)
DECEMBERS = noisy([3000 if n % 12 == 11 else 1000 for n in range(35)])
CASES = {
    "a steady count stays": (noisy([1000] * 28), 1020, COUNT, {}, "passes"),
    "a steady count loses a fifth": (noisy([10_000] * 28), 8000, COUNT, {}, "fails"),
    "a restless count loses a fifth": (noisy([10_000] * 28, 0.15), 8000, COUNT, {}, "passes"),
    "a count that never moves does a little": ([5000] * 28, 4870, COUNT, {}, "notice"),
    "a first Saturday is a little quieter": (
        [5000, 5010, 4990, 5005, 4995],
        4300,
        COUNT,
        {},
        "notice",
    ),
    "a first Saturday is cut in half": ([5000, 5010, 4990, 5005, 4995], 2500, COUNT, {}, "fails"),
    "a steady count grows by half": (
        [10_000, 10_200, 9_800, 10_100] * 7,
        15_000,
        COUNT,
        {},
        "fails",
    ),
    "a full Monday": (weeks(4), 1000, COUNT, {}, "passes"),
    "a Monday like a weekend": (weeks(4), 300, COUNT, {}, "fails"),
    "a quiet Saturday": (weeks(5)[:-2], 300, COUNT, {}, "passes"),
    "growth goes on": (GROWING, 1000 * 1.05**28, COUNT, {}, "passes"),
    "growth is undone": (GROWING, 2000, COUNT, {}, "fails"),
    "a busy first of the month": (FIRSTS, 3000, COUNT, {}, "passes"),
    "a busy last of the month": (FIRSTS[:-1], 3000, COUNT, {}, "fails"),
    "a busy December": (DECEMBERS, 3000, COUNT, {"every": "month"}, "passes"),
    "a busy November": (DECEMBERS[:-1], 3000, COUNT, {"every": "month"}, "fails"),
    "a fault is not learned": (
        [1000] * 20 + [500] * 8,
        500,
        COUNT,
        {"failed": range(20, 28)},
        "fails",
    ),
    "an accepted level": ([*noisy([1000] * 27), 5000], 5050, COUNT, {"accepted": [27]}, "passes"),
    "the level before it": ([*noisy([1000] * 27), 5000], 1000, COUNT, {"accepted": [27]}, "fails"),
    "steady nulls stay": (STEADY_NULLS, 0.053, NULLS, {"size": 10_000}, "passes"),
    "steady nulls rise": (STEADY_NULLS, 0.08, NULLS, {"size": 10_000}, "fails"),
    "nulls fall": (STEADY_NULLS, 0, NULLS, {"size": 10_000}, "passes"),
    "one first null": ([0] * 28, 1 / 10_000, NULLS, {"size": 10_000}, "notice"),
    "ten first nulls": ([0] * 28, 10 / 1000, NULLS, {"size": 1000}, "fails"),
    "a burst of a new label": ([0] * 28, 6 / 400, NEW, {"size": 400}, "notice"),
    "a flood of it": ([0] * 28, 60 / 400, NEW, {"size": 400}, "fails"),
    "a regular label vanishes": (list(RNG.uniform(0.2, 0.5, 28)), 0, MIX, {"size": 400}, "fails"),
    "one that swings widely does": ([0.05, 0.9, 0.3, 1] * 3, 0, MIX, {"size": 400}, "passes"),
    "a steady level shifts": (
        list(RNG.normal(100, 0.13, 28)),
        103,
        LEVEL,
        {"size": 10_000},
        "fails",
    ),
    "a restless one does": (list(RNG.normal(100, 3, 28)), 108, LEVEL, {"size": 10_000}, "passes"),
}


@pytest.mark.parametrize(("past", "value", "model", "more", "due"), CASES.values(), ids=CASES)
def test_a_reading_gets_its_verdict(past, value, model, more, due):
    assert verdict(past, value, model, **more) == due


def test_a_monday_morning_may_be_busy_and_may_not_be_like_sundays():
    assert verdict(HOURS, 900, COUNT, every="hour") != "fails"
    assert verdict(HOURS, 60, COUNT, every="hour") == "fails"


def test_sundays_that_swing_do_not_widen_the_band_of_steady_days():
    random = np.random.default_rng(1)
    past = [random.uniform(100, 700) if n % 7 == 6 else random.normal(900, 18) for n in range(59)]
    assert (verdict(past, 880, COUNT), verdict(past, 700, COUNT)) == ("passes", "fails")


def test_a_holiday_excuses_a_volume_and_no_fault():
    calendar = Calendar(holidays="US")  # the 15th of January
    assert verdict(weeks(2), 100, COUNT, calendar=calendar) == "passes"
    assert verdict(weeks(2), 100, COUNT) == "fails"
    assert verdict([0] * 14, 0.3, NULLS, 400, calendar=calendar) == "fails"


def test_a_number_that_is_always_well_above_zero_has_no_band_below_it():
    history = history_of([900, 1400, 1000, 1300])
    question = Question(KEY, 1, models.level("median"))
    assert expect(history, [question], nth(4), Calendar())[0].low == 0


@pytest.mark.parametrize(
    ("empty", "n", "may"),
    [
        ([6, 13, 20], 27, True),
        ([6, 13, 20], 28, False),
        ([1], 22, False),
        ([1, 9, 12, 17, 23], 28, True),
        (range(18, 28), 28, False),
        ([1, 9, 12, 17, 23, 25, 26, 27], 28, False),
        (range(10, 18), 28, False),
    ],
    ids=[
        "a closed Sunday",
        "an open Monday",
        "one outage",
        "a habit",
        "dead",
        "sporadic, then dead",
        "after a long outage",
    ],
)
def test_which_periods_may_be_empty(empty, n, may):
    counts = {nth(day): 0 if day in empty else 200 for day in range(n)}
    assert cycles.may_be_empty(counts, (), (), nth(n), Calendar()) == may
    assert cycles.may_be_empty(counts, (), (), nth(n), Calendar(closed={date(2024, 1, 1 + n)}))


@pytest.mark.parametrize(
    ("rows", "empty", "failed", "accepted", "is_holiday", "may"),
    [
        (2, [], [], [], False, False),
        (200, [0, 7, 14, 21], [0, 7, 14, 21], [], False, False),
        (200, [0, 7, 14, 21], [0, 7, 14], [21], False, True),
        (200, [26, 27], [26, 27], [], True, False),
        (200, [26, 27], [], [], True, True),
    ],
    ids=["few rows", "failed Mondays", "an accepted one", "stopped", "a holiday weekend"],
)
def test_only_what_has_not_failed_shows_that_a_period_may_be_empty(
    rows, empty, failed, accepted, is_holiday, may
):
    counts = {nth(day): 0 if day in empty else rows for day in range(28)}
    calendar = Calendar(closed={date(2024, 1, 29)} if is_holiday else set())
    marked = [list(map(nth, days)) for days in (failed, accepted)]
    assert cycles.may_be_empty(counts, *marked, nth(28), calendar) == may


@given(
    st.lists(st.floats(0, 1), min_size=1, max_size=40),
    st.sampled_from([COUNT, MIX, NULLS, LEVEL, RATIO]),
    st.integers(1, 10**7),
)
def test_a_band_is_in_order_whatever_the_past(past, model, size):
    question = Question(KEY, size, model)
    (band,) = expect(history_of(past, size), [question], nth(len(past)), Calendar())
    assert band is None or band.low <= band.usual_low <= band.usual_high <= band.high


def test_a_wild_count_has_no_band_below_zero():
    history = history_of([3, 900, 12, 400, 1, 70])
    assert expect(history, [Question(KEY, 1, COUNT)], nth(6), Calendar())[0].low == 0


def test_a_first_fault_proves_more_after_a_long_record_and_less_among_strays_of_its_kind():
    def limit(stray, batches):
        other, past = Series("check", "other", stray), np.zeros((batches, 2))
        past[5, 1] = 1 / 30
        sizes = np.full_like(past, 30)
        history = History(history_of(past[:, 0]).entries, [KEY, other], past, sizes)
        questions = [Question(key, 30, NULLS) for key in history.series]
        return expect(history, questions, nth(batches), Calendar())[0].high

    assert limit("padded", 200) < limit("padded", 20)
    assert limit("padded", 200) < 1 / 30 < limit("signal", 200)


def test_an_accepted_episode_of_a_wild_ratio_leaves_its_usual_level_normal():
    past = [*np.exp(np.random.default_rng(0).normal(0, 0.35, 40)), 0.09]
    model = RATIO
    assert verdict(past, 1.5, model, size=24, accepted=[40]) == "passes"

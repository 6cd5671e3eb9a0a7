"""Kinds of fault beyond the trial's. The score is fitted on FITTED, and never on UNSEEN."""

import numpy as np
import pandas as pd
from faults import Damage, has_capitals, long_text, measure, number, text
from pandas.api import types

is_time = types.is_datetime64_any_dtype


def has_a_time_of_day(values):
    return is_time(values) and (values.dropna() != values.dropna().dt.normalize()).mean() > 0.5


def few_labels(values):
    return text(values) and values.nunique() <= 12 and values.value_counts().iloc[0] >= 5


def is_flag(values):
    shares = values.value_counts(normalize=True)
    return len(shares) == 2 and shares.iloc[0] > 0.75


def column_goes_null(batch):
    return batch.change(lambda values: True, lambda values: values.where(values.isna()))


def label_renamed(batch):
    return batch.change(few_labels, lambda v: v.where(v != v.mode().iloc[0], "Other type"))


def flag_inverted(batch):
    def invert(values):
        first, second = values.dropna().unique()
        return values.map({first: second, second: first}).astype(values.dtype)

    return batch.change(is_flag, invert)


def offset_added(batch):
    return batch.change(measure, lambda v: v + round(2 * (v.quantile(0.95) - v.quantile(0.05))))


def mean_imputed(batch):
    return batch.change(measure, lambda v: v * 0 + round(v.mean()), share=0.5)


def times_lose_their_hours(batch):
    return batch.change(has_a_time_of_day, lambda v: v.dt.normalize())


def prefix_added(batch):
    return batch.change(text, lambda v: "ID-" + v)


def a_year_earlier(batch):
    return batch.change(is_time, lambda v: v - pd.Timedelta(days=364), share=0.2)


def minus_one_fills_in(batch):
    return batch.change(lambda v: measure(v) and v.min() >= 0, lambda v: v * 0 - 1, share=0.05)


def a_sample_is_loaded(batch):
    return Damage(batch.frame[batch.rows(0.25)])


def a_tenth_as_much(batch):
    return batch.change(measure, lambda v: v / 10)


def capitals_throughout(batch):
    return batch.change(
        lambda v: text(v) and (v.dropna() != v.dropna().str.upper()).mean() > 0.5,
        lambda v: v.str.upper(),
    )


def one_impossible_value(batch):
    """Such as a height of 3 cm, in a column whose values keep together."""

    def keeps_together(values):
        return measure(values) and len(values) >= 50 and 0 < values.max() < 1.5 * values.min()

    return batch.change(keeps_together, lambda v: v * 0 + 3, share=1e-9)


def a_fifth_goes_null(batch):
    return batch.change(lambda v: number(v) and v.isna().any(), lambda v: v * np.nan, share=0.2)


def labels_merge(batch):
    def merge(values):
        first, *others = values.value_counts().index
        return values.where(~values.isin(others[:2]), first)

    return batch.change(lambda v: few_labels(v) and (v == v.mode().iloc[0]).mean() < 0.6, merge)


def noise_added(batch):
    def shake(values):
        spread = values.quantile(0.95) - values.quantile(0.05)
        return values + (batch.rng.normal(0, 2 * spread, len(values))).round()

    return batch.change(measure, shake)


def integers_overflow(batch):
    return batch.change(measure, lambda v: v - 2.0**32, share=0.02)


def sign_lost(batch):
    return batch.change(lambda v: measure(v) and (v < 0).mean() > 0.25, lambda v: v.abs())


def text_doubled(batch):
    return batch.change(long_text, lambda v: v + v)


def spaces_become_underscores(batch):
    return batch.change(
        lambda v: text(v) and v.dropna().str.contains(" ").mean() > 0.5,
        lambda v: v.str.replace(" ", "_"),
    )


def texts_swap(batch):
    first = batch.pick(has_capitals)
    second = batch.pick(lambda v: text(v) and first and not v.isin(batch.frame[first]).any())
    if not first or not second:
        return None
    swapped = {first: batch.frame[second], second: batch.frame[first]}
    return Damage(batch.frame.assign(**swapped), (first, second))


def loaded_twice_whole(batch):
    return Damage(pd.concat([batch.frame, batch.frame], ignore_index=True))


def yesterday_mixed_in(batch):
    extra = batch.previous.head(max(1, len(batch.frame) // 5))
    return Damage(pd.concat([batch.frame, extra], ignore_index=True))


def morning_missing(batch):
    name = batch.pick(is_time)
    if name is None:
        return None
    return Damage(batch.frame[batch.frame[name] >= batch.frame[name].quantile(0.6)])


def rounded_to_hundreds(batch):
    return batch.change(
        lambda v: number(v) and v.nunique() > 10 and 100 < v.median() < 10_000,
        lambda v: v.round(-2),
    )


def small_values_raised(batch):
    return batch.change(measure, lambda v: np.maximum(v, v.quantile(0.6)))


FITTED = [
    column_goes_null,
    label_renamed,
    flag_inverted,
    offset_added,
    mean_imputed,
    times_lose_their_hours,
    prefix_added,
    a_year_earlier,
    minus_one_fills_in,
    a_sample_is_loaded,
    a_tenth_as_much,
    capitals_throughout,
    one_impossible_value,
    a_fifth_goes_null,
]
UNSEEN = [
    labels_merge,
    noise_added,
    integers_overflow,
    sign_lost,
    text_doubled,
    spaces_become_underscores,
    texts_swap,
    loaded_twice_whole,
    yesterday_mixed_in,
    morning_missing,
    rounded_to_hundreds,
    small_values_raised,
]

"""Made-up tables that vary only by chance, and the small faults that must fail on them.

Real tables vary so much that a blunt score would do well on them alone.
"""

import numpy as np
import pandas as pd
from faults import Damage

DEPOTS = {"Aalst": 0.26, "Brno": 0.21, "Cork": 0.17, "Delft": 0.12, "Eger": 0.09, "Faro": 0.15}
SERVICES = {"standard": 0.55, "express": 0.3, "freight": 0.11, "courier": 0.04}
FIRST_DAY, DAYS = pd.Timestamp("2023-09-04"), 70


def parcels(day, rng, usual_rows):
    rows = round(usual_rows * rng.normal(1, 0.02))
    seconds = np.sort(rng.integers(0, 86_400, rows))
    columns = {
        "sent_at": day + pd.to_timedelta(seconds, unit="s"),
        "depot": rng.choice(list(DEPOTS), rows, p=list(DEPOTS.values())),
        "service": rng.choice(list(SERVICES), rows, p=list(SERVICES.values())),
        "fee": rng.lognormal(2.2, 0.55, rows).round(2),
        "length": rng.normal(40, 6, rows).round(1),
        "tip": np.where(rng.random(rows) < 0.06, np.nan, rng.uniform(0.5, 4, rows).round(2)),
    }
    return pd.DataFrame(columns)


def odometers(day, rng, vans):
    """A panel of running totals."""
    fleet = np.random.default_rng(vans)
    daily, start = fleet.lognormal(4.5, 0.5, vans), fleet.uniform(30, 120, vans)
    driven = daily * (start + (day - FIRST_DAY).days + rng.normal(0, 0.2, vans))
    return pd.DataFrame(
        {"sent_at": day, "van": [f"V{n:04}" for n in range(vans)], "km": driven.round()}
    )


def claims(day, rng, usual_rows):
    """Fewer at weekends, and three times as many on one day of the fit. The offices' shares swing."""
    factor = (0.5 if day.weekday() > 4 else 1) * (3 if (day - FIRST_DAY).days == 27 else 1)
    rows = parcels(day, rng, usual_rows * factor * rng.normal(1, 0.03))
    shares = rng.uniform(0.4, 1.6, 3)
    return rows.assign(
        office=rng.choice(["North", "South", "West"], len(rows), p=shares / shares.sum()),
        length=rows.length.mask(rng.random(len(rows)) < 0.0005, 0),
        code=[f"C-{day:%j}{n:05}" for n in range(len(rows))],
    )


def _changed(batch, name, rows, values):
    return Damage(batch.frame.assign(**{name: batch.frame[name].mask(rows, values)}), (name,))


def _larger(batch):
    """A change must grow with the sampling error. These sizes are for 10,000 rows."""
    return (10_000 / len(batch.frame)) ** 0.4


def rows_lost(batch):
    return Damage(batch.frame[~batch.rows(0.13 * _larger(batch))])


def more_nulls(batch):
    return _changed(batch, "tip", batch.rows(0.03 * _larger(batch)), np.nan)


def first_nulls(batch):
    return _changed(batch, "fee", batch.rows(0.0008 * _larger(batch)), np.nan)


def labels_shift(batch):
    rows = batch.rows(0.068 * _larger(batch)) & (batch.frame.service == "standard")
    return _changed(batch, "service", rows, "freight")


def level_shifts(batch):
    shifted = (batch.frame.length + 6 * 0.27 * _larger(batch)).round(1)
    return _changed(batch, "length", batch.rows(1), shifted)


def a_few_in_cents(batch):
    return _changed(batch, "fee", batch.rows(0.0004), batch.frame.fee * 100)


def one_depot_dearer(batch):
    dearer = (batch.frame.fee * 1.42 ** _larger(batch)).round(2)
    return _changed(batch, "fee", batch.frame.depot == "Eger", dearer)


def a_few(batch):
    """Of the rows. In a small batch it is one."""
    return batch.rows(min(0.004, 8 / len(batch.frame)))


def a_few_padded(batch):
    return _changed(batch, "code", a_few(batch), batch.frame.code + " ")


def a_few_negative(batch):
    return _changed(batch, "fee", a_few(batch), -batch.frame.fee)


def a_few_of_last_week(batch):
    return _changed(batch, "sent_at", a_few(batch), batch.frame.sent_at - pd.Timedelta(days=7))


def a_few_placeholders(batch):
    return _changed(batch, "service", batch.rows(0.01), "N/A")


def a_few_respelled(batch):
    return _changed(batch, "depot", batch.rows(0.01), batch.frame.depot.str.upper())


def a_few_copies(batch):
    return Damage(pd.concat([batch.frame, batch.frame[a_few(batch)]], ignore_index=True))


def some_zeros(batch):
    return _changed(batch, "tip", batch.rows(0.02 * _larger(batch)), 0)


def more_zeros(batch):
    return _changed(batch, "length", batch.rows(0.07), 0)


def some_nulls(batch):
    return _changed(batch, "fee", batch.rows(0.05), np.nan)


def a_depot_loses_its_tips(batch):
    return _changed(batch, "tip", batch.frame.depot == "Eger", np.nan)


def a_new_label(batch):
    return _changed(batch, "service", batch.rows(0.04), "drone")


def an_office_is_gone(batch):
    others = batch.rng.choice(["North", "South"], len(batch.frame))
    return _changed(batch, "office", batch.frame.office == "West", others)


def many_rows_lost(batch):
    return Damage(batch.frame[batch.rows(0.55)])


def many_rows_more(batch):
    more = batch.frame.assign(code=batch.frame.code + "0")
    return Damage(pd.concat([batch.frame, more], ignore_index=True))


def a_new_label_floods_in(batch):
    return _changed(batch, "service", batch.rows(0.35), "drone")


def a_third_goes_null(batch):
    return _changed(batch, "fee", batch.rows(0.33), np.nan)


def all_in_cents(batch):
    return _changed(batch, "fee", batch.rows(1), batch.frame.fee * 100)


def totals_jump(batch):
    return _changed(batch, "km", batch.rows(1), (batch.frame.km * 1.1).round())


def some_vans_are_missing(batch):
    return Damage(batch.frame[~batch.rows(0.06)])


def a_total_is_reset(batch):
    return _changed(batch, "km", batch.rows(1 / len(batch.frame)), (batch.frame.km / 30).round())


OF_PARCELS = [
    rows_lost,
    more_nulls,
    first_nulls,
    labels_shift,
    level_shifts,
    a_few_in_cents,
    one_depot_dearer,
    a_few_negative,
    a_few_copies,
    a_few_of_last_week,
]
OF_CLAIMS = [
    a_few_padded,
    a_few_negative,
    a_few_of_last_week,
    a_few_placeholders,
    a_few_respelled,
    some_zeros,
    more_zeros,
    some_nulls,
    a_depot_loses_its_tips,
    a_new_label,
    an_office_is_gone,
    many_rows_lost,
    many_rows_more,
]
OF_FEW_PARCELS = [a_new_label_floods_in, a_third_goes_null, all_in_cents]
# These must fail even after one batch.
FROM_THE_START = {fault.__name__ for fault in (some_zeros, some_nulls, *OF_FEW_PARCELS)}
TABLES = {
    "steady a": (parcels, 10_000, OF_PARCELS),
    "steady b": (parcels, 9_000, OF_PARCELS),
    "steady c": (parcels, 1_000, OF_PARCELS),
    "steady d": (odometers, 200, [totals_jump, a_total_is_reset, some_vans_are_missing]),
    "steady e": (claims, 600, OF_CLAIMS),
    "steady f": (claims, 4_000, OF_CLAIMS),
    "steady g": (parcels, 50, OF_FEW_PARCELS),
}


def table(name):
    make, size, faults = TABLES[name]
    rng, days = np.random.default_rng(size), pd.date_range(FIRST_DAY, periods=DAYS)
    rows = pd.concat([make(day, rng, size) for day in days], ignore_index=True)
    return name, rows, {"time": "sent_at", "period": "D", "steady": faults}

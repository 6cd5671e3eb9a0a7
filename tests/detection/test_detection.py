"""Quiet on good batches and exact about bad ones, on simulated tables."""

import numpy as np
import pandas as pd
import pytest

import shop
from shop import blamed, day, failed, orders
from sidecheck import DataContract, track_metric


@pytest.fixture(scope="module")
def contract(tmp_path_factory):
    return shop.contract(tmp_path_factory.mktemp("project"))


def some(frame, share):
    return np.random.default_rng(1).permutation(len(frame)) < max(1, share * len(frame))


def changed(column, change, share=1):
    return lambda f: f.assign(**{column: f[column].mask(some(f, share), change(f[column]))})


def in_kiel(column, change):
    return lambda f: f.assign(**{column: f[column].mask(f.store == "Kiel", change(f[column]))})


def shuffled(column):
    return lambda f: f.assign(**{column: np.random.default_rng(2).permutation(f[column])})


FAULTS = [
    ("null_share", "amount", changed("amount", lambda v: None, 0.003)),
    ("null_share", "rating", changed("rating", lambda v: None, 0.4)),
    ("level", "amount", changed("amount", lambda v: (v * 3).round(2))),
    ("range", "amount", changed("amount", lambda v: -v, 0.003)),
    ("extremes", "amount", changed("amount", lambda v: 48211.5, 0.002)),
    ("special_share", "weight", changed("weight", lambda v: 999, 0.003)),
    ("special_share", "amount", changed("amount", lambda v: 0, 0.2)),
    ("special_share", "buyer", changed("buyer", lambda v: "N/A", 0.01)),
    ("precision", "amount", changed("amount", lambda v: v.round())),
    ("variety", "weight", changed("weight", lambda v: 3.217)),
    ("type", "amount", lambda f: f.astype({"amount": str})),
    ("type", "ordered_at", lambda f: f.astype({"ordered_at": str})),
    ("text_form", "order_no", changed("order_no", lambda v: v.str.lower(), 0.05)),
    ("text_form", "buyer", changed("buyer", lambda v: v + " ", 0.003)),
    ("text_form", "buyer", changed("buyer", lambda v: v.str[:8])),
    ("pattern", "order_no", changed("order_no", lambda v: v.str.replace("-", "_"), 0.003)),
    ("unique", "order_no", changed("order_no", lambda v: v.iloc[0], 0.01)),
    ("allowed_values", "store", changed("store", lambda v: "Ulm", 0.05)),
    ("labels", "store", lambda f: f[f.store != "Bonn"]),
    ("segments", "amount", in_kiel("amount", lambda v: v / 10)),
    ("segments", "rating", in_kiel("rating", lambda v: None)),
    ("follows", "weight", shuffled("weight")),
    ("determined_by", "shelf", shuffled("shelf")),
    ("timing", "ordered_at", changed("ordered_at", lambda v: v - pd.Timedelta(hours=3))),
    ("timing", "ordered_at", changed("ordered_at", lambda v: v - pd.Timedelta(days=9), 0.003)),
    ("timing", "ordered_at", lambda f: f.head(len(f) // 2)),
    ("rows", None, lambda f: f[some(f, 0.55)]),
    ("duplicates", None, lambda f: pd.concat([f, f.head(3)])),
    ("redelivery", None, lambda f: orders(18)),
    ("schema", "shelf", lambda f: f.drop(columns="shelf")),
    ("schema", "coupon", lambda f: f.assign(coupon=1)),
]


@pytest.mark.parametrize(
    ("check", "column", "damage"), FAULTS, ids=[f"{f[0]}-{f[1]}" for f in FAULTS]
)
def test_each_fault_is_caught_by_its_check(contract, check, column, damage):
    report = contract.validate(damage(orders(21)), day(21), record=False)
    assert (check, column) in failed(report)
    assert not [f for f in report.findings if "could not" in f.message]


def test_roles_come_from_values(contract):
    assert contract.contract.setup.roles == {
        **dict.fromkeys(["order_no", "buyer"], "identifier"),
        **dict.fromkeys(["ordered_at", "shipped_at"], "clock"),
        **dict.fromkeys(["store", "product"], "category"),
        **dict.fromkeys(["shelf", "amount", "weight", "rating"], "measure"),
    }


@pytest.mark.parametrize(
    ("rows", "step", "growth"),
    [(400, 1, 1), (25, 1, 1), (200, 1, 1.04), (600, 7, 1)],
    ids=["daily", "small", "growing", "weekly"],
)
def test_twelve_batches_of_history_are_enough_to_be_quiet_and_still_catch(
    tmp_path, rows, step, growth
):
    batches = {day(n * step): orders(n * step, rows * growth**n, 5, step) for n in range(36)}
    periods = list(batches)
    fitted = DataContract.fit("orders", {p: batches[p] for p in periods[:12]}).save(tmp_path)
    alarms = [r for p in periods[12:-1] if not (r := fitted.validate(batches[p], p)).passed]
    assert len(alarms) <= 1, alarms
    last = batches[periods[-1]]
    assert "amount" in blamed(fitted.validate(last.assign(amount=last.amount * 100), periods[-1]))


def test_a_wide_table_is_as_quiet_as_a_narrow_one(tmp_path):
    def batch(n):
        rng = np.random.default_rng(n)
        return pd.DataFrame(rng.normal(rng.normal(50, 2, 150), 5, (60, 150))).add_prefix("m")

    fitted = DataContract.fit("wide", {day(n): batch(n) for n in range(10)}).save(tmp_path)
    assert [fitted.validate(batch(n), day(n)).failures for n in range(10, 16)] == [[]] * 6


def test_weekdays_and_month_lengths_are_allowed_for(contract, tmp_path):
    saturday = orders(26)
    assert contract.validate(saturday, day(26), record=False).passed
    assert ("rows", None) in failed(contract.validate(orders(21, rows=240), day(21), record=False))

    def month(period):
        return pd.DataFrame({"x": np.arange(100 * period.days_in_month) + period.ordinal % 2})

    months = pd.period_range("2022-03", "2023-02", freq="M")
    fitted = DataContract.fit("m", {str(m): month(m) for m in months[:-1]}).save(tmp_path)
    (rows,) = [
        f for f in fitted.validate(month(months[-1]), "2023-02").findings if f.check == "rows"
    ]
    assert rows.status == "passed"
    short = fitted.validate(month(months[-1]).head(100), "2023-02", record=False)
    (rows,) = [found for found in short.failures if found.check == "rows"]
    assert rows.seen[0].usual == pytest.approx(2800, rel=0.01)


def test_hours_of_the_day_are_allowed_for(tmp_path):
    def batch(n, rows=None):
        rng = np.random.default_rng(n)
        return pd.DataFrame(
            {"x": rng.random(rows or rng.poisson(900 if 8 <= n % 24 < 20 else 200))}
        )

    hours = pd.date_range("2024-01-02", periods=64, freq="h")
    fitted = DataContract.fit("h", {hours[n]: batch(n) for n in range(60)}).save(tmp_path)
    assert fitted.validate(batch(60), hours[60]).passed
    assert failed(fitted.validate(batch(61, rows=200), hours[61])) == {("rows", None)}


def test_slow_drift_is_a_notice_until_a_limit_is_pinned(tmp_path):
    def batch(n):
        return pd.DataFrame(
            {"x": np.random.default_rng(n).normal(100 + max(0, n - 10) / 2, 10, 500)}
        )

    fitted = DataContract.fit("slow", {day(n): batch(n) for n in range(10)}).save(tmp_path)
    reports = [fitted.validate(batch(n), day(n)) for n in range(10, 35)]
    assert all(report.passed for report in reports)
    assert 1 <= sum(n.check == "drift" for report in reports for n in report.notices) <= 3
    for distance in ("linf", "psi", "js", "wasserstein"):
        fitted.pin("drift", "x", distance=distance, max=0.2)
        assert failed(fitted.validate(batch(34), day(34), record=False)) == {("drift", "x")}
        assert fitted.validate(batch(10), day(10), record=False).passed


def test_sensitivity_moves_every_band(tmp_path):
    fitted, batch = shop.contract(tmp_path), orders(21)
    batch["amount"] = (batch.amount * 1.55).round(2)
    verdicts = [
        ("level", "amount")
        in failed(fitted.tune(sensitivity=s).validate(batch, day(21), record=False))
        for s in ("low", "high")
    ]
    assert verdicts == [False, True]


def test_a_missing_period_is_a_notice(contract):
    report = contract.validate(orders(23), day(23), record=False)
    assert report.passed
    assert day(20) in next(notice.message for notice in report.notices if notice.check == "gaps")


def test_a_failure_says_where_and_why(contract):
    batch = orders(21)
    late = (batch.store == "Hamburg") & (batch.ordered_at.dt.hour >= 18)
    batch.loc[late, "amount"] *= 100
    report = contract.validate(batch, day(21), record=False)
    finding = next(found for found in report.failures if found.check == "range")
    assert (finding.count, finding.segment, finding.cause) == (
        late.sum(),
        ("store", "Hamburg"),
        "unit",
    )
    assert "about 100 times too large" in finding.message
    assert finding.span[0] >= f"{day(21)}T18:00"
    assert finding.examples[0]["order_no"] == batch.order_no[late].iloc[0]
    assert len(report.incidents) == 1


def test_one_cause_is_one_incident_and_two_are_two(contract):
    batch = orders(21)
    batch.loc[some(batch, 0.3), ["amount", "weight", "shipped_at"]] = None
    batch.loc[:20, "store"] = "Ulm"
    titles = list(contract.validate(batch, day(21), record=False).incidents)
    assert len(titles) == 2
    assert titles[0].startswith("Nulls in three columns, mostly in the same rows")


def test_swapped_columns_are_named_as_such(contract):
    batch = orders(21)
    report = contract.validate(
        batch.assign(amount=batch.weight, weight=batch.amount), day(21), False
    )
    assert list(report.incidents) == ["amount and weight seem to have swapped places."]


def test_fitting_sets_an_incident_aside(tmp_path, capsys):
    history = {day(n): orders(n, 150) for n in range(14)}
    history[day(9)].loc[:70, "amount"] = None
    fitted = DataContract.fit("orders", history).save(tmp_path)
    assert fitted.backtest.set_aside == [day(9)]
    assert f"{day(9)} (set aside)" in capsys.readouterr().err
    assert "amount" in blamed(
        fitted.validate(changed("amount", lambda v: None, 0.3)(orders(14, 150)), day(14))
    )


def test_tracked_metrics_get_bands_and_are_replaced(tmp_path):
    accuracy = {day(n): 0.9 + 0.004 * (n % 3) for n in range(15)}
    assert not any(point.anomalous for point in track_metric("accuracy", accuracy, tmp_path))
    assert track_metric("accuracy", {day(15): 0.7}, tmp_path)[0].anomalous
    (again,) = track_metric("accuracy", {day(15): 0.9}, tmp_path)
    assert (again.value, again.anomalous) == (0.9, False)


@pytest.mark.parametrize("seed", range(3))
def test_one_reference_batch_is_quiet_on_columns_that_move_by_nature(tmp_path, seed):
    def batch(n):
        rng, start = np.random.default_rng([seed, n]), pd.Timestamp(day(n))
        columns = {
            "row": np.arange(1000) + 2000 * n,
            "at": start + pd.to_timedelta(rng.integers(0, 86400, 1000), unit="s"),
            "weekday": start.day_name(),
            "quantity": rng.geometric(0.5, 1000),
            "near_zero": rng.normal(10, 3, 1000),
            "heavy": rng.pareto(1.3, 1000),
        }
        return pd.DataFrame(columns)

    fitted = DataContract("t", batch(0)).save(tmp_path)
    assert [fitted.validate(batch(n), day(n)).failures for n in range(1, 7)] == [[]] * 6


def test_features_around_zero_may_change_sign_and_are_watched(tmp_path):
    def batch(n):
        return pd.DataFrame(np.random.default_rng(n).normal(size=(300, 8))).add_prefix("x")

    lucky = batch(0) + 0.2  # under three standard errors of a median
    fitted = DataContract("t", lucky).save(tmp_path)
    assert fitted.validate(batch(1), day(1)).failures == []
    assert "barely watched" not in (tmp_path / "baselines/t.json").read_text()


def test_drift_is_told_of_once_it_has_lasted(tmp_path):
    def batch(n, level=0):
        return pd.DataFrame({"x": np.random.default_rng(n).normal(level, 1, 1000)})

    fitted = DataContract.fit("t", {day(n): batch(n) for n in range(10)}).save(tmp_path)
    levels = enumerate([0, 0, 0, 0.8, 0, 0.8, 0.8, 0.8, 0.8], start=10)
    fitted.demote(column="x").save()
    reports = {n: fitted.validate(batch(n, level), day(n)) for n, level in levels}
    assert [n for n, report in reports.items() if "drift" in {f.check for f in report.notices}] == [
        17
    ]

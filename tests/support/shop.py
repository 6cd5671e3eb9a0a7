"""A seeded, simulated web shop: one batch of orders a period."""

import copy
from functools import cache

import numpy as np
import pandas as pd

from sidecheck import DataContract

START = pd.Timestamp("2024-01-01")
STORES = ["Berlin", "Bonn", "Essen", "Hamburg", "Kiel", "Munich"]


def day(n):
    return f"{START + pd.Timedelta(days=n):%Y-%m-%d}"


def orders(n, rows=400, seed=0, days=1):
    """Weekends are quieter, and a parcel's weight follows its amount."""
    rng = np.random.default_rng([seed, n])
    start = START + pd.Timedelta(days=n)
    size = rng.poisson(rows * (0.6 if days == 1 and start.weekday() >= 5 else 1))
    seconds = np.sort(rng.uniform(6 * 3600, (24 * days - 2) * 3600, size))
    ordered = start + pd.to_timedelta(seconds.round(), unit="s")
    amount = rng.lognormal(3.5 + rng.normal(0, 0.03), 0.5, size).round(2)
    product = rng.integers(0, 12, size)
    return pd.DataFrame(
        {
            "order_no": [f"ORD-{n:03}{i:05}" for i in range(size)],
            "ordered_at": ordered,
            "shipped_at": ordered + pd.to_timedelta(rng.integers(1, 72, size), unit="h"),
            "store": rng.choice(STORES, size, p=[0.3, 0.1, 0.1, 0.2, 0.08, 0.22]),
            "product": [f"Model {chr(65 + p)}" for p in product],
            "shelf": product % 4 + 1,
            "amount": amount,
            "weight": (amount * rng.normal(0.1, 0.01, size)).round(3),
            "rating": np.where(rng.random(size) < 0.1, np.nan, rng.integers(1, 6, size)),
            "buyer": [f"buyer{i}@example.org" for i in rng.integers(0, 3000, size)],
        }
    )


@cache
def _fitted():
    return DataContract.fit("orders", {day(n): orders(n) for n in range(21)})


def contract(project):
    """The contract fitted on days 0 to 20, saved in `project`. Day 21 is a Monday."""
    return copy.copy(_fitted()).save(project)


def failed(report):
    return {(finding.check, finding.column) for finding in report.failures}


def blamed(report):
    return {finding.column for finding in report.failures}


def edit(project, old, new, name="orders"):
    path = project / "contracts" / f"{name}.yaml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))

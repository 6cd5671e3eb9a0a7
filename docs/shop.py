"""Made-up data of a small web shop, for the manual's guides. It writes to the current folder.

python shop.py files                 Write four weeks of CSV files to past/, and more to new/ and noisy/.
python shop.py warehouse             Create shop.duckdb with four weeks of rows.
python shop.py load DAY [FAULT...]   Load or reload one day in shop.duckdb.
python shop.py marts [FAULT]         Rebuild the table marts.daily_revenue from all orders.
"""

import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

PAST = [f"2024-01-{day:02}" for day in range(1, 29)]
STORES = ["Berlin", "Bonn", "Hamburg", "Munich"]
CUSTOMERS = 500


def orders(day, *faults):
    """One day's orders, which are the same at every call. Weekends are quieter."""
    start = pd.Timestamp(day)
    random = np.random.default_rng(start.day_of_year)
    usual = 200 if start.weekday() >= 5 else 300
    size = random.poisson(usual * (3 if "sale" in faults else 1))
    seconds = np.sort(random.integers(6 * 3600, 22 * 3600, size))
    rows = pd.DataFrame(
        {
            "order_no": [f"ORD-{start.day_of_year:03}{number:04}" for number in range(size)],
            "ordered_at": start + pd.to_timedelta(seconds, unit="s"),
            "customer_id": random.integers(1, CUSTOMERS + 1, size),
            "store": random.choice(STORES, size, p=[0.4, 0.15, 0.2, 0.25]),
            "amount": random.lognormal(3.5, 0.4, size).round(2),
        }
    )
    if "cents" in faults:
        rows.loc[rows.store == "Bonn", "amount"] = (rows.amount * 100).round()
    if "discount" in faults:
        rows["amount"] = (rows.amount * 0.65).round(2)
    if "new-store" in faults:
        rows.loc[rows.index % 5 == 0, "store"] = "Leipzig"
    return rows


def tables(day, *faults):
    """One day's rows for each table that grows."""
    ordered = orders(day, *faults)
    payments = ordered[["order_no", "ordered_at"]].rename(columns={"ordered_at": "paid_at"})
    payments["method"] = np.resize(["card", "card", "invoice", "wallet"], len(ordered))
    shipments = ordered[["order_no", "ordered_at"]].rename(columns={"ordered_at": "packed_at"})
    shipments["store"] = ordered.store
    if "double" in faults:
        payments = pd.concat([payments, payments])
    if "no-store" in faults:
        for rows in (ordered, shipments):
            rows.loc[rows.index % 5 == 0, "store"] = None
    return {"orders": ordered, "payments": payments, "shipments": shipments}


def files():
    batches = {f"past/{day}": orders(day) for day in PAST}
    batches["new/2024-01-29"] = orders("2024-01-29")
    batches["new/2024-01-30"] = orders("2024-01-30", "cents")
    batches["new/2024-01-30-corrected"] = orders("2024-01-30")
    batches["new/2024-01-31"] = orders("2024-01-31", "new-store")
    batches["noisy/2024-01-29"] = orders("2024-01-29", "sale")
    batches["noisy/2024-01-30"] = orders("2024-01-30", "discount")
    batches["noisy/2024-01-31"] = orders("2024-01-31", "cents")
    for name, rows in batches.items():
        Path(name).parent.mkdir(exist_ok=True)
        rows.to_csv(f"{name}.csv", index=False)


def warehouse():
    days = [tables(day) for day in PAST]
    with duckdb.connect("shop.duckdb") as db:
        db.execute("CREATE SCHEMA IF NOT EXISTS sales")
        for name in days[0]:
            db.register("delivery", pd.concat(day[name] for day in days))
            db.execute(f"CREATE OR REPLACE TABLE sales.{name} AS FROM delivery")
        db.execute(
            "CREATE OR REPLACE TABLE sales.customers AS"
            " SELECT id, 'buyer' || id || '@example.org' AS email"
            f" FROM range(1, {CUSTOMERS + 1}) AS ids(id)"
        )


def load(day, *faults):
    with duckdb.connect("shop.duckdb") as db:
        for name, rows in tables(day, *faults).items():
            db.register("delivery", rows)
            db.execute(f"DELETE FROM sales.{name} WHERE {rows.columns[1]}::DATE = ?", [day])
            db.execute(f"INSERT INTO sales.{name} FROM delivery")


def marts(fault=None):
    revenue = "sum(amount) / 1.19" if fault == "net" else "sum(amount)"
    kept = "ordered_at::DATE NOT BETWEEN '2024-01-08' AND '2024-01-14'" if fault == "gap" else True
    with duckdb.connect("shop.duckdb") as db:
        db.execute("CREATE SCHEMA IF NOT EXISTS marts")
        db.execute(
            "CREATE OR REPLACE TABLE marts.daily_revenue AS"
            f" SELECT ordered_at::DATE AS day, store, round({revenue}, 2) AS revenue"
            f" FROM sales.orders WHERE {kept} GROUP BY ALL ORDER BY ALL"
        )


if __name__ == "__main__":
    commands = {"files": files, "warehouse": warehouse, "load": load, "marts": marts}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])

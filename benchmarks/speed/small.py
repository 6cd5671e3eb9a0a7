"""Steps on small batches, each a process of its own: small.py STEP FOLDER ARGUMENT...

Those that time something print CPU seconds. The first two also run on an earlier release.
"""

import shutil
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from tasks import flights

from sidecheck import DataContract

HISTORY, ROWS = 120, 1000
DAYS = [f"{day:%F}" for day in pd.date_range("2013-01-01", periods=1000)]


def seconds(work, runs):
    found = []
    for _ in range(runs):
        start = time.process_time()
        work()
        found.append(time.process_time() - start)
    return median(found)


def daily_batches(count):
    """Each day's flights, drawn up to a thousand."""
    frame = flights()
    days = [own for _, own in frame.groupby(["month", "day"])][:count]
    drawn = (pd.concat([own, own.sample(ROWS, replace=True, random_state=0)]) for own in days)
    return {
        day: own.head(ROWS).reset_index(drop=True) for day, own in zip(DAYS, drawn, strict=False)
    }


def fit(folder):
    batches = daily_batches(HISTORY + 1)
    shutil.rmtree(folder, ignore_errors=True)
    Path(folder).mkdir(parents=True)
    batches.pop(DAYS[HISTORY]).to_parquet(Path(folder, "next.parquet"))
    print(seconds(lambda: DataContract.fit("daily", batches).save(folder), 1))


def judge(folder):
    batch = pd.read_parquet(Path(folder, "next.parquet"))

    path = Path(folder, "contracts", "daily.yaml")

    def load_and_validate():
        path.write_text(f"{path.read_text()}#")  # so that it is parsed anew, as in each task
        assert DataContract.load(folder, "daily").validate(batch, DAYS[HISTORY]).passed

    print(seconds(load_and_validate, 11))


def crowd(folder, source, count):
    """A copy of a project, with alerts, and with further contracts that have ten reports each."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(source, folder)
    batch = pd.DataFrame({"n": range(9)})
    for number in range(int(count) - 1):
        text = f"name: t{number}\nevery: day\ncolumns: {{n: {{unique: true}}}}\n"
        Path(folder, "contracts", f"t{number}.yaml").write_text(text)
        contract = DataContract.load(folder, f"t{number}")
        for day in DAYS[HISTORY - 10 : HISTORY]:
            contract.validate(batch, day)
    Path(folder, "alerts.yaml").write_text("routes:\n  - env: SPEED_HOOK\n")


def _made_up(day, rows, columns, groups):
    chance = np.random.default_rng(day)
    frame = pd.DataFrame(chance.lognormal(3, 1, (rows, columns)).round(2)).add_prefix("n")
    return frame.assign(shop=[f"shop {n % groups}" for n in range(rows)])


def grown(folder, rows, columns, history, groups):
    """A fit and a verdict on made-up amounts, with a metric for each group."""
    shape, history = (int(rows), int(columns), int(groups)), int(history)
    shutil.rmtree(folder, ignore_errors=True)
    Path(folder, "contracts").mkdir(parents=True)
    Path(folder, "contracts/t.yaml").write_text("name: t\nmetrics: {m: {sql: sum(n0), by: shop}}\n")
    past = {DAYS[day]: _made_up(day, *shape) for day in range(history)}
    DataContract.fit("warm", dict(list(past.items())[:2]))  # the first fit also imports its code
    print(seconds(lambda: DataContract.fit("t", past, project=folder).save(), 1))
    contract, batch = DataContract.load(folder, "t"), _made_up(history, *shape)
    print(seconds(lambda: contract.validate(batch, DAYS[history]), 5))


if __name__ == "__main__":
    {step.__name__: step for step in (fit, judge, crowd, grown)}[sys.argv[1]](*sys.argv[2:])

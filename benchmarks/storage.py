"""What a contract of 30 columns costs in git and in the store.

python benchmarks/storage.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from sidecheck import DataContract

FITTED, LATER, COLUMNS = 120, 7, 30
BASELINE_TARGET, REPORT_TARGET = 500e3, 25e3
DAYS = [datetime(2024, 1, 1) + timedelta(days=n) for n in range(FITTED + LATER)]


def batch(day, rows=1000):
    rng = np.random.default_rng(day.toordinal())
    rows = rng.poisson(rows)
    columns = {"id": np.arange(rows), "at": day + pd.to_timedelta(rng.uniform(0, 24, rows), "h")}
    columns |= {f"label{n}": rng.choice(list("abcdefgh"), rows) for n in range(8)}
    columns |= {f"x{n}": rng.normal(100, 10, rows).round(2) for n in range(COLUMNS - len(columns))}
    return pd.DataFrame(columns)


def report_bytes(contract, database):
    """The growth of the file. The first report also makes the tables and names the series."""
    sizes = []
    for day in DAYS[FITTED:]:
        contract.validate(batch(day), day.date())
        sizes.append(database.stat().st_size)
    print(f"The store with its first report: {sizes[0] / 1e3:.0f} KB")
    return (sizes[-1] - sizes[0]) / (len(sizes) - 1)


def main(folder):
    project = folder / "alone"
    past = {day.date(): batch(day) for day in DAYS[:FITTED]}
    contract = DataContract.fit("wide", past, project=project).save()
    baseline = project / "baselines/wide.json"
    before = Path(shutil.copy(baseline, folder))
    size = before.stat().st_size
    print(f"A baseline of {FITTED} batches: {size / 1e3:.0f} KB")
    report = report_bytes(contract, project / ".sidecheck/reports.db")
    print(f"Each further report: {report / 1e3:.1f} KB")

    contract.refit()
    command = ["git", "diff", "--no-index", "--no-color", "--unified=0", before, baseline]
    diff = subprocess.run(command, capture_output=True).stdout.splitlines()[4:]
    for sign, what in ((b"+", "added"), (b"-", "removed")):
        lines = [line for line in diff if line.startswith(sign)]
        print(f"A refit {what} {len(lines)} lines, {sum(map(len, lines)) / 1e3:.0f} KB")
    return size > BASELINE_TARGET or report > REPORT_TARGET


if __name__ == "__main__":
    os.environ.pop("SIDECHECK_STORE", None)
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary)))

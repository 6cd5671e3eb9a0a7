"""Fit the score's parameters on what `record.py` has recorded, and say how well they do.

    python benchmarks/calibration/fit.py FOLDER [--write]

The first figures are of tables that were left out of the fit. The suite "unseen" is never fitted on.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from sidecheck.detection import score

# Each part's features, by the only direction in which they may move it.
WIDEN = {
    "surprise": [
        *("unsure", "column overdispersed", "rare", "many series", "others moved"),
        *("tails", "table tails", "column volatile", "table volatile"),
    ],
    "floor": [
        *("young", "table overdispersed", "holiday", "others moved", "rows moved"),
        *("column tails", "table tails"),
    ],
    "noise": ["underdispersed"],
    "first surprise": ["size", "signal strays", "others moved"],
    "first floor": ["table strays"],
}
NARROW = {
    "surprise": ["rows short", "column moved"],
    "floor": ["rows short", "size"],
    "first surprise": ["proven", "column moved"],
    "first floor": ["proven", "size"],
}
WEIGHTS = [(part, name) for table in (WIDEN, NARROW) for part in table for name in table[part]]
# What it costs that all of a suite's cases go wrong, with a full history and with a short one.
COSTS = {
    "untouched": (48, 2.7),
    "plain": (1, 0.3),
    "subtle": (0.6, 0),
    "more": (0.4, 0),
    "event": (0.9, 0),
    "steady": (0.25, 0.1),
}
# These faults lose or falsify most of a table's worth, and count three times.
GRAVE = ("load_cut_short", "segment_missing", "segment_changes_unit")
SOFTNESS = 0.15  # of a verdict, in logarithms of the score
ALARM_POWER = 0.15  # a false alarm costs more the further out it is, so the fit gives up on none
SHARPNESS = 0.02  # the cost of bands that are all e times as wide, for faults that nobody has tried
SHRINKAGE = 0.001  # the cost of a parameter that lies 1 from the others of its sort
STEPS, FOLDS = 100, 6
NOTICES = 0.027  # of untouched batches, beside first sightings and the notices that no band gives


def load(folder):
    """A case is a batch, damaged or not. Its readings are those that could fail."""
    cases, readings, count = [], [], 0
    for path in sorted(folder.glob("*.cases.parquet")):
        cases.append(pd.read_parquet(path))
        own = pd.read_parquet(str(path).replace(".cases.", ".readings."))
        readings.append(own.assign(case=own.case + count))
        count += len(cases[-1])
    cases, readings = (pd.concat(parts, ignore_index=True) for parts in (cases, readings))
    is_telltale = readings.kind == "first telltale"
    cases.loc[readings.case[is_telltale & (readings.error > 0)], "is_exact"] = True
    return cases, readings[~is_telltale & np.isfinite(readings.error)].reset_index(drop=True)


class Widths:
    """Those of `sidecheck.detection.score` in logarithms, with their gradient.

    The numbers are each kind's multiple, each kind's floor, `record`, `noise` and the weights.
    """

    def __init__(self, readings, kinds):
        self.kinds, self.case = kinds, readings.case.to_numpy()
        self.kind = pd.Categorical(readings.kind, kinds).codes
        self.is_first = readings.is_first.to_numpy()
        features = np.column_stack(
            [readings[name] * (self.is_first == part.startswith("first")) for part, name in WEIGHTS]
        )
        parts = np.array([part.removeprefix("first ") for part, _ in WEIGHTS])
        self.of = {part: parts == part for part in ("surprise", "floor", "noise")}
        self.features = {part: features[:, own] for part, own in self.of.items()}
        lengths = ("spread", "record", "noise", "unit", "floor")
        self.squares = {name: readings[name].to_numpy() ** 2 for name in lengths}
        self.log_error = np.log(readings.error.to_numpy() + 1e-300)

    def split(self, numbers):
        count = len(self.kinds)
        return np.split(numbers, [count, 2 * count, 2 * count + 1, 2 * count + 2])

    def logs(self, numbers):
        """Also a function that turns the derivatives by them into those by the numbers."""
        multiples, floors, record, noise, weights = self.split(numbers)
        factor = {part: self.features[part] @ weights[own] for part, own in self.of.items()}
        squares, scale = self.squares, np.exp(2 * (multiples[self.kind] + factor["surprise"]))
        of_record = scale * np.exp(2 * record) * squares["record"]
        of_noise = scale * np.exp(2 * (noise * ~self.is_first + factor["noise"])) * squares["noise"]
        surprise = scale * squares["spread"] + of_record + of_noise
        floor = np.exp(2 * (floors[self.kind] + factor["floor"])) * squares["unit"]
        floor *= np.isnan(squares["floor"])
        total = surprise + floor + np.nan_to_num(squares["floor"]) + 1e-300

        def gradient(outer):
            parts = {"surprise": surprise, "floor": floor, "noise": of_noise, "record": of_record}
            parts = {name: part * outer / total for name, part in parts.items()}
            by_weights = np.zeros(len(weights))
            for part, own in self.of.items():
                by_weights[own] = parts[part] @ self.features[part]
            by_multiples = np.bincount(self.kind, parts["surprise"], len(self.kinds))
            by_floors = np.bincount(self.kind, parts["floor"], len(self.kinds))
            shared = parts["record"].sum(), parts["noise"][~self.is_first].sum()
            return np.r_[by_multiples, by_floors, shared, by_weights]

        return np.log(total) / 2, gradient

    def worst(self, numbers, cases):
        """For each case, the logarithm of its highest score."""
        found = np.full(len(cases), -np.inf)
        np.maximum.at(found, self.case, self.log_error - self.logs(numbers)[0])
        return np.where(cases.is_exact, np.inf, found)


def case_costs(cases):
    """Each table counts the same, and each event. The cost of failing a fault is negative."""
    is_short = cases.short > 0
    both = np.array([COSTS.get(suite, (0, 0)) for suite in cases.suite])
    costs = np.where(is_short, both[:, 1], both[:, 0]) * np.where(cases.suite == "untouched", 1, -1)
    costs *= np.where(cases.fault.isin(GRAVE), 3, 1)
    groups = cases.assign(is_short=is_short, table=cases.table.where(cases.suite != "event", ""))
    rows = groups.groupby(["suite", "is_short", "table"]).table.transform("size")
    tables = groups.groupby(["suite", "is_short"]).table.transform("nunique")
    return costs / (rows * tables).to_numpy()


def sort_of(kind):
    first = kind.partition(" ")[0]
    return first if first in ("first", "gone", "full") else ""


def fit(cases, readings, kinds, is_used):
    """On the cases that are used."""
    costs = np.zeros(len(cases))
    costs[is_used] = case_costs(cases[is_used]) * ~cases.is_exact[is_used]
    readings = readings[costs[readings.case] != 0]
    widths, powers = Widths(readings, kinds), np.where(costs > 0, ALARM_POWER, 1)
    is_promised = (cases.suite == "steady").to_numpy()
    sampled = readings.is_sampled.to_numpy() & (cases.short.to_numpy()[widths.case] == 0)
    sharpness = (
        SHARPNESS * sampled / np.bincount(widths.kind, sampled).clip(20)[widths.kind] / len(kinds)
    )
    sorts, count = np.array(list(map(sort_of, kinds))), len(kinds)
    start = np.r_[np.full(count, 1.5), np.full(count, -1.7), -1.5, 0, np.zeros(len(WEIGHTS))]

    def loss(numbers):
        logs, gradient = widths.logs(numbers)
        odds = np.exp(np.clip((widths.log_error - logs) / SOFTNESS, -60, 60))
        total = np.bincount(widths.case, odds, len(costs)) + 1e-12
        # A fault on a steady table must fail, so its cost has no limit.
        fails = np.where(is_promised, -np.log1p(1 / total), 1 - (1 + total) ** -powers)
        slopes = np.where(
            is_promised, 1 / (total * (1 + total)), powers * (1 + total) ** (-powers - 1)
        )
        value = costs @ fails + sharpness @ logs
        outer = sharpness - (costs * slopes)[widths.case] * odds / SOFTNESS
        apart = numbers - start
        for part in widths.split(apart)[:2]:
            for sort in set(sorts):
                part[sorts == sort] -= part[sorts == sort].mean()
        value, slope = value + SHRINKAGE * apart @ apart, gradient(outer) + 2 * SHRINKAGE * apart
        return 100 * value, 100 * slope

    signs = [(0, None) if name in WIDEN[part] else (None, 0) for part, name in WEIGHTS]
    bounds, options = [(None, None)] * (2 * count + 2) + signs, {"maxiter": STEPS}
    return minimize(loss, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options).x


def left_out(cases, readings, kinds):
    """Each case's score by the parameters that other tables give. The steady ones always take part."""
    tables = sorted(set(cases.table[~cases.table.str.startswith("steady")]))
    widths, worst = Widths(readings, kinds), np.zeros(len(cases))
    for fold in range(FOLDS):
        is_out = cases.table.isin(tables[fold::FOLDS]).to_numpy()
        is_told = is_out | ~cases.table.isin(tables).to_numpy()
        worst[is_told] = widths.worst(fit(cases, readings, kinds, ~is_out), cases)[is_told]
    return worst


def figures(cases, worst):
    told = cases.assign(fails=worst > 0, is_short=cases.short > 0)
    is_steady = told.table.str.startswith("steady")
    by_table = told[~is_steady].groupby(["is_short", "suite", "table"]).fails.mean()
    rates, alarms = by_table.groupby(["is_short", "suite"]).mean(), by_table[False, "untouched"]
    events = told[told.suite == "event"].fails
    steady = told[is_steady & ~told.is_short].groupby("suite").fails.mean()
    suites = ("plain", "subtle", "more", "unseen")
    caught = ", ".join(f"{suite} {rates[False, suite]:.1%}" for suite in suites)
    return (
        f"false alarms {alarms.mean():.2%}, nine tables in ten {alarms.quantile(0.9):.1%}; {caught}; "
        f"events {events.sum()} of {len(events)}. With a short history: false alarms "
        f"{rates[True, 'untouched']:.1%}, plain {rates[True, 'plain']:.1%}. On steady tables: false "
        f"alarms {steady.get('untouched', 0):.1%}, small faults {steady.get('steady', 0):.0%}."
    )


def brief(number):
    return float(f"{number:.3g}")


def write(widths, numbers, cases):
    multiples, floors, record, noise, weights = widths.split(numbers)
    worst = widths.worst(numbers, cases)[(cases.suite == "untouched") & (cases.short == 0)]
    notice = np.quantile(worst[worst <= 0].clip(-9), 1 - NOTICES)
    shared = {"record": record[0], "noise": noise[0], "notice": notice}
    lines = [f'"{name}": {brief(np.exp(value))}' for name, value in shared.items()]
    parts = {part: {} for part in WIDEN}
    for (part, name), weight in zip(WEIGHTS, weights, strict=True):
        parts[part][name] = round(weight, 3)
    logs = dict(zip(widths.kinds, np.column_stack([multiples, floors]), strict=True))
    kinds = {kind: list(map(brief, np.exp(own))) for kind, own in logs.items()}
    for name, table in (("weights", parts), ("kinds", kinds)):
        rows = ",\n".join(f"    {json.dumps(key)}: {json.dumps(own)}" for key, own in table.items())
        lines.append(f'"{name}": {{\n{rows}\n  }}')
    score.FILE.write_text("{\n  " + ",\n  ".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true", help="save the fit on all tables")
    options = parser.parse_args()
    cases, readings = load(options.folder)
    kinds = sorted(set(readings.kind))
    print(f"Left out: {figures(cases, left_out(cases, readings, kinds))}")
    widths = Widths(readings, kinds)
    numbers = fit(cases, readings, kinds, np.ones(len(cases), bool))
    print(f"Fitted on: {figures(cases, widths.worst(numbers, cases))}")
    if options.write:
        write(widths, numbers, cases)

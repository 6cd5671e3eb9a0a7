"""Replay the trial's tables once, and record each reading with its features.

    PYTHONPATH=../shared/trial python benchmarks/calibration/record.py FOLDER

As in the trial, a change that fails twice in a row is accepted. `fit.py` then scores any
parameters on the record in seconds.
"""

import argparse
import tempfile
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

import faults
import more_faults
import numpy as np
import pandas as pd
import steady
import trial

from sidecheck import DataContract, checks
from sidecheck.checks import judgement
from sidecheck.detection import Entry, History
from sidecheck.detection.bands import kinds_at, outlook
from sidecheck.detection.features import OF_THE_WORLD
from sidecheck.detection.sample import Sample
from sidecheck.engines import profile
from sidecheck.errors import SidecheckError
from sidecheck.incidents.acceptance import revision_for
from sidecheck.privacy.redact import Redactor, known_labels
from sidecheck.project.history import as_decided, assemble
from sidecheck.reports import Report
from sidecheck.store.decisions import Decision
from sidecheck.store.reports import Judged
from sidecheck.validation.batch import Batch

BATCHES = 100
SUITES = {
    "plain": faults.PLAIN,
    "subtle": faults.SUBTLE,
    "more": more_faults.FITTED,
    "unseen": more_faults.UNSEEN,
}
TURNS = (
    ("plain", "subtle"),
    ("plain", "more"),
    ("subtle", "unseen"),
)  # of a batch and the next two
SHORT_HISTORIES = (1, 2, 3, 5, 8)
NEAR = 1.2  # deviations. A reading that is nearer to its forecast than this never fails
SAMPLED = 0.01  # of those, which stand for all of them


def measured(fit, frame, period, wanted, name):
    """`name` tells the frame from all others of its table."""
    with Batch(fit, frame, period).open() as table:
        return profile(table, wanted)


def examined(fit, history, frame, period, name, columns=()):
    """The cases and the profile, of the rules on some columns or else of all."""
    rules = [rule for rule in fit.contract.rules if not columns or rule.column in columns]
    cases = checks.cases(rules, fit.setup, period, history)
    raw = measured(fit, frame, period, checks.needs(cases), name)
    redactor = Redactor(raw, fit.setup, known_labels(fit.setup, rules, history))
    return cases, redactor.redact_profile()


def readings(fit, history, questions, period):
    """A row for each reading that lies on a side on which it can fail."""
    sample = Sample(history, questions, fit.setup.calendar)
    seen = outlook(sample, period)
    values, found = np.array([own.value for own in questions], dtype=float), seen.features
    error = sample.to_scale(values) - seen.past.centre
    sides, is_above = sample.of_models("sides"), error > 0
    columns = {
        "series": [own.series for own in questions],
        "kind": np.where(is_above, seen.kinds, seen.kinds_below),
        "value": values,
        "expected": sample.unscaled(seen.past.centre),
        "error": np.abs(error),
        "is_above": is_above,
        "is_first": seen.is_first,
        "spread": found.spread,
        "record": np.where(is_above, found.records[1], found.records[0]),
        "noise": found.noise,
        "unit": found.unit,
        "floor": sample.of_models("floor").astype(float),
        **found.named,
    }
    rows = pd.DataFrame(columns)
    has_band = (sample.readings > 0) & ~seen.is_excused & ~seen.is_young
    has_band &= sides != np.where(is_above, "down", "up")
    parts = [rows[has_band]]
    for limit, value in (("gone", 0), ("full", 1)):
        is_there = has_band & (sample.family == "share") & (values == value) & (is_above == value)
        is_there &= error != 0
        at_limit = rows.assign(kind=kinds_at(limit, sample), is_first=False, floor=np.nan)
        parts.append(at_limit.assign(**dict.fromkeys(OF_THE_WORLD, 0.0))[is_there])
    return pd.concat(parts, ignore_index=True)


def fails_exactly(examinations, columns):
    """By a rule that has no band, such as the schema."""
    for one in examinations:
        failed = [found for found in one.findings if found.stops]
        if any(not columns or found.column in columns for found in failed):
            return True
        for signal in one.signals:
            if signal.limits and signal.limits[1] is not None and signal.value > signal.limits[1]:
                return True
    return False


class Replay:
    def __init__(self, name, rows, spec):
        self.name, self.spec = name, spec
        self.batches = trial.split(rows, spec["time"], spec["period"])
        self.fitted = spec.get("history", 28)
        past = dict(islice(self.batches.items(), self.fitted))
        with tempfile.TemporaryDirectory() as folder:
            DataContract.fit("t", past, holidays=spec.get("country")).save(folder)
            self.contract = DataContract.load(folder, "t")
        self.recorded, self.decided, self.failed = History(), [], set()
        self.cases, self.rows = [], []

    def add(self, about, fit, period, questions, wanted=None):
        """`wanted` are the series that can catch a fault. Of an untouched batch, a sample is kept."""
        rng = np.random.default_rng(len(self.cases))
        for history, own in questions.items():
            if about.get("short"):
                history = history.last(about["short"])
            if own and len(history):
                rows = readings(fit, history, own, period)
                is_kept = rows.error > NEAR * np.hypot(rows.spread, rows.noise * rows.is_first)
                rows["is_sampled"] = (rng.random(len(rows)) < SAMPLED) & (wanted is None)
                if wanted is not None:
                    is_kept &= rows.series.map(wanted.__contains__)
                rows = rows[is_kept | rows.is_sampled]
                self.rows.append(rows.assign(case=len(self.cases), series=rows.series.map(repr)))
        self.cases.append({"table": self.name, "period": str(period), "short": 0, **about})

    def damage(self, suite, batch, fit, history, period, clean, short):
        listed = self.spec["steady"] if suite == "steady" else SUITES[suite]
        for fault, damage in islice(trial.damaged(batch, listed), 1):
            short *= suite == "plain" or fault in steady.FROM_THE_START
            columns, name = damage.columns, f"{period} {suite} {fault}"
            about = {"suite": suite, "fault": fault, "is_exact": True}
            if not set(columns) <= set(damage.frame):  # the schema tells
                return self.add(about, fit, period, {}, set())
            cases, seen = examined(fit, history, damage.frame, period, name, columns)
            untouched = {q.series: q.value for own in clean.values() for q in own}
            questions, wanted = {}, set()
            examinations = judgement.examine(cases, seen)
            others = {len(past): own for past, own in clean.items()}
            for past, own in judgement.questions(examinations).items():
                wanted |= {q.series for q in own if untouched.get(q.series) != q.value}
                if suite == "steady" and not columns:  # no column may take the table's blame
                    wanted = {series for series in wanted if series.column is None}
                rest = [
                    q
                    for q in others.get(len(past), ())
                    if columns and q.series.column not in columns
                ]
                questions[past] = own + rest
            about["is_exact"] = fails_exactly(examinations, columns)
            for length in {0, short}:
                self.add(about | {"short": length}, fit, period, questions, wanted)
        return None

    def keep(self, fit, history, period, cases, seen, is_event):
        findings = checks.judge(cases, seen)
        report = Report("t", str(period), "", seen.rows, tuple(findings))
        failed = frozenset(found.rule for found in report.failures)
        self.recorded = self.recorded.merged(checks.history_of(findings, Entry(period, failed)))
        if is_event:
            return report
        if failed & self.failed:
            changes = [found for found in report.failures if not found.pinned]
            with suppress(SidecheckError):
                revision, more = revision_for(
                    fit, history, Judged(report, period, seen), changes, [period]
                )
                made = Decision(
                    "t", str(period), period.start, "accepted", failed | more, "", "", revision
                )
                self.decided.append(replace(made, id=len(self.decided) + 1))
        self.failed = failed
        return report

    def run(self):
        events, files = self.spec.get("events", {}), self.contract.files
        pairs = islice(pairwise(list(self.batches)[self.fitted - 1 :]), BATCHES)
        for turn, (previous, name) in enumerate(pairs):
            period, frame = self.contract.period(name), self.batches[name]
            fit = as_decided(files, self.decided, period.start)
            history = assemble(files, self.recorded, self.decided, period)
            cases, seen = examined(fit, history, frame, period, name)
            examinations = judgement.examine(cases, seen)
            clean = judgement.questions(examinations)
            report = self.keep(fit, history, period, cases, seen, name in events)
            about = {"suite": "event" if name in events else "untouched", "fault": ""}
            about["is_exact"] = fails_exactly(examinations, ())
            about["said"] = " | ".join(found.message for found in report.failures)
            if name in events:
                if previous not in events:
                    self.add(about, fit, period, clean)
                continue
            step = 1 if "steady" in self.spec else 4
            short = SHORT_HISTORIES[turn // step % len(SHORT_HISTORIES)] * (turn % step == 0)
            for length in {0, short}:
                self.add(about | {"short": length}, fit, period, clean)
            for number, suite in enumerate(
                ["steady"] * 3 if "steady" in self.spec else TURNS[turn % 3]
            ):
                rng = np.random.default_rng([zlib.crc32(self.name.encode()), turn, number])
                batch = faults.Batch(frame, self.batches[previous], rng)
                self.damage(suite, batch, fit, history, period, clean, short)


def record(folder, table):
    warnings.simplefilter("ignore")
    replay = Replay(*table)
    replay.run()
    pd.DataFrame(replay.cases).to_parquet(folder / f"{replay.name}.cases.parquet")
    pd.concat(replay.rows).to_parquet(folder / f"{replay.name}.readings.parquet")
    return replay.name


def tables(names):
    yield from trial.read_tables(names)
    if not names:
        yield from map(steady.table, steady.TABLES)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", help="by default, all")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    with ProcessPoolExecutor(2) as pool:
        for name in pool.map(partial(record, options.folder), tables(options.tables)):
            print(name, flush=True)

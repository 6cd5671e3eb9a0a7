"""Reads and writes a baseline as JSON.

Each column, series and batch has its own line, so that a git diff shows what changed.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from itertools import groupby, repeat
from math import nan
from typing import Any

import numpy as np

from sidecheck.contract.baseline import Backtest, Baseline, Revision, Scale
from sidecheck.contract.draft import Draft, Line
from sidecheck.detection import Entry, History, Series
from sidecheck.detection.history import Numbers
from sidecheck.measures import Profile
from sidecheck.measures.census import Tally
from sidecheck.measures.ledger import Account, Ledger
from sidecheck.measures.measure import LARGEST_EXACT
from sidecheck.periods import Period
from sidecheck.reports.finding import rule_ids

FORMAT = 3
_RESOLUTION = 30  # a series is rounded to its standard deviation divided by this
_MOST_DIGITS = 9
_MOST_PLACES = 12
_TINIEST = 1e-300  # a smaller step may itself round to 0


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False, ensure_ascii=False)


def _short(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < LARGEST_EXACT else number


def rounded(history: History, keep: History) -> History:
    """The history with each series rounded to the digits that matter, given its variation.

    `keep` is the history that the file held before: its batches and the order of its series do not
    change. New series with the same sizes are put side by side, so that each size is stored once.
    """
    values, kept = history.values.copy(), {(e.start, e.is_slice) for e in keep.entries}
    fresh = [(entry.start, entry.is_slice) not in kept for entry in history.entries]
    for column in values.T:
        known = column[~np.isnan(column)]
        fractional = fresh & (np.abs(column % 1) > 0)
        if fractional.any():
            least = np.abs(known[known != 0]).min()
            step = max(min(known.std() / _RESOLUTION, least / 10), least / 10**_MOST_DIGITS)
            step = step if len(known) > 2 else least / 10**_MOST_DIGITS
            if step < _TINIEST:
                continue
            places = -int(np.floor(np.log10(step)))
            column[fractional] = [round(value, places) for value in column[fractional].tolist()]

    def place(position: int) -> tuple[int, bytes]:
        sizes = np.nan_to_num(history.sizes[:, position])
        return keep.index.get(history.series[position], len(keep.series)), sizes.tobytes()

    used = np.flatnonzero(~np.isnan(values).all(axis=0))
    order = sorted(used.tolist(), key=place)
    series = [history.series[position] for position in order]
    return History(history.entries, series, values[:, order], history.sizes[:, order])


def _scale(values: Numbers) -> Scale:
    """The scale with the fewest decimal places that holds all of a series' values exactly."""
    known = values[np.abs(values) < LARGEST_EXACT]
    for places in range(_MOST_PLACES if len(known) else 0):
        steps = np.rint(known * 10**places)
        if (steps / 10**places == known).all():
            return Scale(places, int(steps.min()))
    return Scale(0, 0)


def _encoded(history: History, scales: Sequence[Scale]) -> list[list[float]]:
    """Each value as a scaled integer, or as the float itself if its scale cannot hold it."""
    factors, origins = _factors(scales)
    with np.errstate(over="ignore"):
        steps = np.rint(history.values * factors) - origins
    fits = (np.abs(steps) < LARGEST_EXACT) & ((steps + origins) / factors == history.values)
    whole = np.where(fits, steps, 0).astype(np.int64)
    return list(np.where(fits, whole.astype(object), history.values.astype(object)).tolist())


def _factors(scales: Iterable[Scale]) -> Numbers:
    """Each scale's factor, and each one's origin."""
    return np.array([(10**own.places, own.origin) for own in scales], float).reshape(-1, 2).T


def _runs(numbers: Sequence[float], sizes: Numbers) -> Iterator[Any]:
    """One batch's readings, run-length encoded. A size of -1 marks a series without a value.

    A run is either a size followed by the values that have that size, or a count of series that
    have no value.
    """
    start = 0
    for size, run in groupby(sizes.tolist()):
        end = start + len(list(run))
        yield end - start if size < 0 else [_short(size), *numbers[start:end]]
        start = end


def _plain_history(history: History, known: Mapping[Series, Scale]) -> dict[str, Any]:
    """The history as JSON.

    A series keeps its `known` scale, so that earlier batches' lines do not change.
    """
    pairs = zip(history.series, history.values.T, strict=True)
    scales = [known.get(key) or _scale(values) for key, values in pairs]
    numbers, sizes = (
        _encoded(history, scales),
        np.where(np.isnan(history.values), -1, history.sizes),
    )
    batches = []
    for row, entry in enumerate(history.entries):
        runs = list(_runs(numbers[row], sizes[row]))
        about = {
            "period": entry.period and [entry.start.isoformat(), entry.period.every],
            "slice": entry.is_slice,
            "failed": sorted(entry.failed, key=str),
            "accepted": sorted(entry.accepted, key=str),
            "readings": runs[:-1] if runs and isinstance(runs[-1], int) else runs,
        }
        batches.append({name: value for name, value in about.items() if value})
    series = [
        [*key.rule, key.signal, *(key.segment or ()), *scale]
        for key, scale in zip(history.series, scales, strict=True)
    ]
    return {"series": series, "batches": batches}


def _scales(plain: dict[str, Any]) -> dict[Series, Scale]:
    return {
        Series(check, column, signal, tuple(segment) or None, terms): Scale(places, origin)
        for check, column, terms, signal, *segment, places, origin in plain["series"]
    }


def entry_of(plain: dict[str, Any]) -> Entry:
    when = plain.get("period")
    period = when and Period(datetime.fromisoformat(when[0]), when[1])
    failed, accepted = (rule_ids(plain.get(name, ())) for name in ("failed", "accepted"))
    return Entry(period, failed, accepted, plain.get("slice", False))


def history_of(plain: dict[str, Any]) -> History:
    scales = _scales(plain)
    numbers: list[float] = []
    lengths, run_sizes = [], []  # of each run, and of the gap that fills up each batch's row
    for batch in plain["batches"]:
        left = len(scales)
        for run in batch.get("readings", ()):
            is_gap = isinstance(run, int)
            numbers += () if is_gap else run[1:]
            lengths.append(run if is_gap else len(run) - 1)
            run_sizes.append(nan if is_gap else run[0])
            left -= lengths[-1]
        lengths.append(left)
        run_sizes.append(nan)
    sizes = np.repeat(np.array(run_sizes, float), np.array(lengths, int)).reshape(
        len(plain["batches"]), len(scales)
    )
    values, is_known = np.full(sizes.shape, nan), ~np.isnan(sizes)
    values[is_known] = stored = np.array(numbers)
    is_scaled = is_known.copy()
    if stored.dtype != int:
        is_scaled[is_known] = list(map(isinstance, numbers, repeat(int)))
    factors, origins = _factors(scales.values())
    values = np.where(is_scaled, (values + origins) / factors, values)
    return History(list(map(entry_of, plain["batches"])), list(scales), values, sizes)


def _plain_draft(draft: Draft) -> list[Any]:
    plain = []
    for path, line in draft.items():
        is_decided = line.is_pin or line.over is not None
        plain.append([path, *(line if is_decided else line[:2])])
    return plain


def _draft(plain: list[Any]) -> Draft:
    return {tuple(path): Line(*line) for path, *line in plain}


def _plain_columns(reference: Profile) -> list[Any]:
    return list(reference.to_dict()["columns"].items())


def reference_of(plain: dict[str, Any]) -> Profile:
    columns = dict(plain["reference"])
    return Profile.from_dict({"rows": plain["rows"], "columns": columns, "values": []})


def plain_revision(revision: Revision) -> dict[str, Any]:
    return {
        "id": revision.id,
        "kind": revision.kind,
        "fit": revision.fit_id,
        "start": revision.start.isoformat(),
        "renames": dict(revision.renames),
        "draft": _plain_draft(revision.lines),
        "rows": revision.reference.rows,
        "reference": _plain_columns(revision.reference),
        **_plain_history(revision.readings, {}),
    }


def revision_of(plain: dict[str, Any]) -> Revision:
    return Revision(
        id=plain["id"],
        kind=plain["kind"],
        start=datetime.fromisoformat(plain["start"]),
        lines=_draft(plain["draft"]),
        renames=plain["renames"],
        reference=reference_of(plain),
        readings=history_of(plain),
        fit_id=plain["fit"],
    )


def _plain_ledger(ledger: Ledger, columns: Sequence[str]) -> list[Any]:
    """The ledger as JSON: each account's kind, start, key and rows, and its totals for these columns."""
    plain = []
    for account in sorted(ledger, key=str):
        tally, start = (
            ledger[account],
            account.start and str(account.start).removesuffix(" 00:00:00"),
        )
        totals = [tally.totals.get(name) for name in columns] if tally.totals else []
        numbers = [total and _short(total) for total in totals]
        plain.append([account.kind, start, account.key, tally.rows, *numbers])
    return sorted(plain, key=lambda line: (line[0], line[1] or ""))


def _ledger(plain: list[Any], columns: Sequence[str]) -> Ledger:
    ledger = {}
    for kind, start, key, rows, *numbers in plain:
        pairs = zip(columns, numbers, strict=False)
        totals = {name: float(total) for name, total in pairs if total is not None}
        ledger[Account(kind, start and datetime.fromisoformat(start), key)] = Tally(rows, totals)
    return ledger


def dumps(baseline: Baseline) -> str:
    head = {
        "format": FORMAT,
        "fit": baseline.fit_id,
        "backtest": asdict(baseline.backtest),
        "withheld": sorted(baseline.withheld),
        "rows": baseline.first_reference.rows,
    }
    lists = {
        "draft": _plain_draft(baseline.first_draft),
        "revisions": list(map(plain_revision, baseline.revisions)),
        "reference": _plain_columns(baseline.first_reference),
        **_plain_history(baseline.history, baseline.scales),
    }
    if baseline.ledger:
        totalled = sorted({name for tally in baseline.ledger.values() for name in tally.totals})
        head |= {"scope": baseline.ledger_scope, "totals": totalled}
        lists["ledger"] = _plain_ledger(baseline.ledger, totalled)
    parts = [f'"{name}":{_compact(value)}' for name, value in head.items()]
    for name, items in lists.items():
        parts.append(f'"{name}":[\n' + ",\n".join(map(_compact, items)) + "\n]")
    return "{\n" + ",\n".join(parts) + "\n}\n"


def loads(stored: dict[str, Any]) -> Baseline:
    return Baseline(
        history=history_of(stored),
        first_draft=_draft(stored["draft"]),
        first_reference=reference_of(stored),
        revisions=list(map(revision_of, stored["revisions"])),
        backtest=Backtest(**stored["backtest"]),
        withheld=frozenset(stored["withheld"]),
        fit_id=stored["fit"],
        ledger=_ledger(stored.get("ledger", []), stored.get("totals", [])),
        ledger_scope=stored.get("scope", ""),
        scales=_scales(stored),
    )


def digest_of(baseline: Baseline, text: str | None = None) -> str:
    """The baseline's hash.

    It is cached on the baseline, since serialising takes longer than judging a small batch.
    """
    if baseline.digest is None:
        digest = hashlib.sha256((text or dumps(baseline)).encode()).hexdigest()
        object.__setattr__(baseline, "digest", digest)
    return str(baseline.digest)

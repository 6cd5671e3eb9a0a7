"""One column in a batch, beside the baseline or another batch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from statistics import median

from sidecheck.contract import versions
from sidecheck.contract.baseline import Baseline, Fit
from sidecheck.measures import Column, Profile, Summary
from sidecheck.measures.marks import is_mark
from sidecheck.measures.profile import pool
from sidecheck.periods import Calendar, Period
from sidecheck.privacy import purge
from sidecheck.project import Project, headers
from sidecheck.reports import words
from sidecheck.store import Store, batches, decisions
from sidecheck.store.batches import Attempt, Span
from sidecheck.store.decisions import Decision
from sidecheck.views import series
from sidecheck.views.markup import Shown, amount

LEVELS = {"5th percentile": 0.05, "Median": 0.5, "95th percentile": 0.95}
_DAY = 86400  # seconds
_EARLIER = 28  # how many earlier batches show what times are usual
_FORM = {  # the traits that describe how values are written without revealing them
    "length": ("Characters, on average", "number"),
    "digits": ("Digits, on average", "number"),
    "commonest": ("Share of the commonest value", "share"),
    "digit": ("With a digit", "share"),
    "lower": ("With lower case", "share"),
    "padded": ("Padded with spaces", "share"),
}


@dataclass(frozen=True)
class Distribution:
    name: str
    column: Column
    rows: int | None
    about: str = ""  # which baseline it is

    @property
    def values(self) -> Summary | None:
        """The summary, or None if it holds only marks in place of values and so cannot be charted."""
        summary = self.column.summary
        if summary and (summary.quantiles or not all(map(is_mark, summary.counts))):
            return summary
        return None


@dataclass(frozen=True)
class ColumnView:
    batch: Distribution | None  # None where the batch lacks the column
    # "baseline" judged the batch; "fitted" and "current" are listed if they differ
    others: dict[str, Distribution]
    history: dict[Period, Distribution]
    unit: str  # the unit, for a column of times


def _in_period(column: Column, period: Period, calendar: Calendar, seconds: float) -> Column:
    """The column with times as offsets from the period's start, so that batches can be compared.

    `seconds` is the unit's length, and a negative one counts backwards.
    """
    times = column.summary
    if times is None or not times.quantiles:
        return column
    start = (calendar.bounds(period, column.zone is not None)[0] - words.EPOCH).total_seconds()

    def moved(moment: float) -> float:
        return round((moment - start) / seconds, 6)

    counts = {repr(moved(float(label))): n for label, n in times.counts.items()}
    low, high = sorted(map(moved, times.ends))
    quantiles = sorted(map(moved, times.quantiles))
    summary = Summary(times.size, times.distinct, {}, low, high, None, quantiles, counts)
    return replace(column, summary=summary)


def _time_unit(column: Column, period: Period) -> tuple[str, float]:
    """The name of a unit for offsets, and its length in seconds.

    Earlier times, such as birth dates, count backwards.
    """
    middle = column.summary.quantiles[4:-4] if column.summary else []
    start = (period.start - words.EPOCH).total_seconds()
    days = [(moment - start) / _DAY for moment in middle] or [0]
    furthest = max(map(abs, days))
    if period.days <= 3 and furthest < 3:
        return "Hours after the period's start", 3600
    name, seconds = ("Years", 365.25 * _DAY) if furthest > 730 else ("Days", _DAY)
    if median(days) < 0:
        return f"{name} before the period's start", -seconds
    return f"{name} after the period's start", seconds


def _usual_times(
    history: Mapping[Period, Distribution], passed: Sequence[Period]
) -> dict[str, Distribution]:
    """The usual offsets, pooled from earlier batches.

    The baseline is no use, since it pools absolute times.
    """
    earlier = [history[period] for period in passed if period in history][-_EARLIER:]
    summaries = [side.values for side in earlier if side.values and side.values.quantiles]
    if not summaries:
        return {}
    nulls, rows = sum(s.column.nulls for s in earlier), sum(s.rows or 0 for s in earlier)
    column = replace(earlier[-1].column, nulls=nulls, summary=pool(summaries))
    name = words.count(len(earlier), "earlier batch", "earlier batches")
    about = f"Times are compared by their place in the period, with {name} that passed."
    return {"baseline": Distribution(name, column, rows, about)}


def _rows_behind(reference: Profile, name: str) -> int:
    """The number of rows behind a column's reference, which omits batches that were set aside.

    If the summaries were sampled, it is the whole reference's count.
    """
    counted = {}
    for key, column in reference.columns.items():
        values = column.summary.size if column.summary else 0
        counted[key] = values + column.nulls + column.unreadable + column.infinite
    return counted[name] if max(counted.values()) == reference.rows else reference.rows


def _fitted(baseline: Baseline, name: str, is_replaced: bool) -> Distribution | None:
    """A column's fitted baseline. If a refit has replaced it, its last period is no longer known."""
    if name not in baseline.reference.columns:
        return None
    title, source = "baseline", "one reference batch"
    if is_replaced:
        title, source = "baseline before a refit", "earlier batches, and refitted since"
    elif baseline.history.batches and (last := baseline.history.batches[-1].period):
        title, source = f"baseline to {last}", f"the batches up to {last}"
    column, rows = baseline.reference.columns[name], _rows_behind(baseline.reference, name)
    return Distribution(title, column, rows, f"The baseline was fitted on {source}.")


def _accepted(store: Store, made: Decision, column: Column) -> Distribution:
    that_period = Span(made.start, made.start + timedelta(seconds=1))
    rows = next((batch.rows for batch in batches.of(store, made.contract, that_period)), None)
    about = f"The baseline is the batch {made.period}, which {made.who} accepted."
    return Distribution(f"baseline accepted for {made.period}", column, rows, about)


def _holding(
    store: Store, files: Fit, name: str, start: datetime, at: datetime
) -> tuple[Distribution | None, Distribution | None]:
    """A column's baseline for a period, given the decisions made by `at`, and its fitted baseline."""
    decided = decisions.listed(store, files.name)
    made = {decision.revision.id: decision for decision in decided if decision.revision}
    later = {id_ for id_, decision in made.items() if decision.recorded_at > at}
    revisions, undone = decisions.revisions([own for own in decided if own.recorded_at <= at])
    baseline = purge.withheld(versions.as_of(files, revisions, undone | later, start)).baseline
    acceptance = None
    for revision in baseline.revisions:
        if column := revision.reference.columns.get(name):
            is_accepted = revision.kind == "accepted" and revision.id in made
            acceptance = _accepted(store, made[revision.id], column) if is_accepted else None
    refits = [own for own in baseline.revisions if own.kind == "refitted"]
    is_replaced = len(refits) < sum(own.kind == "refitted" for own in files.baseline.revisions)
    fitted = _fitted(replace(baseline, revisions=refits), name, is_replaced)
    return acceptance or fitted, fitted


def _baselines(
    store: Store, files: Fit, name: str, start: datetime, at: datetime
) -> dict[str, Distribution]:
    """The baseline that judged a batch, plus the fitted and current ones if they differ."""
    then, _ = _holding(store, files, name, start, at)
    current, fitted = _holding(store, files, name, datetime.max, datetime.max)
    found: dict[str, Distribution] = {}
    for key, side in {"baseline": then or current, "fitted": fitted, "current": current}.items():
        if side and side not in found.values():
            found[key] = side
    return found


def _without_values(side: Distribution) -> Distribution:
    summary = side.column.summary
    bare = summary and Summary(summary.size, summary.distinct, summary.traits)
    return replace(side, column=replace(side.column, summary=bare))


def compare(
    project: Project, batch: Attempt, name: str, seen: Sequence[Attempt], as_of: datetime
) -> ColumnView:
    """Compare a column of a batch.

    `seen` are the batches to show beside it, and `as_of` selects the baseline.
    """
    store, own = project.store, {other.period: other for other in (*seen, batch)}
    columns, unit = series.column(store, list(own.values()), name), ""
    others, is_hidden = dict[str, Distribution](), False
    if project.has(batch.contract):
        files = project.read(batch.contract)
        others = _baselines(store, files, name, as_of, batch.recorded_at)
        setup = project.current(files).setup
        is_hidden = name in setup.sensitive | setup.excluded
    shown = columns.get(batch.period)
    are_times = shown is not None and shown.kind == "timestamp" and not is_hidden
    if shown and are_times:
        calendar = headers.of(store, batch.contract).calendar
        unit, seconds = _time_unit(shown, batch.period)
        times = {period: column for period, column in columns.items() if column.kind == shown.kind}
        columns = {p: _in_period(column, p, calendar, seconds) for p, column in times.items()}
    history = {p: Distribution(str(p), column, own[p].rows) for p, column in columns.items()}
    if are_times:
        passed = [b.period for b in seen if b.status == "passed" and b.period.start < as_of]
        others = _usual_times(history, passed)
    if is_hidden:
        history = {period: _without_values(side) for period, side in history.items()}
        others = {key: _without_values(side) for key, side in others.items()}
    return ColumnView(history.get(batch.period), others, history, unit)


def _figures(side: Distribution) -> Iterator[tuple[str, object]]:
    column, summary = side.column, side.column.summary
    yield "Type", column.kind
    if side.rows:
        yield "Nulls", amount(column.nulls / side.rows, "share")
    if summary is None:
        return
    if summary.complete or not side.about:  # distinct counts cannot be added up across batches
        yield "Distinct values", amount(summary.distinct)
    if summary.quantiles:
        yield "Lowest", amount(summary.min)
        yield from ((name, amount(summary.quantile(level))) for name, level in LEVELS.items())
        yield "Highest", amount(summary.max)
    elif not side.values:
        for trait, (name, unit) in _FORM.items():
            if trait in summary.traits:
                yield name, amount(summary.traits[trait], unit)


def figures(sides: Sequence[Distribution]) -> list[tuple[object, ...]]:
    """A row for each figure that any side has."""
    own = [dict(_figures(side)) for side in sides]
    names = dict.fromkeys(name for side in reversed(own) for name in side)
    rows: list[tuple[object, ...]] = []
    for name in names:
        cells = [side.get(name, Shown(None, None)) for side in own]
        rows.append((name, *cells))
    return rows

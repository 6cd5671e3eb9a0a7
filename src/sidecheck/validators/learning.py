"""Make a contract and its baseline from batches, and renew them from stored profiles."""

import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from sidecheck import baselines, contracts
from sidecheck.baselines import Baseline, conceal
from sidecheck.baselines.fitting import set_up
from sidecheck.checks import Observation
from sidecheck.checks.history import ENOUGH, WINDOW
from sidecheck.contracts import Contract, writing
from sidecheck.errors import SidecheckError
from sidecheck.periods import Every, cadence
from sidecheck.reports import RuleKey
from sidecheck.validators.observing import batches_of, observe

Fit = tuple[Contract, Baseline]


def _track(items: Sequence[Any], title: str) -> Iterable[Any]:
    if len(items) < 20:
        return items
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        return track(items, title, console=Console(stderr=True), transient=True)
    return _logged(items, title) if len(items) >= 50 else items


def _logged(items: Sequence[Any], title: str) -> Iterable[Any]:
    for index, item in enumerate(items):
        if index % 25 == 0:
            print(f"{title}: {index} of {len(items)}", file=sys.stderr)
        yield item


def merged(
    contract: Contract, old: Baseline, new: Baseline, only: Collection[RuleKey] | None = None
) -> Fit:
    text, fitted = writing.merge(contract.text, old.fitted, new.fitted, only)
    result = contracts.parse(text, fitted=fitted)
    return protected(result, replace(new, fitted=fitted, withheld=[]))


def exposed_columns(contract: Contract, baseline: Baseline) -> set[str]:
    """Columns that have been marked sensitive or excluded since the baseline was written."""
    setup = contract.setup
    return set(setup.sensitive | setup.excluded).difference(baseline.withheld)


def protected(contract: Contract, baseline: Baseline) -> Fit:
    """Take out what was learned from the values of columns that are now sensitive or excluded."""
    setup, exposed = contract.setup, exposed_columns(contract, baseline)
    withheld = sorted(setup.sensitive | setup.excluded)
    if not exposed or not baseline.observations:
        return contract, replace(baseline, withheld=withheld) if exposed else baseline
    history = [
        replace(seen, profile=conceal(seen.profile, setup)) for seen in baseline.observations
    ]
    draft = baselines.draft(history, set_up(history, setup, segments=False), {})
    text, fitted = writing.merge(
        contract.text, baseline.fitted, draft, {("type", n) for n in exposed}
    )
    for name in exposed & setup.excluded:
        fitted.columns[name], fitted.columns_why[name] = {}, {}
    fired = {
        period: message.partition(": ")[0] if message.partition(": ")[0] in exposed else message
        for period, message in baseline.backtest.fired.items()
    }
    backtest = replace(baseline.backtest, fired=fired)
    return contracts.parse(text, fitted=fitted), Baseline(history, fitted, backtest, withheld)


def from_batches(
    contract: Contract, old: Baseline, data: Any, time_column: str | None, every: Every | None
) -> Fit:
    """What a person set in `contract` guides the fit, and what an earlier fit set does not."""
    fitted, setup = old.fitted, contract.setup
    roles = {n: r for n, r in setup.roles.items() if r != fitted.columns.get(n, {}).get("role")}
    segments = [] if setup.segments == fitted.header.get("segments") else setup.segments
    pinned = {rule.column for rule in contract.rules if rule.check == "type" and rule.pinned}
    types = {name: kind for name, kind in contract.types.items() if name in pinned}
    if every is None and contract.header.every != fitted.header.get("every"):
        every = contract.header.every
    with batches_of(data, time_column, every, contract.header.read) as (batches, every):
        known = replace(setup, roles=roles, segments=segments)
        history, setup = observe(batches, known, types, time_column, _track)
    history, backtest = baselines.backtest(history, setup, lambda steps: _track(steps, "Backtest"))
    draft = baselines.draft(history, setup, {"every": every} if every else {})
    return merged(contract, old, Baseline(history, draft, backtest))


def _together(*histories: Sequence[Observation]) -> list[Observation]:
    """Later histories win where they share a period."""
    by_period = {(seen.start, seen.is_slice): seen for history in histories for seen in history}
    return [by_period[key] for key in sorted(by_period)]


def from_store(contract: Contract, old: Baseline, recorded: Sequence[Observation]) -> Fit:
    history = _together(recorded, old.observations)
    if sum(not seen.is_slice and seen.period is not None for seen in history) >= ENOUGH:
        history = [seen for seen in history if seen.period and not seen.is_slice][-WINDOW:]
    # The schema is that of the last batch that had no quarrel with it.
    sound = [
        i
        for i, o in enumerate(history)
        if not o.is_slice and all(c != "schema" for c, _ in o.failed)
    ]
    if not sound:
        raise SidecheckError("There are no stored profiles to refit from. Fit on data first.")
    setup = set_up(history[: sound[-1] + 1], contract.setup, segments=False)
    history = [replace(seen, profile=conceal(seen.profile, setup)) for seen in history]
    _, backtest = baselines.backtest(history, setup, lambda steps: _track(steps, "Backtest"))
    aside = [str(seen.period) for seen in history if seen.failed]
    every = contract.header.every or cadence(
        [o.period for o in history if o.period and not o.is_slice]
    )
    draft = baselines.draft(history, setup, {"every": every} if every else {})
    return merged(contract, old, Baseline(history, draft, replace(backtest, set_aside=aside)))


def with_change(
    contract: Contract, old: Baseline, recorded: Sequence[Observation], change: Observation
) -> Fit:
    """Refit only the accepted rules, on the history up to the accepted batch."""
    earlier = next((seen.accepted for seen in old.observations if seen.start == change.start), ())
    change = replace(
        change, failed=change.failed.difference(earlier), accepted=change.accepted.union(earlier)
    )
    history = [
        o for o in _together(recorded, old.observations, [change]) if o.start <= change.start
    ]
    known = contract.setup
    roles = {
        name: role for name, role in known.roles.items() if ("type", name) not in change.accepted
    }
    draft = baselines.draft(
        history, set_up(history, replace(known, roles=roles), segments=False), {}
    )
    new = Baseline(_together(old.observations, [change]), draft, old.backtest)
    return merged(contract, old, new, change.accepted)

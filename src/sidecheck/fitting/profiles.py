"""Profile and redact the past batches that a contract is fitted on."""

import sys
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from sidecheck import checks
from sidecheck.checks import CHECKS, Rule, Setup
from sidecheck.contract import draft, editor
from sidecheck.contract.baseline import Fit
from sidecheck.detection import Entry, History, thresholds
from sidecheck.engines import Table, profile
from sidecheck.errors import SidecheckError, suggest
from sidecheck.fitting import past_batches, rules
from sidecheck.fitting.past_batches import Past, PastBatch
from sidecheck.fitting.roles import Profiled, roles_of, segments_of, whole
from sidecheck.measures import Kind, Measure, Profile
from sidecheck.measures.marks import folded, mark
from sidecheck.periods import Period
from sidecheck.privacy import personal
from sidecheck.privacy.individuals import profile_for_git
from sidecheck.privacy.redact import Redactor

_FIRST_LOOK = 14  # batches that show which measures are worth taking on all
_WORTH_A_BAR, _WORTH_A_LOG, _LOGGED_EVERY = 20, 50, 25


def with_progress(items: Sequence[Any], title: str, is_shown: bool = True) -> Iterable[Any]:
    if not is_shown:
        yield from items
        return
    if len(items) >= _WORTH_A_BAR and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        yield from track(items, title, console=Console(stderr=True), transient=True)
        return
    for index, item in enumerate(items):
        if len(items) >= _WORTH_A_LOG and index % _LOGGED_EVERY == 0:
            print(f"{title}: {index} of {len(items)}", file=sys.stderr)
        yield item


def as_given(old: Fit, *path: str) -> Any:
    """A setting's value if a person wrote it, or None if a fit did."""
    is_ours = draft.is_ours(old.contract, old.shown, path)
    return None if is_ours else editor.at(old.contract.values, path)


def _types(seen: Sequence[Profiled]) -> dict[str, Kind]:
    """Each column's latest type.

    In an untyped file, a column is text if it often has codes like C12.
    """
    types: dict[str, Kind] = {}
    for name, latest in seen[-1].profile.columns.items():
        kinds = [own.columns[name].kind for own in whole(seen) if name in own.summaries]
        if latest.stored is None and kinds:
            is_text = kinds.count("text") > len(kinds) / 5 and kinds[-1] != "timestamp"
            types[name] = "text" if is_text else next(k for k in reversed(kinds) if k != "text")
        elif kinds:
            types[name] = kinds[-1]
    return types


def set_up(old: Fit, seen: Sequence[Profiled], sensitive: Collection[str]) -> Setup:
    setup, columns = old.setup, whole(seen)[-1].columns
    for name in set(sensitive) - columns.keys():
        raise SidecheckError(f'The contract has no column "{name}". {suggest(name, columns)}')
    given = {
        name: role for name, role in setup.roles.items() if as_given(old, "columns", name, "role")
    }
    roles = roles_of(seen, given)
    hidden = setup.sensitive.union(sensitive)
    # a missing sensitive column may have been renamed, so hide the new ones
    if setup.sensitive - columns.keys() - setup.optional:
        hidden |= columns.keys() - setup.roles.keys()
    usable = {name: role for name, role in roles.items() if name not in setup.excluded}
    segments = as_given(old, "segments") or segments_of(whole(seen), usable)
    return replace(setup, roles=roles, sensitive=hidden, segments=segments, reference={})


def _learns_apart(rule: Rule) -> bool:
    """Whether the rule learns from history and needs measures beyond the columns' summaries."""
    check = CHECKS[rule.check]
    if check.is_relation:  # a person's own learns its band even if a fit would not propose it
        return rule.pinned
    return check.scope == "metric" or (check.learns and rule.where is not None)


def _completed(first: Profile, table: Table, more: Sequence[Measure]) -> Profile:
    """A first look's profile with more measures, unless the batch now reads differently."""
    added = profile(table, (item for item in more if item.name != "summary"))
    columns = {name: replace(column, summary=None) for name, column in first.columns.items()}
    if (added.rows, added.columns) != (first.rows, columns):
        return past_batches.summarised(table, more)
    return replace(first, values=added.values, errors=added.errors)


def _look(
    past: Past,
    batches: Sequence[PastBatch],
    title: str,
    more: Sequence[Measure] = (),
    earlier: Sequence[Profiled] = (),
) -> list[Profiled]:
    """Summarise these batches, with `more` measures. `earlier` may have their summaries already."""
    seen: list[Profiled] = []
    with closing(past.open(batches)) as tables:
        for batch in with_progress(batches, title, is_shown=not past.hints.is_brief):
            if earlier:
                found = _completed(earlier[len(seen)].profile, next(tables), more)
            else:
                found = past_batches.summarised(next(tables), more)
            seen.append(Profiled(batch.period, found))
    return seen


def _only(batch: Profiled, wanted: Collection[Measure]) -> Profiled:
    values = {key: value for key, value in batch.profile.values.items() if key in wanted}
    return batch._replace(profile=replace(batch.profile, values=values))


def _worth_taking(
    batches: Sequence[Profiled], old: Fit, setup: Setup, failed: Collection[Period | None]
) -> list[Measure]:
    """The measures for the rules that these batches suggest, and for those that a person wrote."""
    filled = [batch for batch in batches if batch.profile.rows]
    good = [batch for batch in filled if batch.period not in failed] or filled
    theirs = [rule for rule in old.contract.rules if _learns_apart(rule)]
    like_the_last = replace(setup, reference=good[-1].profile.summaries)
    needed = checks.needs(checks.cases(theirs, like_the_last, None, History()))
    return [*rules.candidates(whole(good), setup), *needed]


def profile_all(
    old: Fit, past: Past, sensitive: Collection[str], failed: Collection[Period | None]
) -> tuple[list[Profiled], Sequence[str]]:
    """The profiles, and the segments that they were measured by.

    The latest batches show which measures are worth taking on the older ones. A period that is
    known to have `failed` has no say in that.
    """
    measured = [batch for batch in past.batches if batch.is_measured]
    older, latest = measured[:-_FIRST_LOOK], measured[-_FIRST_LOOK:]
    first = _look(past, latest, "First look")
    if not (filled := [batch for batch in first if batch.profile.rows]):
        raise SidecheckError("There are no rows to fit on.")
    past = replace(past, hints=replace(past.hints, types=_types(first) | past.hints.types))
    setup = set_up(old, filled, sensitive)

    tried = _worth_taking(first, old, setup, failed)
    recent = _look(past, latest, "Second look", tried, earlier=first)
    promising = set(_worth_taking(recent, old, setup, failed))
    wanted = [own for own in tried if own in promising]
    seen = [_only(batch, set(wanted)) for batch in recent]
    seen += _look(past, older, "Profiling the older batches", wanted)
    for batch in past.batches:
        if not batch.is_measured:
            seen.append(Profiled(batch.period, Profile(batch.rows, {})))

    # Slices of a snapshot say nothing about how it varies from day to day.
    is_short = len(past.batches) < thresholds.ENOUGH_BATCHES and not old.setup.is_snapshot
    if is_short and past.batches[-1].is_measured:
        with closing(past.open(latest[-1:])) as tables:
            seen += past_batches.slices(next(tables), recent[-1].profile, past.hints, wanted)
    seen.sort(key=lambda batch: (Entry(batch.period).start, batch.is_slice))
    return seen, setup.segments


def _own_labels(profiles: Sequence[Profile], setup: Setup) -> dict[str, set[str]]:
    """The labels that a fit may keep, by column.

    If the table has a sensitive column, a label must recur and must not be one of that column's
    values.
    """
    secret = {
        folded(label)
        for profile in profiles
        for name in setup.sensitive & profile.summaries.keys()
        for label in profile.summaries[name].counts
    }
    known = {}
    for name in setup.roles.keys() - setup.sensitive:
        own = [p.summaries[name] for p in profiles if name in p.summaries]
        batches = Counter(label for s in own if s.complete for label in s.counts)
        known[name] = {label for label in batches if not personal.is_personal(label)}
        if setup.sensitive:
            rows = Counter[str]()
            for summary in own:
                rows.update(summary.counts)
            common = {x for x in known[name] if batches[x] > len(own) / 2 and rows[x] > len(own)}
            known[name] = {label for label in common if folded(label) not in secret}
    return known


def redacted(batches: Sequence[Profiled], setup: Setup) -> list[Profiled]:
    profiles = whole(batches)
    usual = {}
    for name in setup.sensitive:
        having = [profile for profile in profiles if name in profile.columns]
        if summary := rules.reference_of({name: having}).summaries.get(name):
            marked = {mark(label): count for label, count in summary.counts.items()}
            usual[name] = replace(summary, counts=marked)
    known, setup = _own_labels(profiles, setup), replace(setup, reference=usual)
    found = []
    for batch in batches:
        redacted = Redactor(batch.profile, setup, known).redact_profile()
        found.append(batch._replace(profile=profile_for_git(redacted, setup)))
    return found

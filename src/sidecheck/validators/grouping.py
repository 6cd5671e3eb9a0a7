"""Gather the failures that have one cause into one incident."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from sidecheck.engines import profile
from sidecheck.measures import Summary, measure
from sidecheck.reports import Finding, words
from sidecheck.validators.explaining import Scene

# A fault in the delivery as a whole, and the checks in which it also shows.
_SHOWS_IN = {
    "redelivery": ("timing", "rows", "level", "labels"),
    "duplicates": ("rows", "unique", "key"),
    "rows": ("timing", "labels", "level", "variety"),
    "schema": ("schema",),
    "timing": ("timing",),
}
_LEADS = (
    "redelivery",
    "schema",
    "type",
    "duplicates",
    "rows",
    "null_share",
    "special_share",
    "range",
)
_NUMBERS = ("two", "three", "four", "five", "six", "seven", "eight", "nine")


def _resembles(batch: Summary | None, usual: Summary | None) -> bool:
    if not (batch and usual and batch.counts):
        return False
    if batch.quantiles and usual.quantiles:
        return usual.quantile(0.01) <= batch.quantile(0.5) <= usual.quantile(0.99)
    return sum(n for label, n in batch.counts.items() if label in usual.counts) > batch.size / 2


def _swaps(scene: Scene, failures: Sequence[Finding]) -> dict[str | None, str]:
    now, usual = scene.profile.summaries.get, scene.setup.reference
    columns = dict.fromkeys(finding.column for finding in failures if finding.column)
    odd = [name for name in columns if usual(name) and not _resembles(now(name), usual(name))]
    swaps: dict[str | None, str] = {}
    for first, second in combinations(odd[:30], 2):
        if _resembles(now(first), usual(second)) and _resembles(now(second), usual(first)):
            swaps |= {first: second, second: first}
    return swaps


def _same_rows(scene: Scene, failures: Sequence[Finding]) -> Iterator[tuple[int, int]]:
    located = [(i, f.suspects, f.count) for i, f in enumerate(failures) if f.suspects and f.count]
    pairs = {
        (i, j): (measure.both(first, second), min(n, m), max(n, m))
        for (i, first, n), (j, second, m) in combinations(located[:12], 2)
        if "outermost" not in (first.name, second.name)
    }
    counted = profile(scene.table, [both for both, _, _ in pairs.values()]) if pairs else None
    for pair, (both, fewer, more) in pairs.items():
        shared = (counted and counted.get(both)) or 0
        # Rows that nearly fill the batch overlap with any others.
        if shared >= 0.8 * fewer and (shared >= more / 2 or more <= 0.6 * scene.table.rows):
            yield pair


def _title(members: Sequence[Finding], swaps: dict[str | None, str]) -> str:
    lead = min(members, key=lambda f: (f.cause is None, (*_LEADS, f.check).index(f.check)))
    lead = next((f for f in members if f.check in _LEADS[:5] and f.check != "type"), lead)
    alike = list(dict.fromkeys(f.column for f in members if f.check == lead.check and f.column))
    many = f"{_NUMBERS[len(alike) - 2] if 1 < len(alike) < 10 else len(alike)} columns"
    if lead.column in swaps:
        return f"{lead.column} and {swaps[lead.column]} seem to have swapped places."
    if lead.check == "null_share" and len(alike) > 1:
        return f"Nulls in {many}, mostly in the same rows: {words.listing(alike, 8)}."
    if lead.check == "schema" and len(alike) > 1:
        return f"The schema has changed in {many}: {words.listing(alike, 8)}."
    others = dict.fromkeys(f.column for f in members if f.column and f.column != lead.column)
    return lead.shareable + (f" It also shows in {words.listing(others)}." if others else "")


def group(scene: Scene, findings: Sequence[Finding]) -> list[Finding]:
    failures = [finding for finding in findings if finding.status == "failed"]
    if not failures:
        return list(findings)
    swaps = _swaps(scene, failures)
    partners = {rule.key: getattr(rule.settings, "column", None) for rule in scene.rules}
    root = list(range(len(failures)))

    def find(index: int) -> int:
        while root[index] != index:
            index = root[index]
        return index

    # Failures that share a tag belong together.
    present = {finding.check for finding in failures}
    first_with: dict[tuple[str, str | None], int] = {}
    links = list(_same_rows(scene, failures))
    for index, finding in enumerate(failures):
        columns = (finding.column, swaps.get(finding.column), partners.get(finding.key))
        # Nulls and wrong values in one column are two faults, unless their rows tie them.
        side = (
            "nulls" if finding.check == "null_share" and finding.column not in swaps else "values"
        )
        tags: list[tuple[str, str | None]] = [(side, name) for name in columns if name]
        for check in present & _SHOWS_IN.keys() if finding.cause != "renamed" else ():
            tags += [(check, None)] if finding.check in (check, *_SHOWS_IN[check]) else []
        links += [(index, first_with.setdefault(tag, index)) for tag in tags]
    for first, second in links:
        root[find(first)] = find(second)
    members: dict[int, list[Finding]] = {}
    for index, finding in enumerate(failures):
        members.setdefault(find(index), []).append(finding)
    titles = {index: _title(found, swaps) for index, found in members.items()}
    titled = (
        replace(f, incident=titles[find(i)], cause="swap" if f.column in swaps else f.cause)
        for i, f in enumerate(failures)
    )
    return [next(titled) if finding.status == "failed" else finding for finding in findings]

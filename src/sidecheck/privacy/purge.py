"""Remove a newly sensitive column's values from the contract, the baseline and the store."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from sidecheck.checks import CHECKS
from sidecheck.checks.expressions import mentioned
from sidecheck.contract import draft, editor
from sidecheck.contract.baseline import Fit, Revision
from sidecheck.contract.draft import ABSENT, Draft, Line
from sidecheck.detection import Series
from sidecheck.fitting import rules
from sidecheck.fitting.roles import Profiled, roles_of
from sidecheck.measures import Profile
from sidecheck.privacy import individuals
from sidecheck.privacy.redact import WITHHELD, Redactor
from sidecheck.reports import Finding, Reading, RuleId, say
from sidecheck.sources import FileFacts
from sidecheck.store import Store, purge
from sidecheck.store.reports import Judged


def _redactor(profile: Profile, fit: Fit, purged: Collection[str] = ()) -> Redactor:
    """A redactor for a stored profile, whose labels have already passed redaction once."""
    metrics = set()
    for rule in fit.contract.rules:
        if CHECKS[rule.check].scope == "metric" and mentioned(vars(rule.settings)["sql"], purged):
            metrics.add(rule.id)
    roles = {**fit.setup.roles, **roles_of([Profiled(None, profile)], fit.setup.roles)}
    known = {name: set(own.counts) for name, own in profile.summaries.items()}
    return Redactor(profile, replace(fit.setup, roles=roles), known, metrics)


def _redacted(profile: Profile, fit: Fit, columns: Collection[str]) -> Profile:
    names = [name for name in profile.columns if name in columns]
    if not names:
        return profile
    hidden = _redactor(profile, fit).redact_profile().columns
    return replace(profile, columns=profile.columns | {name: hidden[name] for name in names})


def for_git(profile: Profile, fit: Fit) -> Profile:
    """Round a stored profile so that a decision can copy it into the contract and the baseline."""
    return individuals.profile_for_git(profile, _redactor(profile, fit).setup)


def as_allowed_now(profile: Profile, fit: Fit, names: Mapping[str, str]) -> Profile:
    """A stored profile, with today's names and only the values that today's contract allows."""
    columns = {names.get(name, name): column for name, column in profile.columns.items()}
    roles = fit.setup.roles
    hidden = {name for name in roles if roles[name] in ("identifier", "text", "counter")}
    renamed = replace(profile, columns=columns)
    return for_git(_redacted(renamed, fit, hidden | fit.setup.excluded), fit)


def without_partitions(files: Sequence[FileFacts], sensitive: Collection[str]) -> list[FileFacts]:
    """Withhold sensitive values in partition folders' names, such as diagnosis=flu."""
    if not sensitive:
        return list(files)
    folder = re.compile(rf"(?:^|(?<=/))({'|'.join(map(re.escape, sensitive))})=[^/]*")
    return [replace(file, name=folder.sub(rf"\1={WITHHELD}", file.name)) for file in files]


def _lines(lines: Draft, reference: Profile, fit: Fit, columns: Collection[str]) -> Draft:
    """The draft with these columns' values removed.

    Rules that hold values are drafted again from `reference`, which is already redacted.
    """
    fresh: Draft = {}
    for name in fit.setup.sensitive.intersection(columns, reference.columns):
        fresh = {**fresh, **rules.draft_section([reference], fit.setup, name)}
    found = dict(lines)
    for path, line in lines.items():
        column, check = draft.column_of(path), CHECKS.get(path[-1])
        if column not in columns:
            continue
        if column in fit.setup.excluded or line.value is None:
            found[path] = draft.without_values(path, line)
        elif path[-1] == "learned":
            found[path] = Line(line.value, fresh.get(path, ABSENT).why)
        elif line.is_pin:  # a person's rule stays in the contract, but leaves the draft
            del found[path]
        elif check and not check.structural and not check.candidates:
            found[path] = fresh.get(path, ABSENT)
    return found


def _revision(revision: Revision, fit: Fit, columns: Collection[str]) -> Revision:
    # A stored revision may know a column by the name that it had then.
    names = {old: new for own in fit.baseline.revisions for old, new in own.renames.items()}
    revision = revision.renamed({old: new for old, new in names.items() if new in columns})
    reference = _redacted(revision.reference, fit, columns)
    drafted_on = replace(reference, rows=reference.rows or fit.baseline.reference.rows)
    return replace(
        revision,
        lines=_lines(revision.lines, drafted_on, fit, columns),
        reference=reference,
        readings=revision.readings.mapped(_redactor(fit.baseline.reference, fit, columns).reading),
    )


def exposed(fit: Fit) -> frozenset[str]:
    """The columns that are sensitive or excluded, and whose values the baseline may still hold."""
    if not fit.baseline.draft and not fit.baseline.exists:
        return frozenset()
    hidden = fit.setup.sensitive | fit.setup.excluded
    if fit.contract.columns.keys() - set(fit.baseline.columns):
        # A column that the contract lacks may only have been renamed by a decision.
        hidden = hidden.intersection(fit.contract.columns)
    return hidden - fit.baseline.withheld


def withheld(fit: Fit) -> Fit:
    """The fit without the exposed columns' values.

    Every rule stays, with marks and blurred numbers.
    """
    baseline, columns = fit.baseline, exposed(fit)
    if not columns:
        return fit
    reference = _redacted(baseline.first_reference, fit, columns)
    history = baseline.history
    for revision in baseline.revisions:
        history = history.renamed(revision.renames)
    fired = dict.fromkeys(baseline.backtest.fired, str(say("withheld")))
    baseline = replace(
        baseline,
        history=history.mapped(_redactor(baseline.reference, fit, columns).reading),
        first_draft=_lines(baseline.first_draft, reference, fit, columns),
        first_reference=reference,
        revisions=[_revision(revision, fit, columns) for revision in baseline.revisions],
        backtest=replace(baseline.backtest, fired=fired),
        withheld=baseline.withheld | columns,
        ledger={account: own.without(columns) for account, own in baseline.ledger.items()},
    )
    lines = _lines(fit.shown, baseline.reference, fit, columns)
    return Fit(draft.rebase(fit.contract, fit.shown, {**fit.shown, **lines}), baseline)


def storable_file(fit: Fit) -> str:
    """The contract's own lines, as the store may keep them."""
    return editor.withhold_lists(withheld(fit).contract.text, fit.setup.sensitive)


def storable_text(fit: Fit) -> str:
    """The contract as it judges a batch, and as a page may show it.

    The inherited defaults are written out, so that the owner is known even if defaults.yaml breaks.
    """
    text, inherited = storable_file(fit), fit.contract.inherited
    return editor.set_header(text, inherited) if inherited else text


def _readings(rule: RuleId, readings: Iterable[Reading], redactor: Redactor) -> Iterator[Reading]:
    for reading in readings:
        key, value = redactor.reading(Series.of(rule, reading.name, reading.segment), reading.value)
        if value == reading.value:
            yield reading._replace(segment=key.segment)
        elif value is not None:
            yield reading._replace(value=value, low=None, high=None, usual=None)


def _is_about(finding: Finding, columns: Collection[str]) -> bool:
    segments = [finding.segment]
    if finding.status != "passed":
        segments += (reading.segment for reading in (*finding.readings, *finding.seen))
    named = {finding.column, *(segment[0] for segment in segments if segment)}
    return not named.isdisjoint(columns)


def _finding(finding: Finding, redactor: Redactor, columns: Collection[str]) -> Finding:
    examples = []
    for row in finding.examples:
        examples.append({name: value for name, value in row.items() if name not in columns})
    cleaned = replace(
        finding,
        examples=tuple(examples),
        readings=tuple(_readings(finding.rule, finding.readings, redactor)),
        seen=tuple(_readings(finding.rule, finding.seen, redactor)),
    )
    if not _is_about(finding, columns) and finding.rule not in redactor.forgotten:
        return cleaned
    wordless = replace(cleaned, statement=str(say("withheld")), details=(), public_details=None)
    return replace(wordless, where=None, segment=None, span=None)


def _judged(judged: Judged, fit: Fit, columns: Collection[str]) -> Judged:
    redactor = _redactor(judged.profile or Profile(0, {}), fit, columns)
    findings = tuple(_finding(found, redactor, columns) for found in judged.report.findings)
    profile = judged.profile and _redacted(judged.profile, fit, columns)
    return Judged(replace(judged.report, findings=findings), judged.period, profile)


def still_on_record(store: Store, fit: Fit) -> frozenset[str]:
    """The sensitive columns whose values have not yet been purged from the store."""
    sensitive = fit.contract.setup.sensitive
    return sensitive - purge.purged(store, fit.name) if sensitive else frozenset()


def clean_store(store: Store, fit: Fit, columns: Collection[str]) -> None:
    redactor = _redactor(fit.baseline.reference, fit, columns)
    cleaning = purge.Cleaning(
        judged=partial(_judged, fit=fit, columns=columns),
        finding=partial(_finding, redactor=redactor, columns=columns),
        contract=partial(editor.withhold, columns=columns),
        revision=partial(_revision, fit=fit, columns=columns),
    )
    purge.purge(store, fit.name, columns, cleaning)

from collections.abc import Collection, Iterable, Iterator
from statistics import median

from sidecheck.checks.check import Case, Evidence, Examined, Limits, Pin, Settings, Signal
from sidecheck.checks.signals import fact, learned, share_of
from sidecheck.detection import Model, models, thresholds
from sidecheck.measures import Measure, Profile, Summary, measure
from sidecheck.measures.marks import folded, is_mark
from sidecheck.reports import Cause, Finding, Phrase, Reading, say, words


def _known(case: Case[Limits]) -> dict[str, str]:
    """Each label that a good batch has had, with the signal that remembers it."""
    own = [key for key in case.history.of_rule(case.rule.id) if case.history.knows(key)]
    own.sort(key=lambda key: key.signal)
    return {key.segment[1]: key.signal for key in own if key.segment}


def _was_there(case: Case[Limits], label: str) -> bool:
    return bool(case.history.past(case.series("share", (case.column, label)))[-1:].any())


def _arrivals(
    case: Case[Limits], batch: Summary, known: Collection[str], remark: Phrase
) -> Iterator[Signal]:
    """Signals for labels that no good batch has had. Misspellings fail sooner than real new labels."""
    new = [label for label in batch.counts if label not in known]
    familiar = {folded(label) for label in known if not is_mark(label)}
    variants = [label for label in new if folded(label) in familiar]
    placeholders = [label for label in new if folded(label) in measure.PLACEHOLDER_WORDS]
    replaced = min(len(new), max(0, case.past("distinct")[-1] + len(new) - batch.distinct))
    renamed: Cause | None = "renamed" if replaced else None
    # New sensors or accounts are fine, as long as they do not replace old ones.
    may_join = case.setup.roles.get(case.column) != "category" and not replaced
    kinds: list[tuple[str, list[str], Model | None, Cause]] = [
        ("variants", variants, models.defects("variant"), renamed or "format"),
        ("placeholders", placeholders, models.defects("placeholder"), renamed or "placeholder"),
        (
            "new labels",
            new,
            None if may_join else models.share("new label"),
            renamed or "new labels",
        ),
    ]
    for name, labels, model, cause in kinds:
        count, rows = sum(batch.counts[x] for x in labels), measure.among(case.column, labels)
        yield share_of(name, count, batch.size, model, rows, remark=remark, cause=cause)
    model = models.share("replaced")
    yield share_of(
        "replaced", replaced, batch.distinct, model, None, remark=remark, cause="renamed"
    )


def _share(case: Case[Limits], batch: Summary, label: str, remark: Phrase | None) -> Signal:
    def suspects(reading: Reading) -> Measure | None:
        return measure.among(case.column, [label]) if reading.is_above else None

    segment, model = (case.column, label), None
    if case.history.knows(case.series("share", segment)):
        model = models.share("label", "both", of_mix=True, zero_with=case.series("distinct"))
    share = batch.counts.get(label, 0) / batch.size
    says = say("labels.share" if share else "labels.gone", label=label)
    if is_mark(label):
        says = say("labels.share unnamed" if share else "labels.gone unnamed")
    return Signal("share", share, batch.size, model, suspects, None, segment, "share", says, remark)


def _sightings(case: Case[Limits], rare: Iterable[str]) -> Iterator[Signal]:
    """Record rare labels: always in the first batches, and later only before they would be forgotten."""
    is_young = len(case.past("distinct")) < thresholds.RECENT
    for label in rare:
        key = case.series("seen", (case.column, label))
        if is_young or not case.history.knows(key, within=thresholds.BATCHES_REMEMBERED // 2):
            yield fact("seen", segment=key.segment)


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    batch = profile.summaries.get(case.column)
    if batch is None or batch.quantiles:
        return
    if not batch.complete:
        yield Signal(
            "distinct",
            batch.distinct,
            batch.size,
            models.count("distinct", "up"),
            cause="new labels",
        )
        return
    known = _known(case)
    followed = [label for label, signal in known.items() if signal == "share"]
    new = [label for label in batch.counts if label not in known]
    lost = [x for x in followed if x not in batch.counts and _was_there(case, x)]
    remark = say("labels.changes", new=new, lost=lost)
    # One of many sensors or accounts may be absent for a day, so only large ones are followed.
    is_category = case.setup.roles.get(case.column) == "category"
    least = thresholds.LABEL_SHARE if is_category else thresholds.SEGMENT_SHARE
    large = [x for x, n in batch.counts.items() if n >= least * batch.size]
    followed = list(dict.fromkeys([*followed, *large]))[: max(thresholds.LABELS, len(followed))]

    signals = [*_arrivals(case, batch, known, remark)] if len(case.past("distinct")) else []
    # If one label has gone and nothing else has changed, its own sentence needs no remark.
    others = remark if new or len(lost) > 1 else None
    signals += (_share(case, batch, label, others) for label in followed)
    # One or two batches are too few to tell whether new sensors or accounts are normal.
    if not is_category and len(case.history.batches) < thresholds.FEW_READINGS:
        signals = [signal._replace(model=None) for signal in signals]
        yield from [case.finding("notice", remark)] if known and (new or lost) else []
    yield from signals
    yield from _sightings(case, (label for label in batch.counts if label not in followed))
    yield fact("distinct", batch.distinct)


def _why(evidence: Evidence) -> str | None:
    """The check suits categories, and identifiers that are few and recur, which are followed by mark."""
    summaries = [summary for summary in evidence.summaries if not summary.quantiles]
    if not summaries or evidence.role not in ("category", "identifier", "text"):
        return None
    recur = (
        all(s.complete for s in summaries) and median(s.size / s.distinct for s in summaries) >= 2
    )
    labels = {label for summary in summaries for label in summary.counts}
    is_few = recur and len(labels) <= 2 * max(summary.distinct for summary in summaries)
    return words.count(len(labels), "label") if evidence.role == "category" or is_few else None


def _pin(case: Case[Limits], notice: Finding) -> Pin | None:
    """For a notice of a new label, a rule that allows only the known ones, unless any is withheld."""
    known = sorted(_known(case))
    has_new = any(reading.name == "new labels" and reading.value for reading in notice.readings)
    if has_new and known and not any(map(is_mark, known)):
        return "allowed_values", {"values": known}
    return None


CHECK = learned(
    "labels",
    "consistency",
    "Labels do not vanish, get renamed, flood in or trade shares more than they usually do.",
    _examine,
    _why,
    settings=Settings,
    cause="mix",
    pin=_pin,
)

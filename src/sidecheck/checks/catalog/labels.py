from collections.abc import Sequence
from statistics import median

from sidecheck.checks.check import Case, Evidence, Examined, Limits, Settings, Signal
from sidecheck.checks.signals import DEFECT, fact, label_list, learned, share_of
from sidecheck.detection import models, thresholds
from sidecheck.measures import Measure, Profile, Summary, measure
from sidecheck.measures.marks import is_mark
from sidecheck.reports import Reading, words

_MOST_NAMED = 25  # a flood of new values is no set of true labels
_NEW = "new labels"


def _named(heading: str, labels: Sequence[str]) -> str:
    if len(labels) > _MOST_NAMED:
        return f"{heading}: {len(labels)} labels."
    return f"{heading}: {label_list(labels)}." if labels else ""


def _folded(label: str) -> str:
    return label.strip().casefold()


def _known(case: Case[Limits]) -> dict[str, str]:
    """Each label that a good batch has had, with the signal that remembers it."""
    own = [key for key in case.history.of_rule(case.rule.key) if case.history.knows(key)]
    own.sort(key=lambda key: key.signal)
    return {key.segment[1]: key.signal for key in own if key.segment}


def _shares(case: Case[Limits], batch: Summary, followed: Sequence[str], remark: str) -> Examined:
    mix = models.share(of_mix=True, zero_with=case.series("distinct"))
    for label in followed:

        def suspects(reading: Reading, label: str = label) -> Measure | None:
            return measure.among(case.column, [label]) if reading.is_above else None

        value, says = (
            batch.counts.get(label, 0) / batch.size,
            "{} of rows hold " + label_list([label]),
        )
        segment = case.column, label
        model = mix if case.history.knows(case.series("share", segment)) else None
        yield Signal(
            "share", value, batch.size, model, says, suspects, None, segment, "share", remark
        )


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    batch = profile.summaries.get(case.column)
    if batch is None or batch.quantiles:
        return
    known, before = _known(case), case.past("distinct")
    if not batch.complete:
        says = "there are {} different values"
        yield Signal("distinct", batch.distinct, batch.size, models.count("up"), says)
        return
    yield fact("distinct", batch.distinct)
    new = [label for label in batch.counts if label not in known]
    followed = [label for label, signal in known.items() if signal == "share"]
    lost = [label for label in followed if label not in batch.counts]
    remark = f"{_named('New', new)} {_named('Lost', lost)}".strip()
    if len(before):
        more = {"remark": remark, "cause": "renamed" if new and lost else None}
        familiar = {_folded(label) for label in known if not is_mark(label)}
        variants = [label for label in new if _folded(label) in familiar]
        placeholders = [label for label in new if _folded(label) in measure.PLACEHOLDER_WORDS]
        for name, labels, model, says in (
            ("variants", variants, DEFECT, "{} of rows hold a known label, spelled another way"),
            ("placeholders", placeholders, DEFECT, "{} of rows hold a new placeholder"),
            (_NEW, new, models.share("up"), "{} of rows hold a label never seen before"),
        ):
            count, rows = (
                sum(map(batch.counts.__getitem__, labels)),
                measure.among(case.column, labels),
            )
            yield share_of(name, count, batch.size, model, says, rows, **more)
        replaced = min(len(new), max(0, before[-1] + len(new) - batch.distinct))
        says = "{} of the labels have given way to new ones"
        yield share_of(
            "replaced",
            replaced,
            batch.distinct,
            models.share("up", thresholds.SEVERAL),
            says,
            None,
            **more,
        )
    large = [x for x, n in batch.counts.items() if n >= thresholds.LABEL_SHARE * batch.size]
    followed = list(dict.fromkeys([*followed, *large[: max(0, thresholds.LABELS - len(followed))]]))
    yield from _shares(case, batch, followed, remark)
    # A rare label is noted when it first comes, and again before that is forgotten.
    lately = thresholds.BATCHES_REMEMBERED // 2 if len(before) >= thresholds.RECENT else 0
    for label in batch.counts:
        key = case.series("seen", (case.column, label))
        if label not in followed and not case.history.knows(key, within=lately):
            yield fact("seen", segment=(case.column, label))


def _why(evidence: Evidence) -> str | None:
    """Identifiers that are few and recur, such as sensors or phone lines, are watched by mark."""
    summaries = [summary for summary in evidence.summaries if not summary.quantiles]
    if not summaries or evidence.role not in ("category", "identifier", "text"):
        return None
    recur = (
        all(s.complete for s in summaries) and median(s.size / s.distinct for s in summaries) >= 2
    )
    labels = {label for summary in summaries for label in summary.counts}
    is_few = recur and len(labels) <= 2 * max(summary.distinct for summary in summaries)
    return words.count(len(labels), "label") if evidence.role == "category" or is_few else None


CHECK = learned(
    "labels",
    "consistency",
    "Labels do not vanish, get renamed, flood in or trade shares more than they usually do.",
    _examine,
    _why,
    settings=Settings,
    follows=("delivery", "volume"),
)

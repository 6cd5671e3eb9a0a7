from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from sidecheck.checks.check import Case, Check, Evidence, Fitted, Settings
from sidecheck.checks.history import Observation, since_accepted
from sidecheck.checks.signals import Signal, judge_signals, share_signal
from sidecheck.measures import Profile, Summary, measure
from sidecheck.reports import Finding, words

_REGULAR = 7  # a label is regular once this many batches in a row have had it
_SURE_ROWS = 8  # so many expected rows do not all stay away by chance


@dataclass(frozen=True)
class Change:
    new: list[str]
    lost: list[str]
    new_share: float
    shift: float  # the largest change in any label's share, since the batch before

    @property
    def renamed(self) -> int:
        return min(len(self.new), len(self.lost))


def _changes(history: Sequence[Observation], column: str) -> Iterator[tuple[int, Change]]:
    known: set[str] = set()
    recent: deque[Summary] = deque(maxlen=_REGULAR)
    for seen in history:
        summary = seen.profile.summaries.get(column)
        if not summary or not summary.complete or seen.is_slice:
            continue
        counts, size = summary.counts, summary.size
        if recent:
            last = recent[-1]
            new = sorted(counts.keys() - known, key=lambda label: (-counts[label], label))
            gone = sorted(last.counts.keys() - counts.keys(), key=lambda x: (-last.counts[x], x))
            lost = [label for label in gone if all(label in s.counts for s in recent)]
            common = {*islice(counts, 5), *islice(last.counts, 5)}
            before, scale = last.counts, size / last.size
            shift = max(abs(counts.get(x, 0) - before.get(x, 0) * scale) for x in common) / size
            yield id(seen.profile), Change(new, lost, sum(counts[x] for x in new) / size, shift)
        known.update(counts)
        recent.append(summary)


def _vanished(case: Case[Settings], lost: Sequence[str], size: int) -> list[str]:
    """Lost labels that every batch has had plenty of."""
    past = since_accepted(case.past, case.rule.key)
    known = [s for seen in past if (s := seen.profile.summaries.get(case.column)) and s.complete]
    least = {label: min(s.counts.get(label, 0) / s.size for s in known) for label in lost}
    return [label for label in lost if least[label] >= max(0.02, _SURE_ROWS / size)]


def _named(heading: str, labels: Sequence[str]) -> str:
    """A flood of new values is no set of true labels, and could be anything."""
    if heading == "New" and len(labels) > 25:
        return f" {len(labels)} labels are new."
    return f" {heading}: {words.listing(map(words.quoted, labels))}." if labels else ""


def _judge(case: Case[Settings], profile: Profile) -> list[Finding]:
    summary = profile.summaries.get(case.column)
    changes = dict(_changes([*case.past, Observation(case.period, profile)], case.column))
    if not summary or (now := changes.get(id(profile))) is None:
        return [case.finding("not checked", "labels has nothing to compare with.")]

    def signal(name: str, says: str, floor: float) -> Signal:
        values = {key: getattr(change, name) for key, change in changes.items()}
        unknown = None if len(changes) > 1 else 0  # after one batch, no change is all that is known

        def read(seen: Observation) -> float | None:
            if seen.accepted and case.rule.key in seen.accepted:  # it excuses no other change
                return 0
            return values.get(id(seen.profile), unknown)

        if name == "renamed":
            return Signal(name, read, says, floor, sides="up", contextual=True)
        return share_signal(
            name.replace("_", " "), read, says, floor, sides="up", prior=0.5, contextual=True
        )

    signals = [
        signal("renamed", "{} regular labels have given way to new ones", 1.5),
        signal("new_share", "{} of rows hold a label never seen before", 0.35),
        signal("shift", "a label's share has moved by {}", 0.45),
    ]
    finding = judge_signals(case, profile, signals)
    names = _named("New", now.new) + _named("Lost", now.lost)
    if finding.status in ("failed", "notice"):
        rows = measure.among(case.column, now.new) if now.new else None
        cause = "renamed" if now.new and now.lost else None
        return [replace(finding, message=finding.message + names, suspects=rows, cause=cause)]
    if vanished := _vanished(case, now.lost, summary.size):
        labels = words.listing(map(words.quoted, vanished))
        text = f"no row has {labels}, which every batch has had.{_named('New', now.new)}"
        cause = "renamed" if now.new_share > 0.02 else None
        return [case.finding("failed", text, readings=finding.readings, cause=cause)]
    told = names and not profile.sampled  # rare labels come and go with the sample
    return [case.finding("notice", names.strip(), readings=finding.readings) if told else finding]


def _fit(evidence: Evidence) -> Fitted[Settings]:
    labels = {label for summary in evidence.summaries for label in summary.counts}
    if evidence.role == "category" and labels:
        yield Settings(), words.count(len(labels), "label")


CHECK = Check(
    "labels",
    "consistency",
    "Categories do not vanish, get renamed, flood in or trade shares more than they usually do.",
    "column",
    Settings,
    _judge,
    lambda case: [measure.summary(case.column)],
    _fit,
    learns=True,
)

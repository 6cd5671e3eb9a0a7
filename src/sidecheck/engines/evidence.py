"""What the rows that differ have in common, as aggregates from which a cause can be told."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sidecheck.engines.differences import Part
from sidecheck.engines.matching import ADDED, LOST, REPEATED, DifferenceKind, Matching, Pair
from sidecheck.engines.queries import Answers, Query, Rows, count_of
from sidecheck.engines.table import SAMPLE_ROWS
from sidecheck.measures.profile import NUMBERS

EXAMPLES = 3
PLACES = (0, 1, 2, 3, 4)  # the decimal places to which numbers may have been rounded
_DAY = 86_400


@dataclass
class DifferenceEvidence:
    """What the rows that differ in one way have in common. A count that is not listed is 0."""

    numbers: dict[str, float] = field(default_factory=dict)  # by their names in `_aggregates`
    swaps: dict[str, int] = field(default_factory=dict)  # rows that hold another column's old value
    labels: dict[str, dict[str, int]] = field(default_factory=dict)  # rows, by column and label
    # The commonest new value as text, its rows, and their old value if they all had the same.
    commonest: tuple[str, int, str | None] | None = None
    examples: list[tuple[str | None, ...]] = field(default_factory=list)  # key, old and new value

    def __getitem__(self, name: str) -> float:
        return self.numbers.get(name, 0)


def _of_numbers(pair: Pair) -> dict[str, str]:
    old, new = pair.old.number, pair.new.number
    is_tame = f"abs({old}) < 1e100 AND abs({new}) < 1e100"
    step = f"CASE WHEN {is_tame} THEN {new} - {old} END"
    found = {"least step": f"min({step})", "greatest step": f"max({step})", "step": f"avg({step})"}
    if pair.kind == "timestamp":
        return found | {"dates": count_of(f"{new} = floor({old} / {_DAY}) * {_DAY}")}
    # Ratios are weighted by the old value's size, since rounding disturbs those of small values.
    has_ratio = f"{is_tame} AND abs({old}) > 1e-9"
    found["with ratio"] = count_of(has_ratio)
    for name, power in {"weight": "", "ratios": f" * ({new} / {old})"}.items():
        found[name] = f"sum(CASE WHEN {has_ratio} THEN abs({old}){power} END)"
    found["squared ratios"] = f"sum(CASE WHEN {has_ratio} THEN {new} * {new} / abs({old}) END)"
    for places in PLACES if pair.kind == "decimal" else ():
        scaled = f"{new} * 1e{places}"
        is_round = f"abs({scaled} - round({scaled})) < 1e-6"
        is_near = f"abs({new} - {old}) < 9999e-{places + 4}"
        found[f"rounded {places}"] = count_of(
            f"CASE WHEN {is_tame} THEN {is_round} END AND {is_near}"
        )
    return found


def _aggregates(subject: DifferenceKind, pair: Pair | None) -> dict[str, str]:
    found = {"rows": "count(*)"}
    if subject == LOST:
        found["repeats"] = count_of("nth > 1")
    if subject == REPEATED:
        found |= {"keys": count_of("nth = 2"), "most of a key": "max(nth)"}
    if pair is None:
        return found
    old, new = pair.old.alias, pair.new.alias
    found |= {"now null": count_of(f"{new} IS NULL"), "were null": count_of(f"{old} IS NULL")}
    if pair.kind in (*NUMBERS, "timestamp"):
        return found | _of_numbers(pair)
    return found | {
        "blanks": count_of(f"coalesce({old}, {new}) = '' AND ({old} IS NULL OR {new} IS NULL)"),
        "spaces": count_of(f"trim({old}) = trim({new})"),
        "case": count_of(f"lower(trim({old})) = lower(trim({new}))"),
        "cut short": count_of(f"{new} <> '' AND left({old}, length({new})) = {new}"),
    }


def _stride(rows: int) -> int:
    """The sampling stride.

    It is a power of two, so that a smaller sample lies within any larger one.
    """
    return 1 << max((rows // SAMPLE_ROWS).bit_length() - 1, 0)


@dataclass(frozen=True)
class _EvidenceQueries:
    """Builds the queries about one kind of difference. Each fills in a part of the evidence."""

    matching: Matching
    subject: DifferenceKind
    source: str  # the FROM clause for its rows
    evidence: DifferenceEvidence

    @property
    def _pair(self) -> Pair | None:
        return None if self.subject.column is None else self.matching.columns[self.subject.column]

    def _text(self, name: str) -> str:
        """SQL for a column's text: the base's value, or the candidate's for rows that it added."""
        pair = self.matching.columns[name]
        return (pair.new if self.subject in (ADDED, REPEATED) else pair.old).text

    def numbers(self, changed: Sequence[str]) -> Query:
        pair, swaps = self._pair, {}
        aggregates = _aggregates(self.subject, pair)
        for name in changed:
            other = self.matching.columns[name]
            if pair and other != pair and other.kind == pair.kind:
                swaps[name] = count_of(f"{pair.new.alias} = {other.old.alias}")

        def read(found: Rows) -> Answers:
            values = iter(found[0])
            self.evidence.numbers = {name: float(next(values) or 0) for name in aggregates}
            self.evidence.swaps = {name: int(next(values) or 0) for name in swaps}
            return ()

        return Query([], [*aggregates.values(), *swaps.values()], self.source, read)

    def labels(self, name: str) -> Query:
        def read(found: Rows) -> Answers:
            self.evidence.labels[name] = {label: int(rows) for label, rows in found}
            return ()

        rows = f"(SELECT {self._text(name)} AS own FROM {self.source}) AS l"
        return Query(["own"], ["count(*)"], f"{rows} WHERE own IS NOT NULL GROUP BY own", read)

    def commonest(self, pair: Pair) -> Query:
        def read(found: Rows) -> Answers:
            for value, first, last, rows, filled in found:
                is_alike = first == last and filled == rows
                self.evidence.commonest = value, int(rows), first if is_alike else None
            return ()

        texts = f"SELECT {pair.new.text} AS own, {pair.old.text} AS was FROM {self.source}"
        top = (
            "SELECT own, min(was) AS low, max(was) AS high, count(*) AS n, count(was) AS filled "
            f"FROM ({texts}) AS l WHERE own IS NOT NULL GROUP BY own ORDER BY n DESC, own LIMIT 1"
        )
        return Query(["own", "low", "high"], ["n", "filled"], f"({top}) AS c", read)

    def examples(self, key: Sequence[str]) -> Query:
        def read(found: Rows) -> Answers:
            self.evidence.examples = sorted(found, key=str)
            return ()

        texts = list(map(self._text, key))
        if pair := self._pair:
            texts += [pair.old.text, pair.new.text]
        aliases = [f"e{place}" for place in range(len(texts))]
        outputs = ", ".join(f"{text} AS {own}" for text, own in zip(texts, aliases, strict=True))
        order = ", ".join(self.matching.key_aliases)
        first = f"SELECT {outputs} FROM {self.source} ORDER BY {order} LIMIT {EXAMPLES}"
        return Query(aliases, [], f"({first}) AS e", read)


def gather(
    parts: Sequence[Part],
    counts: Mapping[DifferenceKind, int],
    segments: Sequence[str],
    key: Sequence[str],
) -> dict[DifferenceKind, DifferenceEvidence]:
    """Collect the evidence for each kind of difference, by matching the tables once more.

    `segments` are the columns whose labels are counted, and `key` those that examples show. Where
    many rows differ, they are sampled by their key.
    """
    matching = parts[0].matching
    changed = [subject.column for subject in counts if subject.column is not None]
    evidence = {subject: DifferenceEvidence() for subject in counts}
    tests = {}
    for subject, rows in counts.items():
        drawn = f" AND draw % {_stride(rows)} = 0" if _stride(rows) > 1 else ""
        tests[subject] = f"({matching.test(subject)}{drawn})"

    def plan(relation: str) -> Iterator[Query]:
        for subject, test in tests.items():
            queries = _EvidenceQueries(
                matching, subject, f"{relation} WHERE {test}", evidence[subject]
            )
            yield queries.numbers(changed)
            yield queries.examples(key)
            yield from (queries.labels(name) for name in segments if name != subject.column)
            if subject.column is not None:
                yield queries.commonest(matching.columns[subject.column])

    names = list(dict.fromkeys([*changed, *segments, *key]))
    selects = []
    for part in parts:
        present = {subject for day in part.days.values() for subject in day.counts}
        if sizes := [rows for subject, rows in counts.items() if subject in present]:
            selects.append(part.matching.rows(names, _stride(min(sizes))))
    matched = " UNION ALL ".join(selects)
    with_draws = f"SELECT *, {matching.hash_of(matching.key_aliases)} AS draw FROM ({matched}) AS m"
    wanted = f"SELECT * FROM ({with_draws}) AS d WHERE {' OR '.join(tests.values())}"
    matching.base.answer_from(wanted, plan)
    return evidence

"""The compact form in which the store keeps a report.

Each series' key and each passing finding is stored once per contract, under an id. A report holds
those ids, its readings as compressed arrays, and the full text of only the findings that did not
pass.
"""

import json
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from sidecheck.detection import Entry, History, Series
from sidecheck.measures import Profile
from sidecheck.reports import Finding, Reading
from sidecheck.reports.finding import Unit
from sidecheck.store.tables import passes, series

# The rows of a packed array. Keeping each field together makes it compress better.
SERIES, VALUE, SIZE, FINDING, LOW, HIGH = range(6)
_FOR_HISTORY = 3
_KEY = ("check", "column", "signal", "by", "label", "unit", "terms")
Packed = NDArray[np.float64]


def pack(value: object) -> bytes:
    return zlib.compress(json.dumps(value, separators=(",", ":"), allow_nan=False).encode(), 9)


def unpack(packed: bytes) -> Any:
    return json.loads(zlib.decompress(packed))


def profile_of(packed: bytes | None, only: str | None = None) -> Profile | None:
    """Unpack a profile. With `only`, just that column is unpacked."""
    if not packed:
        return None
    plain = unpack(packed)
    if only is not None:
        plain |= {
            "columns": {n: own for n, own in plain["columns"].items() if n == only},
            "values": [],
        }
    return Profile.from_dict(plain)


def pack_numbers(numbers: Packed) -> bytes:
    planes = np.ascontiguousarray(numbers, "<f8").view(np.uint8).reshape(len(numbers), -1, 8)
    return bytes([len(numbers)]) + zlib.compress(planes.transpose(0, 2, 1).tobytes())


def unpack_numbers(packed: bytes) -> Packed:
    planes = np.frombuffer(zlib.decompress(packed[1:]), np.uint8).reshape(packed[0], 8, -1)
    return planes.transpose(0, 2, 1).copy().view("<f8").reshape(packed[0], -1)


def passing_text(finding: Finding) -> str:
    """The fields of a passing finding that are the same every time that its rule passes, as JSON."""
    own = finding.statement, finding.dimension, finding.pinned, finding.where, finding.cause
    return json.dumps([*finding.rule, *own])


def passing_finding(text: str, count: int | None = None) -> Finding:
    check, column, terms, statement, dimension, pinned, where, cause = json.loads(text)
    return Finding(
        check,
        column,
        "passed",
        statement,
        dimension,
        pinned,
        terms,
        where,
        cause=cause,
        count=count,
    )


def unpassed(packed_findings: bytes) -> dict[int, Finding]:
    """The findings that did not pass, by their place in the report, and without readings."""
    items = enumerate(unpack(packed_findings))
    return {place: Finding.from_stored(item) for place, item in items if isinstance(item, dict)}


@dataclass
class Catalog:
    """A contract's series and passing findings, by id."""

    db: sa.Connection
    contract: str

    def __post_init__(self) -> None:
        self.series: dict[int, tuple[Series, Unit]] = {}
        query = sa.select(*series.c[("id", *_KEY)]).filter_by(contract=self.contract)
        for id_, check, column, signal, by, label, unit, terms in self.db.execute(query).all():
            segment = None if label is None else (by, label)
            self.series[id_] = Series(check, column, signal, segment, terms), unit

    @cached_property
    def passes(self) -> dict[int, str]:
        query = sa.select(*passes.c["id", "finding"]).filter_by(contract=self.contract)
        return {row.id: row.finding for row in self.db.execute(query).all()}

    def start_afresh(self) -> None:
        """Give everything a new id from now on, so that the existing rows can be deleted."""
        self.series.clear()
        self.passes.clear()

    def _add(self, table: sa.Table, rows: Sequence[dict[str, Any]]) -> list[int]:
        """Insert rows and return their ids. Writers are serialised, so the next ids are free."""
        first = (self.db.scalar(sa.select(sa.func.max(table.c.id))) or 0) + 1 if rows else 0
        numbered = [
            row | {"id": id_, "contract": self.contract} for id_, row in enumerate(rows, first)
        ]
        if rows:
            self.db.execute(table.insert(), numbered)
        return list(range(first, first + len(rows)))

    def series_ids(self, keys: Iterable[tuple[Series, Unit]]) -> dict[Series, int]:
        ids = {key: id_ for id_, (key, _) in self.series.items()}
        units = dict(keys)
        new = [(key, unit) for key, unit in units.items() if key not in ids]
        for key in units.keys() & ids.keys():
            if self.series[ids[key]][1] != units[key] != "fact":  # the series is charted now
                self.db.execute(series.update().filter_by(id=ids[key]), {"unit": units[key]})
                self.series[ids[key]] = key, units[key]
        rows = [
            dict(
                zip(_KEY, (*key[:3], *(key.segment or (None, None)), unit, key.terms), strict=True)
            )
            for key, unit in new
        ]
        for id_, (key, unit) in zip(self._add(series, rows), new, strict=True):
            self.series[id_], ids[key] = (key, unit), id_
        return ids

    def _listed(self, findings: Sequence[Finding]) -> Iterator[object]:
        known = {text: id_ for id_, text in self.passes.items()}
        texts = [passing_text(own) if own.status == "passed" else None for own in findings]
        new = [text for text in dict.fromkeys(texts) if text and text not in known]
        known.update(zip(new, self._add(passes, [{"finding": text} for text in new]), strict=True))
        self.passes.update({known[text]: text for text in new})
        for finding, text in zip(findings, texts, strict=True):
            yield [known[text], finding.count] if text else finding.to_stored()

    def packed(self, findings: Sequence[Finding], lasting: Collection[str]) -> dict[str, bytes]:
        """A report's findings and readings, packed.

        The readings of the `lasting` checks are also packed separately, so that long histories load
        quickly.
        """
        readings = [
            (Series.of(finding.rule, reading.name, reading.segment), index, reading)
            for index, finding in enumerate(findings)
            for reading in finding.readings
        ]
        ids = self.series_ids((key, reading.unit) for key, _, reading in readings)
        rows = [(ids[key], r.value, r.size, index, r.low, r.high) for key, index, r in readings]
        numbers = np.array(rows, dtype=float).reshape(-1, 6).T
        is_lasting = np.array([key.check in lasting for key, _, _ in readings], dtype=bool)
        return {
            "findings": pack(list(self._listed(findings))),
            "readings": pack_numbers(numbers),
            "lasting": pack_numbers(numbers[:_FOR_HISTORY, is_lasting]),
        }

    def readings(self, numbers: Packed) -> Iterable[tuple[Series, int, Reading]]:
        """Each unpacked reading, with its series and the index of its finding in the report."""
        for id_, value, size, index, *ends in numbers.T.tolist():
            key, unit = self.series[int(id_)]
            low, high = (end if end == end else None for end in ends)
            yield key, int(index), Reading(key.signal, value, low, high, unit, key.segment, size)

    def findings(self, packed_findings: bytes, packed_readings: bytes) -> tuple[Finding, ...]:
        passing, found = self.passes, []
        for item in unpack(packed_findings):
            if isinstance(item, dict):
                found.append(Finding.from_stored(item))
            else:
                found.append(passing_finding(passing[item[0]], count=item[1]))
        own: list[list[Reading]] = [[] for _ in found]
        for _, index, reading in self.readings(unpack_numbers(packed_readings)):
            own[index].append(reading)
        return tuple(replace(f, readings=tuple(rs)) for f, rs in zip(found, own, strict=True))

    def history(self, entries: Sequence[Entry], packed: Sequence[bytes]) -> History:
        ids = np.array(sorted(self.series))
        values, sizes = np.full((2, len(entries), len(ids)), np.nan)
        for row, numbers in enumerate(map(unpack_numbers, packed)):
            columns = np.searchsorted(ids, numbers[SERIES])
            values[row, columns], sizes[row, columns] = numbers[VALUE], numbers[SIZE]
        used = ~np.isnan(values).all(axis=0)
        keys = [self.series[id_][0] for id_ in ids[used].tolist()]
        return History(entries, keys, values[:, used], sizes[:, used])

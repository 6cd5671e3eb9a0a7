"""Refuse a delivery that is empty, cut off or about something else. This needs no contract."""

import io
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from sidecheck.measures.measure import quoted
from sidecheck.measures.profile import NUMBERS
from sidecheck.pipelines import parquet_files
from sidecheck.pipelines.delivery_reader import files_of
from sidecheck.pipelines.job import Job
from sidecheck.pipelines.parquet_files import scan
from sidecheck.pipelines.refusals import NoData, Refused
from sidecheck.pipelines.shapes import Kinds, Shape
from sidecheck.pipelines.storage import RawDelivery
from sidecheck.reports import words

MOST_LOST = 0.5  # the share of rows that may go from one delivery to the next
MOST_LOST_IF_STEADY = 0.2
STEADY_DELIVERIES = 3  # a table is steady if so many deliveries are within STEADY_SPREAD
STEADY_SPREAD = 0.1
FEW_ROWS = 5  # any table may lose this many rows, whatever their share


def _advice(allowance: str) -> str:
    return f"If that is right, add allow: [{allowance}] to the dataset."


@dataclass(frozen=True)
class DeliveryChecks:
    job: Job
    period: str
    delivery: RawDelivery
    published: Mapping[str, Shape]  # by period

    def _up_to_now(self) -> dict[str, Shape]:
        return {period: shape for period, shape in self.published.items() if period <= self.period}

    def _replaced(self) -> Shape | None:
        """The delivery whose rows this one takes the place of."""
        earlier = self._up_to_now()
        if self.job.dataset.to.mode == "append" or not earlier:
            return earlier.get(self.period)
        return earlier[max(earlier)]

    def check_columns(self, names: Collection[str], contract_names: Collection[str]) -> None:
        if "schema_change" in self.job.dataset.allow:
            return
        nearest_last = [*reversed(list(self.published.values())), *self._up_to_now().values()]
        with_rows = [shape for shape in nearest_last if shape.total]
        if with_rows:
            usual: Collection[str] = with_rows[-1].kinds
        elif self.job.dataset.transform:  # the contract describes the transform's result
            return
        else:
            usual = contract_names
        # Ignore case, and any new name that `rename` turns into the old one.
        rename = self.job.dataset.rename
        ours = {rename.get(name, name).lower() for name in names}
        theirs = {rename.get(name, name).lower() for name in usual}
        lacking, shared = theirs - ours, theirs & ours
        if len(lacking) > len(shared) or (lacking and len(lacking) == len(shared) < len(ours)):
            refusal = Refused if shared else NoData
            raise refusal(
                f"The delivery lacks {words.listing(sorted(lacking))}, so it looks like other data. "
                + _advice("schema_change")
            )

    def check_types(self, kinds: Kinds, established: Kinds) -> None:
        """Refuse a typed source's column whose type changed.

        Text was already read as the usual types.
        """
        if "schema_change" in self.job.dataset.allow:
            return
        for name, kind in kinds.items():
            usual = established.get(name)
            if not kind or usual in (None, "text", kind) or {kind, usual} == set(NUMBERS):
                continue
            if name not in self.job.dataset.source.types:
                raise Refused(
                    f"{name} comes as {kind}, and is published as {usual}. "
                    f"If that is right, set types: {{{name}: {kind}}}, and rebuild."
                )

    def check_rows(self, rows: Mapping[str, int], cells: Path) -> None:
        replaced, allow = self._replaced(), self.job.dataset.allow
        total = sum(rows.values())
        if replaced and "empty" not in allow:
            if replaced.total and not total:
                lost = words.count(replaced.total, "row")
                raise NoData(
                    f"The delivery has no rows, and would replace {lost}. {_advice('empty')}"
                )
            for name, count in rows.items():
                if replaced.rows.get(name) and not count:
                    raise Refused(f"{name} has no rows, where it had some. {_advice('empty')}")
        if "shrinking" in allow or not total:
            return
        self._check_endings(rows, cells)
        # The rows of another period cannot tell how many a query for this one should give.
        if self.job.dataset.source.time_column and self.period not in self.published:
            return
        if replaced:
            self._check_count("The delivery", total, replaced.total)
            for name, count in rows.items():
                if count:
                    self._check_count(name, count, replaced.rows.get(name, 0))

    def _check_count(self, what: str, rows: int, before: int) -> None:
        recent = [shape.total for shape in self._up_to_now().values()][-STEADY_DELIVERIES:]
        most = MOST_LOST
        if len(recent) == STEADY_DELIVERIES and min(recent) >= (1 - STEADY_SPREAD) * max(recent):
            most = MOST_LOST_IF_STEADY
        if before - rows > max(most * before, FEW_ROWS):
            raise Refused(
                f"{what} has {words.count(rows, 'row')} in place of {before:,}, so it may be cut off. "
                + _advice("shrinking")
            )

    def _check_endings(self, rows: Mapping[str, int], cells: Path) -> None:
        """Refuse a file that stops mid-line, unless this supplier always omits the final newline."""
        earlier, unfinished = self._up_to_now(), _unfinished(self.delivery)
        if not earlier or not unfinished:
            return
        last = self.job.kept.delivery(max(earlier))
        if last.marked("pruned") or _unfinished(last):
            return
        before, end = earlier[max(earlier)], 0
        for name, count in rows.items():
            end += count
            usual = before.rows.get(name, before.total / len(rows))
            if name in unfinished and (count < usual or _is_cut_short(cells, end)):
                raise Refused(
                    f"{name} stops in the middle of a line, so it may be cut off. "
                    + _advice("shrinking")
                )


def _unfinished(delivery: RawDelivery) -> list[str]:
    """The CSV files without a final newline. In other formats, truncation shows when they are read."""
    names = []
    for file in files_of(delivery).members:
        size = Path(file.path).stat().st_size
        if file.format == "CSV" and not file.compression and size:
            with file.open() as stream:
                stream.seek(-min(size, 4), io.SEEK_END)  # one character, in any encoding
                if not stream.read().rstrip(b"\0").endswith((b"\n", b"\r")):
                    names.append(file.name)
    return names


def _is_cut_short(cells: Path, row: int) -> bool:
    """Whether a row's last cell is shorter than all others in its column."""
    length = f"coalesce(length({quoted(parquet_files.names(cells)[-1])}), 0)"
    is_last = f"file_row_number + 1 = {row}"
    query = f"SELECT min({length}) FILTER ({is_last}) < min({length}) FILTER (NOT {is_last})"
    with parquet_files.connect(cells.parent) as db:
        return bool(db.execute(f"{query} FROM {scan(cells)}").fetchall()[0][0])

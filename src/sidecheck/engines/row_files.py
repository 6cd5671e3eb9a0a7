"""Stream a batch's rows into files, with each value as its source has it."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from sidecheck.engines import embedded, streams
from sidecheck.engines.conditions import condition
from sidecheck.engines.repeats import marked
from sidecheck.engines.table import Table
from sidecheck.errors import SidecheckError, first_line
from sidecheck.measures import Measure, measure
from sidecheck.measures.measure import quoted
from sidecheck.scratch import draft_of, scratch_folder
from sidecheck.sources import Files, Guide, ReadOptions, resolve
from sidecheck.sources.formats.literals import literal
from sidecheck.sources.formats.raw_table import RawColumn

RULES = "broken_rules"
_FORMATS = {".parquet": "parquet", ".csv": "csv"}
# Text that a spreadsheet would run as a formula. It may also start a new cell at ; or a tab.
_FORMULA = r"(^|[;\t\r\n])([\s\x22]*[=+@-])"
# How to read one of our own CSV files so that writing it again changes no cell.
_AS_WRITTEN = (
    ", all_varchar = true, header = true, delim = ',', quote = '\"', escape = '\"', "
    "allow_quoted_nulls = false"
)


def check_targets(targets: Sequence[Path], source: object) -> None:
    found = resolve(source)
    taken = (
        {Path(file.path).resolve() for file in found.members} if isinstance(found, Files) else set()
    )
    for path in targets:
        if path.suffix.lower() not in _FORMATS:
            raise SidecheckError(f"{path} must end in .parquet or .csv.")
        if path.resolve() in taken:
            raise SidecheckError(
                f"{path} is part of the batch, or is named twice. Name another file."
            )
        taken.add(path.resolve())


def _without_formulas(value: str) -> str:
    guarded = f"regexp_replace({value}, {literal(_FORMULA)}, '\\1''\\2', 'g')"
    return f"CASE WHEN TRY_CAST({value} AS DOUBLE) IS NULL THEN {guarded} ELSE {value} END"


def _columns(table: Table, path: Path, for_people: bool) -> str:
    """The SELECT list for a file of rows.

    Untyped text gets its type in Parquet, unless that would lose a value.
    """
    assert table.raw is not None
    fields, is_csv, outputs = table.as_delivered.fields, path.suffix.lower() == ".csv", []
    for column in table.raw.columns:
        field, value = fields[column.name], column.original or column.value
        is_repeated = column.name in table.repeated_names
        if column.stored is None and not (is_csv or field.raw or field.unit or is_repeated):
            value = f"typed.{field.alias}" + " AT TIME ZONE 'UTC'" * bool(field.zone)
        if column.seconds and column.stored == "integer":  # a duration, as Parquet holds it
            value = f"to_microseconds(CAST({column.seconds} * 1e6 AS BIGINT))"
        if is_csv and for_people and column.stored in (None, "text"):
            value = _without_formulas(f"CAST({value} AS VARCHAR)")
        name = re.sub(_FORMULA, r"\1'\2", column.name) if is_csv and for_people else column.name
        outputs.append(f"{value} AS {quoted(name)}")
    return ", ".join(outputs)


def _names_of_broken(table: Table, rules: Sequence[tuple[str, Measure]]) -> str:
    """SQL for the names of the rules that a row breaks, each followed by a semicolon."""
    names = [
        f"CASE WHEN {condition(table, rows)} THEN {literal(f'{name}; ')} ELSE '' END"
        for name, rows in rules
    ]
    return " || ".join(names) or "''"


def _from_a_server(
    table: Table, rules: Sequence[tuple[str, Measure]], failing: Path, good: Path | None
) -> tuple[int, int]:
    """Split the rows on the server. The good ones are fetched only if they are asked for."""
    assert table.raw is not None
    assert table.engine.server is not None
    if table.where:
        rules = [(name, measure.within(table.where, rows)) for name, rows in rules]
    everything = replace(table, relation=table.converted, where=None)
    columns = [*table.raw.columns, RawColumn(RULES, "", "text", original="rules")]
    judged = (
        f"SELECT *, {_names_of_broken(everything, rules)} AS rules "
        f"FROM {marked(everything, [rows for _, rows in rules])}"
    )
    query = f"SELECT {', '.join(str(column.original) for column in columns)} FROM ({judged}) AS j"
    chunks = table.engine.server.stream(query if good else f"{query} WHERE rules <> ''", columns)
    with scratch_folder() as scratch:
        copy = streams.spool(chunks, scratch)
        guide = Guide({}, ReadOptions(), None, [], verbatim=True)
        with streams.open_batch(copy, guide) as local:
            assert local.raw is not None
            *own, names = local.raw.columns
            broken = f"SELECT pos AS place, {names.value} AS rules FROM {local.raw.relation}"
            bad = _write(replace(local, raw=replace(local.raw, columns=own)), broken, failing, good)
    return bad, (everything if table.where else table).rows - bad


def split(
    table: Table, rules: Sequence[tuple[str, Measure]], failing: Path, good: Path | None
) -> tuple[int, int]:
    """Write the rows that a rule picks, and all others. Returns how many there are of each.

    Rows that a `where` left out were not judged, and go with the good ones.
    """
    if table.engine.server:
        return _from_a_server(table, rules, failing, good)
    if table.raw is None or not table.engine.is_local:
        raise SidecheckError(
            "Rows cannot be written from Spark. Save the DataFrame as Parquet first."
        )
    broken = (
        f"SELECT pos AS place, {_names_of_broken(table, rules)} AS rules "
        f"FROM {marked(table, [rows for _, rows in rules])}"
    )
    bad = _write(table, broken, failing, good)
    return bad, table.run(f"SELECT count(*) FROM {table.raw.relation}")[0][0] - bad


def join(parts: Sequence[Path], path: Path) -> None:
    """Merge files of failing rows into one that has all their columns."""
    form, files = _FORMATS[path.suffix.lower()], ", ".join(literal(str(own)) for own in parts)
    rows = f"read_{form}([{files}], union_by_name = true{_AS_WRITTEN if form == 'csv' else ''})"
    query = f"SELECT * EXCLUDE ({RULES}), {RULES} FROM {rows}"
    try:
        with draft_of(path) as draft, embedded.connect(temp_directory="") as db:
            db.execute(f"COPY ({query}) TO {literal(str(draft))} (FORMAT {form})")
            draft.replace(path)
    except Exception as error:  # the disk's errors, and DuckDB's
        raise SidecheckError(f"Cannot write {path}: {first_line(error)}") from None


def _write(table: Table, judged: str, failing: Path, good: Path | None) -> int:
    """Write the files, and return the number of failing rows.

    `judged` is a query for each row's position and broken rules.
    """
    assert table.raw is not None
    broken = table.engine.keep(
        f"SELECT place, rules[:-3] AS rules FROM ({judged}) WHERE rules <> ''"
    )
    drafts, cleanup = {}, ExitStack()
    try:
        for path in filter(None, (failing, good)):
            is_failing = path is failing
            columns, rows = _columns(table, path, is_failing), table.raw.relation
            if "typed." in columns:
                rows += f" JOIN {table.converted} AS typed USING (pos)"
            if is_failing:
                columns += f", {_without_formulas('rules')} AS {RULES}"
            rows += f" {'' if is_failing else 'ANTI'} JOIN {broken} ON pos = place"
            drafts[path] = cleanup.enter_context(draft_of(path))
            query, form = (
                f"SELECT {columns} FROM {rows} ORDER BY pos",
                _FORMATS[path.suffix.lower()],
            )
            table.run(f"COPY ({query}) TO {literal(str(drafts[path]))} (FORMAT {form})")
        for path, draft in drafts.items():
            draft.replace(path)
    except Exception as error:  # the disk's errors, and DuckDB's
        raise SidecheckError(f"Cannot write {path}: {first_line(error)}") from None
    finally:
        cleanup.close()
    return int(table.run(f"SELECT count(*) FROM {broken}")[0][0])

"""Choose the type of each column that was delivered as text, and write the typed file."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from duckdb import DuckDBPyConnection as Connection

from sidecheck.engines.text_formats import SQL_TYPES, STRICT_KINDS, strict
from sidecheck.measures import Kind
from sidecheck.measures.measure import quoted
from sidecheck.measures.profile import NUMBERS
from sidecheck.pipelines import parquet_files
from sidecheck.pipelines.parquet_files import scan
from sidecheck.pipelines.refusals import Refused
from sidecheck.pipelines.round_trips import Conversion
from sidecheck.sources import ReadOptions

_KEY_KINDS = ("integer", "timestamp")  # not decimals, since the keys 1.10 and 1.1 would merge


@dataclass(frozen=True)
class Expectations:
    """What is known of a delivery's columns, by the names that they are delivered with."""

    declared: Mapping[str, Kind]  # in the pipeline file
    published: Mapping[str, Kind | None]
    contracted: Mapping[str, Kind]
    key: Collection[str]
    options: ReadOptions
    year: int

    def kind(self, name: str) -> Kind | None:
        contracted = self.contracted.get(name)
        if name in self.key and contracted == "decimal":
            contracted = None
        return self.declared.get(name) or self.published.get(name) or contracted


@dataclass(frozen=True)
class TextColumns:
    path: Path  # of a Parquet file, which may have typed columns too
    candidates: Mapping[str, tuple[Kind, ...]]  # the types that may be inferred for each
    free_form: bool  # whether numbers may be spelled freely, unlike in JSON
    # Reads columns in any spelling, as a check does, into a file with columns `value N` and `unread N`.
    read_leniently: Callable[[Mapping[str, Kind | None], Path], list[Kind]] | None = None


class _Converter:
    def __init__(self, db: Connection, source: TextColumns, expected: Expectations) -> None:
        self.db, self.source, self.expected = db, source, expected
        self.names = parquet_files.names(source.path)
        self.texts = {name: f"c{index}" for index, name in enumerate(self.names)}
        aliases = ", ".join(self.texts.values())
        self.relation = (
            f"(SELECT *, file_row_number + 1 AS n FROM {scan(source.path)} f({aliases}))"
        )

    def plain(self, name: str, kind: Kind) -> Conversion | None:
        if kind == "decimal" and self.expected.options.decimal == "comma":
            return None
        text = self.texts[name]
        conversion = Conversion(self.db, self.relation, kind, text, strict(kind).of(text))
        if conversion.first_unread():
            return None
        return replace(conversion, value=f"CAST({text} AS {SQL_TYPES[kind]})")

    def inferred(self, name: str) -> Conversion | None:
        for kind in self.source.candidates[name]:
            if name in self.expected.key and kind not in _KEY_KINDS:
                continue
            conversion = self.plain(name, kind)
            if conversion and (not self.source.free_form or conversion.has_one_format()):
                return conversion
        return None

    def lenient(self, kinds: Mapping[str, Kind | None]) -> dict[str, Conversion]:
        assert self.source.read_leniently
        path = self.source.path.with_name("lenient.parquet")
        found = self.source.read_leniently(kinds, path)
        self.relation += f" POSITIONAL JOIN {scan(path)}"
        conversions = {}
        for index, (name, kind) in enumerate(zip(kinds, found, strict=True)):
            value, missing = f'"value {index}"', f'"unread {index}" IS NULL'
            conversion = Conversion(self.db, self.relation, kind, self.texts[name], value, missing)
            if kind in NUMBERS:
                conversion = _as_number(conversion, kinds[name] or kind)
            conversions[name] = conversion
        return conversions

    def is_as_set(self, name: str, conversion: Conversion) -> bool:
        """Whether an untyped column converts cleanly by the decimal or date format set under `read`."""
        options = self.expected.options
        is_number = options.decimal and conversion.kind in NUMBERS
        is_time = options.dates and conversion.kind == "timestamp"
        if not (is_number or is_time) or name in self.expected.key:
            return False
        if conversion.first_row("v IS NULL") or conversion.first_changed(False, self.expected.year):
            return False
        return not conversion.merges_values()

    def fault(self, name: str, conversion: Conversion | None, is_plain: bool) -> str | None:
        """Why a column cannot have the type that is expected of it."""
        kind, declared = self.expected.kind(name), name in self.expected.declared
        is_key = name in self.expected.key
        if conversion is None:
            return f"a value that is no {kind}"
        if conversion.kind != kind:
            brings_fractions = (kind, conversion.kind) == ("integer", "decimal")
            if not brings_fractions or declared or is_key:
                return f"a value that is no {kind}"
            if self.expected.published.get(name) and conversion.has_one_odd_fraction():
                return f"a value that is no {kind}"
        if not is_plain:
            if row := conversion.first_unread():
                return f"a value that is no {kind}, in row {row:,}"
            if row := conversion.first_changed(declared, self.expected.year):
                return f"a value that would change as {conversion.kind}, in row {row:,}"
        if is_key and not declared and kind in NUMBERS:
            respelled = "t NOT IN (CAST(v AS VARCHAR), CAST(TRY_CAST(v AS BIGINT) AS VARCHAR))"
            if row := conversion.first_row(respelled):
                return f"a key that would change as {kind}, in row {row:,}"
        if _merges(conversion, is_key, declared):
            return f"values that differ as text, and would be the same as {kind}"
        return None

    def conversions(self) -> dict[str, Conversion]:
        options, filled = self.expected.options, parquet_files.filled_types(self.source.path)
        kinds = {
            name: self.expected.kind(name) for name in self.source.candidates if name in filled
        }
        chosen: dict[str, Conversion | None] = {}
        for name, kind in kinds.items():
            if kind is None:
                chosen[name] = self.inferred(name)
            elif kind != "text":
                chosen[name] = self.plain(name, kind)
        expected = [name for name in chosen if kinds[name]]
        doubtful = [name for name in expected if not chosen[name]]
        if options.decimal or options.dates:
            doubtful += [name for name in chosen if not chosen[name] and self.is_untyped(name)]
        if doubtful and self.source.read_leniently:
            # Whether 1.234 is a thousand or a fraction may show only in another column.
            doubtful += [name for name in expected if kinds[name] == "decimal"]
            for name, conversion in self.lenient({name: kinds[name] for name in doubtful}).items():
                if kinds[name] or self.is_as_set(name, conversion):
                    chosen[name] = conversion
        for name in expected:
            if fault := self.fault(name, chosen[name], is_plain=name not in doubtful):
                raise Refused(f"{name} has {fault}. {self.advice(name, chosen[name])}")
        return {name: conversion for name, conversion in chosen.items() if conversion}

    def is_untyped(self, name: str) -> bool:
        return not self.expected.kind(name) and self.source.candidates[name] == STRICT_KINDS

    def advice(self, name: str, conversion: Conversion | None) -> str:
        advice = f"If the delivery is right, set types: {{{name}: text}}"
        if self.expected.published.get(name):
            advice += " and rebuild"
        is_quantity = conversion and conversion.kind in NUMBERS and not conversion.first_unread()
        if is_quantity and name not in self.expected.declared:
            advice += f", or for a quantity types: {{{name}: decimal}}"
        return f"{advice}."


def _as_number(conversion: Conversion, kind: Kind) -> Conversion:
    """Convert numbers to the expected kind. Whole ones may be either, but a fraction makes a decimal."""
    if kind not in NUMBERS:
        return conversion
    if conversion.kind == "decimal" and conversion.first_row("v <> floor(v)"):
        kind = "decimal"
    value = f"TRY_CAST({conversion.value} AS {SQL_TYPES[kind]})"
    missing = f"{conversion.value} IS NULL AND {conversion.missing}"
    return replace(conversion, kind=kind, value=value, missing=missing)


def _merges(conversion: Conversion, is_key: bool, declared: bool) -> bool:
    if is_key or (conversion.kind == "boolean" and not declared):
        return conversion.merges_values()
    # 2 and 2.0 are one number to anybody. 1.1 and 1.10 may be two versions.
    fractions = "v <> floor(v)"
    return conversion.kind == "decimal" and not declared and conversion.merges_values(fractions)


def convert(source: TextColumns, expected: Expectations, path: Path) -> None:
    with parquet_files.connect(path.parent) as db:
        converter = _Converter(db, source, expected)
        conversions, filled = converter.conversions(), parquet_files.filled_types(source.path)
        outputs = []
        for name, value in converter.texts.items():
            if name in conversions:
                value = conversions[name].value
            elif name in source.candidates and name not in filled:
                value = f"CAST(NULL AS {SQL_TYPES[expected.kind(name) or 'text']})"
            outputs.append(f"{value} AS {quoted(name)}")
        parquet_files.save(db, f"SELECT {', '.join(outputs)} FROM {converter.relation}", path)

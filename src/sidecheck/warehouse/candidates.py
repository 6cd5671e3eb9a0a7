"""List what could get a contract: a database's tables, dbt's models, or series of dated folders."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sidecheck.engines import databases
from sidecheck.errors import SidecheckError
from sidecheck.interop.dbt.manifest import DbtModel, Manifest, load
from sidecheck.sources import Source, Sql, connections, dated_folders, names, sql
from sidecheck.sources.declared import NO_SECRET, holds_a_secret
from sidecheck.sources.names import TableName

if TYPE_CHECKING:
    from sqlalchemy import URL


@dataclass(frozen=True)
class Candidate:
    name: str  # the name for its contract
    label: str  # the table with its schema, or the series of folders
    source: Source
    models: Sequence[DbtModel] = ()  # several of dbt's nodes may stand for one table


@dataclass(frozen=True)
class Listing:
    candidates: list[Candidate]
    has_vanished: Callable[[Source], bool]  # whether a source is in scope but was not listed
    connection: str | None = None  # as contracts name it
    manifest: Manifest | None = None


def _is_a_path(place: str) -> bool:
    if "://" in place:
        return sql.parse(f"{place}#table") is None
    if connections.variable_of(place) in os.environ:
        return False
    return Path(place).expanduser().exists() or not re.fullmatch(r"[\w-]+", place)


def _from_project(folder: Path, path: str) -> str:
    """A path as a contract should have it: relative to the project's folder, if it is inside that."""
    if "://" in path:
        return path
    full = Path(path).expanduser().resolve()
    return (full.relative_to(folder) if full.is_relative_to(folder) else full).as_posix()


def _folders(folder: Path, place: str) -> Listing:
    root = place.rstrip("/") if "://" in place else Path(place).expanduser().resolve().as_posix()
    found = []
    for path, name in dated_folders.series(root).items():
        found.append(Candidate(name, name, Source(path=_from_project(folder, path))))
    listed = {candidate.source for candidate in found}

    def has_vanished(source: Source) -> bool:
        if not source.path or not source.is_template or source in listed:
            return False
        return str(source.whole(folder)).startswith(f"{root}/")

    return Listing(found, has_vanished)


def _table_of(model: DbtModel, listed: Collection[TableName], url: "URL") -> str:
    """A model's table as the database spells it, which may differ in case or omit the default schema."""
    catalog, default = connections.catalog_of(url), connections.default_schema(url) or ""
    if catalog and model.database and model.database.casefold() != catalog.casefold():
        return str(TableName(model.database, model.schema, model.table))
    wanted, alike = (model.schema, model.table), []
    for table in listed:
        place = (table.schema or default, table.name)
        if not table.catalog and place == wanted:
            return str(table)
        if not table.catalog and str(place).casefold() == str(wanted).casefold():
            alike.append(table)
    return str(alike[0] if alike else TableName(None, *wanted))


def _of_models(
    manifest: Manifest, connection: str, listed: Collection[TableName], url: "URL"
) -> list[Candidate]:
    by_table: dict[str, list[DbtModel]] = {}
    for model in manifest.models.values():
        by_table.setdefault(_table_of(model, listed, url), []).append(model)
    return [
        Candidate(models[0].name, table, Source(connection=connection, table=table), models)
        for table, models in by_table.items()
    ]


def _is_among(name: TableName, listed: Collection[TableName]) -> bool:
    """Whether a table is in the listing.

    A name may omit its schema, and a table of another catalog is assumed to exist.
    """
    if name.catalog and all(own.catalog != name.catalog for own in listed):
        return True
    spelled = {name.name, name.name.upper()}  # Snowflake lists a plain name in capitals
    schemas = {name.schema, name.schema.upper()} if name.schema else None
    return any(own.name in spelled and (not schemas or own.schema in schemas) for own in listed)


def _tables(folder: Path, connection: str, schemas: Sequence[str], project: Path | None) -> Listing:
    """List a database's tables. With a dbt `project`, only that project's tables."""
    if "://" in connection and connections.is_a_file(url := sql.database_url(connection)):
        connection = f"{url.drivername}:///{_from_project(folder, url.database or '')}"
    manifest = load(project) if project else None
    database = Sql(connections.find(connection, folder), query="SELECT 1")
    listed = databases.tables(database, schemas)
    if manifest:  # list every model, since a test may refer to a model in another schema
        everything = {*listed, *databases.tables(database, ())} if schemas else listed
        found = _of_models(manifest, connection, sorted(everything, key=str), database.url)
    else:
        found = [
            Candidate(own.name, str(own), Source(connection=connection, table=str(own)))
            for own in listed
        ]

    def has_vanished(source: Source) -> bool:
        if source.connection != connection or not source.table or source.is_template:
            return False
        readings = names.readings(source.table)
        is_in_scope = not schemas or readings[0].schema in (None, *schemas)
        return is_in_scope and not any(_is_among(own, listed) for own in readings)

    return Listing(found, has_vanished, connection, manifest)


def find(folder: Path, place: str, schemas: Sequence[str], dbt_project: Path | None) -> Listing:
    """List the candidates at `place`, which is a connection's name or URL, or a path."""
    if holds_a_secret(place):
        raise SidecheckError(f"{NO_SECRET}.")
    if dbt_project is None and _is_a_path(place):
        return _folders(folder, place)
    return _tables(folder, place, schemas, dbt_project)

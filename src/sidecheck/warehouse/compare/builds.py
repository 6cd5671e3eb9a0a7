"""Compare every model that dbt has built for a pull request with the table that it would replace."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sidecheck.contract import Header, parser
from sidecheck.engines import databases
from sidecheck.errors import SidecheckError
from sidecheck.project import Project
from sidecheck.sources import Sql, connections, names
from sidecheck.sources.names import TableName
from sidecheck.warehouse import dbt
from sidecheck.warehouse.compare import tables
from sidecheck.warehouse.compare.comparison import Comparison
from sidecheck.warehouse.compare.sides import Options


def schemas_for(own: str, built: str, has_a_namesake: bool) -> list[str]:
    """Where a model of the schema `own` may lie, in a build whose target schema is `built`.

    dbt puts a model with the custom schema "marts" into pr_42_marts. The build's own manifest
    says so. In any other, only the end of the model's schema tells.
    """
    if f"{own}_".casefold().startswith(f"{built}_".casefold()):
        return [own]
    words = own.split("_")
    custom = ["_".join([built, *words[start:]]) for start in (*range(1, len(words)), 0)]
    return custom if has_a_namesake else [*custom, built]


def _built(models: Sequence[dbt.Model], database: Sql, schema: str) -> dict[str, Sql]:
    """The table of each model that the build has, by the model's id."""
    aliases, places = Counter(model.table.casefold() for model in models), {}
    own_catalog = connections.catalog_of(database.url)
    for model in models:
        is_elsewhere = own_catalog and own_catalog.casefold() != (model.database or "").casefold()
        has_a_namesake = aliases[model.table.casefold()] > 1
        places[model.id] = [
            TableName(
                model.database if is_elsewhere and own == model.schema else None, own, model.table
            )
            for own in schemas_for(model.schema, schema, has_a_namesake)
        ]
    known = databases.looked_up(database, {name for own in places.values() for name in own})
    built = {}
    for id_, own in places.items():
        if found := [name for name in own if name in known]:
            spelled = known[found[0]]._replace(catalog=found[0].catalog)
            built[id_] = Sql(database.connection, str(spelled))
    return built


def _contract_of(model: dbt.Model, headers: Mapping[str, Header]) -> str | None:
    header = headers.get(model.name)
    table = header and header.source and header.source.table
    if table and names.parse(table).name.casefold() == model.table.casefold():
        return model.name
    return None


def compare_all(
    project: Project, folder: Path, connection: str, schema: str, options: Options
) -> list[Comparison]:
    """A model that cannot be compared stops no other."""
    models = [model for model in dbt.read(folder) if not model.id.startswith("source.")]
    database = Sql(connections.find(connection, Path.cwd()), query="SELECT 1")
    built = _built(models, database, schema)
    if not built:
        raise SidecheckError(f'No model of {folder} is built in the schema "{schema}".')
    headers = {name: parser.read_header(project.contract_path(name)) for name in project.names()}
    contracts = {model.id: _contract_of(model, headers) for model in models if model.id in built}
    if not headers:
        raise SidecheckError(
            f"There is no contract in {project.folder}. Write them with: sidecheck discover --dbt"
        )

    # A foreign key or a query must meet the other models as the pull request has built them.
    options = replace(options, built={name: built[id_] for id_, name in contracts.items() if name})

    found = []
    for model in models:
        if model.id not in built:
            continue
        if (name := contracts[model.id]) is None:
            found.append(Comparison(model.name, is_new=True))
            continue
        try:
            found.append(tables.with_contract(project, name, built[model.id], options))
        except SidecheckError as error:
            found.append(Comparison(name, error=str(error)))
    return found

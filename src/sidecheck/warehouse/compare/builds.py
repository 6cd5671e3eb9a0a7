"""Compare every model that dbt has built for a pull request with the table that it would replace."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from pathlib import Path

from sidecheck.contract import Header, parser
from sidecheck.engines import databases
from sidecheck.errors import SidecheckError
from sidecheck.interop.dbt import manifest
from sidecheck.interop.dbt.manifest import DbtModel
from sidecheck.project import Project
from sidecheck.sources import Sql, connections, names
from sidecheck.sources.names import TableName
from sidecheck.warehouse.compare import tables
from sidecheck.warehouse.compare.comparison import Comparison
from sidecheck.warehouse.compare.sides import Options

_SERVER = re.compile(r"[\w+]+://[^\s#]*#")  # a server's address must not appear in a pull request


def schemas_for(own: str, built: str, has_a_namesake: bool) -> list[str]:
    """The schemas to search for a model of the schema `own`, in a build whose target is `built`.

    dbt puts a model with the custom schema "marts" into pr_42_marts. The build's own manifest says
    so. With any other manifest, the custom schema must be guessed from the end of `own`.
    """
    if f"{own}_".casefold().startswith(f"{built}_".casefold()):
        return [own]
    words = own.split("_")
    custom = ["_".join([built, *words[start:]]) for start in (*range(1, len(words)), 0)]
    return custom if has_a_namesake else [*custom, built]


def _built(models: Sequence[DbtModel], database: Sql, schema: str) -> dict[str, Sql]:
    """The table of each model that the build has, by the model's id."""
    aliases, places = Counter(model.table.casefold() for model in models), {}
    own_catalog = connections.catalog_of(database.url)
    for model in models:
        schemas = schemas_for(model.schema, schema, aliases[model.table.casefold()] > 1)
        # Only the build's own manifest can say that a model lies in another database.
        is_elsewhere = own_catalog and own_catalog.casefold() != (model.database or "").casefold()
        catalog = model.database if is_elsewhere and schemas == [model.schema] else None
        places[model.id] = [TableName(catalog, own, model.table) for own in schemas]
    known = databases.looked_up(database, {name for own in places.values() for name in own})
    built = {}
    for id_, own in places.items():
        if found := [name for name in own if name in known]:
            spelled = known[found[0]]._replace(catalog=found[0].catalog)
            built[id_] = Sql(database.connection, str(spelled))
    return built


def _contract_of(model: DbtModel, headers: Mapping[str, Header], connection: str) -> str | None:
    """The model's contract: the one made from it, or else one with the same name and table."""
    found = []
    for name, header in headers.items():
        if header.source is None or header.source.table is None:
            continue
        table = names.parse(header.source.table).name
        is_alike = name == model.name and table.casefold() == model.table.casefold()
        if header.dbt.node == model.id if header.dbt else is_alike:
            found.append((header.dbt is None, header.source.connection != connection, name))
    return min(found)[-1] if found else None


def compare_all(
    project: Project, folder: Path, connection: str, schema: str, options: Options
) -> list[Comparison]:
    """Compare each built model. An error in one is reported, and does not stop the others."""
    nodes = manifest.load(folder).models.values()
    models = [model for model in nodes if not model.id.startswith("source.")]
    database = Sql(connections.find(connection, Path.cwd()), query="SELECT 1")
    built = _built(models, database, schema)
    if not built:
        raise SidecheckError(f'No model of {folder} is built in the schema "{schema}".')
    headers = {name: parser.read_header(project.contract_path(name)) for name in project.names()}
    if not headers:
        raise SidecheckError(
            f"There is no contract in {project.folder}. Write them with: sidecheck discover --dbt"
        )
    # Parents come first, since a difference has its cause in the first model that shows it.
    order = list(TopologicalSorter({model.id: model.parents for model in models}).static_order())
    models = sorted((own for own in models if own.id in built), key=lambda own: order.index(own.id))
    contracts = {model.id: _contract_of(model, headers, connection) for model in models}
    # Foreign keys and queries must read the other models as the pull request has built them.
    options = replace(options, built={name: built[id_] for id_, name in contracts.items() if name})

    found = []
    for model in models:
        if (name := contracts[model.id]) is None:
            found.append(Comparison(model.name, is_new=True))
            continue
        try:
            found.append(tables.with_contract(project, name, built[model.id], options))
        except SidecheckError as error:
            found.append(Comparison(name, error=_SERVER.sub("", str(error))))
    return found

"""Turn a report into OpenLineage data-quality facets. Only the OpenLineage provider needs this."""

import os
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from airflow.providers.common.compat.sdk import AirflowNotFoundException
from airflow.providers.openlineage.extractors import OperatorLineage
from airflow.providers.openlineage.sqlparser import SQLParser
from airflow.sdk import BaseHook
from openlineage.client.event_v2 import InputDataset
from openlineage.client.facet_v2 import data_quality_assertions_dataset as assertions
from openlineage.client.facet_v2 import data_quality_metrics_input_dataset as metrics

from sidecheck.airflow.watches import Place, Table
from sidecheck.errors import mask
from sidecheck.reports import Report
from sidecheck.sources import names


def _table_name(connection: str, table: str) -> tuple[str, str] | None:
    """A table's namespace and name as Airflow's SQL operators give them, so catalogs link them."""
    try:
        hook = BaseHook.get_hook(connection)
    except AirflowNotFoundException:  # a contract's connection may be a URL, or in the environment
        return None
    if not (info := hook.get_openlineage_database_info(hook.connection)):
        return None
    catalog, schema, name = names.parse(table)
    parts = [catalog or info.database, schema or hook.get_openlineage_default_schema(), name]
    return SQLParser.create_namespace(info), ".".join(filter(None, parts))


def _files_name(paths: list[str]) -> tuple[str, str] | None:
    """The namespace and name of one file, or of the folder that holds them all."""
    place = os.path.commonprefix(paths)  # noqa: RUF071 (commonpath would spoil a URL)
    if "#" in place or place.startswith("http"):  # a table, or a URL that may be signed
        return None
    if len(paths) > 1 or re.search(r"[*?\[]", place):
        place = re.split(r"[*?\[]", place)[0].rpartition("/")[0]
    if "://" not in place:
        return "file", os.path.abspath(place)  # noqa: PTH100
    url = urlsplit(place)
    # The part before an @ is a secret or a connection, except in Azure, where it is a container.
    is_azure = url.scheme in ("abfs", "abfss", "wasb", "wasbs") and ".core." in url.netloc
    host = url.netloc if is_azure else url.netloc.rpartition("@")[2]
    return f"{url.scheme}://{host}", url.path.strip("/") or "/"


def _dataset(report: Report, place: Place) -> InputDataset:
    named = None
    if isinstance(place, Table) and place.table:
        named = _table_name(place.connection, place.table)
    elif isinstance(place, list) and place:
        named = _files_name(place)
    namespace, name = named or ("sidecheck", report.contract)

    held = [assertions.Assertion(f"contract {report.contract}", report.passed)]
    for found in report.findings:
        if found.status != "not checked" or found.blocks:
            is_sound = found.status in ("passed", "notice")
            held.append(assertions.Assertion(found.check, is_sound, found.column))
    facets = {
        "dataQualityAssertions": assertions.DataQualityAssertionsDatasetFacet(held),
        "dataQualityMetrics": metrics.DataQualityMetricsInputDatasetFacet({}, report.rows),
    }
    return InputDataset(mask(namespace), mask(name), inputFacets=facets)


def lineage(checked: Iterable[tuple[Report, Place]]) -> Any:
    return OperatorLineage(inputs=[_dataset(report, place) for report, place in checked])

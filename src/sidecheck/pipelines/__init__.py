"""Datasets that a YAML file declares: fetched, tidied, gated, published and watched."""

import os
from typing import Any

from sidecheck.errors import require

__all__ = ["pipeline_dags"]


def pipeline_dags(
    path: str | os.PathLike[str], *, project: str | os.PathLike[str], **arguments: Any
) -> list[Any]:
    """An Airflow DAG for a pipeline file, or for each in a folder. `arguments` go to every task."""
    require("airflow", "airflow")
    from sidecheck.pipelines.dags import build

    return build(path, project, arguments)

"""A cluster policy that applies sidecheck.yaml to every DAG as it is parsed."""

import logging
import os
from pathlib import Path
from typing import Any

from airflow.policies import hookimpl

log = logging.getLogger(__name__)


@hookimpl
def dag_policy(dag: Any) -> None:
    try:
        bundle = dag.fileloc.removesuffix(dag.relative_fileloc or Path(dag.fileloc).name)
        named = os.environ.get("SIDECHECK_WATCHES")
        path = Path(named or Path(bundle, "sidecheck.yaml"))
        if named or path.exists():
            from sidecheck.airflow.declared import apply

            apply(path, dag)
    except Exception as error:  # or else it would be the DAG's own import error
        log.error("Sidecheck leaves %s unwatched. %s", dag.dag_id, error)

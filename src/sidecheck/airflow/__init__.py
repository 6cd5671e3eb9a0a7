"""Check a DAG's stages without affecting its runs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sidecheck.errors import require

if TYPE_CHECKING:
    from sidecheck.airflow.scheduled import alerts_dag, declared_dags
    from sidecheck.airflow.sensors import AncestorsSensor, PassingBatchSensor
    from sidecheck.airflow.side_branch import gate, watch
    from sidecheck.airflow.warehouse import warehouse_dag
    from sidecheck.airflow.watches import Table

__all__ = [
    "AncestorsSensor",
    "PassingBatchSensor",
    "Table",
    "alerts_dag",
    "declared_dags",
    "gate",
    "warehouse_dag",
    "watch",
]

# Imported on first use: Airflow loads this package's policy while it is itself half imported.
_HOMES = {
    "AncestorsSensor": "sensors",
    "PassingBatchSensor": "sensors",
    "Table": "watches",
    "alerts_dag": "scheduled",
    "declared_dags": "scheduled",
    "gate": "side_branch",
    "warehouse_dag": "warehouse",
    "watch": "side_branch",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sidecheck.airflow' has no attribute '{name}'")
    require("airflow", "airflow")
    return getattr(import_module(f"sidecheck.airflow.{_HOMES[name]}"), name)

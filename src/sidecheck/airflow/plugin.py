"""Sidecheck in Airflow's API server: a menu entry, and runs that end as a person marks them."""

import sys
from importlib import import_module
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from sidecheck.links import dashboard


class _InApiServerOnly:
    """Gives the listener only to the API server. In a parser, any listener breaks `end_from_trigger`."""

    def __get__(self, *_: object) -> list[Any]:
        serving = "airflow.api_fastapi.core_api.routes.public.dag_run" in sys.modules
        return [import_module("sidecheck.airflow.listener")] if serving else []


class Sidecheck(AirflowPlugin):
    name = "sidecheck"
    external_views = [{"name": "Sidecheck", "href": dashboard(), "destination": "nav"}]  # noqa: RUF012
    listeners: Any = _InApiServerOnly()
